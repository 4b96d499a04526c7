"""Train, evaluate and export through the real `paddlex` package. `make test-deploy` installs it."""

import importlib.util
import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.harness import SAMPLES
from tests.tools.checkouts import KINDS, vendored

PADDLEX = importlib.util.find_spec("paddlex")
pytestmark = pytest.mark.skipif(PADDLEX is None, reason="needs the infer extra")

MAIN = Path(__file__).with_name("paddlex_main.py")
# PaddleX's module and model, and the metric that it must find. The recipe is a small one, given as basic_config_path.
TASKS = {
    "rec": ("text_recognition", "PP-OCRv5_mobile_rec", "norm_edit_dis"),
    "det": ("text_detection", "PP-OCRv5_mobile_det", "hmean"),
}


@pytest.fixture(scope="module", params=KINDS)
def checkout(request, tmp_path_factory):
    return vendored(request.param, tmp_path_factory.mktemp("checkout"))


def as_in_paddlexs_recipes(config):
    config["Global"].update(eval_batch_step=[0, 2000])
    if config["Architecture"]["model_type"] == "rec":
        del config["Train"]["dataset"]["transforms"][2]  # the sampler sets the size
        config["Train"]["sampler"] = {"name": "MultiScaleSampler", "scales": [[80, 32]], "first_bs": 4, "fix_bs": True}
    else:
        config["PostProcess"]["max_candidates"] = 5


@pytest.mark.parametrize("task", TASKS)
def test_train_evaluate_and_export(trainer, checkout, task):
    module, model, metric = TASKS[task]
    recipe = trainer.recipe(task, train=8, val=4, edit=as_in_paddlexs_recipes)
    dataset, output = shutil.copytree(SAMPLES / task, trainer.scratch / "dataset"), trainer.scratch / "output"
    for name in ("train.txt", "val.txt"):
        shutil.copy(recipe.with_name(name), dataset)
    environment = {
        "PADDLE_PDX_PADDLEOCR_PATH": str(checkout),
        "PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK": "True",
        "PADDLE_PDX_CACHE_HOME": str(trainer.scratch / "paddlex"),
        "NO_ALBUMENTATIONS_UPDATE": "1",
    }

    def paddlex(mode, *overrides, to=output):
        settings = [f"Global.mode={mode}", "Global.device=cpu", f"Global.dataset_dir={dataset}", f"Global.output={to}"]
        defaults = Path(PADDLEX.origin).parent / "configs" / "modules" / module / f"{model}.yaml"
        flags = [word for setting in (*settings, *overrides) for word in ("-o", setting)]
        result = trainer.run(defaults, script=MAIN, args=flags, env=environment, out=to).ok()
        assert "tried to reach" not in result.output
        return result

    # Without the published weights, which PaddleX would have the trainer download.
    training = [f"Train.basic_config_path={recipe}", "Train.pretrain_weight_path=None"]
    training += ["Train.batch_size=4", "Train.epochs_iters=1"]
    if task == "rec":  # a second run finds the first one's files, and PaddleX holding train.log
        paddlex("train", *training)
    trained = paddlex("train", *training)
    summary = json.loads((output / "train_result.json").read_bytes())
    assert (summary["model_name"], summary["done_flag"]) == (model, True)
    for entry in (summary["models"]["best"], summary["models"]["last_1"]):
        assert all((output / entry[key]).is_file() for key in ("pdparams", "pdmodel", "pdiparams", "inference_config"))
    assert "epoch: [1/1]" in (output / "train.log").read_text(encoding="utf-8")
    assert len(list(output.glob("previous_runs/*/latest"))) == (task == "rec")
    assert not list(output.glob("previous_runs/*/train.log"))

    weights = output / summary["models"]["best"]["pdparams"]
    paddlex("evaluate", f"Evaluate.weight_path={weights}")
    best = trained.states("best_accuracy/best_accuracy")["best_model_dict"]
    assert json.loads((output / "evaluate_result.json").read_bytes())["metrics"][metric] == pytest.approx(best[metric])

    exporting = f"Export.weight_path={weights}", f"Export.basic_config_path={output / 'config.yaml'}"
    exported = paddlex("export", *exporting, to=trainer.scratch / "exported").folder
    assert yaml.safe_load((exported / "inference.yml").read_bytes())["Global"]["model_name"] == model
    assert (exported / "inference.pdiparams").stat().st_size

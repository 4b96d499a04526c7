"""The vendored trainer in small made-up checkouts that differ as PaddleOCR's versions do."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.harness import ONLY_THE_COMPONENTS, ROOT, largest_difference

SLIM = ROOT / "tests" / "tools" / "slim_script.py"

LOGGING = """
import logging, sys
logger_initialized = {}
def get_logger():
    if "ppocr" not in logger_initialized:
        logging.getLogger("ppocr").addHandler(logging.StreamHandler(sys.stdout))
    return logging.getLogger("ppocr")
"""
# A loader of Paddle's that, as on Windows, must not be asked for a batch past its last.
LOADER = """
def build_dataloader(config, mode, device, logger, seed=None):
    import os, paddle
    section = config[mode]
    operators = create_operators(section["dataset"]["transforms"], config["Global"])
    samples = []
    for line in open(section["dataset"]["label_file_list"][0], encoding="utf-8").read().splitlines():
        name, label = line.split("\\t")
        with open(os.path.join(section["dataset"]["data_dir"], name), "rb") as image:
            samples.append(transform({"image": image.read(), "label": label}, operators))
    class Loader(paddle.io.DataLoader):
        def __iter__(self):
            yield from list(super().__iter__())[: int(os.environ.get("BATCHES", 99))]
            if "BATCHES" not in os.environ:
                os._exit(0)
    return Loader(samples, batch_size=section["loader"]["batch_size_per_card"])
"""
EVERY_VERSION = {
    "ppocr/utils/__init__.py": "",
    "ppocr/utils/logging.py": LOGGING,
    "ppocr/data/__init__.py": LOADER,
    "ppocr/losses/__init__.py": """
def build_loss(config, build=build_loss):
    from ppocr.utils.logging import get_logger
    get_logger()
    loss = build(dict(config))
    config.clear()  # upstream's builders edit what they are given
    return loss
""",
    "tools/train.py": "",
    "tools/program.py": "",
    "tools/eval.py": "",
}
OLD = {
    "ppocr/optimizer/__init__.py": """
def build_optimizer(config, epochs, step_each_epoch, model, build=build_optimizer):
    return build(config, epochs, step_each_epoch, model)[:2]
"""
}
NEW = {
    "ppocr/utils/export_model.py": """
import os
def export(config, base_model=None, save_path=None):
    config["Architecture"].clear()
    os.makedirs(save_path)
    for name in ("inference.yml", "inference.json", "inference.pdiparams"):
        open(os.path.join(save_path, name), "w").close()
"""
}
LANGUAGE_MODEL = {
    "ppocr/modeling/architectures/__init__.py": """
def build_model(config, build=build_model):
    import pathlib, types
    model = build({**config, "model_type": "rec", "algorithm": "CRNN"})
    model.backbone.model = types.SimpleNamespace(save_pretrained=lambda to: pathlib.Path(to, "model_state").touch())
    model.register_forward_pre_hook(lambda layer, inputs: (inputs[0][0],) if isinstance(inputs[0], list) else None)
    return model
""",
    "ppocr/postprocess/__init__.py": """
def build_post_process(config, global_config, build=build_post_process):
    decode = build(config, global_config)
    def on_batch(preds, batch):
        return decode(preds, batch[1])
    on_batch.character = decode.character
    return on_batch
""",
}


def host(trainer, *differences):
    root = trainer.scratch / "host"
    shutil.copytree(ROOT / "ppocr", root / "ppocr", ignore=ONLY_THE_COMPONENTS)
    for name, text in (item for files in (EVERY_VERSION, *differences) for item in files.items()):
        (root / name).parent.mkdir(exist_ok=True)
        with open(root / name, "a", encoding="utf-8") as file:
            file.write(text)
    subprocess.run([sys.executable, ROOT / "tools" / "vendor.py", root], check=True, capture_output=True)
    return {"script": root / "tools" / "train.py", "cwd": root, "warm": True}


def test_an_old_host_trains_as_the_clone_does_and_refuses_what_it_lacks(trainer):
    recipe, old = trainer.recipe(), host(trainer, OLD)
    overrides = ["Global.grad_accum_steps=2", "Global.use_ema=true"]
    vendored = trainer.run(recipe, *overrides, **{**old, "warm": False}).ok()
    assert largest_difference(vendored.weights(), trainer.fork(recipe, *overrides, out="clone").ok().weights()) == 0
    assert vendored.output.count("Effective batch") == 1
    trainer.run(recipe, "Global.uniform_output_enabled=true", **old).refused("uniform_output_enabled")


def test_a_new_host_gets_paddlexs_layout_and_resumes_from_it(trainer):
    recipe, new = trainer.recipe(), host(trainer, NEW)
    overrides = ["Global.uniform_output_enabled=true", "Global.model_name=mine", "Global.save_epoch_step=2"]
    trainer.run(recipe, *overrides, "Global.eval_batch_step=100000000000", **new).ok()
    folder = trainer.run(recipe, *overrides, "Global.epoch_num=5", "Global.auto_resume=true", **new).ok().folder

    result = json.loads((folder / "train_result.json").read_text(encoding="utf-8"))
    assert (result["model_name"], result["done_flag"], result["models"]["last_3"]) == ("mine", True, {})
    for key, name in (("best", "best_accuracy"), ("last_1", "iter_epoch_4"), ("last_2", "iter_epoch_2")):
        entry = result["models"][key]
        assert isinstance(entry.pop("score"), (int, float))
        assert sorted(entry) == ["inference_config", "pdiparams", "pdmodel", "pdopt", "pdparams", "pdstates"]
        assert all(path.startswith(name) and (folder / path).is_file() for path in entry.values())
    assert json.loads((folder / "latest" / "latest.info.json").read_text(encoding="utf-8"))["global_step"] == 20


def test_a_language_model_is_also_saved_in_its_librarys_format(trainer):
    overrides = [
        "Architecture.model_type=kie",
        "Architecture.algorithm=LayoutXLM",
        "Global.cal_metric_during_train=false",
    ]
    folder = trainer.run(trainer.recipe(), *overrides, **host(trainer, LANGUAGE_MODEL)).ok().folder
    for name in ("latest", "best_accuracy", "best_model"):
        assert (folder / name / "model_state").is_file() and (folder / name / "metric.states").is_file()


@pytest.mark.parametrize("environment", [{}, {"PASS_STEP_COUNT": "1"}], ids=["writer 13th", "step count 13th"])
def test_a_script_can_bring_its_own_parts(trainer, environment):
    where = {**host(trainer, OLD), "script": SLIM, "warm": bool(environment)}
    result = trainer.run(
        trainer.recipe(), "Global.grad_accum_steps=2", "Global.micro_batch_size=4", env=environment, **where
    ).ok()
    assert result.states("best_accuracy")["global_step"] == 4
    assert "evaluated ['acc', 'fps', 'norm_edit_dis'] at 8" in result.output  # its schedule counts batches
    assert result.output.count("program.eval took 4") == 2


def test_a_loader_that_ends_early_is_an_error_that_says_so(trainer):
    result = trainer.run(trainer.recipe(), env={"BATCHES": "3"}, **{**host(trainer), "script": SLIM})
    assert result.refused("ended after 3 of its 4 batches", code=1).states()["global_step"] == 3

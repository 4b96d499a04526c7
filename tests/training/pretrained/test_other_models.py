"""Weights of another model are refused, and weights of a part of this one are not."""

import re

import paddle
import pytest

from ppocr.training import build
from ppocr.training.config.reader import load_config
from ppocr.training.config.shipped import recipes
from ppocr.training.resolve import resolve
from tests.harness import ROOT, SAMPLES
from tests.in_process import refused_by_both, train
from tests.training.diagnosis.edits import shipped
from tests.training.shallow import shallow_trainer

trainer = shallow_trainer()


def saved_weights(folder, recipe, keep=""):
    draft = load_config(ROOT / "configs" / recipe)
    draft["Global"].update(character_dict_path=str(SAMPLES / "rec" / "dict.txt"), pretrained_model=None)
    tensors = build.build_network(resolve(draft, (), None)[0])[0].state_dict()
    paddle.save({key: tensor for key, tensor in tensors.items() if key.startswith(keep)}, str(folder / "w.pdparams"))
    return folder / "w.pdparams"


def test_a_v3_checkpoint_is_refused_by_the_v4_recipe_and_its_own_is_named(trainer, monkeypatch):
    # Building every shipped model takes ten seconds.
    two = {name: path for name, path in recipes().items() if re.fullmatch(r"PP-OCRv[34]_mobile_rec", path.stem)}
    monkeypatch.setattr("ppocr.training.config.shipped.recipes", lambda: two)

    def v4(config):
        config["Architecture"]["Head"]["head_list"][1]["NRTRHead"].update(nrtr_dim=32, num_decoder_layers=1)
        config["Train"]["dataset"]["transforms"].insert(-1, {"RecResizeImg": {"image_shape": [3, 48, 320]}})

    config = trainer.recipe(train=2, batch=2, edit=shipped("rec/PP-OCRv4/PP-OCRv4_mobile_rec.yml", v4))
    weights = saved_weights(trainer.scratch, "rec/PP-OCRv3/PP-OCRv3_mobile_rec.yml")
    for setting in ("pretrained_model", "checkpoints"):
        result = train(config, f"Global.{setting}={weights}")
        result.refused("another model's weights", "PP-OCRv3_mobile_rec.yml")
        assert "dictionary of another size" not in result.output


def test_a_backbone_of_another_width_is_refused(trainer, monkeypatch):
    monkeypatch.setattr("ppocr.training.pretrained.other_models.recipe_for", lambda source: None)  # slow to find none
    overrides = [
        f"Global.pretrained_model={saved_weights(trainer.scratch, 'sample/rec.yml')}",
        "Architecture.Backbone.scale=1.0",
    ]
    refused_by_both(
        trainer.recipe(), "another model's weights", "the recipe that they were trained with", overrides=overrides
    )


@pytest.mark.parametrize(
    "keep, override",
    [("backbone.", "Global.seed=1"), ("head.", "Global.seed=1"), ("", "Architecture.Neck.encoder_type=fc")],
)
def test_a_part_of_the_model_or_the_same_backbone_is_taken(trainer, keep, override):
    weights = saved_weights(trainer.scratch, "sample/rec.yml", keep)
    output = train(trainer.recipe(), f"Global.pretrained_model={weights}", override, "Global.max_steps=1").ok().output
    assert "Starting untrained" in output and "dictionary of another size" not in output

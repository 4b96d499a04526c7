"""Every command refuses weights that would give nonsense, and a config that differs from the run's."""

import shutil

import numpy as np
import pytest
import yaml

from tests.commands.support import Model, untrained
from tests.harness import SAMPLES

IMAGE = f"Global.infer_img={SAMPLES / 'rec' / 'images' / 'val_000.jpg'}"
CHARACTERS = (SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").splitlines()
every_command = pytest.mark.parametrize("command", ["export", "evaluate", "infer_rec"])


def dictionary(folder, characters):
    (folder / "other.txt").write_text("\n".join(characters), encoding="utf-8")
    return f"Global.character_dict_path={folder / 'other.txt'}"


@every_command
def test_no_weights(tool, rec, command):
    result = tool(command, "-c", rec.config, "-o", IMAGE, f"Global.save_model_dir={rec.prefix.parent}")
    result.refused("No weights", f"Global.checkpoints={rec.prefix}")


@every_command
def test_non_finite_weights(tool, rec, command, tmp_path):
    broken = rec.edited(tmp_path, lambda weights: weights["head.fc.bias"].fill(np.nan))
    tool(command, *broken.args(IMAGE)).refused("NaN", "head.fc.bias")
    assert not (tmp_path / "inference").exists()


@every_command
def test_dictionary_of_the_wrong_size(tool, rec, command, tmp_path):
    result = tool(command, *rec.edited(tmp_path, lambda _: None).args(IMAGE, dictionary(tmp_path, CHARACTERS[1:])))
    result.refused(f"{len(CHARACTERS)} characters", f"gives {len(CHARACTERS) - 1}")


def test_other_models_weights(tool, rec, det, tmp_path):
    tool("export", *Model(rec.config, det.prefix).args()).refused("config.yml")
    tool("export", *rec.edited(tmp_path, lambda _: {"x": np.ones(2)}).args()).refused("another kind of model")


def test_a_backbone_alone(tool, rec, tmp_path):
    def backbone(weights):
        return {key[len("backbone.") :]: value for key, value in weights.items() if key.startswith("backbone.")}

    tool("export", *rec.edited(tmp_path, backbone).args()).refused("backbone only")


@every_command
def test_a_dictionary_or_a_height_that_is_not_the_runs(tool, rec, command, tmp_path):
    tool(command, *rec.args(IMAGE, dictionary(tmp_path, CHARACTERS[::-1]))).refused("came with its own dictionary")
    taller = "Eval.dataset.transforms.RecResizeImg.image_shape=[3,40,80]"
    tool(command, *rec.args(IMAGE, taller)).refused("line height 32", "config.yml")


def test_a_height_that_the_model_cannot_take(tool, rec, tmp_path):
    tall = "Eval.dataset.transforms.RecResizeImg.image_shape=[3,128,80]"
    for command in ("export", "infer_rec"):
        tool(command, *rec.edited(tmp_path, lambda _: None).args(IMAGE, tall)).refused("image_shape")


def test_starting_weights_are_not_taken_for_the_result(tool, rec, tmp_path):
    start = shutil.copy(f"{rec.prefix}.pdparams", tmp_path / "start.pdparams")
    overrides = f"Global.pretrained_model={start}", f"Global.save_model_dir={rec.prefix.parent}", IMAGE
    assert "not what was trained" in tool("infer_rec", "-c", rec.config, "-o", *overrides).ok().output


def test_a_runs_config_does_not_export_the_model_that_it_started_from(tool, rec, tmp_path):
    folder = shutil.copytree(rec.prefix.parent, tmp_path / "run")
    config = yaml.safe_load((folder / "config.yml").read_bytes())
    config["Global"]["pretrained_model"] = str(shutil.copy(f"{rec.prefix}.pdparams", tmp_path / "start.pdparams"))
    (folder / "config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
    saved = f"Global.save_model_dir={folder}"
    tool("export", "-c", folder / "config.yml", "-o", saved).refused(f"Global.checkpoints={folder / 'best_accuracy'}")


def test_the_command_line_outranks_a_checkpoint_in_the_file(tool, tmp_path):
    model = untrained(tmp_path, "sample/rec.yml", lambda config: config["Global"].update(checkpoints="gone/latest"))
    output = tool("infer_rec", "-c", model.config, "-o", f"Global.pretrained_model={model.prefix}", IMAGE).ok().output
    assert f"Loaded the weights in {model.prefix}" in output


def test_a_students_weights_without_their_guide(tool, tmp_path):
    def as_published(weights):
        return {f"Student.{key}": value for key, value in weights.items() if "gtc" not in key}

    model = untrained(tmp_path, "rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml").edited(tmp_path, as_published)
    assert "Student as the model" in tool("infer_rec", *model.args(IMAGE)).ok().output

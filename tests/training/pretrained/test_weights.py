"""Pretrained weights, new dictionaries and frozen layers."""

import copy
import os
import pickle
import shutil

import numpy as np
import paddle
import pytest

from ppocr.training.build import build_network
from ppocr.training.config.reader import load_config
from ppocr.training.errors import Refusal
from ppocr.training.options import Options
from ppocr.training.pretrained.sources import locate
from ppocr.training.pretrained.weights import load_pretrained
from ppocr.training.resolve import resolve
from ppocr.training.text.dictionary import Dictionary
from tests.harness import ROOT, SAMPLES, largest_difference
from tests.training.shallow import few_blocks, narrow

CHARACTERS = (SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").split()


def network(recipe, dictionary=SAMPLES / "rec" / "dict.txt", **settings):
    config = copy.deepcopy(load_config(ROOT / "configs" / recipe))
    config["Global"].update(character_dict_path=str(dictionary), **settings)
    narrow(config)
    config, options = resolve(config, (), None)
    with few_blocks():
        return build_network(config)[0], options


def arrays(layer):
    return {key: tensor.numpy() for key, tensor in layer.state_dict().items()}


def test_weights_from_a_url_are_scored_first_and_harm_is_reported(trainer, trained, server):
    (trainer.scratch / "w.pdparams").write_bytes((trained.folder / "latest.pdparams").read_bytes())
    ruinous = ["Optimizer.lr.learning_rate=1", "Optimizer.lr.warmup_epoch=0", "Global.epoch_num=1"]
    result = trainer.call(trainer.recipe(val=40), f"Global.pretrained_model={server}/w.pdparams?a=b", *ruinous).ok()
    assert "(100.0% of its weights)" in result.output and "Training made the model worse" in result.output
    first = result.records("eval")[0]
    assert (first["step"], first["acc"]) == (0, trained.records("eval")[0]["acc"])
    assert [path.name for path in (trainer.scratch / "cache" / "models").glob("*/*")] == ["w.pdparams"]


def test_an_extended_and_reordered_dictionary_reads_what_it_read_and_frozen_layers_stay(trainer, trained):
    dictionary = trainer.scratch / "new.txt"
    dictionary.write_text("\n".join(["线", *reversed(CHARACTERS), "号"]), encoding="utf-8")
    alone = shutil.copy(trained.folder / "latest.pdparams", trainer.scratch / "alone.pdparams")
    overrides = [f"Global.pretrained_model={alone}", f"Global.character_dict_path={dictionary}"]
    overrides += ["Global.use_space_char=true", "Global.max_steps=2"]
    recipe = trainer.recipe(val=40)
    assert "accuracy will sit at 0" in trainer.call(recipe, *overrides, out="untrained").ok().output

    overrides += [f"Global.pretrained_dict_path={SAMPLES}/rec/dict.txt", "Global.freeze_layers=backbone"]
    result = trainer.call(recipe, *overrides, "Global.use_ema=true").ok()
    for name in ("acc", "norm_edit_dis"):
        assert result.records("eval")[0][name] == trained.records("eval")[0][name]
    before, after = trained.weights(), result.weights()
    assert all(np.array_equal(before[key], after[key]) for key in before if key.startswith("backbone"))
    assert not np.array_equal(before["head.fc.bias"][0], after["head.fc.bias"][0])


@pytest.mark.parametrize(
    "recipe, head, first",
    [("rec/PP-OCRv3/PP-OCRv3_mobile_rec.yml", "sar", 0), ("rec/PP-OCRv5/PP-OCRv5_mobile_rec.yml", "gtc", 4)],
)
def test_attention_heads_are_carried_over_too(tmp_path, recipe, head, first):
    (tmp_path / "old.txt").write_text("a\nb\nc\n", encoding="utf-8")
    (tmp_path / "new.txt").write_text("c\nx\na\nb\n", encoding="utf-8")
    old, _ = network(recipe, tmp_path / "old.txt")
    paddle.save(old.state_dict(), str(tmp_path / "old.pdparams"))
    new, options = network(recipe, tmp_path / "new.txt", pretrained_dict_path=str(tmp_path / "old.txt"))
    load_pretrained(new, locate(str(tmp_path / "old"), ""), "setting", (), Dictionary.of(vars(options.text)), options)

    before, after = arrays(old), arrays(new)
    resized = [key for key in before if before[key].shape != after[key].shape and f"{head}_head" in key]
    assert len(resized) >= 2
    for key in resized:
        axis = 0 if "embedding" in key else -1
        np.testing.assert_array_equal(after[key].take(first, axis), before[key].take(first + 2, axis))
        np.testing.assert_array_equal(after[key].take([-2, -1], axis), before[key].take([-2, -1], axis))


def test_weights_map_between_distillation_a_single_model_and_a_backbone(tmp_path):
    distilled, _ = network("rec/PP-OCRv3/ch_PP-OCRv3_rec_distillation.yml")
    single, _ = network("rec/PP-OCRv3/PP-OCRv3_mobile_rec.yml")

    def move(source, target):
        paddle.save(source.state_dict(), str(tmp_path / "w.pdparams"))
        load_pretrained(target, locate(str(tmp_path / "w"), ""), "Global.pretrained_model", (), Dictionary(), Options())

    move(distilled, single)
    assert largest_difference(arrays(single), arrays(distilled.Student)) == 0
    move(distilled.Teacher.backbone, single)
    assert largest_difference(arrays(single.backbone), arrays(distilled.Teacher.backbone)) == 0
    move(single, distilled)
    assert largest_difference(arrays(single), arrays(distilled.Teacher)) == 0
    with pytest.raises(Refusal, match="another model's weights, which fit 0%"):
        move(paddle.nn.Linear(2, 2), single)


class Payload:
    def __init__(self, call, *arguments):
        self.reduced = (call, arguments)

    def __reduce__(self):
        return self.reduced


GOOD = pickle.dumps({"w": np.ones(99, "float32")})


@pytest.mark.parametrize(
    "content, phrase",
    [
        (GOOD[:-30], "truncated"),
        (b"", "truncated"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (pickle.dumps({"w": Payload(os.mkdir, "ran")}), "would run code"),
        (pickle.dumps({"w": Payload(eval, "__import__('os').mkdir('ran')", {})}), "would run code"),
    ],
    ids=["cut", "empty", "html", "call", "eval"],
)
def test_a_bad_file_is_refused_by_name_and_a_bad_download_is_not_cached(tmp_path, monkeypatch, server, content, phrase):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.pdparams").write_bytes(content)
    for location in ("bad", f"{server}/bad.pdparams"):
        with pytest.raises(Refusal, match=f"bad.pdparams .*{phrase}"):
            locate(location, "Global.pretrained_model").read_weights()
    assert not (tmp_path / "ran").exists() and not list((tmp_path / "cache" / "models").glob("*/*"))


def test_non_finite_and_missing_weights_are_refused(tmp_path, server):
    (tmp_path / "nan.pdparams").write_bytes(pickle.dumps({"w": np.array([np.nan], "float16")}))
    for location, phrase in [
        (tmp_path / "nan", "NaN"),
        (tmp_path / "nun", "has: nan"),
        (f"{server}/x.pdparams", "save it as"),
    ]:
        with pytest.raises(Refusal, match=phrase):
            locate(str(location), "Global.pretrained_model").read_weights()

"""A recogniser's dictionary, spaces, reading order and scores, from the command line to the readings."""

import contextlib
import os
import shutil
from unittest import mock

import paddle
import pytest
import yaml
from rapidfuzz.distance.Levenshtein import distance

from ppocr.training.config.reader import ArgsParser
from ppocr.training.config.validation import read_command_line
from ppocr.training.errors import Refusal
from ppocr.training.run import open_run, open_trained
from ppocr.training.text.bidi_order import to_logical
from tests import in_process
from tests.harness import SAMPLES, Trainer

CHARACTERS = "".join((SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").split())
ALPHABET = "ابتثجحخدذرزسشصضطظعغفقكلمنهوية"
# With this dictionary the sample model reads its four letters as Arabic ones, in display order, among its digits.
ARABIC = str.maketrans("AHKX", "الةب")
FINE_TUNE = "Global.fine_tune=true", "Global.max_steps=1"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))


def recipe_with(trainer, relabel=str, **arguments):
    recipe = trainer.recipe(train=48, val=24, **arguments)
    for path in recipe.parent.glob("*.txt"):
        rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
        path.write_text("".join(f"{name}\t{relabel(label)}\n" for name, label in rows), encoding="utf-8")
    return recipe


def dictionary_file(path, characters):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{character}\n" for character in characters), encoding="utf-8")
    return path


@contextlib.contextmanager
def drafted(recipe, *overrides):
    arguments, draft, _ = read_command_line(ArgsParser(), ["-c", str(recipe), "-o", *overrides])
    with paddle.utils.unique_name.guard():
        yield draft, arguments.opt


def evaluated(recipe, *overrides):
    """The metrics, the readings and the labels."""
    readings = []
    labels = []

    def observe(batch, feeds):
        readings.extend(text for feed in feeds for text, _ in feed[0][0])
        labels.extend(text for feed in feeds for text, _ in feed[0][1])

    with drafted(recipe, *overrides) as (draft, _), open_trained(draft) as run:
        return run.evaluate(observe), readings, labels


@pytest.fixture(scope="module")
def start(trained):
    return f"Global.pretrained_model={trained.folder}/best_accuracy"


@pytest.fixture
def alone(trained, tmp_path):
    """The weights without their dictionary."""
    return (
        f"Global.pretrained_model={shutil.copy(trained.folder / 'best_accuracy.pdparams', tmp_path / 'alone.pdparams')}"
    )


@pytest.fixture(scope="module")
def plain(tmp_path_factory, start):
    scratch = tmp_path_factory.mktemp("plain")
    with mock.patch.dict(os.environ, PADDLE_OCR_BASE_DIR=str(scratch)):
        metrics, readings, labels = evaluated(recipe_with(Trainer(scratch)), start)
    assert metrics["acc"] > 0.5 and "cer" not in metrics
    return metrics["acc"], readings, labels


@pytest.mark.parametrize("saved_as", ["logical", "display"])
def test_right_to_left_labels_are_learnt_in_display_order_and_read_in_logical_order(trainer, alone, plain, saved_as):
    accuracy, emitted, _ = plain
    order = to_logical if saved_as == "logical" else str
    recipe = recipe_with(trainer, lambda label: order(label.translate(ARABIC)))
    own = dictionary_file(trainer.scratch / "own.txt", CHARACTERS.translate(ARABIC))
    wider = dictionary_file(trainer.scratch / "wider.txt", dict.fromkeys(CHARACTERS.translate(ARABIC) + ALPHABET))
    given = (
        f"Global.pretrained_dict_path={own}",
        f"Global.character_dict_path={wider}",
        f"Global.label_order={saved_as}",
    )
    result = in_process.train(recipe, alone, *FINE_TUNE, *given, "Optimizer.lr.learning_rate=1e-9").ok()
    assert result.records("eval")[0]["acc"] == pytest.approx(accuracy) and "typing order" not in result.output

    expected = [to_logical(text.translate(ARABIC)) for text in emitted]
    assert expected != [text.translate(ARABIC) for text in emitted]
    for config in (result.folder / "config.yml", recipe):
        metrics, readings, _ = evaluated(config, f"Global.checkpoints={result.folder}/latest", given[-1])
        assert sorted(readings) == sorted(expected) and metrics["acc"] == pytest.approx(accuracy)


def test_each_label_file_is_reversed_only_if_it_has_not_been(trainer, start):
    recipe = recipe_with(trainer, lambda label: "المدرسة 12")
    typed = ["السيارة", "في المدرسة", "الكتاب 12"]
    displayed = ["ةرايسلا", "ةسردملا يف", "12 باتكلا"]
    files = [recipe.with_name(name) for name in ("typed.txt", "displayed.txt")]
    for path, labels in zip(files, (typed, displayed)):
        path.write_text("".join(f"images/val_000.jpg\t{label}\n" for label in labels), encoding="utf-8")
    listed = f"Train.dataset.label_file_list=[{files[0]},{files[1]}]"
    with drafted(recipe, start, *FINE_TUNE, listed) as draft, open_run(*draft, is_dry=True) as run:
        assert [label for _, label in run.trainer.train_data.dataset.table] == displayed * 2
        run.evaluate()
        assert {line.label for line in run.trainer.evaluator.lines} == {"المدرسة 12"}


@pytest.mark.parametrize("given, out, is_reversed", [("arabic/own.txt", "out", True), ("own.txt", "arabic_out", False)])
def test_without_fine_tune_the_path_that_was_given_decides_as_in_paddleocr(trainer, alone, given, out, is_reversed):
    recipe = recipe_with(trainer, lambda label: "ال12")
    path = dictionary_file(trainer.scratch / given, CHARACTERS.translate(ARABIC))
    folder = trainer.scratch / out
    named = f"Global.character_dict_path={path}", f"Global.pretrained_dict_path={path}"
    in_process.train(recipe, alone, *named, "Global.max_steps=1", f"Global.save_model_dir={folder}").ok()
    labels = evaluated(folder / "config.yml", f"Global.checkpoints={folder}/latest")[2]
    assert set(labels) == {"12لا" if is_reversed else "ال12"}


def test_under_fine_tune_spaces_count_and_a_model_without_one_gains_it(trainer, start, plain):
    recipe = recipe_with(trainer, lambda label: f"{label[0]} {label[1:]}")
    assert evaluated(recipe, start)[0]["acc"] == plain[0]
    result = in_process.train(recipe, start, *FINE_TUNE).ok()
    assert result.records("eval")[0]["acc"] == 0 and "U+0020 SPACE" in result.output
    assert result.weights()["head.fc.bias"].size == len(CHARACTERS) + 2
    assert yaml.safe_load((result.folder / "config.yml").read_bytes())["Global"]["new_characters"] == " "
    in_process.train(recipe, start, *FINE_TUNE, "Global.auto_resume=true", "Global.max_steps=2").ok()
    assert " " in evaluated(recipe, f"Global.checkpoints={result.folder}/latest")[2][0]
    lenient = evaluated(recipe, start, "Global.fine_tune=true", "Metric.ignore_space=true")[0]
    assert lenient["acc"] == plain[0]


@pytest.mark.parametrize("relabel", [lambda label: label + "线", lambda label: "线", lambda label: label * 9])
def test_under_fine_tune_a_line_is_scored_against_its_whole_label(trainer, start, plain, relabel):

    _, readings, labels = plain
    metrics = evaluated(recipe_with(trainer, relabel), start, "Global.fine_tune=true", "Global.micro_batch_size=5")[0]
    wanted = list(map(relabel, labels))
    assert metrics["acc"] == 0 and "unscored" not in metrics
    assert metrics["cer"] == pytest.approx(sum(map(distance, wanted, readings)) / sum(map(len, wanted)))


@pytest.mark.parametrize("setting", ["Global.fine_tune=true", "Global.character_dict_path=auto"])
def test_invisible_and_lost_characters_become_no_classes_and_are_named(trainer, start, setting):
    recipe = recipe_with(trainer, lambda label: f"\u200b{label[0]}\xad{label[1:]}\ufe0f")
    with open(recipe.with_name("train.txt"), "a", encoding="utf-8") as labels:
        labels.write("images/train_000.jpg\t1\ufffd2\n")
    result = in_process.train(recipe, start, setting, "Global.max_steps=1").ok()
    assert ("Left out 1 label with U+FFFD" if "fine_tune" in setting else "'1\ufffd2' becomes '12'") in result.output
    assert (result.folder / "dictionary" / "dict.txt").read_text(encoding="utf-8").split() == list(CHARACTERS)
    assert "U+00AD SOFT HYPHEN, U+200B ZERO WIDTH SPACE, U+FE0F" in result.output
    assert result.records("eval")[0]["acc"] > 0.5


def test_a_model_is_used_with_its_own_dictionary_and_settings_or_refused(trainer, start, plain):
    other = dictionary_file(trainer.scratch / "other.txt", CHARACTERS[::-1])
    recipe = recipe_with(trainer, edit=lambda config: config["Global"].update(character_dict_path=str(other)))
    assert evaluated(recipe, start, "Global.infer_img=")[0]["acc"] == plain[0]
    steps = "Eval.dataset.transforms"
    for override, phrase in {
        f"Global.character_dict_path={other}": "entry 1 is '0'.*Global.pretrained_dict_path",
        f"{steps}.RecResizeImg.image_shape=[3,48,80]": "line height 32, and this config has 48.*-c .*config.yml",
        f"{steps}.DecodeImage.img_mode=RGB": "colour order BGR",
    }.items():
        with pytest.raises(Refusal, match=phrase):
            evaluated(recipe, start, override)


@pytest.mark.parametrize("wrong", [CHARACTERS[::-1], CHARACTERS[:10] + "XAHK"])
def test_a_model_without_its_dictionary_is_refused_if_the_recipes_is_another(trainer, alone, wrong):
    path = dictionary_file(trainer.scratch / "other.txt", wrong)
    recipe = recipe_with(trainer, edit=lambda config: config["Global"].update(character_dict_path=str(path)))
    in_process.train(recipe, alone, *FINE_TUNE).refused("keeps reading", "Global.pretrained_dict_path")
    with pytest.raises(Refusal, match="keeps reading"):
        evaluated(recipe, alone)
    result = in_process.train(recipe, alone, *FINE_TUNE, f"Global.pretrained_dict_path={SAMPLES}/rec/dict.txt").ok()
    assert result.records("eval")[0]["acc"] > 0.5


@pytest.mark.parametrize("relabel", [str, lambda label: label.translate(str.maketrans("AHKX", "АНКХ")), str.lower])
def test_look_alikes_and_letter_case_do_not_make_the_recipes_dictionary_wrong(trainer, alone, relabel):
    with drafted(recipe_with(trainer, relabel), alone, *FINE_TUNE) as draft, open_run(*draft, is_dry=True) as run:
        assert run.evaluate()["cer"] < 0.5

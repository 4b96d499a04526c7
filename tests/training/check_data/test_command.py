import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from ppocr.training.causes import Cause
from tests.harness import ROOT, Trainer
from tests.training.check_data.running import check, noise, rows_of, write_image, write_rows

HOSTILE = ["<script>alert(1)</script>", '1"><img src=x>', "12 שלום עולם", "1\u202e23"]


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """Forty good lines, and then one of each mistake."""
    scratch = tmp_path_factory.mktemp("messy")
    config = Trainer(scratch).recipe(train=40)
    good = rows_of(config, "train.txt")
    fresh = [write_image(scratch / f"{seed}.png", noise(seed)) for seed in range(6)]
    (scratch / "broken.jpg").write_bytes(b"<html>404</html>")
    mistakes = [
        ("<b>gone.jpg", "12"),
        (scratch / "broken.jpg", "12"),
        (fresh[0], "1" * 20),
        (fresh[1], "12" * 30),
        (write_image(scratch / "white.png", np.full((32, 80, 3), 255, np.uint8)), "12"),
        good[0],
        (write_image(scratch / "converted.bmp", noise(2)), "12"),
        (fresh[2], "13"),
    ]
    write_rows(config, "train.txt", [*good, *mistakes, *zip(fresh[3:], HOSTILE), ("gone.png", HOSTILE[3])])
    write_rows(config, "val.txt", [*rows_of(config, "val.txt"), good[1]])
    overrides = "Global.max_text_length=25", "Train.loader.num_workers=1"
    return check(scratch, config, *overrides, env={"PPOCR_START_METHOD": "spawn"})


def test_each_mistake_is_found_at_its_line(messy):
    assert (messy.code, messy.data["ok"], messy.data["obstacle"]) == (0, True, None)
    assert messy.places("Train") == {
        Cause.MISSING_IMAGE: ["train.txt:41", "train.txt:52"],
        Cause.UNREADABLE_IMAGE: ["train.txt:42"],
        Cause.OVER_TIME_STEPS: ["train.txt:43"],
        Cause.OVER_MAX_LENGTH: ["train.txt:44"],
        Cause.BLANK_IMAGE: ["train.txt:45"],
        Cause.REPEATED: ["train.txt:46"],
        Cause.RELABELLED: ["train.txt:48"],
        Cause.LOST_CHARACTERS: ["train.txt:49", "train.txt:50", "train.txt:51"],
    }
    assert messy.places("Eval") == {Cause.LEAKED: ["val.txt:9"]}
    train = messy.data["sections"]["Train"]
    assert (train["samples"], train["usable"], train["time_steps"]) == (52, 47, 20)
    assert sum(train["counts"]["image_widths"].values()) == 47
    assert train["counts"]["needed_steps"]["39"] == 1
    assert train["unknown_characters"]["<"] == 3


def test_the_page_is_self_contained_and_labels_stay_text(messy):
    page = messy.page
    for text in [*HOSTILE[:3], "1U+202E23", "<b>gone.jpg", "the model has 20"]:
        assert text in page.text
    assert "script" not in {tag for tag, _ in page.elements}
    targets = [
        value for _, attributes in page.elements for name, value in attributes.items() if name in ("src", "href")
    ]
    assert all(target.startswith(("data:image/jpeg;", "#")) for target in targets)
    anchors = {f"#{attributes.get('id')}" for _, attributes in page.elements}
    assert {target for target in targets if target.startswith("#")} <= anchors


def test_a_line_that_is_left_out_has_its_thumbnail(messy):
    def grey(pixels):
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).ravel()

    shown = [picture for picture in messy.page.pictures if picture.shape == (32, 80, 3) and picture.std() > 1]
    assert max(np.corrcoef(grey(picture), grey(noise(1)))[0, 1] for picture in shown) > 0.9


def test_a_refusal_is_trainings_own_and_still_has_a_full_page(trainer):
    config = trainer.recipe(train=12)
    write_rows(config, "train.txt", [(image, "1" * 13) for image, _ in rows_of(config, "train.txt")])
    checked = check(trainer.scratch, config, "Global.max_text_length=25")
    assert checked.code == 2
    trainer.call(config, "Global.max_text_length=25").refused(checked.data["obstacle"])
    assert len(checked.places("Train")[Cause.OVER_TIME_STEPS]) == 12
    assert checked.data["sections"]["Eval"]["usable"] == 8
    for text in ("Training would be refused.", "As the model sees it", "Image width"):
        assert text in checked.page.text


def test_images_are_checked_without_a_dictionary_or_an_evaluation_file(trainer):
    overrides = "Global.character_dict_path=nowhere.txt", "Eval.dataset.label_file_list=[absent.txt]"
    checked = check(trainer.scratch, trainer.recipe(), *overrides)
    assert checked.code == 2 and "nowhere.txt does not exist" in checked.data["obstacle"]
    train, evaluation = checked.data["sections"].values()
    assert sum(train["counts"]["image_heights"].values()) == 32 and train["counts"]["characters"]
    assert "absent.txt does not exist" in evaluation["not_checked"][-1]
    assert "Could not be read" in checked.page.text


def test_images_are_checked_though_the_ratios_are_refused(trainer):
    checked = check(trainer.scratch, trainer.recipe(train=8), "Train.dataset.ratio_list=[1,1]")
    train = checked.data["sections"]["Train"]
    assert checked.code == 2 and train["not_checked"] == [checked.data["obstacle"]]
    assert sum(train["counts"]["image_heights"].values()) == 8 and "As the model sees it" in checked.page.text


@pytest.mark.parametrize(("weights", "code"), [("", 0), ("absent", 2)])
def test_a_checkouts_own_dataset_is_loaded_sample_by_sample(trainer, weights, code):
    config = trainer.recipe(train=12)
    rows = rows_of(config, "train.txt")
    (trainer.scratch / "empty.jpg").touch()
    write_rows(config, "train.txt", [*rows[1:], (rows[0][0], "1" * 11), (trainer.scratch / "empty.jpg", "1"), rows[1]])
    overrides = ["Train.dataset.name=OwnDataSet", "Train.loader.num_workers=1", "Global.max_text_length=25"]
    script = Path(__file__).with_name("hosted.py")
    checked = check(trainer.scratch, config, *overrides, f"Global.pretrained_model={weights}", command=[script])
    assert checked.code == code and ("Global.pretrained_model" in str(checked.data["obstacle"])) == bool(weights)
    assert "printed by Python" in checked.stderr and "printed by C" in checked.stderr
    assert checked.places("Train") == {
        Cause.OVER_TIME_STEPS: ["Train sample 11"],
        Cause.UNREADABLE_IMAGE: ["Train sample 12"],
        Cause.REPEATED: ["Train sample 13"],
    }
    assert "1" * 11 in checked.page.text and "checkout's own class" in checked.page.text


def test_samples_that_cannot_form_a_batch(trainer):
    config = trainer.recipe("cls", edit=lambda config: config["Train"]["dataset"]["transforms"].pop(-2))
    checked = check(trainer.scratch, config)
    assert checked.code == 2 and "cannot form a batch" in checked.data["obstacle"]


def test_too_many_broken_images_end_it_as_they_end_training(trainer):
    config = trainer.recipe(train=16)
    (trainer.scratch / "empty.jpg").touch()
    write_rows(config, "train.txt", [*rows_of(config, "train.txt"), *[(trainer.scratch / "empty.jpg", "1")] * 8])
    checked = check(trainer.scratch, config)
    assert "8 of the 24 Train samples" in checked.data["obstacle"] and "first epoch" in checked.data["verdict"]
    trainer.call(config).refused("unreadable images", code=checked.code)


def test_a_runs_folder_is_left_as_it_is(trainer):
    config = trainer.recipe()
    folder = trainer.call(config, "Global.max_steps=1").ok().folder
    for name in (".claim", "train_data_report.txt", "latest.pdparams.1.partial"):
        (folder / name).write_text("a live run's", encoding="utf-8")

    def contents():
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}

    before = contents()
    checked = check(trainer.scratch, config, "Global.auto_resume=true", args=())
    after = contents()
    assert checked.code == 0 and "resume from" in checked.stdout
    assert checked.stdout.rstrip().endswith("Training would start.")
    assert after.pop(folder / "check_data" / "report.html") and after == before


def test_detection_without_the_recipes_gpu(trainer):
    config = trainer.recipe("det", train=6, val=2, batch=2)
    page = write_image(trainer.scratch / "page.png", np.full((400, 800, 3), 255, np.uint8) - noise(0, 400, 800) // 32)

    def box(left):
        return {"transcription": "a", "points": [[left, 100], [left + 400, 100], [left + 400, 300], [left, 300]]}

    write_rows(config, "train.txt", [*rows_of(config, "train.txt"), (page, json.dumps([box(900)])), (page, "[{")])
    write_rows(config, "val.txt", [(page, json.dumps([box(200)]))])
    checked = check(trainer.scratch, config, "Global.use_gpu=true", env={"CUDA_VISIBLE_DEVICES": ""})
    assert checked.code == 0 and "Global.use_gpu" in checked.data["device_problem"]
    assert "This machine lacks the device." in checked.page.text
    assert checked.places("Train") == {Cause.BAD_BOXES: ["train.txt:8"], Cause.BOX_OUTSIDE: ["train.txt:7"]}
    assert checked.data["sections"]["Eval"]["counts"]["box_short_sides"] == {"200": 1}
    # The last picture is the evaluation's input: its colours are restored, and its box has shrunk with it.
    seen = checked.page.pictures[-1].astype(int)
    rows, columns = np.nonzero(seen[:, :, 1] - seen[:, :, 2] > 50)
    height, width = seen.shape[:2]
    found = [rows.min() / height, rows.max() / height, columns.min() / width, columns.max() / width]
    assert width == 160 and found == pytest.approx([0.25, 0.75, 0.25, 0.75], abs=0.05)
    assert np.median(seen) == pytest.approx(251, abs=3)


def test_classification_through_the_package(trainer):
    config = trainer.recipe("cls", train=16)
    rows = rows_of(config, "train.txt")
    write_rows(config, "train.txt", [*rows[:-1], (rows[-1][0], "90")])
    page = trainer.scratch / "pages" / "角度.html"
    checked = check(
        trainer.scratch,
        config,
        command=["-m", "ppocr.training", "check-data"],
        cwd=ROOT,
        args=["--json", "--html", page],
    )
    assert checked.code == 0 and Path(checked.data["page"]) == page and not (trainer.scratch / "out").exists()
    assert checked.places("Train") == {Cause.UNKNOWN_CLASS: ["train.txt:16"]}
    labels = [label for _, label in rows[:-1]]
    assert checked.data["sections"]["Train"]["counts"]["classes"] == {name: labels.count(name) for name in ("0", "180")}


def test_every_scale_is_shown_with_joined_labels(trainer):
    def multi_scale(config):
        train = config["Train"]
        decode, encode, _, keep = train["dataset"]["transforms"]
        join = {"RecConAug": {"prob": 1, "ext_data_num": 1, "image_shape": [32, 640, 3]}}
        train["dataset"].update(
            name="MultiScaleDataSet", ext_op_transform_idx=1, transforms=[decode, join, encode, keep]
        )
        train["sampler"] = {"name": "MultiScaleSampler", "scales": [[240, 32], [272, 32]], "first_bs": 4}

    config = trainer.recipe(train=12, edit=multi_scale)
    write_rows(config, "train.txt", [(image, "123") for image, _ in rows_of(config, "train.txt")])
    checked = check(trainer.scratch, config)
    assert {(32, 240, 3), (32, 272, 3)} <= {picture.shape for picture in checked.page.pictures}
    assert "123123" in checked.page.text
    assert any("Train.sampler.first_bs" in warning for warning in checked.data["warnings"])


def test_the_page_does_not_grow_with_the_data(trainer):
    config = trainer.recipe()
    image = write_image(trainer.scratch / "one.png", noise(0, 8, 8))
    write_rows(config, "train.txt", [(image if n % 2 else f"{n}.png", f"{n}{chr(0x4E00 + n)}") for n in range(6000)])
    checked = check(trainer.scratch, config)
    assert len(checked.places("Train")[Cause.RELABELLED]) == 2999
    assert Path(checked.data["page"]).stat().st_size < 300_000


@pytest.mark.parametrize(
    ("override", "args", "verdict", "phrase"),
    [
        ("Global.epoch_nun=1", [], "Training would be refused.", "Did you mean Global.epoch_num"),
        ("Global.epoch_num=1", ["--html", "recipe0/train.txt"], "The check could not be made.", "ends in .html"),
        ("Global.epoch_num=1", ["--html", "mine.html"], "The check could not be made.", "did not write"),
        ("Global.save_model_dir=recipe0/val.txt/out", [], "The check could not be made.", "is not a folder"),
    ],
)
def test_a_mistake_on_the_command_line_is_json_too(trainer, override, args, verdict, phrase):
    (trainer.scratch / "mine.html").write_text("<p>My notes</p>", encoding="utf-8")
    checked = check(trainer.scratch, trainer.recipe(), override, args=["--json", *args])
    assert (checked.code, checked.data["verdict"], checked.data["page"]) == (2, verdict, None)
    assert phrase in checked.data["obstacle"] and phrase in checked.stderr

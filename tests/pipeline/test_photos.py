"""Reading, checking and splitting a user's folder, through ppocr-prepare-data."""

import errno
import json
import re
import shutil
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest

from ppocr.pipeline.photos import read_photos
from ppocr.training.data.labels.box_geometry import is_curved, rotated
from ppocr.training.text.bidi_order import to_display
from tests.commands.support import rows_in
from tests.pipeline import folders
from tests.training.data.labels import tools

PARTS = ("train", "tune", "val")
TEXTS = ['<b>"a", b</b>', "接线端子 3", "1,5"]


def prepared(tool, photos, *args, out="data"):
    result = tool("prepare_data", photos, "--out", out, *args).ok()
    parts = {part: rows_in(f"{out}/det_{part}.txt") for part in PARTS}
    return result, {part: {Path(path).name: json.loads(label) for path, label in rows} for part, rows in parts.items()}


def merged(parts):
    return {name: boxes for part in parts.values() for name, boxes in part.items()}


def renamed(folder, listed):
    return folders.ppocrlabel(folder, listed, top="its old name")


@pytest.mark.parametrize(
    "write", [folders.ppocrlabel, renamed, folders.label_file, folders.labelme, folders.anylabeling, folders.icdar]
)
def test_every_format_gives_the_same_labels_split_and_crops(tool, tmp_path, write):
    listed = folders.pages(8)
    for (_, boxes), text in zip(listed, TEXTS):
        boxes[0]["transcription"] = text
    photos = write(tmp_path / "我的 photos", listed)
    before = folders.contents(photos)
    _, parts = prepared(tool, photos)
    assert merged(parts) == {path.name: boxes for path, boxes in listed}
    assert folders.contents(photos) == before
    assert [len(part) for part in parts.values()] == [6, 1, 1]
    assert parts == prepared(tool, folders.ppocrlabel(tmp_path / "plain", listed[::-1]), out="plain data")[1]
    for part, labels in parts.items():
        rows = rows_in(f"data/rec_{part}.txt")
        assert [text for _, text in rows] == [box["transcription"] for boxes in labels.values() for box in boxes]
        assert all(Path("data", name).is_file() for name, _ in rows)


def test_rectangles_and_difficult_boxes(tool, tmp_path):
    photos = folders.anylabeling(tmp_path / "photos", folders.pages(6))
    shapes = [
        {"label": "text", "description": "A1", "points": [[10, 20], [60, 40]], "shape_type": "rectangle"},
        {"label": "text", "description": "A2", "points": [[10, 50], [60, 50], [60, 70]], "difficult": True},
    ]
    (photos / "train_000.json").write_text(json.dumps({"shapes": shapes}), encoding="utf-8")
    assert merged(prepared(tool, photos)[1])["train_000.jpg"] == [
        {"transcription": "A1", "points": [[10, 20], [60, 20], [60, 40], [10, 40]]},
        {"transcription": "###", "points": [[10, 50], [60, 50], [60, 70]]},
    ]


def test_each_fault_names_the_users_line_and_photo(tool, tmp_path):
    listed, square = folders.pages(16), [[10, 10], [50, 10], [50, 30], [10, 30]]
    faulty = [
        [{"transcription": "A", "points": square, "difficult": True}],
        [{"transcription": "待识别", "points": square}],
        [{"transcription": "A", "points": [square[0], square[2], [50, 12], square[3]]}],
        [{"transcription": "A", "points": (np.array(square) + 900).tolist()}],
        [{"transcription": "A", "points": square}] * 2,
        [{"transcription": "A"}],
    ]
    listed[:6] = [(path, boxes) for (path, _), boxes in zip(listed, faulty)]
    photos = folders.ppocrlabel(tmp_path / "photos", listed)
    (photos / "train_006.jpg").unlink()
    (photos / "train_007.jpg").write_bytes(b"<html>")
    result, parts = prepared(tool, photos)
    found = merged(parts)
    assert [[box["transcription"] for box in found[f"train_00{n}.jpg"]] for n in range(5)] == [
        [text] for text in ("###", "", "A", "###", "A")
    ]
    report = Path("data/data_report.txt").read_text(encoding="utf-8")
    for line in range(2, 9):
        assert re.search(rf"Label.txt:{line} \((photos/)?train_00{line - 1}.jpg", result.output)
        assert re.search(rf"Label.txt:{line}\t(photos/)?train_00{line - 1}.jpg", report)
    assert len(found) == 13


def test_icdar_faults_name_the_line_of_the_box(tool, tmp_path):
    photos = folders.icdar(tmp_path / "photos", folders.pages(8))
    (photos / "gt/gt_train_000.txt").write_text("1,1,40,1,40,20,1,20,ok\n\n900,1,990,1,990,20,900,20,far", "utf-8")
    (photos / "gt/gt_train_001.txt").write_text("1,1,40,1,40,20,1,20,ok\n1,2,3,short", "utf-8")
    output = prepared(tool, photos)[0].output
    assert "gt/gt_train_000.txt:3 (" in output and "gt/gt_train_001.txt:2 (" in output


def test_the_encoding_can_be_named(tool, tmp_path):
    listed = folders.pages(6)
    listed[0][1][0]["transcription"] = "京A1"
    photos = folders.ppocrlabel(tmp_path / "photos", listed, encoding="gbk")
    assert merged(prepared(tool, photos, "-o", "Train.dataset.encoding=gbk")[1])["train_000.jpg"] == listed[0][1]


def test_copies_of_a_photo_stay_on_one_side_whatever_the_seed(tool, tmp_path):
    listed, copies = folders.pages(8), []
    for path, boxes in listed:
        shutil.copy(path, tmp_path / f"same_{path.name}")
        larger = cv2.resize(cv2.imread(str(path)), None, fx=2, fy=2)
        (tmp_path / f"larger_{path.name}").write_bytes(cv2.imencode(".jpg", larger)[1].tobytes())
        doubled = [{**box, "points": (2 * np.array(box["points"])).tolist()} for box in boxes]
        copies += [(tmp_path / f"same_{path.name}", boxes), (tmp_path / f"larger_{path.name}", doubled)]
    photos, chosen = folders.ppocrlabel(tmp_path / "photos", listed + copies), set()
    for seed in range(5):
        _, parts = prepared(tool, photos, "--seed", seed)
        assert [len(part) for part in parts.values()] == [18, 3, 3]
        assert all(len({name[-7:] for name in part}) * 3 == len(part) for part in parts.values())
        chosen.add(min(parts["val"]))
    assert len(chosen) > 1


def test_the_users_own_validation_photos_are_never_trained_on(tool, tmp_path):
    listed = folders.pages(10)
    listed[9][1][0]["transcription"] = listed[0][1][0]["transcription"] = listed[1][1][0]["transcription"] = "SAME"
    photos, val = folders.ppocrlabel(tmp_path / "photos", listed[:9]), folders.icdar(tmp_path / "val", listed[8:])
    result, parts = prepared(tool, photos, "--val", val)
    assert sorted(parts["val"]) == ["train_008.jpg", "train_009.jpg"]
    assert len(parts["train"]) + len(parts["tune"]) == 8
    assert f"1 of the {sum(len(boxes) for _, boxes in listed[8:])} validation texts also occur" in result.output


def test_the_crops_of_one_photo_stay_together(tool, tmp_path):
    tool("prepare_data", folders.crops(tmp_path / "crops", 14), "--out", "data").ok()
    assert [len(rows_in(f"data/rec_{part}.txt")) for part in PARTS] == [10, 2, 2]


def test_bad_input_gets_one_message_and_nothing_is_written(tool, tmp_path):
    photos = folders.ppocrlabel(tmp_path / "photos", folders.pages(8))
    folders.copy_photos(tmp_path / "bare", folders.pages(8))
    folders.ppocrlabel(tmp_path / "few", folders.pages(3))
    folders.labelme(tmp_path / "classes", folders.pages(8), lambda text: {"label": "text"})
    shutil.copy(folders.label_file(tmp_path / "two", folders.pages(8)) / "mine.txt", tmp_path / "two" / "more.txt")
    shutil.copytree(photos, tmp_path / "lost", ignore=shutil.ignore_patterns("*.jpg"))
    (tmp_path / "lost" / "Label.txt").write_text("a.jpg\t[]\nb.jpg\t[]", encoding="utf-8")
    before = folders.contents(tmp_path)
    for args, phrase in [
        (["nowhere"], "does not exist"),
        (["bare"], "holds no labels"),
        (["few"], "too few to split"),
        (["classes"], "nothing to learn to read"),
        (["two"], "several label files: mine.txt, more.txt"),
        (["lost"], "2 missing images: Label.txt:1 (a.jpg)"),
        (["photos", "--out", "few"], "holds something else"),
        (["photos", "--out", "photos/out"], "never written to"),
        (["photos", "--out", "few/Label.txt"], "is a file"),
        (["photos", "-o", "Global.save_model_dir=x"], "sets that from --out"),
        (["photos", "-o", "epochs"], "expected KEY=VALUE"),
    ]:
        for command in ("prepare_data", "finetune"):
            assert tool(command, *args).refused(phrase).output.count("ERROR") == 1
    assert folders.contents(tmp_path) == before


def arc(degrees, radius=60, thickness=16):
    angles = np.radians(np.linspace(-degrees / 2, degrees / 2, 8))
    outer, inner = (np.c_[np.sin(angles), -np.cos(angles)] * each + [100, 80] for each in (radius, radius - thickness))
    return np.r_[outer, inner[::-1]].round().tolist()


def strip(tops, bottoms):
    places = np.linspace(10, 190, len(tops))
    return np.r_[np.c_[places, tops], np.c_[places, bottoms][::-1]].tolist()


WAVE = 40 + 12 * np.sin(np.linspace(0, 2 * np.pi, 8))


@pytest.mark.parametrize("degrees", [0, 30, 90])
@pytest.mark.parametrize(
    "points, expected",
    [
        *((arc(degrees), True) for degrees in (90, 180, 340)),
        (strip(WAVE, WAVE + 16), True),
        (arc(25), False),
        (strip(np.linspace(20, 30, 8), np.linspace(60, 40, 8)), False),  # in perspective
        (strip([20, 28, 28, 20, 28, 28, 20, 28], [40, 40, 48, 40, 40, 40, 48, 40]), False),  # around its letters
    ],
)
def test_only_a_line_that_bends_is_a_curve(points, expected, degrees):
    assert is_curved(rotated(points, degrees)) == expected


def test_boxes_that_no_recogniser_can_learn_train_the_detector_only(tool, tmp_path):
    listed = folders.pages(8)
    texts = ["two\nlines", "NULL", "\u200b", "A\u200b\xa0e\u0301\n", "می\u200cرود"]
    boxes = [tools.box(text, top=100 + 8 * row, bottom=106 + 8 * row) for row, text in enumerate(texts)]
    listed[0] = (listed[0][0], tools.boxes_as_dicts([("ARC", arc(120)), *boxes]))
    result, parts = prepared(tool, folders.ppocrlabel(tmp_path / "photos", listed))
    written = [box["transcription"] for box in merged(parts)["train_000.jpg"]]
    assert written == ["", "", "", "", "A é", "می\u200cرود"]
    crops = [text for part in PARTS for _, text in rows_in(f"data/rec_{part}.txt")]
    assert len(crops) == 2 + sum(len(boxes) for _, boxes in listed[1:])
    for phrase in ("1 curved box", "1 box with a line break", "2 boxes with no text", "U+200B ZERO WIDTH SPACE"):
        assert phrase in result.output


def test_labels_that_were_saved_reversed_are_put_in_logical_order(tmp_path):
    photos = {f"{number}.png": [tools.box(text)] for number, text in enumerate(["مدرسة الكتاب", "سيارة جديدة 12"])}
    flipped = {name: [tools.box(to_display(boxes[0][0]))] for name, boxes in photos.items()}
    tools.save(tmp_path / "typed", tools.icdar(photos), photos)
    tools.save(tmp_path / "reversed", tools.icdar(flipped), photos)
    texts = [photo.texts[0].text for photo in read_photos([tmp_path], {}).photos]
    assert texts == [boxes[0][0] for boxes in photos.values()] * 2


def test_a_heic_photo_gets_its_remedy(tool, tmp_path):
    photos = {"a.HEIC": [tools.box("A1")]}
    tools.save(tmp_path / "photos", {**tools.labelme(photos), "a.HEIC": b"\0\0\0\x18ftypheic" + bytes(40)})
    tool("prepare_data", "photos").refused("a.HEIC: it is HEIC", "Convert it to JPEG")


def test_only_files_that_the_command_wrote_are_replaced(tool, tmp_path):
    photos = folders.ppocrlabel(tmp_path / "photos", folders.pages(8))
    mine = tools.save(tmp_path / "mine", dict.fromkeys(["rec_val.txt", "rec_train.txt", "data_report.txt"], "mine"))
    before = folders.contents(mine)
    tool("prepare_data", photos, "--out", mine).refused("holds something else")
    assert folders.contents(mine) == before

    prepared(tool, photos)
    notes = tools.save(tmp_path / "data", {"notes.txt": "mine", "crops/train/extra.png": b"mine"})
    tool("prepare_data", "data/det_train.txt", "--out", "data").refused("which is being read")
    prepared(tool, photos, "--seed", 1)
    listed = {name for part in PARTS for name, _ in rows_in(f"data/rec_{part}.txt")}
    assert {path.relative_to(notes).as_posix() for path in notes.glob("crops/*/*")} == {
        *listed,
        "crops/train/extra.png",
    }
    assert (notes / "notes.txt").read_bytes() == b"mine"

    (notes / "rec_val.txt").write_bytes(b"corrected by its owner")
    before = folders.contents(notes)
    tool("prepare_data", photos, "--out", "data").refused("rec_val.txt", "edited since")
    assert folders.contents(notes) == before


@pytest.mark.parametrize("room", [0, 3])
def test_the_same_command_runs_again_after_a_full_disk(tool, tmp_path, room):
    photos, writes = folders.ppocrlabel(tmp_path / "photos", folders.pages(6)), iter(range(room))

    def write_bytes(path, content, write=Path.write_bytes):
        if next(writes, None) is None:
            write(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    with mock.patch.object(Path, "write_bytes", write_bytes):
        tool("prepare_data", photos, "--out", "data").refused("No space left")
    prepared(tool, photos)
    prepared(tool, photos, out="clean")
    assert sorted(filter(None, folders.contents(Path("data")).values())) == sorted(
        filter(None, folders.contents(Path("clean")).values())
    )

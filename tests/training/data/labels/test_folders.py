"""Every label in a user's folders is found and paired with its own image, and the rest is named."""

import contextlib
import os
from pathlib import Path
from unittest import mock

import pytest

from ppocr.training.causes import Cause
from ppocr.training.data.labels import text_files
from ppocr.training.data.labels.reading import RunLabels, labelled_images, read_labels
from ppocr.training.data.labels.settings import LabelSettings
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.errors import Refusal
from ppocr.training.resolve import resolve_text_for_training
from tests.training.data.labels import tools
from tests.training.data.labels.tools import box, save
from tests.training.data.sets import det_config, rec_config


def photos(mark, count=3):
    return {f"{number}.png": [box(f"{mark}{number}")] for number in range(count)}


def labelled(folder, write, mark, count=3):
    return save(folder, write(photos(mark, count)), photos(mark, count))


def read(*paths, others=()):
    return read_labels(paths, LabelSettings(), others)


def pairs(labels, top):
    return {Path(each.image).relative_to(top).as_posix(): [box.text for box in each.boxes] for each in labels}


def expected(folder, mark, numbers=range(3)):
    return {f"{folder}/{number}.png": [f"{mark}{number}"] for number in numbers}


def places(findings):
    return {cause: [source for source, _ in finding.places] for cause, finding in findings.items()}


def link(path, target):
    with contextlib.suppress(OSError):
        path.symlink_to(target, target_is_directory=True)
    if not path.is_symlink():  # Wine reports success and makes none
        pytest.skip("this account cannot make links")


def test_folders_from_every_tool_are_read_together(tmp_path):
    wanted = {}
    for number, write in enumerate(tools.PHOTO_WRITERS):
        labelled(tmp_path / f"day{number}", write, f"D{number}-")
        wanted.update(expected(f"day{number}", f"D{number}-"))
    for labels in (read(tmp_path), read(*tmp_path.iterdir())):
        assert pairs(labels, tmp_path) == wanted
        assert not (labels.left_out or labels.doubtful)


def test_links_are_followed_once_and_what_is_not_read_is_named(tmp_path):
    top = tmp_path / "photos"
    labelled(top / "day1", tools.ppocrlabel, "A")
    save(top / "day1", {}, ["new.png", "crop_img/0_crop_0.png"])
    labelled(top / "locked", tools.labelme, "C")
    labelled(tmp_path / "unrelated", tools.labelme, "D")
    link(top / "day2", labelled(tmp_path / "elsewhere", tools.labelme, "B"))
    for name, target in (("same", top / "day1"), ("up", tmp_path), ("gone", tmp_path / "nowhere")):
        link(top / name, target)

    def scandir(path, listed=os.scandir):
        if os.path.basename(path) == "locked":  # permissions would not stop root
            raise PermissionError(13, "Permission denied")
        return listed(path)

    with mock.patch("os.scandir", scandir):
        labels = read(top)
    assert pairs(labels, top) == {**expected("day1", "A"), **expected("day2", "B")}
    assert places(labels.doubtful) == {Cause.UNREADABLE_FOLDER: ["gone", "locked"], Cause.UNLABELLED: ["day1/new.png"]}


@pytest.mark.parametrize("lost", [1, 2])
@pytest.mark.parametrize(
    "write",
    [
        lambda listed: tools.ppocrlabel(listed, "images"),
        lambda listed: tools.spreadsheet({f"images/{name}": boxes for name, boxes in listed.items()}),
        lambda listed: tools.labelme({f"../images/{name}": boxes for name, boxes in listed.items()}),
        *(tools.icdar, tools.sroie, tools.page, tools.cvat, tools.coco, tools.label_studio),
    ],
)
def test_a_renamed_folder_keeps_its_photos_when_another_takes_its_name(tmp_path, write, lost):
    labelled(tmp_path / "batch1", write, "A")
    save(tmp_path / "images", {}, photos(""))
    for number in range(lost):
        (tmp_path / "batch1" / f"{number}.png").unlink()
    for given in (tmp_path, tmp_path / "batch1"):
        labels = read(given)
        assert pairs(labels, tmp_path) == expected("batch1", "A", range(lost, 3))
        assert labels.left_out.counts() == {Cause.MISSING_IMAGE: lost}


@pytest.mark.parametrize("other", ["images", "batch1/day2"])
@pytest.mark.parametrize(
    "files",
    [tools.ppocrlabel(photos("A"), "images"), tools.rec_gt({f"images/{name}": "A" for name in photos("")})],
    ids=["Label.txt", "rec_gt.txt"],
)
def test_ppocrlabels_folder_that_has_lost_all_its_images_takes_no_namesakes(tmp_path, monkeypatch, files, other):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "batch1", files)
    is_photos = "Label.txt" in files
    own = tools.labelme(photos("B")) if is_photos else tools.gt_txt(dict.fromkeys(photos(""), "B"))
    save(tmp_path / other, own if "/" in other else {}, photos(""))
    for given in (tmp_path, tmp_path / "batch1"):
        labels = read(given)
        assert labels.left_out.counts() == {Cause.MISSING_IMAGE: 3} and len(labels) == 3 * ("/" in other)


def test_ppocrlabels_file_may_give_whole_paths_or_start_them_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "data/det", tools.ppocrlabel(photos("A"), "data/det/img"), [f"img/{name}" for name in photos("")])
    save(tmp_path / "lists", tools.ppocrlabel(photos("A"), tmp_path / "data/det/img"))
    for given in ("data", "lists"):
        assert pairs(read(tmp_path / given), tmp_path) == expected("data/det/img", "A")


@pytest.mark.parametrize("name", ["label.txt", "gt.txt"])
def test_other_lists_take_their_paths_as_written_from_the_folder_above(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "images/train", {}, photos("", 6))
    (lines,) = tools.ppocrlabel(photos("A", 6), "images/train").values()
    for split, part in (("train", slice(3)), ("val", slice(3, 6))):
        save(tmp_path / "labels" / split, {name: "".join(lines.splitlines(True)[part])})
    assert pairs(read(tmp_path), tmp_path) == expected("images/train", "A", range(6))


def test_the_trainer_takes_ppocrlabels_photos_from_data_dir_only_for_a_file_that_is_named(tmp_path):
    save(tmp_path / "batch1", tools.ppocrlabel(photos("A"), "images"))
    save(tmp_path / "images", {}, photos(""))
    config = det_config(tmp_path, [])
    config["Train"]["dataset"]["label_file_list"] = [str(tmp_path / "batch1")]
    with pytest.raises(Refusal, match="3 missing images.*name the label file itself"):
        open_loader(config, "Train")
    config["Train"]["dataset"]["label_file_list"] = [str(tmp_path / "batch1/Label.txt")]
    assert len(open_loader(config, "Train").reader.table) == 3


def test_the_trainer_too_takes_the_photos_beside_a_renamed_folders_labels(tmp_path):
    labelled(tmp_path / "batch1", lambda listed: tools.ppocrlabel(listed, "images"), "A", 6)
    save(tmp_path / "images", {}, photos("", 6))
    (tmp_path / "batch1/0.png").unlink()
    config = det_config(tmp_path, [])
    config["Train"]["dataset"]["label_file_list"] = [str(tmp_path / "batch1/Label.txt")]
    loader = open_loader(config, "Train")
    assert [name for name, _ in loader.reader.table] == [f"batch1/{number}.png" for number in range(1, 6)]
    assert loader.left_out == {Cause.MISSING_IMAGE: 1}


def test_labels_in_sibling_folders_go_with_the_images_of_their_own_part(tmp_path):
    for part in ("training", "test"):
        save(tmp_path / f"ch4_{part}_gt", tools.icdar(photos(part)))
        save(tmp_path / f"ch4_{part}_images", {}, photos(part))
    (tmp_path / "ch4_test_images/0.png").unlink()
    labels = read(tmp_path)
    wanted = {**expected("ch4_training_images", "training"), **expected("ch4_test_images", "test", (1, 2))}
    assert pairs(labels, tmp_path) == wanted
    assert places(labels.left_out) == {Cause.MISSING_IMAGE: ["ch4_test_gt/gt_0.txt"]}


@pytest.mark.parametrize("write", [tools.labelme, tools.icdar, tools.coco, tools.cvat])
@pytest.mark.parametrize("other", [tools.labelme, tools.icdar, tools.spreadsheet, tools.cvat])
def test_labels_without_their_photos_do_not_take_another_folders(tmp_path, write, other):
    save(tmp_path / "day1", write(photos("A")))
    labelled(tmp_path / "day2", other, "B")
    labels = read(tmp_path)
    assert pairs(labels, tmp_path) == expected("day2", "B")
    assert labels.left_out.counts() == {Cause.MISSING_IMAGE: 3}


def test_files_that_are_no_labels_do_not_keep_images_from_theirs(tmp_path):
    save(tmp_path / "gt", tools.icdar(photos("A")))
    save(tmp_path / "images", {f"{number}.txt": "0 0.5 0.5 0.2 0.1" for number in range(3)}, photos(""))
    assert pairs(read(tmp_path), tmp_path) == expected("images", "A")


def test_two_folders_that_fit_equally_are_refused(tmp_path):
    save(tmp_path / "gt", tools.icdar(photos("A")))
    save(tmp_path, {}, [f"{folder}/{name}" for folder in ("left", "right") for name in photos("")])
    with pytest.raises(Refusal, match="Both .*left and .*right"):
        read(tmp_path)
    assert pairs(read(tmp_path / "gt", tmp_path / "right"), tmp_path) == expected("right", "A")


def test_files_renamed_with_their_photos_ignore_the_old_names_inside(tmp_path):
    contents = list(tools.labelme(photos("A")).values())
    save(tmp_path / "day1", {f"{number}.json": contents[number - 1] for number in range(1, 4)}, ["1.png", "3.png"])
    assert pairs(read(tmp_path), tmp_path) == {"day1/1.png": ["A0"], "day1/3.png": ["A2"]}


def test_a_file_of_empty_lists_has_background_photos(tmp_path):
    save(tmp_path / "all/a", tools.ppocrlabel({"0.png": []}), ["0.png"])
    labelled(tmp_path / "all/b", tools.labelme, "B")
    assert pairs(read(tmp_path / "all"), tmp_path / "all") == {"a/0.png": [], **expected("b", "B")}
    save(tmp_path / "crops", tools.rec_gt({"0.png": "[]", "1.png": "12"}), ["0.png", "1.png"])
    labels = read(tmp_path / "all/a", tmp_path / "crops")
    assert [each.source for each in labels] == ["crops/rec_gt.txt:1", "crops/rec_gt.txt:2"]
    assert places(labels.doubtful)[Cause.UNREAD_FILE] == ["a/Label.txt"]
    config = rec_config(tmp_path, ["[]", "[]"], "[]")
    with pytest.raises(Refusal, match="2 lines of a detection label file"):
        open_loader(config, "Train")


def test_empty_icdar_files_are_background_photos_in_their_places(tmp_path):
    listed = {"0.png": [], "1.png": [box("A1")]}
    save(tmp_path / "a", tools.mlt({"0.png": []}), ["0.png"])
    save(tmp_path / "b", tools.mlt(listed), listed)
    assert list(pairs(read(tmp_path), tmp_path).items()) == [("a/0.png", []), ("b/0.png", []), ("b/1.png", ["A1"])]


def test_drafts_are_never_labels(tmp_path):
    drafts = {"Cache.cach": tools.ppocrlabel(photos("draft"))["Label.txt"], "fileState.txt": "0.png\t1\n"}
    save(tmp_path, drafts, photos(""))
    config = det_config(tmp_path / "run", [])
    config["Train"]["dataset"]["label_file_list"] = [str(tmp_path / "Cache.cach")]
    for attempt in (
        lambda: read(tmp_path),
        lambda: read(tmp_path / "Cache.cach"),
        lambda: open_loader(config, "Train"),
    ):
        with pytest.raises(Refusal, match="Cache.cach is PPOCRLabel's drafts"):
            attempt()
    save(tmp_path, {**tools.ppocrlabel(photos("A", 1)), "results/system_results.txt": drafts["Cache.cach"]})
    assert tools.box_texts(read(tmp_path)) == ["A0"]
    assert labelled_images([tmp_path]) == {os.path.realpath(tmp_path / "0.png")}


def test_a_photo_has_one_label_and_the_others_are_named(tmp_path):
    labelled(tmp_path, tools.labelme, "old", 3)
    save(
        tmp_path, {**tools.ppocrlabel(photos("new", 2)), "Label - Copy.txt": tools.ppocrlabel(photos("x"))["Label.txt"]}
    )
    labels = read(tmp_path)
    assert tools.box_texts(labels) == ["new0", "new1", "old2"]
    assert places(labels.doubtful) == {
        Cause.UNREAD_FILE: ["Label - Copy.txt"],
        Cause.LABELLED_TWICE: ["0.json", "1.json"],
    }


def test_validation_images_are_not_called_unlabelled_nor_missing(tmp_path):
    save(tmp_path, tools.sroie(photos("A", 2)), [f"img/{name}" for name in photos("")])
    labels = read(tmp_path, others=[tmp_path / "img/1.png", tmp_path / "img/2.png"])
    assert pairs(labels, tmp_path) == expected("img", "A", range(2)) and not labels.doubtful


def test_a_folder_inside_can_be_passed_over(tmp_path):
    labelled(tmp_path / "train", tools.ppocrlabel, "A")
    labelled(tmp_path / "test", tools.labelme, "B")
    save(labelled(tmp_path / "output", tools.ppocrlabel, "derived"), {"data_report.txt": "", "steps.json": ""})
    save(tmp_path / "train", {"data_report.txt": "a copy, to correct the labels by"})
    labels = read(tmp_path, others=[tmp_path / "test"])
    assert pairs(labels, tmp_path) == expected("train", "A") and not labels.doubtful


@pytest.mark.parametrize(
    "files, phrase",
    [
        ({"0.txt": "0 0.5 0.5 0.2 0.1\n"}, "0.txt is YOLO's boxes"),
        ({"0.txt": "0 0.1 0.2 0.5 0.2 0.5 0.4 0.1 0.4\n"}, "0.txt is YOLO's boxes"),
        ({"0.txt": "Gate 47\n"}, "0.txt is text that begins 'Gate 47'"),
        ({"0.xml": '<?xml version="1.0"?>\n<annotation>\n</annotation>'}, "0.xml is Pascal VOC"),
        ({"0.json": '{"form": [{"box": [1, 2, 3, 4]}]}'}, "0.json is JSON with the keys form, box"),
        ({"export.zip": b"PK\x03\x04"}, "export.zip is a workbook or an archive"),
    ],
)
def test_another_kind_of_file_is_named_for_what_it_is(tmp_path, files, phrase):
    save(tmp_path, files, ["0.png"])
    for given in (tmp_path, tmp_path / next(iter(files))):
        with pytest.raises(Refusal, match=phrase):
            read(given)


def test_a_run_reads_its_label_file_once(tmp_path):
    config, labels = rec_config(tmp_path, ["12", "34"]), RunLabels()
    config["Global"]["character_dict_path"] = "auto"
    with mock.patch.object(text_files, "_utf_8_sample", wraps=text_files._utf_8_sample) as opened:
        resolve_text_for_training(config, (), None, labels)
        assert [len(open_loader(config, mode, labels=labels).reader.table) for mode in ("Train", "Eval")] == [2, 2]
    assert [Path(call.args[0]).name for call in opened.call_args_list].count("train.txt") == 1

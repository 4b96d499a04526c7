"""Labels that are of the wrong kind, are changed on the way in, or cannot be what was meant."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely.geometry import LinearRing

from ppocr.training.causes import Cause
from ppocr.training.config.reader import ArgsParser, merge_config
from ppocr.training.data.labels.box_geometry import edges_cross
from ppocr.training.data.labels.dictionary import prepare_dictionary, read_dictionary
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.data.profile.data_warnings import warn_about_data
from ppocr.training.errors import Refusal
from tests.in_process import pasted
from tests.training.data.sets import BOX, det_config, labels_of, numbers, png, rec_config, write_lines, write_set


def lines_of(findings):
    return {cause: [source for source, _ in finding.places] for cause, finding in findings.items()}


def warnings_for(config):
    return "\n".join(warn_about_data(open_loader(config, "Train").dataset, open_loader(config, "Eval").dataset))


def reordered(order, points=((8, 8), (50, 9), (52, 28), (7, 25))):
    return {**BOX, "points": [points[index] for index in order]}


def with_extra_column(folder, delimiter, extra):
    config = rec_config(folder, ["1"])
    lines = [f"train/0.png{delimiter}422" + f"{delimiter}1" * (line in extra) for line in range(1, 303)]
    write_lines(folder / "train.txt", lines)
    return config


@pytest.mark.parametrize("delimiter, first", [(",", 2), (";", 300)])
def test_a_delimiter_in_a_label_is_not_dropped_for_being_outside_the_dictionary(tmp_path, delimiter, first):
    config = with_extra_column(tmp_path, delimiter, [first])
    with pytest.raises(Refusal, match=rf"train\.txt:{first} may have the label '422'.*extra_columns=true"):
        labels_of(config)
    config["Train"]["dataset"]["extra_columns"] = True
    assert set(labels_of(config)) == {"422"}


@pytest.mark.parametrize("first", [2, 201, 300])
def test_an_extra_column_is_cut_and_reported_wherever_it_starts(tmp_path, log, first):
    extra = range(first, first + 3)
    source = open_loader(with_extra_column(tmp_path, "\t", extra), "Train")
    assert {label for _, label in source.reader.table} == {"422"}
    assert lines_of(source.audit.labels.altered) == {Cause.EXTRA_COLUMN: [f"train.txt:{line}" for line in extra]}
    assert "3 lines with an extra column" in log.text


def test_an_extra_column_on_every_line_or_after_boxes_is_reported_too(tmp_path, log):
    assert labels_of(rec_config(tmp_path, ["1\t9", "2\t9"])) == ["1", "2"] and "extra column" in log.text
    source = open_loader(det_config(tmp_path, [[BOX], [BOX], json.dumps([BOX]) + "\t1"]), "Train")
    assert len(source.reader.table) == 3 and source.left_out == {Cause.EXTRA_COLUMN: 1}


@settings(max_examples=60)
@given(st.text("1aAx \t\xa0é", min_size=1, max_size=5), st.booleans())
def test_a_label_that_is_not_learnt_as_written_is_reported(tmp_path_factory, label, has_dictionary):
    config = rec_config(tmp_path_factory.mktemp("rewritten"), ["1"] * 9 + [label], "1aAe\u0301")
    characters = ["", *"1aAe\u0301 "] if has_dictionary else ["", *"0123456789abcdefghijklmnopqrstuvwxyz"]
    config["Global"].update({} if has_dictionary else {"character_dict_path": None})
    source = open_loader(config, "Eval")
    batch = list(source.batches(1, [2]))[0]
    learnt = "".join(characters[code] for code in batch.fields[1][-1]) if "train.txt:10" in batch.sources else None
    assert bool(source.left_out) == (learnt != label.strip("\t"))


@pytest.mark.parametrize("dictionary", ["auto", None])
@pytest.mark.parametrize("spell", [json.dumps, str])
def test_a_detection_label_file_is_refused_as_one(tmp_path, dictionary, spell):
    config = rec_config(tmp_path, [spell([BOX])] * 4, sorted(set(str([BOX]) + '"')))
    config["Global"].update(max_text_length=205, **{"character_dict_path": dictionary} if dictionary else {})
    config["Train"]["dataset"]["data_dir"] = str(tmp_path / "elsewhere")
    with pytest.raises(Refusal, match="detection label file.*PPOCRLabel.*Export Recognition Results") as refusal:
        prepare_dictionary(config)
        open_loader(config, "Train")
    assert "max_text_length" not in str(refusal.value)


def test_a_few_detection_labels_are_left_out_of_the_data_and_of_the_dictionary(tmp_path):
    config = rec_config(tmp_path, [*["12"] * 9, json.dumps([BOX])])
    config["Global"]["character_dict_path"] = "auto"
    assert read_dictionary(prepare_dictionary(config)) == ["1", "2"]
    assert open_loader(config, "Train").left_out == {Cause.DETECTION_LABEL: 1}


@pytest.mark.parametrize(
    "lines, phrase",
    [
        (["train/0.png\t12"], "a detector needs boxes"),
        (["Dear Sir,", "thank you."], "text that begins 'Dear Sir,', and names no image"),
        (["<annotation><filename>0.png</filename></annotation>"], "Pascal VOC"),
        (['{"filename": "0.png", "text": "1"}'] * 2, "JSON Lines with the keys filename, text"),
        (['[{"ocr": "0.png", "transcription": "1", "annotator": 1}]'], "JSON-MIN"),
        (["0 0.5 0.5 0.2 0.1"], "YOLO"),
        (['{"images": [{"file_name": "0.png"}]}'], "train.txt is not valid as COCO's JSON: the key 'id'"),
        (list("0123456789"), "character dictionary"),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, lines, phrase):
    config = det_config(tmp_path, [[BOX]])
    write_lines(tmp_path / "train.txt", lines)
    with pytest.raises(Refusal, match=phrase):
        open_loader(config, "Train")


def test_crossed_and_repeated_boxes_are_named_by_line_and_used_as_they_are(tmp_path, log):
    shifted = {"transcription": "b", "points": [[x + 1, y] for x, y in BOX["points"][::-1]]}
    hexagon = {**BOX, "points": [[8, 8], [30, 8], [50, 28], [50, 9], [30, 28], [8, 25]]}
    labels = [[reordered((3, 2, 1, 0))], [reordered((0, 1, 3, 2))], [BOX, shifted], [BOX, BOX], [hexagon]]
    source = open_loader(det_config(tmp_path, labels), "Train", report_dir=tmp_path)
    assert lines_of(source.audit.labels.doubtful) == {
        Cause.CROSSED_EDGES: ["train.txt:2", "train.txt:5"],
        Cause.RELABELLED_BOX: ["train.txt:3"],
        Cause.REPEATED_BOX: ["train.txt:4"],
    }
    assert [label for _, label in source.reader.table] == list(map(json.dumps, labels))
    assert "2 polygons whose edges cross: train.txt:2" in log.text
    assert "'a' and 'b'" in (tmp_path / "train_data_report.txt").read_text(encoding="utf-8")


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=4, max_size=4))
def test_edges_cross_when_shapely_says_so(points):
    if all(LinearRing(three).convex_hull.area for three in itertools.combinations(points, 3)):
        assert edges_cross(points) == (not LinearRing(points).is_simple)


@pytest.mark.parametrize(
    "box, phrase",
    [
        ({**BOX, "points": [[8, 8], [50, 8], [50, 10], [8, 10]]}, "min_text_size"),
        ({**BOX, "points": [[x + 500, y] for x, y in BOX["points"]]}, "outside their image"),
        ({**BOX, "transcription": "###"}, "nothing to score"),
    ],
)
def test_boxes_that_teach_or_score_nothing_are_noticed(tmp_path, box, phrase):
    config = det_config(tmp_path, [[box]] * 2)
    del config["Train"]["dataset"]["transforms"][2:5]
    assert phrase in warnings_for(config)
    assert phrase not in warnings_for(det_config(tmp_path, [[BOX]] * 2))


@pytest.mark.parametrize(
    "labels, phrase", [(["###"], "ignored or was never typed"), (["1"], "fileState.txt"), (["0", "180"], "direction")]
)
def test_labels_that_are_all_alike_are_noticed(tmp_path, labels, phrase):
    assert phrase in warnings_for(rec_config(tmp_path, labels * 10, "018#"))


@pytest.mark.parametrize(
    "height, width, phrases",
    [(40, 16, ["taller than wide", "pipeline rotates"]), (5, 20, ["8 pixels"]), (16, 400, ["batch_by_width"])],
)
def test_crops_that_cannot_be_read_are_reported_with_their_share(tmp_path, height, width, phrases):
    config = rec_config(tmp_path, numbers(20))
    for number in range(0, 20, 4):
        (tmp_path / "train" / f"{number}.png").write_bytes(png(number, height, width))
    warnings = warnings_for(config)
    assert all(phrase in warnings for phrase in ["25% of", "train.txt:1", *phrases])


def test_evaluation_in_characters_that_training_lacks_is_noticed(tmp_path):
    config = rec_config(tmp_path, ["12" * 12] * 21, "12ab")
    config["Eval"]["dataset"]["label_file_list"] = [str(write_set(tmp_path, ["aab1"], "val"))]
    assert "75% of the characters in Eval's labels are in no training label" in warnings_for(config)


def test_a_single_character_may_be_taller_than_wide(tmp_path):
    config = rec_config(tmp_path)
    write_set(tmp_path, "0123456789", height=40, width=16)
    assert "taller than wide" not in warnings_for(config)


@pytest.mark.parametrize("resize", [{}, {"image_shape": [640, 640]}, {"resize_long": 960}])
def test_the_warning_about_text_sizes_has_overrides_that_end_it(tmp_path, resize):
    config = det_config(tmp_path, [[BOX]])
    config["Eval"]["dataset"]["transforms"][2] = {"DetResizeForTest": resize}
    warning = next(line for line in warnings_for(config).splitlines() if "pixels high in training" in line)
    merge_config(config, ArgsParser().parse_args(["-c", "", "-o", *pasted(warning)]).opt)
    assert "pixels high" not in warnings_for(config)

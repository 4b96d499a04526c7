"""Unusable samples are named, counted and left out, before training where that is possible."""

import shutil
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppocr.training.causes import Cause
from ppocr.training.data.labels import checking, table, text_labels
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.data.profile.data_warnings import warn_about_data
from ppocr.training.errors import Refusal, TrainingFailed
from tests.training.data.sets import (
    BOX,
    det_config,
    epoch_of,
    load,
    numbers,
    rec_config,
    sources_of,
    write_lines,
    write_set,
)

JOIN = {"RecConAug": {"prob": 1, "ext_data_num": 2, "image_shape": [16, 400, 3]}}


def a_step_for_8_pixels(shape):
    return shape[2] // 8


def test_bad_lines_are_counted_by_cause_and_listed_in_a_report(tmp_path, log):
    config = rec_config(tmp_path, ["", "xy", "1" * 26, "1", "1x2x", *numbers(20)])
    (tmp_path / "train" / "3.png").unlink()
    source = open_loader(config, "Train", report_dir=tmp_path / "out")
    assert source.left_out == {
        Cause.EMPTY_LABEL: 1,
        Cause.NO_KNOWN_CHARACTER: 1,
        Cause.OVER_MAX_LENGTH: 1,
        Cause.MISSING_IMAGE: 1,
        Cause.LOST_CHARACTERS: 1,
    }
    assert sorted(sources_of(epoch_of(source))) == sorted(f"train.txt:{line}" for line in range(5, 26))
    report = (tmp_path / "out" / "train_data_report.txt").read_text(encoding="utf-8")
    assert "train.txt:4\ttrain/3.png" in report and "train.txt:5\t'1x2x' becomes '12'" in report
    assert "1 missing image: " in log.text and "1 label longer than max_text_length allows" in report
    assert "'x' x3, 'y' x1" in log.text and "Global.max_text_length=26" in log.text


flawless = st.text("12é", min_size=1, max_size=5)
labels = flawless | st.lists(st.sampled_from(["1", "11", "e\u0301", "x", "A", " ", "\t"]), max_size=4).map("".join)
images = st.sampled_from(["train/0.png"] * 6 + ["train\\0.png", "train/none.png", '["train/0.png"]'])


@settings(max_examples=60)
@given(st.lists(st.tuples(images, labels), max_size=12), st.integers(1, 3), st.booleans())
def test_lines_checked_in_stretches_fare_as_when_checked_one_by_one(tmp_path_factory, lines, stretch, has_dictionary):
    folder = tmp_path_factory.mktemp("stretches")
    config = rec_config(folder, ["1"], characters="12eAé\u0301")
    config["Global"].update(max_text_length=4, max_bad_sample_ratio=1)
    if not has_dictionary:  # digits and a to z, in any case
        config["Global"]["character_dict_path"] = None
    write_lines(folder / "train.txt", ["train/0.png\t11"] * 9 + [f"{image}\t{label}" for image, label in lines])

    def outcome():
        source = open_loader(config, "Train", time_steps=lambda shape: 5)
        table, audit = source.reader.table, source.audit
        findings = audit.labels.count, audit.labels.left_out, audit.labels.altered, audit.labels.doubtful
        return (
            list(table),
            table.lines.tolist(),
            source.fingerprint,
            findings,
            audit.characters,
            audit.text.needed_steps,
        )

    with mock.patch.multiple(checking, LINES_AT_ONCE=stretch), mock.patch.multiple(table, ROWS_AT_ONCE=stretch):
        in_stretches = outcome()
    one_by_one = mock.patch.object(checking.Collector, "_take_if_plain", return_value=False)
    with one_by_one, mock.patch.object(text_labels.TextLabels, "take_if_flawless", return_value=False):
        assert outcome() == in_stretches


def test_a_wrong_data_dir_is_refused_with_the_right_one(tmp_path):
    config = rec_config(tmp_path, numbers(4))
    (tmp_path / "photos").mkdir()
    shutil.move(str(tmp_path / "train"), str(tmp_path / "photos"))
    with pytest.raises(Refusal, match=r"4 missing images.*exist under \S+photos: -o Train\.dataset\.data_dir"):
        open_loader(config, "Train")


def test_the_share_of_bad_lines_has_a_limit_and_an_override(tmp_path):
    config = rec_config(tmp_path, ["x", "x", *numbers(4)])
    with pytest.raises(Refusal, match=r"Only 4 of the 6 lines.*max_bad_sample_ratio=0\.34"):
        open_loader(config, "Train")
    config["Global"]["max_bad_sample_ratio"] = 0.34
    assert open_loader(config, "Train").audit.usable == 4


def test_over_long_labels_count_only_when_few_others_are_left(tmp_path):
    assert open_loader(rec_config(tmp_path, ["1" * 30] * 8 + numbers(8)), "Train").audit.usable == 8
    with pytest.raises(Refusal, match="15 labels longer"):
        open_loader(rec_config(tmp_path, ["1" * 30] * 15 + ["1"]), "Train")


def test_the_length_limit_counts_an_attention_heads_tokens(tmp_path, log):
    config = rec_config(tmp_path, ["1" * 23, "1" * 24])
    transforms = config["Train"]["dataset"]["transforms"]
    transforms[1], transforms[3] = {"MultiLabelEncode": None}, {"KeepKeys": {"keep_keys": ["image", "label_sar"]}}
    assert sources_of(load(config)) == ["train.txt:1"]
    assert "The limit is 23 characters" in log.text and "Global.max_text_length=26" in log.text


def test_labels_must_fit_the_time_steps_with_their_repeats(tmp_path, log):
    config = rec_config(tmp_path, ["12345678", "11234567", "1x1x2345", "11111"])
    source = open_loader(config, "Train", time_steps=a_step_for_8_pixels)
    assert sorted(sources_of(epoch_of(source))) == ["train.txt:1", "train.txt:3"]
    assert (source.audit.time_steps, sorted(source.audit.text.needed_steps)) == (8, [7, 8, 9, 9])
    assert "train.txt:2 ('11234567' needs 9 steps, the model has 8), train.txt:4" in log.text
    assert "image_shape: [3, 16, 80]" in log.text
    assert len(sources_of(load(config, "Eval", time_steps=a_step_for_8_pixels))) == 4


def test_no_wider_image_is_suggested_to_a_model_with_fixed_steps(tmp_path, log):
    open_loader(rec_config(tmp_path, ["1", "123456"]), "Train", time_steps=lambda shape: 4)
    assert "does not give this model the 6 steps" in log.text


def test_a_joined_label_that_does_not_fit_is_trained_unjoined(tmp_path):
    config = rec_config(tmp_path, ["1", "2", "345678"] * 8, augment=[JOIN])
    source = open_loader(config, "Train", time_steps=a_step_for_8_pixels)
    batches = epoch_of(source)
    labels = [row[:length] for batch in batches for row, length in zip(*batch.fields[1:])]
    assert len(labels) == 24 and {3, 6} <= set(map(len, labels))
    assert max(len(label) + np.sum(label[1:] == label[:-1]) for label in labels) <= 8
    assert list(source.incidents) == [Cause.UNJOINED]


def test_a_corrupt_image_is_named_once_and_never_swapped(tmp_path, log):
    config = rec_config(tmp_path, numbers(8), augment=[JOIN])
    (tmp_path / "train" / "0.png").write_bytes(b"junk")
    for mode in ("Train", "Eval"):
        source = open_loader(config, mode, report_dir=tmp_path)
        for epoch in (1, 2):
            assert sorted(sources_of(epoch_of(source, epoch))) == [f"train.txt:{line}" for line in range(2, 9)]
        assert source.incidents == {Cause.UNREADABLE_IMAGE: 1}
        assert log.text.count(f"{mode}: skipping train.txt:1 (unreadable images)") == 1
    assert "0.png: not an image" in (tmp_path / "eval_data_report.txt").read_text(encoding="utf-8")


def test_data_that_cannot_be_loaded_is_refused_or_ends_the_run(tmp_path):
    config = rec_config(tmp_path, numbers(8))
    source = open_loader(config, "Train")
    for path in (tmp_path / "train").iterdir():
        path.write_bytes(b"version https://git-lfs")
    with pytest.raises(TrainingFailed, match="unreadable images"):
        epoch_of(source)
    with pytest.raises(Refusal, match=r"None of 8 samples.*train\.txt:1.*git-lfs"):
        open_loader(config, "Train")


def test_an_image_with_no_boxes_is_background(tmp_path):
    config = det_config(tmp_path, [[], []])
    (batch,) = load(config)
    assert len(batch) == 2 and not batch.fields[3].any() and batch.fields[4].all()
    assert [batch.fields[2].shape for batch in load(config, "Eval")] == [(1, 0, 4, 2)] * 2


def test_degenerate_polygons_are_ignored_and_counted(tmp_path):
    flawed = [[[1, 1], [30, 20]], [[5, 5]] * 4, [], [[0, 0], [9, 0], [float("nan"), 9]], [[0, 0], [1e12, 0], [9, 9]]]
    config = det_config(tmp_path, [[BOX, *({**BOX, "points": points} for points in flawed)]])
    source = open_loader(config, "Eval")
    assert source.left_out == {Cause.DEGENERATE_POLYGON: 5}
    assert epoch_of(source)[0].fields[3].tolist() == [[False, True]]
    assert all(np.isfinite(field).all() for field in load(config)[0].fields)


def test_a_polygon_past_the_limit_is_refused(tmp_path):
    with pytest.raises(Refusal, match=r"train\.txt:1 has a polygon of 10001 points"):
        open_loader(det_config(tmp_path, [[{**BOX, "points": [[1, 1]] * 10001}]]), "Train")


def warnings_for(config):
    return "\n".join(warn_about_data(open_loader(config, "Train").dataset, open_loader(config, "Eval").dataset))


def with_evaluation(folder, labels, **size):
    config = rec_config(folder, labels, sorted(set("".join(labels))))
    config["Eval"]["dataset"]["label_file_list"] = [str(write_set(folder, labels, "val", **size))]
    return config


def test_a_copied_image_in_both_sets_is_noticed(tmp_path):
    config = with_evaluation(tmp_path, numbers(4))
    assert not warnings_for(config)
    shutil.copy(tmp_path / "train" / "2.png", tmp_path / "renamed.png")
    write_lines(tmp_path / "val.txt", ["val/0.png\t100", "renamed.png\t102"])
    assert "1 of 2 evaluation images" in warnings_for(config)


def test_very_different_text_sizes_are_noticed(tmp_path):
    assert "16 pixels high in training and 64" in warnings_for(with_evaluation(tmp_path, ["1"], height=64, width=99))
    config = det_config(tmp_path, [[BOX]])
    assert "pixels high" not in warnings_for(config)
    config["Eval"]["dataset"]["transforms"][2] = {"DetResizeForTest": {"limit_side_len": 736, "limit_type": "min"}}
    assert "DetResizeForTest" in warnings_for(config)


@pytest.mark.parametrize("words", [["مدرسة", "الكتاب", "سيارة"], ["שלום", "מים", "ארץ"]], ids=["arabic", "hebrew"])
def test_right_to_left_labels_in_typing_order_are_noticed(tmp_path, words):
    assert "typing order" in warnings_for(with_evaluation(tmp_path, words))
    assert not warnings_for(with_evaluation(tmp_path, [word[::-1] for word in words]))


def test_paths_from_another_machine_are_traced(tmp_path):
    config = rec_config(tmp_path, numbers(2))
    write_lines(tmp_path / "train.txt", ["D:\\scans\\0.png\t1", "D:\\scans\\1.png\t2"])
    with pytest.raises(Refusal, match=r"Files of these names are in \S+train:"):
        open_loader(config, "Train")

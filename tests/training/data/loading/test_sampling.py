import random
import shutil
from collections import Counter

import numpy as np
import pytest

from ppocr.training.data.loading.loader import open_loader
from ppocr.training.data.profile.data_warnings import warn_about_data
from ppocr.training.errors import Refusal
from tests.training.data.sets import (
    BOX,
    content_of,
    det_config,
    epoch_of,
    load,
    numbers,
    rec_config,
    sources_of,
    write_lines,
    write_set,
)

AUGMENT = [{"RecConAug": {"image_shape": [16, 400, 3]}}, {"RecAug": None}]


def test_each_sample_is_used_once_in_a_new_order(tmp_path):
    source = open_loader(rec_config(tmp_path, numbers(10)), "Train")
    first, second = (sources_of(epoch_of(source, epoch)) for epoch in (1, 2))
    assert list(source.batch_sizes(1)) == [4, 4, 2]
    assert first != second and sorted(first) == sorted(second) == sorted(f"train.txt:{n}" for n in range(1, 11))


def test_drop_last_applies_to_training_only(tmp_path):
    config = rec_config(tmp_path, numbers(10))
    for mode in ("Train", "Eval"):
        config[mode]["loader"]["drop_last"] = True
    assert [list(map(len, load(config, mode))) for mode in ("Train", "Eval")] == [[4, 4], [4, 4, 2]]
    config["Train"]["loader"]["batch_size_per_card"] = 11
    with pytest.raises(Refusal, match="10 usable samples, fewer than one batch of 11"):
        open_loader(config, "Train")


def test_no_samples_are_refused_for_training_only(tmp_path):
    config = rec_config(tmp_path, [])
    assert load(config, "Eval") == []
    with pytest.raises(Refusal, match="no samples"):
        open_loader(config, "Train")


@pytest.mark.parametrize("mode", ["Train", "Eval"])
def test_ratios_are_drawn_anew_for_training_and_once_for_evaluation(tmp_path, mode):
    config = rec_config(tmp_path, numbers(4))
    config[mode]["dataset"]["label_file_list"].append(str(write_set(tmp_path, numbers(20), "general")))
    config[mode]["dataset"]["ratio_list"] = [1, 0.25]
    source = open_loader(config, mode)
    first, second = (set(sources_of(epoch_of(source, epoch))) for epoch in (1, 2))
    assert Counter(name.partition(":")[0] for name in second) == {"train.txt": 4, "general.txt": 5}
    assert (first == second) == (mode == "Eval")


def test_a_sample_does_not_depend_on_the_batch_size_or_where_loading_starts(tmp_path):
    config = rec_config(tmp_path, numbers(12), augment=AUGMENT)
    whole = load(config, epoch=3)
    assert content_of(open_loader(config, "Train").batches(3, [2, 1])) == content_of([whole[2], whole[1]])
    config["Train"]["loader"]["batch_size_per_card"] = 12
    assert np.array_equal(load(config, epoch=3)[0].fields[0], np.concatenate([batch.fields[0] for batch in whole]))


def test_the_seed_and_the_epoch_change_the_augmentation(tmp_path):
    config = rec_config(tmp_path, numbers(4), augment=AUGMENT)
    config["Train"]["loader"]["shuffle"] = False
    reseeded = {**config, "Global": {**config["Global"], "seed": 0}}
    runs = (load(config), load(config, epoch=2), load(reseeded))
    assert len({batches[0].fields[0].tobytes() for batches in runs}) == 3


def test_loading_and_the_global_generators_leave_each_other_alone(tmp_path):
    config = rec_config(tmp_path, numbers(8), augment=AUGMENT)
    expected = content_of(load(config))
    batches = open_loader(config, "Train").batches(1, range(2))
    for index in range(2):
        random.seed(index)
        np.random.seed(index)
        assert content_of([next(batches)]) == [expected[index]]
        assert (random.random(), np.random.rand()) == (
            random.Random(index).random(),
            np.random.RandomState(index).rand(),
        )


def test_the_fingerprint_follows_the_samples_only(tmp_path):
    config = rec_config(tmp_path / "a", numbers(6))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    fingerprint = open_loader(config, "Train").fingerprint
    assert open_loader(rec_config(tmp_path / "b", batch_size=2), "Train").fingerprint == fingerprint
    (tmp_path / "a" / "train" / "0.png").unlink()
    assert open_loader(config, "Train").fingerprint != fingerprint


def multi_scale(folder, count):
    config = rec_config(folder, numbers(count))
    config["Train"]["dataset"]["name"] = "MSTextRecDataset"
    config["Train"]["dataset"]["transforms"][2:] = [{"KeepKeys": {"keep_keys": ["image", "label", "valid_ratio"]}}]
    config["Train"]["sampler"] = {
        "name": "MultiScaleSampler",
        "scales": [[96, 16], [99, 35]],
        "first_bs": 6,
        "fix_bs": False,
    }
    return config


def test_multi_scale_batches(tmp_path):
    config = multi_scale(tmp_path, 20)
    source = open_loader(config, "Train")
    batches = epoch_of(source, 2)
    assert Counter(batch.fields[0].shape for batch in batches) == {
        (6, 3, 16, 96): 2,
        (3, 3, 32, 96): 2,
        (2, 3, 16, 96): 1,
    }
    assert len(set(sources_of(batches))) == 20
    assert {frozenset(batch.sources) for batch in batches} != {frozenset(batch.sources) for batch in epoch_of(source)}
    image, _, valid_ratio = next(batch.fields for batch in batches if len(batch) == 6)
    assert valid_ratio[0] == 40 / 96 and not image[..., 40:].any()
    assert (image.min(), image.max()) == pytest.approx((-1, 1))
    assert "Train.sampler.first_bs=4" in warn_about_data(source.dataset)[0]


def test_ds_width_groups_samples_by_their_shape(tmp_path):
    config = multi_scale(tmp_path, 4)
    config["Train"]["dataset"]["ds_width"] = True
    config["Train"]["sampler"].update(scales=[[96, 16]], first_bs=2, max_w=128)
    with pytest.raises(Refusal, match=r"train\.txt:1 does not end with the image's width"):
        open_loader(config, "Train")
    write_lines(tmp_path / "train.txt", [f"train/0.png\t1\t{width}\t10" for width in (20, 200, 20, 200)])
    widths = {batch.fields[0].shape[3]: sorted(batch.sources) for batch in load(config)}
    assert widths == {32: ["train.txt:1", "train.txt:3"], 128: ["train.txt:2", "train.txt:4"]}


@pytest.mark.parametrize("enabled", [False, True])
def test_the_shrink_schedule_is_opt_in(tmp_path, enabled):
    config = det_config(tmp_path, [[BOX]])
    config["Global"]["use_shrink_schedule"] = enabled
    del config["Train"]["dataset"]["transforms"][2:5]
    source = open_loader(config, "Train")
    early, late = (epoch_of(source, epoch)[0].fields[3].sum() for epoch in (1, 4))
    assert late > early if enabled else late == early


@pytest.mark.parametrize(("megabytes", "kept"), [(256, 20), (0.11, 8), (0, 0)])
def test_evaluation_batches_are_kept_within_a_budget(tmp_path, megabytes, kept):
    config = rec_config(tmp_path, numbers(20))
    config["Global"].update(eval_cache_mb=megabytes)
    source = open_loader(config, "Eval")
    batches = epoch_of(source)
    before = [image.tobytes() for batch in batches for image in batch.fields[0]]
    batches[0].fields[0][:] = 0
    for path in (tmp_path / "train").iterdir():
        shutil.copy(write_set(tmp_path, ["1"], "another").with_suffix("") / "0.png", path)
    after = [image.tobytes() for batch in epoch_of(source) for image in batch.fields[0]]
    assert sum(old == new for old, new in zip(before, after)) == kept

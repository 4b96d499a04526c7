"""Changes to a sample recipe, for `Trainer.recipe`."""

import copy

import yaml

from ppocr.training.config.reader import merge_config
from tests.harness import ROOT, SAMPLES


def transforms(config, mode):
    return config[mode]["dataset"]["transforms"]


def place_of(config, mode, name):
    return [next(iter(item)) for item in transforms(config, mode)].index(name)


def drop(mode, name):
    return lambda config: transforms(config, mode).pop(place_of(config, mode, name))


def move(mode, name, before):
    def edit(config):
        item = drop(mode, name)(config)
        transforms(config, mode).insert(place_of(config, mode, before), item)

    return edit


def insert(mode, item, before):
    return lambda config: transforms(config, mode).insert(place_of(config, mode, before), item)


def shrink_images(config):
    """A detector's, to a quarter of the pixels."""
    if config["Architecture"]["model_type"] == "det":
        merge_config(config, {"Train.dataset.transforms.EastRandomCropData.size": [64, 64]})
        merge_config(config, {"Eval.dataset.transforms.DetResizeForTest.limit_side_len": 64})


def shipped(path, then=lambda config: None):
    """The model, the loss and the transforms of a shipped recipe, on the sample's data and dictionary."""

    def edit(config):
        recipe = yaml.safe_load((ROOT / "configs" / path).read_text(encoding="utf-8"))
        config.update({name: recipe[name] for name in ("Architecture", "Loss", "PostProcess", "Metric")})
        for mode in ("Train", "Eval"):
            config[mode]["dataset"]["transforms"] = copy.deepcopy(transforms(recipe, mode))
        config["Global"].update(max_text_length=25, character_dict_path=str(SAMPLES / "rec" / "dict.txt"))
        then(config)

    return edit

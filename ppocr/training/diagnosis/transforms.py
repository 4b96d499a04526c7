"""Finds transforms that are missing, out of order, or not those that the model and its loss take."""

from __future__ import annotations

import itertools
from typing import Iterator

import yaml

from ..config import Config
from ..config.advice import as_overrides
from ..data.section import Section, sections_of
from . import model_kinds
from .model_kinds import kind_of, name_in
from .sections import guide_of

ENCODERS = {name for kind in model_kinds.KINDS for name in kind.takes("encoder")}
CROPS = {"EastRandomCropData", "RandomCrop", "CropAroundText"}
GEOMETRY = {*CROPS, "IaaAugment", "RandomPerspective", "CopyPaste"}
AUGMENTATIONS = {*GEOMETRY, "RecAug", "RecConAug", "SVTRRecAug", "BaseDataAugmentation", "RandAugment", "ColorJitter"}
TARGETS = {"MakeBorderMap", "MakeShrinkMap"}
# These also normalise the pixels, and put the channels first.
LINE_RESIZERS = {"RecResizeImg", "SVTRRecResizeImg", "ClsResizeImg", "SSLRotateResize"}
ON_PLAIN_IMAGES = {*AUGMENTATIONS, *TARGETS, *LINE_RESIZERS, "DetResizeForTest"}
KNOWN = {*ENCODERS, *ON_PLAIN_IMAGES, "DecodeImage", "NormalizeImage", "ToCHWImage", "KeepKeys"}

# What must come first, what must come after it, and why.
ORDER = (
    ({"DecodeImage"}, {*ON_PLAIN_IMAGES, "NormalizeImage", "ToCHWImage"}, "needs the decoded image"),
    ({"DetLabelEncode"}, GEOMETRY | TARGETS, "needs the boxes"),
    (GEOMETRY, TARGETS, "draws its maps where the boxes end up"),
    ({"RecConAug"}, ENCODERS - {"DetLabelEncode"}, "must encode the joined label"),
    (AUGMENTATIONS, {*LINE_RESIZERS, "NormalizeImage"}, "ends the work on 8-bit pixels"),
    (ON_PLAIN_IMAGES, {"ToCHWImage"}, "puts the channels first"),
    (KNOWN, {"KeepKeys"}, "ends the list"),
)
DB_TARGETS = ["image", "threshold_map", "threshold_mask", "shrink_map", "shrink_mask"]
MAKERS = {
    **dict.fromkeys(["threshold_map", "threshold_mask"], "MakeBorderMap"),
    **dict.fromkeys(["shrink_map", "shrink_mask"], "MakeShrinkMap"),
    **dict.fromkeys(["label_ctc", "label_sar", "label_gtc"], "MultiLabelEncode"),
    "shape": "DetResizeForTest",
}
# With their defaults. The model must see evaluation images as it saw those of training.
SHARED_SETTINGS: dict[str, Config] = {
    "DecodeImage": {"img_mode": "RGB"},
    "NormalizeImage": {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
}


def out_of_order(section: Section) -> Iterator[str]:
    key = section.key("transforms")
    pairs = list(itertools.combinations(section.transform_names, 2))
    for name in {first for first, second in pairs if first == second} & (KNOWN - AUGMENTATIONS):
        yield f"{key} has {name} twice. Remove one."
    for earlier, later, reason in ORDER:
        wrong = next(((a, b) for a, b in pairs if a != b and a in later and b in earlier), None)
        if wrong:
            yield f"{key} has {wrong[0]} before {wrong[1]}, but {wrong[0]} {reason}. Move it after {wrong[1]}."


def wrong_axis_order(section: Section) -> Iterator[str]:
    """Follows where the channels are, for as long as the transforms are known."""
    key = section.key("transforms")
    moved_by = None
    for name in itertools.takewhile(KNOWN.__contains__, section.transform_names):
        arguments = section.arguments(name)
        if name == "NormalizeImage" and (arguments.get("order", "chw") == "chw") != bool(moved_by):
            order, place = ("chw", "first") if moved_by else ("hwc", "last")
            yield (
                f"{key}.NormalizeImage.order is {arguments.get('order', 'chw')}, but the channels come {place} there"
                f"{f', after {moved_by}' if moved_by else ''}. Use {as_overrides({f'{key}.{name}.order': order})}"
            )
        elif moved_by and name in {*ON_PLAIN_IMAGES, "ToCHWImage"}:
            setting = {f"{key}.DecodeImage.channel_first": False}
            remedy = f"Use {as_overrides(setting)}" if moved_by == "DecodeImage" else "Move or remove one of them."
            yield f"In {key}, {name} takes the channels last, but {moved_by} has put them first. {remedy}"
            return
        if name in {*LINE_RESIZERS, "ToCHWImage"} or (name == "DecodeImage" and arguments.get("channel_first")):
            moved_by = name


def wrong_fields(section: Section) -> Iterator[str]:
    """The model, the loss and the metric take a batch's fields by position."""
    needed = _needed_fields(section)
    given = section.field_names
    if needed and "KeepKeys" in section.transform_names and given[: len(needed)] != needed:
        key = section.key("transforms.KeepKeys.keep_keys")
        user = "Loss" if section.is_training else "Metric"
        encoders = " and ".join(name for name in section.transform_names if name in ENCODERS) or "no label encoder"
        yield (
            f"{key} is [{', '.join(map(str, given))}], but with {encoders}, {user}.name "
            f"{name_in(section.config[user])} takes [{', '.join(needed)}] in that order. "
            f"Use {as_overrides({key: needed})}"
        )


def _needed_fields(section: Section) -> list[str] | None:
    kind = kind_of(section.config)
    if kind in (None, model_kinds.ATTENTION) or "collate_fn" in section.loader:
        return None
    if kind is model_kinds.DETECTOR:
        return DB_TARGETS if section.is_training else ["image", "shape", "polys", "ignore_tags"]
    if kind is model_kinds.GUIDED and section.is_training:
        guide = "label_gtc" if section.arguments("MultiLabelEncode").get("gtc_encode") else "label_sar"
        has_sar = "SARHead" in (guide_of(section.config) or ())
        needed = ["image", "label_ctc", guide, "length", *["valid_ratio"] * has_sar]
        return needed if "MultiLabelEncode" in section.transform_names else None
    if kind is model_kinds.CLASSIFIER:
        return ["image", "label"]
    label = "label_ctc" if "MultiLabelEncode" in section.transform_names else "label"
    needed = ["image", label, "length"] if section.is_training else ["image", label]
    return needed if ENCODERS.intersection(section.transform_names) else None


def missing(section: Section) -> Iterator[str]:
    """Only for a section that has failed: a host's dataset or transform may do any of these jobs itself."""
    names = section.transform_names
    kind = kind_of(section.config)
    key = section.key("transforms")
    wanted = {"KeepKeys": "picks the fields of a batch"}
    if kind and KNOWN.issuperset(names):
        wanted.update(_jobs(section, kind))
    for name, job in wanted.items():
        if name not in names:
            yield f"{key} has no {name}, which {job}. Add it{_example(section.config, name)}"
    is_lost = "valid_ratio" in section.field_names and not section.sampler
    if is_lost and ("RecResizeImg", "MultiLabelEncode") in itertools.combinations(names, 2):
        yield f"{key} has RecResizeImg before MultiLabelEncode, which drops its valid_ratio. Swap them."


def _jobs(section: Section, kind: model_kinds.ModelKind) -> dict[str, str]:
    names = set(section.transform_names)
    jobs = {"DecodeImage": "turns the file into pixels"}
    encoders = kind.takes("encoder")[: 1 if kind is model_kinds.GUIDED and section.is_training else None]
    if not names & {*encoders, "SSLRotateResize"}:
        jobs[encoders[0]] = f"encodes the labels for {kind.title}"
    if kind is model_kinds.DETECTOR:
        jobs.update(NormalizeImage="turns 8-bit pixels into the model's input", ToCHWImage="puts the channels first")
        if section.is_training and not names & CROPS:
            jobs["EastRandomCropData"] = "brings every image to one size"
    elif not (section.sampler or names & LINE_RESIZERS):
        resizer = "ClsResizeImg" if kind is model_kinds.CLASSIFIER else "RecResizeImg"
        jobs[resizer] = "brings every image to one size, normalises it and puts its channels first"
    for field in section.field_names:
        if field in MAKERS:
            jobs.setdefault(MAKERS[field], f"makes the {field} that KeepKeys asks for")
    return jobs


def _example(config: Config, name: str) -> str:
    for other in sections_of(config):
        for item in other.dataset["transforms"]:
            if item.get(name) and name != "KeepKeys":
                settings = yaml.safe_dump(item[name], default_flow_style=True, width=200).strip()
                return f", as {other.mode} has it: - {name}: {settings}"
    return " as the last transform." if name == "KeepKeys" else "."


def unlike_training(section: Section) -> Iterator[str]:
    """These evaluate without an error, and score the model too low."""
    training = Section(section.config, "Train")
    key = section.key("transforms")
    if section.is_training or kind_of(section.config) is None:
        return
    for name in AUGMENTATIONS.intersection(section.transform_names):
        yield f"{key} has {name}, which changes images at random. It belongs in training only."
    if KNOWN.issuperset(training.transform_names + section.transform_names):
        having = [each.mode for each in (training, section) if "NormalizeImage" in each.transform_names]
        if len(having) == 1:
            yield f"Of Train.dataset.transforms and {key}, only {having[0]} has NormalizeImage. They must agree."
    for name in SHARED_SETTINGS.keys() & training.transform_names & set(section.transform_names):
        for setting, default in SHARED_SETTINGS[name].items():
            trained, scored = (each.arguments(name).get(setting) or default for each in (training, section))
            if trained != scored:
                yield (
                    f"{key}.{name}.{setting} is {scored}, but {training.key('transforms')}.{name}.{setting} is "
                    f"{trained}, so the model is scored on other pixels than it learns from. "
                    f"Use {as_overrides({f'{key}.{name}.{setting}': trained})}"
                )

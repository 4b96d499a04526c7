"""Turns a recipe into a fine-tuning recipe: what detection and recognition share, and the order of the steps."""

from __future__ import annotations

import logging
import math
from typing import Collection

import paddle

from ..compat.families import model_type
from ..config import Config
from ..data.labels.reading import RunLabels
from ..data.loading.datasets import reads_label_files
from ..data.section import Section
from ..errors import Refusal
from ..step.options import ScheduleOptions
from . import chosen, detection, recognition
from .defaults import RECOGNITION, WITHOUT_REPLAY, Defaults
from .editor import Editor

logger = logging.getLogger("ppocr")

NEVER = 10**9  # as eval_batch_step: every run is evaluated at its end


def adapt_recipe(config: Config, overridden: Collection[str], labels: RunLabels | None = None) -> None:
    labels = labels or RunLabels()
    task = model_type(config)
    if task not in ("det", "rec"):
        raise Refusal(f"Global.fine_tune knows detection and recognition, and this is a {task} model. Turn it off.")
    editor = Editor(config, overridden)
    if "Models" in config["Architecture"]:
        _keep_the_student(editor, task)
    if task == "det":
        defaults = detection.adapt(editor, labels)
    else:
        is_ctc = recognition.adapt(editor, labels)
        has_replay = is_ctc and reads_label_files(Section(config, "Train")) and not editor.get("Global.to_static")
        defaults = RECOGNITION if has_replay else WITHOUT_REPLAY
    training = Section(config, "Train")
    samples = max(labels.of(training).epoch_size(training.ratios), 1)
    _set_batch(editor, defaults)
    _set_schedule(editor, defaults, samples)
    if editor.get("Global.freeze_layers") != ["backbone"]:
        editor.set("Global.backbone_lr_scale", defaults.backbone_lr_scale)
    editor.set("Global.freeze_bn", True)
    editor.set("Global.use_sync_bn", False)
    editor.set("Global.use_ema", False)
    editor.set("Global.pretrained_weight_share", 0 if editor.get("Global.use_ema") else defaults.pretrained_share)
    if not all(reads_label_files(Section(config, mode)) for mode in ("Train", "Eval") if config.get(mode)):
        editor.set("Global.batch_by_width", False)
    if defaults is RECOGNITION:
        editor.set(chosen.VIEWS, chosen.views(samples))
        editor.remove(chosen.REPLAY_WEIGHT)  # an earlier run's config has what its own trials chose
        editor.remove(chosen.REPLAY_LINES)
        editor.remove(chosen.BACKBONE_START)
        chosen.leave_open(editor)
    config["Global"]["fine_tune"] = "as_written"  # so that config.yml keeps what -o gave this time
    logger.info("Global.fine_tune adapts the recipe to %s training samples:", f"{samples:,}")
    for change in editor.changes:
        logger.info("    %s", change)


def _keep_the_student(editor: Editor, task: str) -> None:
    """The other members of a distillation recipe serve training from scratch, and are not deployed."""
    config, models = editor.config, editor.config["Architecture"]["Models"]
    name = config["Metric"].get("key") if config["Metric"].get("key") in models else list(models)[-1]
    outer = ("pretrained", "freeze_params", "return_all_feats")
    config["Architecture"] = {key: value for key, value in models[name].items() if key not in outer}
    editor.changes.append(f"Architecture: its member {name} alone")
    editor.set_section("Loss", {"name": "DBLoss" if task == "det" else "CTCLoss"})
    editor.set("PostProcess.name", config["PostProcess"]["name"].replace("Distillation", ""))
    editor.set("Metric.name", config["Metric"].get("base_metric_name") or config["Metric"]["name"])
    for key in [
        "PostProcess.model_name",
        "PostProcess.key",
        "PostProcess.multi_head",
        "Metric.base_metric_name",
        "Metric.key",
    ]:
        editor.remove(key)


def _set_batch(editor: Editor, defaults: Defaults) -> None:
    editor.set("Train.loader.batch_size_per_card", defaults.batch_size)
    editor.set("Train.loader.drop_last", False)
    if editor.get("Train.sampler"):
        editor.set("Train.sampler.first_bs", editor.get("Train.loader.batch_size_per_card"))
    if editor.get("Eval.loader.batch_size_per_card") not in (None, 1):
        editor.set("Eval.loader.batch_size_per_card", 2 * defaults.batch_size)


def _set_schedule(editor: Editor, defaults: Defaults, samples: int) -> None:
    batch_size = editor.get("Train.sampler.first_bs") or editor.get("Train.loader.batch_size_per_card")
    batch_size *= ScheduleOptions.read(editor.config["Global"]).grad_accum_steps * paddle.distributed.get_world_size()
    rate = {"name": "Cosine", "learning_rate": defaults.learning_rate, "warmup_epoch": 1}
    # No weight decay: it pulls toward zero, away from what the model knows.
    optimizer = {"name": "Adam", "beta1": 0.9, "beta2": defaults.beta2, "clip_norm_global": defaults.gradient_limit}
    editor.set_section("Optimizer", {**optimizer, "lr": rate})
    chosen.set_epochs(editor, defaults.epochs(samples))
    updates = editor.get("Global.epoch_num") * math.ceil(samples / batch_size)
    editor.set(
        "Global.eval_batch_step", [0, math.ceil(updates / defaults.evaluations) if defaults.evaluations > 1 else NEVER]
    )
    editor.remove("Global.eval_batch_epoch")
    editor.set("Global.print_batch_step", min(editor.get("Global.print_batch_step") or 10, 10))

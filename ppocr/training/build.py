"""Builds a run's parts from its config."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import Any

import paddle

from .checkpoint.stored import Checkpoint
from .compat import host, norms, optimizer_state, paddlex
from .compat.families import family_of, members
from .compat.head_sizes import fill_in_head_sizes
from .compat.host import Config
from .compat.warp_ctc import time_step_meter
from .data.labels.dictionary import prepare_dictionary
from .data.loading.batches import BatchSource
from .data.loading.data_warnings import warn_about_data
from .data.loading.sources import open_source
from .errors import Refusal
from .options import Options, is_unset
from .parts import EpochShape, Parts, Schedules
from .pretrained.freezing import freeze
from .pretrained.weights import load_pretrained
from .runtime import device
from .runtime.ranks import Ranks
from .runtime.seeding import seed_everything
from .step.ema import WeightAverage
from .step.precision import Precision

logger = logging.getLogger("ppocr")


def settle_dictionary(config: Config, options: Options, checkpoint: Checkpoint | None = None) -> Options:
    """The options, with the dictionary's file that is now in force."""
    path = prepare_dictionary(config, checkpoint.prefix.parent if checkpoint else None)
    return dataclasses.replace(options, character_dict_path=str(path)) if path else options


def build_network(config: Config) -> tuple[Any, Any]:
    """The untrained model, with heads that fit the dictionary, and its post-process."""
    post_process = host.build_post_process(config)
    fill_in_head_sizes(config, post_process)
    architecture = dict(config["Architecture"])
    if "Models" in architecture:
        # A host would load these itself, unchecked.
        architecture["Models"] = {name: {**each, "pretrained": None} for name, each in architecture["Models"].items()}
    return host.build_model({"Architecture": architecture}), post_process


def open_sources(
    config: Config, model: Any, precision: Precision, report_dir: Path | None, closing: contextlib.ExitStack
) -> tuple[BatchSource, BatchSource | None]:
    time_steps = time_step_meter(model, config, precision)
    train = open_source(config, "Train", time_steps=time_steps, report_dir=report_dir)
    closing.callback(train.close)
    evaluation = None
    if config.get("Eval"):
        evaluation = open_source(config, "Eval", report_dir=report_dir)
        closing.callback(evaluation.close)
    warn_about_data(config, train, evaluation)
    return train, (evaluation if evaluation and len(evaluation.batch_sizes(1)) else None)


def refuse_what_cannot_be_honoured(config: Config, options: Options, ranks: Ranks) -> None:
    if options.uniform_output_enabled and paddlex.exporter() is None:
        raise Refusal("Global.uniform_output_enabled needs ppocr/utils/export_model.py, which this checkout lacks.")
    if options.to_static and options.use_recompute:
        raise Refusal("Global.use_recompute cannot be combined with Global.to_static. Turn one of them off.")
    if options.early_stop_patience and not config.get("Eval"):
        raise Refusal("Global.early_stop_patience needs an Eval section to judge by.")
    if options.pretrained_dict_path and not options.pretrained_model:
        raise Refusal("Global.pretrained_dict_path is the dictionary of Global.pretrained_model, which is not set.")
    if options.use_sync_bn and ranks.count > 1 and device.is_cpu():
        raise Refusal("Global.use_sync_bn needs GPUs: Paddle has no such kernel for the CPU. Turn it off.")
    if options.use_sync_bn and ranks.count > 1 and (options.freeze_bn or options.freeze_layers):
        raise Refusal("Global.use_sync_bn cannot be combined with freeze_bn or freeze_layers. Turn one of them off.")


def build_parts(
    config: Config, options: Options, ranks: Ranks, checkpoint: Checkpoint | None, closing: contextlib.ExitStack
) -> Parts:
    options = settle_dictionary(config, options, checkpoint)
    seed_everything(options.seed)
    model, post_process = build_network(config)
    loss, metric, precision = host.build_loss(config), host.build_metric(config), Precision(options)
    report_dir = Path(options.save_model_dir) if ranks.is_first else None
    train, evaluation = open_sources(config, model, precision, report_dir, closing)
    if checkpoint is None:
        _load_starting_weights(model, config, options)
    freeze(model, options)
    if options.use_sync_bn and ranks.count > 1:
        model = _with_shared_norms(model)
    ranks.copy_from_first(model.parameters())
    if options.to_static:
        model = host.apply_to_static(model, config)

    epoch = EpochShape.of(train, options, ranks)
    optimizer, learning_rate, weight_decay = host.build_optimizer(config, epoch.updates, model)
    precision.decorate(model, optimizer)
    optimizer_state.allocate(optimizer)
    return Parts(
        config=config,
        options=options,
        ranks=ranks,
        family=family_of(config),
        model=model,
        loss=loss,
        optimizer=optimizer,
        schedules=Schedules(learning_rate, _usable(weight_decay, optimizer), epoch.updates),
        precision=precision,
        average=WeightAverage(model, options) if options.use_ema else None,
        post_process=post_process,
        metric=metric,
        train=train,
        evaluation=evaluation,
        epoch=epoch,
    )


def _load_starting_weights(model: Any, config: Config, options: Options) -> None:
    settings = config["Architecture"].get("Models") or {}
    loaded = []
    for prefix, member in members(model).items():
        own = settings.get(prefix.rstrip("."), {})
        if not is_unset(own.get("pretrained")):
            load_pretrained(member, str(own["pretrained"]), f"Architecture.Models.{prefix}pretrained")
            loaded.append(prefix)
        elif own.get("freeze_params") and not options.pretrained_model:
            logger.warning("Architecture.Models.%s is frozen but has no pretrained weights to teach with.", prefix[:-1])
    if options.pretrained_model:
        load_pretrained(model, options.pretrained_model, "Global.pretrained_model", options, loaded)
    elif not loaded:
        logger.info("train from scratch")
        if options.freeze_bn and norms.norms_in(model):
            logger.warning("Global.freeze_bn without pretrained weights leaves BatchNorm with nothing to normalise by.")


def _with_shared_norms(model: Any) -> Any:
    if not device.is_gpu() and host.share_norms_without_cuda(model):
        return model
    return paddle.nn.SyncBatchNorm.convert_sync_batchnorm(model)


def _usable(weight_decay: Any, optimizer: Any) -> Any:
    """A host's schedule writes to a regulariser that AdamW and Momentum do not have, and would fail at step 1."""
    if weight_decay is not None:
        with host.building(f"Optimizer.regularizer (with {type(optimizer).__name__})"):
            weight_decay.get_wd()
    return weight_decay

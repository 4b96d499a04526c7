"""A resolved config in; the model, the data and the optimizer out."""

from __future__ import annotations

import contextlib
import logging
from pathlib import Path
from typing import Any

import paddle

from .compat import host, norms, paddlex
from .compat.families import members
from .config import Config
from .data.loading.batches import BatchSource
from .data.loading.data_warnings import warn_about_data
from .data.loading.sources import open_source
from .errors import Refusal
from .options import Options, is_unset
from .pretrained.freezing import freeze
from .pretrained.weights import load_pretrained
from .reporting.profiling import Profiler
from .runtime import device
from .runtime.ranks import Ranks
from .step.precision import Precision
from .step.schedule import Schedulers
from .step.time_steps import time_step_meter

logger = logging.getLogger("ppocr")


def require_supported(config: Config, options: Options, ranks: Ranks) -> None:
    """Refuses options that cannot be honoured together, or not on this machine."""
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
    if config.get("profiler_options"):
        Profiler(config["profiler_options"])


def build_network(config: Config) -> tuple[Any, Any]:
    """The untrained model and its post-process."""
    post_process, architecture = host.build_post_process(config), dict(config["Architecture"])
    if "Models" in architecture:
        # A host would load these itself, unchecked.
        architecture["Models"] = {name: {**each, "pretrained": None} for name, each in architecture["Models"].items()}
    return host.build_model({"Architecture": architecture}), post_process


def open_data(
    config: Config, model: Any, precision: Precision, report_dir: Path | None, closing: contextlib.ExitStack
) -> tuple[BatchSource, BatchSource | None]:
    """The training data, and the evaluation data if there is any."""
    time_steps = time_step_meter(model, config, precision)
    train = open_source(config, "Train", time_steps=time_steps, report_dir=report_dir)
    closing.callback(train.close)
    evaluation = None
    if config.get("Eval"):
        evaluation = open_source(config, "Eval", report_dir=report_dir)
        closing.callback(evaluation.close)
    warn_about_data(config, train, evaluation)
    return train, (evaluation if evaluation and len(evaluation.batch_sizes(1)) else None)


def load_starting_weights(model: Any, config: Config, options: Options) -> None:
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


def prepare_for_training(model: Any, config: Config, options: Options, ranks: Ranks) -> Any:
    """The model frozen as asked, the same on every rank, and as a static graph if asked."""
    freeze(model, options)
    if options.use_sync_bn and ranks.count > 1 and (device.is_gpu() or not host.share_norms_without_cuda(model)):
        model = paddle.nn.SyncBatchNorm.convert_sync_batchnorm(model)
    ranks.copy_from_first(model.parameters())
    return host.apply_to_static(model, config) if options.to_static else model


def build_optimizer(model: Any, config: Config, options: Options, updates_per_epoch: int) -> tuple[Any, Schedulers]:
    optimizer, learning_rate, weight_decay = host.build_optimizer(config, updates_per_epoch, model)
    Precision(options).decorate(model, optimizer)
    if weight_decay is not None:
        # A host's schedule writes to a regulariser that AdamW and Momentum do not have, and would fail at step 1.
        with host.building(f"Optimizer.regularizer (with {type(optimizer).__name__})"):
            weight_decay.get_wd()
    return optimizer, Schedulers(learning_rate, weight_decay, updates_per_epoch)

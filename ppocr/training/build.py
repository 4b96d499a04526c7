"""A resolved config in; the model, the data and the optimizer out."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import paddle

from .checkpoint.assigning import assign
from .checkpoint.stored import Checkpoint
from .compat import deployed_shape, fast_paths, host, norms, paddlex
from .compat.families import family_of, members, model_type
from .compat.paddle_files import Arrays
from .config import Config
from .data.labels.dictionary import dictionary_of
from .data.labels.reading import RunLabels
from .data.loading.batches import BatchSource
from .data.loading.loader import Loader, open_loader
from .data.profile.data_warnings import warn_about_data
from .data.profile.nothing_to_learn import require_some_text
from .errors import Refusal
from .evaluator import Evaluator, Limits
from .fine_tuning import line_training
from .fine_tuning.characters import restrict_output_layer
from .fine_tuning.line_training import LineTraining
from .option_kinds import is_unset
from .options import Options
from .pretrained.assumed_dictionary import require_own_dictionary
from .pretrained.freezing import freeze, scale_backbone_rate
from .pretrained.recipes import image_shape_of
from .pretrained.sources import locate
from .pretrained.training_parts import measure_norms
from .pretrained.weights import load_pretrained
from .reporting.profiling import Profiler
from .runtime import device, logs
from .runtime.ranks import Ranks
from .runtime.seeding import seed_everything
from .step.precision import Precision
from .step.schedule import Schedule, Schedulers
from .step.time_steps import time_step_meter
from .text.dictionary import Dictionary

logger = logging.getLogger("ppocr")

FROM_SCRATCH_RATE = 5e-4  # the lowest that a PP-OCR recipe has


class Components(NamedTuple):
    """What a `Trainer` is made from."""

    model: Any
    loss: Any
    optimizer: Any
    schedulers: Schedulers
    post_process: Any
    metric: Any
    train_data: BatchSource
    eval_data: BatchSource | None


def build_components(
    config: Config,
    options: Options,
    ranks: Ranks,
    closing: contextlib.ExitStack,
    checkpoint: Checkpoint | None = None,
    report_dir: Path | None = None,
    labels: RunLabels | None = None,
) -> Components:
    """The data's reports go to `report_dir`, and `closing` ends the loaders."""
    seed_everything(options.runtime.seed)
    model, post_process = build_network(config)
    # Detectors and classifiers ignore the dictionary that they name, which need not exist.
    dictionary = Dictionary() if model_type(config) in ("det", "cls") else dictionary_of(config)
    train_data, eval_data = open_data(config, model, Precision(options.amp), report_dir, closing, labels or RunLabels())
    if checkpoint is None:
        load_starting_weights(model, post_process, config, options, train_data, dictionary)
    return _assemble(config, options, ranks, model, post_process, train_data, eval_data)


def rebuild_components(
    config: Config,
    options: Options,
    ranks: Ranks,
    weights: Arrays,
    lines: LineTraining,
    train_data: BatchSource,
    eval_data: BatchSource | None,
) -> Components:
    """A fine-tuning run's components under other settings. They share what `lines` has cached."""
    model, post_process = build_network(config)
    assign(model, weights)
    return _assemble(config, options, ranks, model, post_process, train_data, eval_data, lines)


def _assemble(
    config: Config,
    options: Options,
    ranks: Ranks,
    model: Any,
    post_process: Any,
    train_data: BatchSource,
    eval_data: BatchSource | None,
    earlier: LineTraining | None = None,
) -> Components:
    loss = host.build_loss(config)
    model = prepare_for_training(model, config, options, ranks)
    fast_paths.accelerate(model, loss, options.runtime)
    if earlier or line_training.suits(model, config, options, train_data):
        loss = LineTraining(model, loss, options, train_data, earlier)
    elif options.fine_tuning.fine_tune and isinstance(train_data, Loader):
        rate = config["Optimizer"].get("lr", {}).get("learning_rate")
        restrict_output_layer(model, train_data.dataset.section.dictionary, rate)
    updates_per_epoch = Schedule.of(train_data, options, ranks).updates_per_epoch
    optimizer, schedulers = build_optimizer(model, config, options, updates_per_epoch)
    metric = host.build_metric(config)
    return Components(model, loss, optimizer, schedulers, post_process, metric, train_data, eval_data)


def require_supported(config: Config, options: Options, ranks: Ranks) -> None:
    """Refuses options that cannot be honoured together, or not on this machine."""
    if options.checkpoint.uniform_output_enabled and paddlex.exporter() is None:
        raise Refusal("Global.uniform_output_enabled needs ppocr/utils/export_model.py, which this checkout lacks.")
    if options.runtime.to_static and options.memory.use_recompute:
        raise Refusal("Global.use_recompute cannot be combined with Global.to_static. Turn one of them off.")
    if options.schedule.early_stop_patience and not config.get("Eval"):
        raise Refusal("Global.early_stop_patience needs an Eval section to judge by.")
    if options.pretrained.pretrained_dict_path and not options.pretrained.pretrained_model:
        raise Refusal("Global.pretrained_dict_path is the dictionary of Global.pretrained_model, which is not set.")
    shares_norms = options.runtime.use_sync_bn and ranks.count > 1
    if shares_norms and device.is_cpu():
        raise Refusal("Global.use_sync_bn needs GPUs: Paddle has no such kernel for the CPU. Turn it off.")
    if shares_norms and (options.pretrained.freeze_bn or options.pretrained.freeze_layers):
        raise Refusal("Global.use_sync_bn cannot be combined with freeze_bn or freeze_layers. Turn one of them off.")
    blends = options.fine_tuning.pretrained_weight_share
    may_resume = options.checkpoint.checkpoints or options.checkpoint.auto_resume
    if blends and not (options.pretrained.pretrained_model or may_resume):
        raise Refusal("Global.pretrained_weight_share mixes in Global.pretrained_model, which is not set.")
    if blends and options.ema.use_ema:
        raise Refusal("Global.use_ema cannot be combined with Global.pretrained_weight_share. Turn one of them off.")
    if config.get("profiler_options"):
        Profiler(config["profiler_options"])


def build_network(config: Config) -> tuple[Any, Any]:
    """The untrained model and its post-process."""
    options = Options.read(config["Global"])
    fast_paths.switch(options.runtime)
    post_process = host.build_post_process(config)
    architecture = dict(config["Architecture"])
    if "Models" in architecture:
        # A host would load these itself, unchecked.
        architecture["Models"] = {name: {**each, "pretrained": None} for name, each in architecture["Models"].items()}
    if deployed_shape.has_unused_guide(config):
        model = deployed_shape.build_without_guide(architecture)
    else:
        model = host.build_model({"Architecture": architecture})
    if options.loading.batch_by_width:
        for member in members(model).values():
            deployed_shape.pool_as_deployed(member)
    return model, post_process


def open_data(
    config: Config,
    model: Any,
    precision: Precision,
    report_dir: Path | None,
    closing: contextlib.ExitStack,
    labels: RunLabels,
) -> tuple[BatchSource, BatchSource | None]:
    """The training data, and the evaluation data if there is any."""
    time_steps = time_step_meter(model, config, precision)
    train = open_loader(config, "Train", time_steps=time_steps, report_dir=report_dir, labels=labels)
    closing.callback(train.close)
    require_some_text(train.dataset)
    evaluation = None
    if config.get("Eval"):
        evaluation = open_loader(config, "Eval", report_dir=report_dir, labels=labels)
        closing.callback(evaluation.close)
    warn_about_data(train.dataset, evaluation.dataset if evaluation else None)
    return train, (evaluation if evaluation and len(evaluation.batch_sizes(1)) else None)


def load_starting_weights(
    model: Any, post_process: Any, config: Config, options: Options, data: BatchSource, dictionary: Dictionary
) -> None:
    shape = image_shape_of(config)
    settings = config["Architecture"].get("Models") or {}
    loaded = []
    folded_norms = []
    for prefix, member in members(model).items():
        own = settings.get(prefix.rstrip("."), {})
        setting = f"Architecture.Models.{prefix}pretrained"
        if not is_unset(own.get("pretrained")):
            own_options = replace(options, pretrained=replace(options.pretrained, pretrained_dict_path=None))
            source = locate(str(own["pretrained"]), setting)
            stored = load_pretrained(member, source, setting, shape, dictionary, own_options)
            folded_norms += [prefix + name for name in stored.folded_norms]
            loaded.append(prefix)
        elif own.get("freeze_params") and not options.pretrained.pretrained_model:
            logger.warning("Architecture.Models.%s is frozen but has no pretrained weights to teach with.", prefix[:-1])
    if options.pretrained.pretrained_model:
        setting = "Global.pretrained_model"
        source = locate(options.pretrained.pretrained_model, setting)
        stored = load_pretrained(model, source, setting, shape, dictionary, options, loaded)
        folded_norms += stored.folded_norms
        if not options.pretrained.pretrained_dict_path:
            require_own_dictionary(model, post_process, family_of(config), data, source, dictionary)
        _review_the_start(any("head." in key for key in stored.arrays), config, options)
    elif not loaded:
        logger.info("train from scratch")
        if options.pretrained.freeze_bn and norms.norms_in(model):
            logger.warning(
                "Global.freeze_bn without pretrained weights leaves BatchNorm with nothing to normalise by. "
                "Use -o Global.freeze_bn=false",
                extra=logs.HINDERS_LEARNING,
            )
    if folded_norms:
        is_frozen = bool(options.fine_tuning.fine_tune) and options.pretrained.freeze_bn
        measure_norms(model, folded_norms, data, family_of(config), is_frozen)


def _review_the_start(is_whole_model: bool, config: Config, options: Options) -> None:
    schedule = config["Optimizer"].get("lr") or {}
    rate = schedule.get("learning_rate") or max(schedule.get("values") or [0])
    if options.fine_tuning.fine_tune and not is_whole_model:
        raise Refusal(
            f"Global.fine_tune needs a trained model, and {options.pretrained.pretrained_model} holds a backbone "
            f"only. Set Global.pretrained_model to one, such as "
            f"{config['Global'].get('model_name') or 'PP-OCRv5_mobile_det'}."
        )
    if (
        is_whole_model
        and not options.fine_tuning.fine_tune
        and rate >= FROM_SCRATCH_RATE
        and model_type(config) in ("det", "rec")
    ):
        logger.warning(
            "A learning rate of %g is for training from scratch, and can wreck what the pretrained model knows. "
            "-o Global.fine_tune=true chooses settings for fine-tuning.",
            rate,
        )


def prepare_for_training(model: Any, config: Config, options: Options, ranks: Ranks) -> Any:
    """The model frozen as asked, the same on every rank, and as a static graph if asked."""
    freeze(model, options.pretrained)
    scale_backbone_rate(model, options.fine_tuning.backbone_lr_scale)
    if (
        options.runtime.use_sync_bn
        and ranks.count > 1
        and (device.is_gpu() or not host.share_norms_without_cuda(model))
    ):
        model = paddle.nn.SyncBatchNorm.convert_sync_batchnorm(model)
    ranks.copy_from_first(model.parameters())
    return host.apply_to_static(model, config) if options.runtime.to_static else model


def build_evaluator(
    config: Config,
    options: Options,
    model: Any,
    post_process: Any,
    metric: Any,
    data: BatchSource,
    precision: Precision,
    ranks: Ranks,
) -> Evaluator:
    limits = Limits(options.memory.micro_batch_size)
    return Evaluator(model, data, family_of(config), post_process, metric, precision.autocast, ranks, limits)


def build_optimizer(model: Any, config: Config, options: Options, updates_per_epoch: int) -> tuple[Any, Schedulers]:
    optimizer, learning_rate, weight_decay = host.build_optimizer(config, updates_per_epoch, model)
    Precision(options.amp).decorate(model, optimizer)
    if weight_decay is not None:
        # A host's schedule writes to a regulariser that AdamW and Momentum do not have, and would fail at step 1.
        with host.building(f"Optimizer.regularizer (with {type(optimizer).__name__})"):
            weight_decay.get_wd()
    return optimizer, Schedulers(learning_rate, weight_decay, updates_per_epoch)

"""What upstream's other scripts call through `tools/program.py`, with parts that they built themselves."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import logging
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Collection, Generator, Iterator, Sequence

import numpy as np
import paddle

from . import build
from .causes import Cause
from .checkpoint import resuming, starting
from .compat import host, patches
from .compat.families import family_named, model_type
from .config import Config
from .config.reader import ArgsParser
from .config.validation import read_command_line
from .conversion import prepare_for_script
from .data.loading.batches import Batch, BatchSource
from .data.loading.loader import open_loader
from .errors import Explained, Refusal, Stopped, TrainingFailed, describe, exit_code_of, message_for
from .evaluator import Evaluator, Limits
from .options import Options
from .pretrained.freezing import freeze
from .runtime import device, logs
from .runtime.device_check import require_working_device
from .runtime.ranks import Ranks
from .runtime.signals import StopRequest
from .runtime.status import Status
from .runtime.tensors import sample_count, to_numpy, to_tensors
from .step.options import AmpOptions
from .step.precision import Precision
from .step.schedule import Schedulers
from .text import bidi_order, exported
from .text.dictionary import LOGICAL
from .trainer import Trainer

logger = logging.getLogger("ppocr")

# From `preprocess` to `evaluate`, which upstream's scripts call without their config.
_script_config: Config = {"Global": {}}


@contextlib.contextmanager
def _exiting_with_the_reason() -> Iterator[None]:
    try:
        yield
    except (Explained, Stopped) as error:
        logger.error("%s", message_for(error))
        sys.exit(exit_code_of(error))


class LoaderSource:
    """A script's own Paddle DataLoader, which is already this rank's share, as a `BatchSource`."""

    def __init__(self, loader: Any, ranks: Ranks | None = None, config: Config | None = None) -> None:
        """With `config`, it is the training loader, and its data is drawn anew each epoch if it asks for that."""
        self._loader = loader
        self._rank_count = ranks.count if ranks else 1
        self._config = config
        self.fingerprint = f"a script's loader of {len(loader)} batches"
        self.left_out: Counter[Cause] = Counter()
        self.incidents: Counter[Cause] = Counter()

    def batch_sizes(self, epoch: int) -> Sequence[int]:
        size = self._config["Train"]["loader"]["batch_size_per_card"] if self._config else 0  # 0: not known
        return [size] * (len(self._loader) * self._rank_count)

    def batches(self, epoch: int, indices: Sequence[int]) -> Generator[Batch, None, None]:
        self._redraw(epoch)
        remaining = iter(self._loader)
        taken = 0
        for index in indices:
            # Counted out, because asking for a batch past the last one ends the process on Windows.
            while taken <= index // self._rank_count:
                try:
                    fields = next(remaining)
                    taken += 1
                except StopIteration:
                    raise TrainingFailed(
                        f"The loader ended after {taken} of its {len(self._loader)} batches."
                    ) from None
                except Exception as error:
                    raise TrainingFailed(f"The loader or one of its workers failed. {describe(error)}") from error
            fields = to_numpy(list(fields))
            yield Batch(index, fields, [f"batch {taken} sample {row + 1}" for row in range(sample_count(fields))])

    def _redraw(self, epoch: int) -> None:
        dataset = getattr(self._loader, "dataset", None)
        if self._config is None or not getattr(dataset, "need_reset", False):
            return
        if hasattr(dataset, "reset_data_lines"):
            dataset.reset_data_lines(seed=epoch, epoch=epoch)  # type: ignore[union-attr]
        else:
            build_loader = host.optional("data", "build_dataloader")
            self._loader = build_loader(copy.deepcopy(self._config), "Train", self._loader.places, logger, seed=epoch)

    def share_findings(self, ranks: Ranks) -> None:
        """A script's loader reports none."""

    def close(self) -> None:
        """The loader is the script's to close."""


def preprocess(is_train: bool) -> tuple[Config, Any, logging.Logger, None]:
    """Reads a script's command line. It returns no log writer: `train` opens those, so that it can close them."""
    logs.start()
    patches.hide_paddles_notices()
    patches.adopt_hosts_logger()
    with _exiting_with_the_reason():
        _, config, options = read_command_line(ArgsParser(), required=("Global", "Architecture"))
        logs.limit_to_ranks(paddle.distributed.get_rank(), options.reporting.log_ranks)
        place = device.select(options.device)
        require_working_device()
        prepare_for_script(config, getattr(config, "overridden", ()), is_train)
    patches.impose_reading_order(config["Global"].get("reading_order"))
    _script_config.update(copy.deepcopy(config))
    config["Global"]["distributed"] = paddle.distributed.get_world_size() != 1
    logger.info("Paddle %s on %s", paddle.__version__, paddle.get_device())
    return config, place, logger, None


def prepare_export(config: Config, overridden: Collection[str]) -> None:
    logs.start()
    patches.adopt_hosts_logger()
    with _exiting_with_the_reason():
        prepare_for_script(config, overridden)
    if exported.is_reordered(config["Global"]):
        exported.log_reordering_code(config["Global"], Path(bidi_order.__file__))


def amp_options(scaler: Any, level: str, black_list: Any, white_list: Any, dtype: str) -> AmpOptions:
    """A script's AMP arguments, as options."""
    return AmpOptions(
        use_amp=bool(scaler),
        amp_level=level,
        amp_dtype=dtype,
        amp_custom_black_list=tuple(black_list or ()),
        amp_custom_white_list=tuple(white_list or ()),
        scale_loss=getattr(scaler, "_init_loss_scaling", 1.0),
        use_dynamic_loss_scaling=bool(getattr(scaler, "_use_dynamic_loss_scaling", False)),
    )


def train(
    config: Config,
    *,
    amp: AmpOptions,
    ema_decay: float | None,
    train_loader: Any,
    valid_loader: Any,
    model: Any,
    loss: Any,
    optimizer: Any,
    learning_rate: Any,
    weight_decay: Any,
    post_process: Any,
    metric: Any,
    epochs_done: int,
    log_writer: Any,
) -> None:
    """`open_run` and `train`, with the script's components in place of the builders'."""
    logs.start()
    # The trainer sums gradients over the ranks itself, once an update.
    model = model._layers if isinstance(model, paddle.DataParallel) else model
    config = copy.deepcopy(config)
    status = Status()
    stop = StopRequest(is_watched=False)
    with _exiting_with_the_reason(), stop.listening():
        ema = {} if ema_decay is None else {"use_ema": True, "ema_decay": ema_decay}
        options = dataclasses.replace(Options.read({**config["Global"], **ema}), amp=amp)
        ranks = Ranks.join()
        build.require_supported(config, options, ranks)
        if options.text.reading_order == LOGICAL and options.text.label_order != "display":
            raise Refusal(
                "This model reads right-to-left text, and this script's own loader does not reorder labels. Save them "
                "in display order (python-bidi's get_display does that), and add -o Global.label_order=display."
            )
        with starting.locked_folder(options, ranks):
            checkpoint = ranks.decide(lambda: resuming.choose_checkpoint(config, options, status.launch))
            if not len(train_loader):
                raise Refusal("The training loader has no batch: there are fewer samples than batch_size_per_card.")
            freeze(model, options.pretrained)
            schedulers = Schedulers(learning_rate, weight_decay, len(train_loader))
            sources = LoaderSource(train_loader, ranks, config), LoaderSource(valid_loader) if valid_loader else None
            components = build.Components(model, loss, optimizer, schedulers, post_process, metric, *sources)
            trainer = Trainer(config, options, ranks, status, stop, components)
            trainer.resume(checkpoint, epochs_done)
            progress = trainer.progress
            ranks.decide(lambda: starting.prepare_folder(config, options, options, checkpoint, progress, status))
            trainer.train(log_writer)


def evaluate(
    model: Any, loader: Any, post_process: Any, metric: Any, family_name: Any, extra_input: bool, amp: AmpOptions
) -> dict[str, Any]:
    config = _script_config
    options = Options.read(config["Global"])
    with _exiting_with_the_reason(), contextlib.ExitStack() as closing:
        data: BatchSource = LoaderSource(loader)
        # The script's loader would squeeze long lines, and neither reorder labels nor keep them whole.
        if (options.fine_tuning.fine_tune or options.text.reading_order == LOGICAL) and model_type(config) == "rec":
            data = closing.enter_context(contextlib.closing(open_loader(config, "Eval")))
            metric = host.build_metric(config)
        parts = model, data, family_named(family_name, extra_input), post_process, metric, Precision(amp).autocast
        return Evaluator(*parts, limits=Limits(options.memory.micro_batch_size)).run()


def character_centres(model: Any, loader: Any, post_process: Any) -> dict[int, np.ndarray]:
    """For CenterLoss: each class's mean feature, over the samples that the model reads correctly."""
    sums: dict[int, Any] = defaultdict(float)
    counts: Counter[int] = Counter()
    for batch in LoaderSource(loader).batches(1, range(len(loader))):
        with paddle.no_grad():
            preds = model(to_tensors(batch.fields[0]))
        readings, labels = post_process(preds, batch.fields[1])
        for features, logits, reading, label in zip(*to_numpy(preds), readings, labels):
            if reading[0] == label[0]:
                for feature, index in zip(features, logits.argmax(-1).tolist()):
                    sums[index] = sums[index] + feature
                    counts[index] += 1
    return {index: total / counts[index] for index, total in sums.items()}

"""What upstream's other scripts call through `tools/program.py`, with parts that they built themselves."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import logging
import sys
from collections import Counter, defaultdict
from typing import Any, Generator, Iterator, Sequence

import numpy as np
import paddle

from .build import settle_dictionary
from .checkpoint.stored import Checkpoint
from .commands import message_for
from .compat import host, optimizer_state
from .compat.families import family_named, family_of
from .compat.host import Config
from .config import ArgsParser
from .config.validation import read_command_line
from .data.loading.batches import Batch
from .errors import Explained, Refusal, Stopped, TrainingFailed, describe, exit_code_of
from .evaluator import Evaluator
from .options import Options
from .parts import EpochShape, Parts, Schedules
from .pretrained.freezing import freeze
from .runtime import device, logs
from .runtime.ranks import Ranks
from .runtime.signals import StopRequest
from .runtime.status import Status
from .runtime.tensors import sample_count, to_numpy, to_tensors
from .step.ema import WeightAverage
from .step.precision import Precision
from .trainer import Run

logger = logging.getLogger("ppocr")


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
        self._loader, self._rank_count, self._config = loader, ranks.count if ranks else 1, config
        self.fingerprint = f"a script's loader of {len(loader)} batches"
        self.left_out: Counter[str] = Counter()
        self.incidents: Counter[str] = Counter()

    def batch_sizes(self, epoch: int) -> Sequence[int]:
        size = self._config["Train"]["loader"]["batch_size_per_card"] if self._config else 0  # 0: not known
        return [size] * (len(self._loader) * self._rank_count)

    def batches(self, epoch: int, indices: Sequence[int]) -> Generator[Batch, None, None]:
        self._redraw(epoch)
        remaining, taken = iter(self._loader), 0
        for index in indices:
            # Counted out, because asking for a batch past the last one ends the process on Windows.
            while taken <= index // self._rank_count:
                try:
                    fields, taken = next(remaining), taken + 1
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
            build = host.optional("data", "build_dataloader")
            self._loader = build(copy.deepcopy(self._config), "Train", self._loader.places, logger, seed=epoch)

    def close(self) -> None:
        """The loader is the script's to close."""


def preprocess(is_train: bool) -> tuple[Config, Any, logging.Logger, None]:
    """There is no log writer to return: `train` opens wandb and VisualDL itself, so that it can always close them."""
    logs.start()
    host.adopt_logger()
    with _exiting_with_the_reason():
        _, config, options = read_command_line(ArgsParser(), required=("Global", "Architecture"))
        logs.limit_to_ranks(paddle.distributed.get_rank(), options.log_ranks)
        place = device.select(options)
        weights = options.checkpoints or (None if is_train else options.pretrained_model)
        has_own_dictionary = weights and options.character_dict_path == "auto"
        settle_dictionary(config, options, Checkpoint.at(str(weights), "The model") if has_own_dictionary else None)
    config["Global"]["distributed"] = paddle.distributed.get_world_size() != 1
    logger.info("Paddle %s on %s", paddle.__version__, paddle.get_device())
    return config, place, logger, None


def amp_options(scaler: Any, level: str, black_list: Any, white_list: Any, dtype: str) -> dict[str, Any]:
    """A script's AMP arguments, as options."""
    return {
        "use_amp": bool(scaler),
        "amp_level": level,
        "amp_dtype": dtype,
        "amp_custom_black_list": tuple(black_list or ()),
        "amp_custom_white_list": tuple(white_list or ()),
        "scale_loss": getattr(scaler, "_init_loss_scaling", 1.0),
        "use_dynamic_loss_scaling": bool(getattr(scaler, "_use_dynamic_loss_scaling", False)),
    }


@dataclasses.dataclass
class GivenParts:
    config: Config
    train_loader: Any
    valid_loader: Any
    model: Any
    loss: Any
    optimizer: Any
    learning_rate: Any
    post_process: Any
    metric: Any
    weight_decay: Any


def train(given: GivenParts, previous_best: dict[str, Any], log_writer: Any, overrides: dict[str, Any]) -> None:
    logs.start()
    config = given.config
    # The trainer sums gradients over the ranks itself, once an update.
    model = given.model._layers if isinstance(given.model, paddle.DataParallel) else given.model

    def build(ranks: Ranks, checkpoint: Checkpoint | None, closing: contextlib.ExitStack) -> Parts:
        if not len(given.train_loader):
            raise Refusal("The training loader has no batch: there are fewer samples than batch_size_per_card.")
        freeze(model, options)
        optimizer_state.allocate(given.optimizer)
        source = LoaderSource(given.train_loader, ranks, config)
        return Parts(
            config=config,
            options=options,
            ranks=ranks,
            family=family_of(config),
            model=model,
            loss=given.loss,
            optimizer=given.optimizer,
            schedules=Schedules(given.learning_rate, given.weight_decay, len(given.train_loader)),
            precision=Precision(options),
            average=WeightAverage(model, options) if options.use_ema else None,
            post_process=given.post_process,
            metric=given.metric,
            train=source,
            evaluation=LoaderSource(given.valid_loader) if given.valid_loader else None,
            epoch=EpochShape.of(source, options, ranks),
        )

    stop = StopRequest(is_watched=False)
    with _exiting_with_the_reason(), stop.listening():
        options = dataclasses.replace(Options.read(config["Global"]), **overrides)
        Run(config, options, Status(), stop).conduct(build, log_writer, previous_best.get("start_epoch", 1) - 1)


def evaluate(
    model: Any, loader: Any, post_process: Any, metric: Any, model_type: Any, extra_input: bool, amp: dict[str, Any]
) -> dict[str, Any]:
    family, precision = family_named(model_type, extra_input), Precision(Options(**amp))
    with _exiting_with_the_reason():
        return Evaluator(model, LoaderSource(loader), family, post_process, metric, precision.autocast).run()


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

"""Opens a run: from a recipe to built components. Training, the dry run and evaluation all start here."""

from __future__ import annotations

import contextlib
import dataclasses
from pathlib import Path
from typing import Any, Callable, Collection, Iterator

from . import build
from .checkpoint import resuming, starting
from .compat import host
from .compat.families import Feed, model_type
from .config import Config
from .data.labels.dictionary import dictionary_of
from .data.labels.reading import RunLabels
from .data.loading.batches import Batch
from .data.loading.loader import open_loader
from .diagnosis.explaining import explaining
from .errors import Refusal
from .evaluator import Evaluator
from .options import Options
from .pretrained.assumed_dictionary import require_own_dictionary
from .pretrained.sources import locate
from .resolve import resolve
from .runtime.files import require_writable
from .runtime.ranks import Ranks
from .runtime.signals import StopRequest
from .runtime.status import Status
from .step.precision import Precision
from .trained import Trained, load_trained
from .trainer import Trainer
from .tuner import Tuner

_NOTHING_TO_EVALUATE = "There is nothing to evaluate. Check Eval.dataset.label_file_list."


@dataclasses.dataclass
class TrainingRun:
    """A run that has passed every check, and stands at its first step or at the one that it resumes from."""

    trainer: Trainer
    after_trials: Callable[[], Trainer] | None = None  # if settings are still to be chosen

    def train(self) -> dict[str, Any]:
        """Trains to the end, and returns the best model's metrics. They are empty without an Eval section."""
        if self.after_trials:
            self.trainer = self.after_trials()
            self.after_trials = None
        self.trainer.train()
        return dict(self.trainer.progress.best)

    def evaluate(self) -> dict[str, Any]:
        """The metrics of the weights that would be saved now."""
        if not self.trainer.evaluator:
            raise Refusal(_NOTHING_TO_EVALUATE)
        return self.trainer.evaluate()


@dataclasses.dataclass(frozen=True)
class TrainedRun:
    """A trained model with its evaluation data. It needs no Train, Loss or Optimizer section."""

    trained: Trained
    evaluator: Evaluator

    def evaluate(
        self, observe: Callable[[Batch, list[Feed]], None] | None = None, runner: Callable[[Any], Any] | None = None
    ) -> dict[str, Any]:
        """The model's metrics. `observe` sees each batch, with the metric's arguments for it.

        `runner` is given each batch's images, as an array, in place of the model.
        """
        family = self.evaluator.family
        if runner:
            family = dataclasses.replace(family, call=lambda model, fields: runner(fields[0].numpy()))
        return dataclasses.replace(self.evaluator, family=family, observe=observe).run()


@contextlib.contextmanager
def open_run(
    draft: Config,
    overridden: Collection[str] = (),
    status: Status | None = None,
    stop: StopRequest | None = None,
    *,
    is_dry: bool = False,
) -> Iterator[TrainingRun]:
    """`draft` is the recipe with the command line's overrides, and `overridden` holds their keys.

    A dry run makes every check, and neither locks the run's folder nor writes to it.
    """
    status = status or Status()
    stop = stop or StopRequest(is_watched=False)
    given = Options.read(draft["Global"])
    folder = Path(given.checkpoint.save_model_dir)
    ranks = Ranks() if is_dry else Ranks.join()
    build.require_supported(draft, given, ranks)
    with contextlib.ExitStack() as closing:
        if is_dry:
            require_writable(folder, "Global.save_model_dir")
        else:
            closing.enter_context(starting.locked_folder(given, ranks))
        checkpoint = ranks.decide(lambda: resuming.choose_checkpoint(draft, given, status.launch))
        labels = RunLabels()
        config, options = resolve(draft, overridden, checkpoint, labels)
        report_dir = folder if ranks.is_first and not is_dry else None
        with explaining(config):
            components = build.build_components(config, options, ranks, closing, checkpoint, report_dir, labels)
            trainer = Trainer(config, options, ranks, status, stop, components)
            trainer.resume(checkpoint)
            trainer.try_a_batch()
        if not is_dry:
            ranks.decide(lambda: starting.prepare_folder(config, options, given, checkpoint, trainer.progress, status))

        def after_trials() -> Trainer:
            chosen = Tuner(trainer, overridden, status, stop).tuned_trainer(labels, report_dir, closing)
            ranks.decide(lambda: starting.record_config(chosen.config, chosen.options, given))
            return chosen

        yield TrainingRun(trainer, after_trials if options.fine_tuning.settings_to_choose and trainer.lines else None)


@contextlib.contextmanager
def open_trained(draft: Config) -> Iterator[TrainedRun]:
    """Opens the weights that `Global.checkpoints` or `Global.pretrained_model` names, and writes nothing."""
    options = Options.read(draft["Global"])
    trained = load_trained(draft, options)
    metric = host.build_metric(trained.config)
    precision = Precision(options.amp)
    precision.decorate(trained.model)
    with contextlib.closing(open_loader(trained.config, "Eval")) as data:
        if not data.batch_sizes(1):
            raise Refusal(_NOTHING_TO_EVALUATE)
        parts = trained.model, trained.post_process, metric, data
        evaluator = build.build_evaluator(trained.config, options, *parts, precision, Ranks())
        if model_type(trained.config) == "rec" and not options.pretrained.pretrained_dict_path:
            source = locate(trained.location, "The model")
            dictionary = dictionary_of(trained.config)
            require_own_dictionary(trained.model, trained.post_process, evaluator.family, data, source, dictionary)
        yield TrainedRun(trained, evaluator)

"""What fine-tuning adds to the training of a CTC recogniser: cached features, a shortlist of classes, and replay."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections import Counter
from typing import Any, Iterator

import paddle

from ..compat.deployed_shape import as_in_evaluation
from ..compat.paddle_files import Arrays
from ..config import Config
from ..data.loading.datasets import LabelDataset
from ..data.loading.line_widths import RESIZER, applies_to
from ..options import Options
from ..runtime.tensors import Fields
from ..state import Progress
from ..step.precision import Precision
from .feature_cache import CachedLayers, FeatureCache
from .held_out import load_plainly
from .layers import frozen_front, has_trained_neck, output_layer
from .new_script import new_script_lines
from .replay_loss import REPLAYED_LINES, ReplayLoss
from .shortlist import Shortlist
from .teacher import InUse, Teacher, without_output_layer

OUTPUT_LR_SCALE = 15.0
BACKBONE_WARM_UP = 30  # updates; Adam's first ones move every weight by the whole learning rate
SEEN_BATCHES = 4  # that the starting model reads for the shortlist


def suits(model: Any, config: Config, options: Options, data: Any) -> bool:
    """Whether this is the fine-tuning of a recogniser on label files, with a plain CTC loss."""
    has_plain_loss = config["Loss"]["name"] == "CTCLoss" and not config["Loss"].get("use_focal_loss")
    is_dynamic = options.fine_tuning.fine_tune and not options.runtime.to_static
    return bool(is_dynamic and has_plain_loss and output_layer(model) and isinstance(data.dataset, LabelDataset))


class LineTraining:
    """It is the run's loss. The model must run `in_use`, and `meet` must come before the first update."""

    def __init__(self, model: Any, ctc: Any, options: Options, data: Any, earlier: LineTraining | None) -> None:
        """`earlier` is that of a run from the same starting model, whose cache and teacher this one shares."""
        self._model = model
        self._ctc = ctc
        self._options = options
        self._dataset: LabelDataset = earlier._dataset if earlier else data.dataset
        section = self._dataset.section
        self._dictionary = section.dictionary
        self._image_shape: Any = section.arguments(RESIZER).get("image_shape") or self._dataset.image_shape
        self._is_cached = applies_to(section)
        self.cache: FeatureCache = earlier.cache if earlier else FeatureCache(options.fine_tuning.feature_cache_mb)
        self._loss: ReplayLoss | None = earlier._loss if earlier else None
        self._autocast = Precision(options.amp).autocast
        self._frozen_in_use: InUse = contextlib.nullcontext
        self._backbone_in_use: InUse = contextlib.nullcontext
        trained = [each for each in model.backbone.parameters() if not each.stop_gradient]
        self._backbone_rates = [(each, each.optimize_attr.get("learning_rate", 1.0)) for each in trained]
        for layer in model.sublayers():
            if isinstance(layer, paddle.nn.Dropout):
                layer.register_forward_pre_hook(as_in_evaluation)  # replay would take its noise for forgetting
        for tensor in output_layer(model).parameters():
            tensor.optimize_attr["learning_rate"] = OUTPUT_LR_SCALE
            tensor.regularizer = paddle.regularizer.L2Decay(0.0)  # or the classes with no gradient would wear away
            tensor.is_never_mixed = True

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        with self._frozen_in_use(), without_output_layer(self._model):
            yield

    @contextlib.contextmanager
    def updating(self, progress: Progress, updates_per_epoch: int) -> Iterator[None]:
        """As `in_use`, for the next update. A backbone that joins in late has a warm-up of its own."""
        start = self._options.fine_tuning.backbone_start_epoch
        updates = (progress.epoch - start) * updates_per_epoch + progress.update + 1
        for tensor, rate in self._backbone_rates if start > 1 and updates > 0 else ():
            tensor.optimize_attr["learning_rate"] = rate * min(updates / BACKBONE_WARM_UP, 1)
        with self._frozen_in_use() if updates > 0 else self._backbone_in_use(), without_output_layer(self._model):
            yield

    def meet(self, starting_weights: Arrays) -> None:
        """Makes the teacher and the shortlist. The model's frozen weights must not change after this."""
        self._frozen_in_use = self._cached(self._model)
        shared = self._loss or self._first_loss(starting_weights)
        options = self._options.fine_tuning
        if options.backbone_start_epoch > 1:  # until then it has the teacher's weights, and so the teacher's features
            backbone = {"backbone": self._model.backbone}
            self._backbone_in_use = CachedLayers(backbone, self.cache, self._image_shape).in_use
        self._loss = dataclasses.replace(
            shared, model=self._model, replay_weight=options.replay_weight, replayed_lines=options.replay_lines
        )

    def __call__(self, embeddings: Any, batch: Fields) -> Any:
        assert self._loss
        return self._loss(embeddings, batch)

    @property
    def teacher(self) -> Teacher:
        assert self._loss
        return self._loss.teacher

    def share_kept(self) -> float | None:
        with self._frozen_in_use(), self._autocast():
            return self.teacher.share_kept(self._model)

    def seconds_in_frozen_layers(self, lines: int, epochs: float) -> float:
        """A forecast for the whole run."""
        options = self._options.fine_tuning
        has_replay = bool(options.replay_weight)
        look_ups = lines * epochs * (1 + REPLAYED_LINES * has_replay)
        return self.cache.forecast(look_ups, lines * options.line_views + options.replay_lines * has_replay)

    def end_trials(self) -> None:
        """Frees the features that only other trials could use."""
        self.cache.keep_only([*list(frozen_front(self._model))[-1:], "backbone"])

    def _first_loss(self, starting_weights: Arrays) -> ReplayLoss:
        model = self._model
        dictionary = self._dictionary
        teacher = Teacher(model, starting_weights, dictionary, self._image_shape, self._cached, self._autocast)
        plan = self._dataset.plan(1)
        batches = load_plainly(self._dataset, plan, min(len(plan.batch_sizes), SEEN_BATCHES))
        read = [
            int(each) for batch in batches for image in batch.fields[0] for each in teacher.lesson_from(image).classes
        ]
        counts = Counter(itertools.chain.from_iterable(self._dataset.table.labels()))
        shortlist = Shortlist.of(dictionary, counts, read, trains_ascii=not has_trained_neck(model))
        new_script = new_script_lines(self._dataset.table.labels(), counts, dictionary, self._image_shape)
        return ReplayLoss(model, self._ctc, teacher, shortlist, new_script, 0, 0, self._autocast)

    def _cached(self, model: Any) -> InUse:
        front = frozen_front(model) if self._is_cached else None
        with self._autocast():
            cached = CachedLayers(front, self.cache, self._image_shape) if front else None
            return cached.in_use if cached and cached.is_faithful(model.backbone) else contextlib.nullcontext

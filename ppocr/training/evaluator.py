"""Scores a model on every sample once, in micro-batches and scaled down where memory demands it."""

from __future__ import annotations

import contextlib
import copy
import logging
import math
import time
import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable, ContextManager, Mapping

import numpy as np
import paddle
from tqdm import tqdm

from .compat import fast_paths, norms
from .compat.families import Family, Feed
from .data.loading.batches import Batch, BatchSource
from .errors import Explained, RestartNeeded, Stopped, TrainingFailed, describe
from .runtime import device
from .runtime.modes import in_mode
from .runtime.ranks import Ranks
from .runtime.seeding import seed_for
from .runtime.tensors import (
    Fields,
    can_split,
    map_leaves,
    map_tensors,
    sample_count,
    spans,
    take,
    to_float32,
    to_tensors,
)
from .text.metric import TextMetric
from .text.normal_form import Comparison

logger = logging.getLogger("ppocr")

SIZE_STEP = 32  # detection backbones halve the image five times
SHRINK = 0.7  # of the pixels, at each try


class EvaluationFailed(TrainingFailed):
    pass


@dataclass
class Limits:
    """The sizes that fit in memory. They hold for the rest of the run, so that scores stay comparable."""

    micro_batch_size: int | None = None
    pixels: int | None = None


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, Any]
    lines: list[Comparison]  # as `Evaluator.lines`


@dataclass
class _Tally:
    counts: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    error: str = ""
    stop_signal: int = 0
    loader_error: str = ""
    gaps: list[tuple[int, list[str]]] = field(default_factory=list)  # the batches that lack samples, and what they have

    @property
    def checksum(self) -> int:
        return zlib.crc32(repr(sorted(self.gaps)).encode())

    @property
    def shortfall(self) -> str:
        unscored = self.counts["unscored"]
        return f"{unscored:,} of the {unscored + self.counts['scored']:,} evaluation samples could not be scored."


@dataclass
class _Shipped:
    """A tensor on its way to another rank."""

    array: np.ndarray


@dataclass
class Evaluator:
    model: Any
    source: BatchSource
    family: Family
    post_process: Any
    metric: Any
    autocast: Callable[[], ContextManager[Any]]
    ranks: Ranks = field(default_factory=Ranks)
    limits: Limits = field(default_factory=Limits)
    # Sees each batch with the metric's arguments for each of its micro-batches.
    observe: Callable[[Batch, list[Feed]], None] | None = None
    most_batches: int | None = None  # for a dry run
    # Of a recogniser under `fine_tune`: each line of the last run, in the batches' order.
    lines: list[Comparison] = field(default_factory=list, init=False)
    _last: _Tally = field(default_factory=_Tally, init=False)

    def run(self, stop_signal: Callable[[], int] = lambda: 0) -> dict[str, Any]:
        """The metric's results with `fps`, and with `unscored` and `scaled_down` where there were such samples."""
        if self.ranks.count > 1:  # each rank's BatchNorm has seen its own batches
            self.ranks.copy_from_first(norms.statistics_of(norms.live_norms_in(self.model)))
        _reset(self.metric)  # an earlier use may have failed halfway
        with in_mode(self.model, is_training=False), paddle.no_grad(), fast_paths.kernel_cache().in_use():
            tally = self._last = self._score_all(stop_signal)

        metrics = {name: _plain(value) for name, value in self.metric.get_metric().items()}
        self.lines = self.metric.lines if isinstance(self.metric, TextMetric) else []
        metrics["fps"] = tally.counts["scored"] / tally.seconds if tally.seconds else 0
        metrics.update({name: tally.counts[name] for name in ("unscored", "scaled_down") if tally.counts[name]})
        if tally.counts["unscored"]:
            logger.warning("%s The score is of the others.", tally.shortfall)
        return metrics

    @property
    def fingerprint(self) -> str:
        """Changes when the samples or the way to score them do, and scores can no longer be compared."""
        return self.source.fingerprint + " whole labels" * isinstance(self.metric, TextMetric)

    def run_to_compare(
        self, best: Mapping[str, Any], most_unscored: float, stop_signal: Callable[[], int]
    ) -> dict[str, Any]:
        """As `run`, for a score that may choose the best model. It fails if too much of the data is away."""
        checksum_before = self._last.checksum
        metrics = self.run(stop_signal)
        tally = self._last
        unscored = tally.counts["unscored"]
        if unscored > most_unscored * (unscored + tally.counts["scored"]):
            raise EvaluationFailed(
                f"{tally.shortfall} That is too many to choose the best model by. Fix them, or raise "
                "Global.max_bad_sample_ratio."
            )
        if best and unscored > best.get("unscored", 0) and tally.checksum != checksum_before:
            raise EvaluationFailed(
                f"{tally.shortfall} The best model was scored on more. If the next evaluation lacks the same samples, "
                "both models are compared without them."
            )
        return {**metrics, "unscored_checksum": tally.checksum} if unscored else metrics

    def state(self) -> dict[str, Any]:
        return {"evaluation_data": self.fingerprint, "evaluation_pixels": self.limits.pixels}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.limits.pixels = state.get("evaluation_pixels")

    def _score_all(self, stop_signal: Callable[[], int]) -> _Tally:
        sizes = self.source.batch_sizes(1)[: self.most_batches]
        tally = _Tally()
        held = []  # for the other ranks
        indices = self.ranks.share(range(len(sizes)))
        batches = self.source.batches(1, indices)
        try:
            for batch in tqdm(batches, "eval model", len(indices), leave=False, disable=None):
                tally.stop_signal = stop_signal()
                if tally.stop_signal:
                    break
                feeds = self._feeds_that_fit(batch, tally)
                if self.ranks.count == 1:
                    self._score(batch.index, feeds, sample_count(batch.fields) if feeds else 0, tally)
                elif feeds:
                    held.append((batch.index, sample_count(batch.fields), [_to_ship(feed, batch) for feed in feeds]))
                missing = max(sizes[batch.index], len(batch)) - (len(batch) if feeds else 0)
                tally.counts["unscored"] += missing
                tally.gaps += [(batch.index, batch.sources if feeds else [])] * bool(missing)
        except Exception as error:
            if self.ranks.count == 1 or isinstance(error, RestartNeeded):
                raise
            # The other ranks are about to wait for this one's share, and must fail with it.
            logger.debug("The evaluation failed on this rank", exc_info=True)
            tally.loader_error = str(error) if isinstance(error, Explained) else describe(error)
        finally:
            batches.close()
        if self.ranks.count > 1:
            tally = self._score_together(held, tally)
        if tally.stop_signal:
            raise Stopped(tally.stop_signal)
        with contextlib.suppress(TrainingFailed):  # what is too many is for the tally to say, which all ranks share
            self.source.share_findings(self.ranks)
        if tally.loader_error:
            raise EvaluationFailed(tally.loader_error)
        if not tally.counts["scored"]:
            raise EvaluationFailed(f"No sample could be evaluated. {tally.error}".strip())
        return tally

    def _score_together(self, held: list[Any], own: _Tally) -> _Tally:
        """Feeds each rank's metric with every rank's predictions, since metrics cannot be merged in general."""
        shares = self.ranks.gather((held, own))
        tally = _Tally(
            sum((each.counts for _, each in shares), Counter()),
            max(each.seconds for _, each in shares),
            max(each.error for _, each in shares),
            max(each.stop_signal for _, each in shares),
            max(each.loader_error for _, each in shares),
            [gap for _, each in shares for gap in each.gaps],
        )
        for index, size, feeds in sorted((item for items, _ in shares for item in items), key=lambda item: item[0]):
            arrived = map_leaves(lambda leaf: to_tensors(leaf.array) if isinstance(leaf, _Shipped) else leaf, feeds)
            self._score(index, arrived, size, tally)
        return tally

    def _score(self, batch_index: int, feeds: list[Feed], size: int, tally: _Tally) -> None:
        try:
            for index, feed in enumerate(feeds):
                self.family.score(self.metric, feed, is_first=not (tally.counts["scored"] or index))
        except Exception as error:
            logger.debug("The metric failed", exc_info=True)
            tally.error = describe(error)
            tally.counts["unscored"] += size
            tally.gaps.append((batch_index, []))
        else:
            tally.counts["scored"] += size

    def _feeds_that_fit(self, batch: Batch, tally: _Tally) -> list[Feed]:
        limits = copy.copy(self.limits)
        while len(batch):  # each retry lowers a limit, down to one sample of one SIZE_STEP
            try:
                feeds = self._feeds(batch, tally)
            except Exception as error:
                logger.debug("A batch failed in evaluation", exc_info=True)
                if device.is_lost(error):
                    raise RestartNeeded(f"The device failed in evaluation. {describe(error)}") from error
                is_out_of_memory = device.is_out_of_memory(error)
                text = describe(error)
            else:
                if self.observe:
                    self.observe(batch, feeds)
                return feeds
            if is_out_of_memory:
                device.release_memory()
            if not (is_out_of_memory and self._lower_limits(batch.fields)):
                if not tally.error:
                    logger.warning("Could not evaluate %s: %s", ", ".join(batch.sources[:8]), text)
                tally.error = text
                self.limits = limits  # lower ones did not help, and would only cost the others
                break
        return []

    def _feeds(self, batch: Batch, tally: _Tally) -> list[Feed]:
        seed_for(0, "evaluation", batch.index)
        fields = self._within_pixel_limit(batch.fields)
        size = sample_count(batch.fields)
        feeds = []
        for span in spans(size, self.limits.micro_batch_size if can_split(fields) else None):
            micro_batch = take(fields, span)
            started = time.perf_counter()
            with self.autocast():
                preds = self.family.call(self.model, to_tensors(micro_batch))
            device.synchronize()
            tally.seconds += time.perf_counter() - started
            # As upstream feeds a metric: arrays, but tensors inside nested fields.
            labels = [each if isinstance(each, np.ndarray) else to_tensors(each) for each in micro_batch]
            feed = self.family.feed(self.post_process, to_float32(preds), labels)
            feeds.append((self._with_labels(feed[0], batch.labels[span]), *feed[1:]) if batch.labels else feed)
        tally.counts["scaled_down"] += size * (fields is not batch.fields)
        return feeds

    def _with_labels(self, results: Any, labels: list[str]) -> Any:
        """Replaces the labels that were decoded from the batch, which lack what the encoder could not hold."""
        if isinstance(results, dict):  # of a distillation model's members
            return {name: self._with_labels(each, labels) for name, each in results.items()}
        if getattr(self.post_process, "reverse", False):
            labels = list(map(self.post_process.pred_reverse, labels))
        return results[0], [(label, 1.0) for label in labels]

    def _lower_limits(self, fields: Fields) -> bool:
        size = min(self.limits.micro_batch_size or math.inf, sample_count(fields))
        if size > 1 and can_split(fields):
            self.limits.micro_batch_size = math.ceil(size / 2)
            logger.info("Evaluation ran out of memory, and now uses micro-batches of %d.", self.limits.micro_batch_size)
            return True
        if not (self.family.can_scale_images and np.shape(fields[1])[1:] == (4,)):
            return False
        height, width = self._within_pixel_limit(fields)[0].shape[-2:]
        if min(height, width) <= SIZE_STEP:
            return False
        self.limits.pixels = int(height * width * SHRINK)
        logger.warning(
            "An evaluation image of %d x %d does not fit in memory. Images above %s pixels are now scaled down, "
            "which can lower their score.",
            width,
            height,
            f"{self.limits.pixels:,}",
        )
        return True

    def _within_pixel_limit(self, fields: Fields) -> Fields:
        if self.limits.pixels is None or math.prod(fields[0].shape[-2:]) <= self.limits.pixels:
            return fields
        import cv2

        images = fields[0]
        shapes = fields[1].copy()
        old = np.array(images.shape[-2:])
        new = np.maximum(old * math.sqrt(self.limits.pixels / old.prod()) // SIZE_STEP, 1).astype(int) * SIZE_STEP
        planes = [
            cv2.resize(plane, new[::-1].tolist(), interpolation=cv2.INTER_AREA) for plane in images.reshape(-1, *old)
        ]
        shapes[:, 2:4] *= new / old  # the post-process maps boxes back by these ratios
        return [np.stack(planes).reshape(*images.shape[:-2], *new), shapes, *fields[2:]]


def _to_ship(feed: Feed, batch: Batch) -> Feed:
    """The feed as it is sent to other ranks: without the images, which no metric reads."""
    images = batch.fields[0]

    def lighten(leaf: Any) -> Any:
        is_images = isinstance(leaf, np.ndarray) and leaf.ndim == 4 and np.may_share_memory(leaf, images)
        return np.empty((len(leaf), 0)) if is_images else leaf

    return map_tensors(lambda tensor: _Shipped(tensor.numpy()), map_leaves(lighten, feed))


def _reset(metric: Any) -> None:
    # Not every metric has one, and upstream's for distillation fails until it has been fed.
    with contextlib.suppress(AttributeError, TypeError):
        metric.reset()


def _plain(value: Any) -> Any:
    """A Python number for an array or a tensor, since results go into pickles and JSON."""
    return np.asarray(value).item() if isinstance(value, (np.generic, np.ndarray, paddle.Tensor)) else value

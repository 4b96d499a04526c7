"""`cal_metric_during_train`: the metric of one update's own predictions."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, Iterator

import paddle

from ..compat.families import Family
from ..errors import describe
from ..runtime import device
from ..runtime.tensors import Fields

logger = logging.getLogger("ppocr")


class TrainingMetric:
    """It is only shown, so its failure ends the showing and never touches the update."""

    def __init__(self, family: Family, post_process: Any, metric: Any) -> None:
        self._family, self._post_process, self._metric = family, post_process, metric
        self._feed = family.training_feed
        self._feeds: list[tuple[Any, ...]] = []

    def clear(self) -> None:
        self._feeds = []

    def observe(self, preds: Any, fields: Fields) -> None:
        if self._feed:
            with self._giving_up_on_failure(), paddle.no_grad():
                self._feeds.append(self._feed(self._post_process, preds, fields))

    def result(self) -> dict[str, float]:
        feeds, self._feeds = self._feeds, []
        if feeds:
            with self._giving_up_on_failure():
                for index, feed in enumerate(feeds):
                    self._family.score(self._metric, feed, is_first=index == 0)
                results = self._metric.get_metric().items()
                return {name: float(value) for name, value in results if not isinstance(value, str)}
        return {}

    @contextlib.contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._feeds = []
            if not device.is_out_of_memory(error):
                logger.warning("Global.cal_metric_during_train failed, and is now off. %s", describe(error))
                self._feed = None

"""Metrics, under PaddleOCR's names."""

from __future__ import annotations

import copy
from typing import Any, Mapping

from ppocr.metrics.detection import DetMetric
from ppocr.metrics.text import ClsMetric, RecMetric
from ppocr.registry import construct, look_up

METRICS: dict[str, type] = {cls.__name__: cls for cls in (ClsMetric, DetMetric, RecMetric)}


class DistillationMetric:
    """Scores every member of a distillation model. Those other than `key` get their name as a prefix."""

    def __init__(self, base_metric: Any, key: str | None) -> None:
        self.base_metric = base_metric
        self.main_indicator = base_metric.main_indicator
        self.key = key
        self.metrics: dict[str, Any] = {}

    def __call__(self, preds: Mapping[str, Any], batch: Any = None) -> None:
        for name, prediction in preds.items():
            if name not in self.metrics:
                self.metrics[name] = copy.deepcopy(self.base_metric)
            self.metrics[name](prediction, batch)

    def get_metric(self) -> dict[str, float]:
        """The figures since the last reset. Resets."""
        return {
            figure if name == self.key else f"{name}_{figure}": value
            for name, metric in self.metrics.items()
            for figure, value in metric.get_metric().items()
        }

    def reset(self) -> None:
        for metric in self.metrics.values():
            metric.reset()


def build_metric(config: Mapping[str, Any]) -> Any:
    arguments = dict(config)
    metric = look_up("metric", arguments.pop("name", None), {**METRICS, "DistillationMetric": DistillationMetric})
    if metric is not DistillationMetric:
        return construct(metric, arguments)
    key = arguments.pop("key", None)
    base = look_up("base_metric_name", arguments.pop("base_metric_name", None), METRICS)
    return DistillationMetric(construct(base, arguments), key)

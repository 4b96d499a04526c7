"""Scores a recogniser under `Global.fine_tune`."""

from __future__ import annotations

from typing import Any

from .normal_form import Comparison, character_error_rate, compare, normalize


class TextMetric:
    """Gives the host's `RecMetric` texts in their normal form, and adds the character error rate as `cer`."""

    def __init__(self, metric: Any) -> None:
        self._metric = metric
        self._fed: list[Comparison] = []
        self.lines: list[Comparison] = []  # behind the figures that `get_metric` gave last

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_metric"), name)

    def __call__(self, pred_label: Any, batch: Any = None) -> dict[str, float]:
        ignore_spaces = getattr(self._metric, "ignore_space", False)
        pairs = list(zip(*pred_label))
        lines = [compare(label[0], reading[0], ignore_spaces=ignore_spaces) for reading, label in pairs]
        readings = [(line.reading, reading[1]) for line, (reading, _) in zip(lines, pairs)]
        figures = self._metric((readings, [(line.label, 1.0) for line in lines]), batch)
        self._fed += lines
        return figures

    def comparable(self, text: str) -> str:
        """The form in which a reading and a label are compared."""
        return self._metric.comparable(normalize(text))

    def get_metric(self) -> dict[str, float]:
        """The figures since the last reset. Resets."""
        self.lines = self._fed
        self._fed = []
        return {**self._metric.get_metric(), "cer": character_error_rate(self.lines)}

    def reset(self) -> None:
        self._fed = []
        self._metric.reset()

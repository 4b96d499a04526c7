"""Learning-rate schedules by name. Recipes count in epochs; the schedules advance once per update."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence, Union

from paddle.optimizer import lr

from ppocr.registry import build_named

LearningRate = Union[float, lr.LRScheduler]


def constant(learning_rate: float) -> float:
    return float(learning_rate)


def cosine(learning_rate: float, updates: int) -> lr.LRScheduler:
    return lr.CosineAnnealingDecay(float(learning_rate), updates)


def warm_cosine(
    learning_rate: float, updates: int, warmup_steps: int = 5000, start_lr: float = 1e-5, min_lr: float = 1e-8
) -> lr.LRScheduler:
    decay = lr.CosineAnnealingDecay(float(learning_rate), updates, float(min_lr))
    return lr.LinearWarmup(decay, warmup_steps, float(start_lr), decay.base_lr) if warmup_steps > 0 else decay


def linear(learning_rate: float, updates: int, end_lr: float = 0.0, power: float = 1.0) -> lr.LRScheduler:
    return lr.PolynomialDecay(float(learning_rate), updates, float(end_lr), power)


def polynomial(learning_rate: float, updates: int, factor: float = 0.9) -> lr.LRScheduler:
    return linear(learning_rate, updates, power=factor)


def stepped(learning_rate: float, step_each_epoch: int, step_size: int, gamma: float) -> lr.LRScheduler:
    return lr.StepDecay(float(learning_rate), step_size * step_each_epoch, gamma)


def multi_step(learning_rate: float, step_each_epoch: int, milestones: Sequence[int], gamma: float) -> lr.LRScheduler:
    return lr.MultiStepDecay(float(learning_rate), [epoch * step_each_epoch for epoch in milestones], gamma)


def piecewise(step_each_epoch: int, decay_epochs: Sequence[int], values: Sequence[float]) -> lr.LRScheduler:
    if not decay_epochs or len(values) <= len(decay_epochs):
        raise ValueError("Optimizer.lr needs at least one of decay_epochs, and one more of values than of those.")
    return lr.PiecewiseDecay([epoch * step_each_epoch for epoch in decay_epochs], [float(rate) for rate in values])


SCHEDULES: dict[str, Callable[..., LearningRate]] = {
    "Const": constant,
    "Cosine": cosine,
    "DecayLearningRate": polynomial,
    "Linear": linear,
    "LinearWarmupCosine": warm_cosine,
    "MultiStepDecay": multi_step,
    "Piecewise": piecewise,
    "Step": stepped,
}
WITHOUT_WARMUP_EPOCH = ("DecayLearningRate", "LinearWarmupCosine")


def build_learning_rate(config: Mapping[str, Any], epochs: int, step_each_epoch: int) -> LearningRate:
    options = {"name": "Const", **config}
    warmup_epoch = 0 if options["name"] in WITHOUT_WARMUP_EPOCH else options.pop("warmup_epoch", 0)
    lengths = {"epochs": epochs, "step_each_epoch": step_each_epoch, "updates": epochs * step_each_epoch}
    schedule = build_named("learning-rate schedule", options, SCHEDULES, **lengths)
    warmup_steps = round((warmup_epoch or 0) * step_each_epoch)
    if warmup_steps <= 0:
        return schedule
    peak = schedule if isinstance(schedule, float) else schedule()
    return lr.LinearWarmup(schedule, warmup_steps, 0.0, peak)

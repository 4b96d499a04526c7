"""The starting model, and what it makes of rendered general text."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Callable, ContextManager, Iterator, NamedTuple, Sequence

import numpy as np
import paddle
from rapidfuzz.distance import Levenshtein

from ..checkpoint.assigning import assign
from ..compat.paddle_files import Arrays
from ..data.loading.label_reader import fit_to_size
from ..step.memory.wrapping import wrapped
from ..text.dictionary import Dictionary
from .feature_cache import evaluating
from .layers import output_layer
from .rendering import GeneralText

CHECKED_LINES = 48
SURE = 0.95  # as a confidence
LEAST_SURE = 50  # characters
_NEVER = -1e4  # as a logit

InUse = Callable[[], ContextManager[Any]]


class Lesson(NamedTuple):
    image: np.ndarray
    embeddings: np.ndarray  # what the starting model gives its output layer at each time step
    classes: np.ndarray  # the best at each time step


class Teacher:
    def __init__(
        self,
        model: Any,
        weights: Arrays,
        dictionary: Dictionary,
        image_shape: Sequence[int],
        cached: Callable[[Any], InUse],
        autocast: InUse,
    ) -> None:
        """A frozen copy of `model` with these weights. `cached` gives a model the context that it runs in."""
        self.model = copy.deepcopy(model)
        assign(self.model, weights)
        for parameter in self.model.parameters():
            parameter.stop_gradient = True
        self.in_use = cached(self.model)
        self.weight, self.bias = _values_of(output_layer(self.model))
        self.bias[[name in dictionary.new for name in dictionary.classes]] = _NEVER
        self._autocast = autocast
        self._classes = dictionary.classes
        self._image_shape = image_shape
        self._text = GeneralText([entry for entry in dictionary.entries if entry not in dictionary.new])
        self._lessons: dict[int, Lesson] = {}

    def lesson(self, number: int) -> Lesson:
        """Those from 0 up are trained on, and the negative ones are kept for `share_kept`."""
        if number not in self._lessons:
            channels, height, width = self._image_shape
            sample = {"image": self._text.line(2 * abs(number) + (number < 0), height, width)}
            fit_to_size(sample, height, width)
            self._lessons[number] = self.lesson_from(sample["image"][:channels])
        return self._lessons[number]

    def lesson_from(self, image: np.ndarray) -> Lesson:
        with self.in_use(), self._autocast():
            embeddings = _embeddings(self.model, image)
        return Lesson(image, embeddings, (embeddings @ self.weight + self.bias).argmax(axis=1))

    def share_kept(self, student: Any) -> float | None:
        """Of the characters of general text that the starting model is sure of, the share that `student` reads too.

        Letter case is ignored. None if the starting model is sure of too few.
        """
        weight, bias = _values_of(output_layer(student))
        sure = lost = 0
        for lesson in map(self.lesson, range(-CHECKED_LINES, 0)):
            steps = _first_steps(lesson.classes)
            logits = lesson.embeddings[steps] @ self.weight + self.bias
            is_sure = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1) >= SURE
            classes = (_embeddings(student, lesson.image) @ weight + bias).argmax(axis=1)
            edits = Levenshtein.editops(self._names(lesson.classes[steps]), self._names(classes[_first_steps(classes)]))
            sure += int(is_sure.sum())
            lost += sum(bool(is_sure[edit.src_pos]) for edit in edits if edit.tag != "insert")
        return 1 - lost / sure if sure >= LEAST_SURE else None

    def _names(self, classes: np.ndarray) -> list[str]:
        return [self._classes[index].lower() for index in classes]


def _first_steps(classes: np.ndarray) -> np.ndarray:
    """The time steps at which CTC emits a character."""
    return np.flatnonzero((classes != 0) & (classes != np.append(0, classes[:-1])))


@contextlib.contextmanager
def without_output_layer(model: Any) -> Iterator[None]:
    """In training, the model gives what it would have fed to that layer."""
    with wrapped([output_layer(model)], lambda layer, forward, x: x if layer.training else forward(x)):
        yield


def _embeddings(model: Any, image: np.ndarray) -> np.ndarray:
    found = []

    def record(layer: Any, forward: Any, x: paddle.Tensor) -> paddle.Tensor:
        found.append(x.astype("float32").numpy()[0])
        return x.clone()

    with evaluating([model]), paddle.no_grad(), wrapped([output_layer(model)], record):
        model(paddle.to_tensor(image[None]))
    return found[0]


def _values_of(layer: Any) -> tuple[np.ndarray, np.ndarray]:
    return layer.weight.astype("float32").numpy().copy(), layer.bias.astype("float32").numpy().copy()

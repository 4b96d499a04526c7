"""The starting model, and what it makes of rendered general text."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Callable, ContextManager, Iterator, NamedTuple, Sequence

import numpy as np
import paddle
from rapidfuzz.distance import Levenshtein

from ..checkpoint.assigning import assign
from ..compat import fast_paths
from ..compat.paddle_files import Arrays
from ..step.memory.wrapping import wrapped
from ..text.dictionary import Dictionary
from .feature_cache import evaluating
from .layers import output_layer
from .rendering import GeneralText, as_model_input

CHECKED_LINES = 48
CHECKED_AT_ONCE = 4
SURE = 0.95  # as a confidence
LEAST_SURE = 50  # characters
_NEVER = -1e4  # as a logit

InUse = Callable[[], ContextManager[Any]]


class Lesson(NamedTuple):
    image: np.ndarray
    features: np.ndarray  # the backbone's output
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
        self._kernels = fast_paths.kernel_cache()
        self._classes = dictionary.classes
        self._image_shape = image_shape
        self._text = GeneralText([entry for entry in dictionary.entries if entry not in dictionary.new])
        self._lessons: dict[int, Lesson] = {}

    def lesson(self, number: int) -> Lesson:
        """Those from 0 up are trained on, and the negative ones are kept for `share_kept`."""
        if number not in self._lessons:
            image = self._text.line(2 * abs(number) + (number < 0), *self._image_shape[1:])
            self._lessons[number] = self.lesson_from(as_model_input(image, self._image_shape))
        return self._lessons[number]

    def lesson_from(self, image: np.ndarray) -> Lesson:
        with self.in_use(), self._autocast(), self._kernels.in_use():
            (features,), (embeddings,) = _inner_outputs(self.model, image[None])
        return Lesson(image, features, embeddings, (embeddings @ self.weight + self.bias).argmax(axis=1))

    def share_kept(self, student: Any) -> float | None:
        """Of the characters of general text that the starting model is sure of, the share that `student` reads too.

        Letter case is ignored. None if the starting model is sure of too few.
        """
        weight, bias = _values_of(output_layer(student))
        sure = lost = 0
        lessons = [self.lesson(number) for number in range(-CHECKED_LINES, 0)]
        batches = np.split(np.stack([lesson.image for lesson in lessons]), CHECKED_LINES // CHECKED_AT_ONCE)
        for lesson, embeddings in zip(lessons, np.concatenate([_inner_outputs(student, each)[1] for each in batches])):
            steps = _first_steps(lesson.classes)
            logits = lesson.embeddings[steps] @ self.weight + self.bias
            is_sure = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1) >= SURE
            classes = (embeddings @ weight + bias).argmax(axis=1)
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


@contextlib.contextmanager
def recording(layer: Any) -> Iterator[list[paddle.Tensor]]:
    """Yields the layer's outputs so far."""
    outputs = []

    def record(layer: Any, forward: Any, x: paddle.Tensor) -> paddle.Tensor:
        outputs.append(forward(x))
        return outputs[-1]

    with wrapped([layer], record):
        yield outputs


def _inner_outputs(model: Any, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features and the embeddings."""
    embeddings = []

    def stand_in(layer: Any, forward: Any, x: paddle.Tensor) -> paddle.Tensor:
        embeddings.append(x)
        return x.clone()

    without_output = wrapped([output_layer(model)], stand_in)
    with evaluating([model]), paddle.no_grad(), without_output, recording(model.backbone) as features:
        model(paddle.to_tensor(images))
    return features[0].astype("float32").numpy(), embeddings[0].astype("float32").numpy()


def _values_of(layer: Any) -> tuple[np.ndarray, np.ndarray]:
    return layer.weight.astype("float32").numpy().copy(), layer.bias.astype("float32").numpy().copy()

"""Runs a recogniser's frozen layers once for each image, and from then on looks their output up."""

from __future__ import annotations

import contextlib
import hashlib
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import paddle

from ..compat import fast_paths
from ..data.loading.line_widths import TRAINING_STEP
from ..step.memory.wrapping import wrapped


class FeatureCache:
    """It changes no result by what it holds: each line is computed alone, at a width that its batch has no say in.

    Once `megabytes` are full, further lines are computed each time. Evicting would gain nothing, since an epoch
    takes every line once.
    """

    def __init__(self, megabytes: float, least_width: int) -> None:
        self._room = megabytes * 2**20
        self._least_width = least_width
        self._features: dict[bytes, np.ndarray] = {}
        self._layers: Sequence[Any] = ()
        self._kernels = fast_paths.kernel_cache()

    def cover(self, model: Any, layers: Sequence[Any], image_shape: Sequence[int]) -> None:
        """Caches the output of `layers` from now on, if the model's backbone does nothing but run them in turn."""
        if list(map(id, layers)) == list(map(id, self._layers)):
            return
        self._room += sum(features.nbytes for features in self._features.values())
        self._features = {}
        self._kernels = fast_paths.kernel_cache()
        self._layers = layers
        if layers and layers[0] is not model.backbone and not self._is_faithful(model.backbone, image_shape):
            self._layers = ()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        with wrapped(self._layers, self._stand_in):
            yield

    def _is_faithful(self, backbone: Any, image_shape: Sequence[int]) -> bool:
        image = paddle.to_tensor(np.random.RandomState(0).uniform(-1, 1, (1, *image_shape)).astype("float32"))
        with evaluating([backbone]), paddle.no_grad():
            expected = backbone(image).astype("float32").numpy()
            try:
                with self.in_use():
                    return np.allclose(backbone(image).astype("float32").numpy(), expected, rtol=0.05, atol=0.05)
            except (ValueError, TypeError, RuntimeError):
                return False

    def _stand_in(self, layer: Any, forward: Callable[..., Any], images: paddle.Tensor) -> paddle.Tensor:
        if layer is not self._layers[0]:
            return images
        lines = [self._without_padding(image) if layer.training else image for image in images.numpy()]
        rows = [self._features_of(line) for line in lines]
        width = max(row.shape[-1] * images.shape[-1] // line.shape[-1] for row, line in zip(rows, lines))
        batch = np.empty((len(rows), *rows[0].shape[:-1], width), np.float32)
        for target, row in zip(batch, rows):
            target[..., : row.shape[-1]] = row
            target[..., row.shape[-1] :] = row[..., -1:]
        return paddle.to_tensor(batch)

    def _without_padding(self, image: np.ndarray) -> np.ndarray:
        """A training batch is as wide as its widest line. This is the line as it would be in a batch of its own."""
        width = image.shape[-1]
        while width > self._least_width and not image[..., width - TRAINING_STEP : width].any():
            width -= TRAINING_STEP
        return image[..., : max(width, self._least_width)]

    def _features_of(self, line: np.ndarray) -> np.ndarray:
        line = np.ascontiguousarray(line)
        key = hashlib.sha256(line.data).digest()
        features = self._features.get(key)
        if features is None:
            output = paddle.to_tensor(line[None])
            with evaluating(self._layers), paddle.no_grad(), self._kernels.in_use():
                for layer in self._layers:
                    output = type(layer).forward(layer, output)
            features = output.astype("float32").numpy()[0]
            if features.nbytes <= self._room:
                self._features[key] = features
                self._room -= features.nbytes
        return features


@contextlib.contextmanager
def evaluating(layers: Sequence[Any]) -> Iterator[None]:
    training = [part for layer in layers for part in layer.sublayers(include_self=True) if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True

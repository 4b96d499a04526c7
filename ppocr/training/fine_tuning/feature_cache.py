"""Runs a recogniser's frozen layers once for each image, and from then on looks their output up."""

from __future__ import annotations

import contextlib
import hashlib
from typing import Any, Callable, Collection, ContextManager, Iterator, Sequence

import numpy as np
import paddle

from ..compat import fast_paths
from ..data.loading.line_widths import TRAINING_STEP
from ..step.memory.wrapping import wrapped


class FeatureCache:
    """Features in main memory, by the last layer that they have passed and by the image.

    Once it is full, further images are computed each time. Evicting would gain nothing, since an epoch takes every
    image once.
    """

    def __init__(self, megabytes: float) -> None:
        self._room = megabytes * 2**20
        self._features: dict[tuple[str, bytes], np.ndarray] = {}

    def get(self, layer: str, image: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        key = layer, hashlib.sha256(image.data).digest()
        features = self._features.get(key)
        if features is None:
            features = compute(image)
            if features.nbytes <= self._room:
                self._features[key] = features
                self._room -= features.nbytes
        return features

    def keep_only(self, layers: Collection[str]) -> None:
        for key in [key for key in self._features if key[0] not in layers]:
            self._room += self._features.pop(key).nbytes


class CachedLayers:
    """Frozen layers at the front of a model, which a look-up stands in for.

    What the cache holds changes no result: each line is computed alone, at a width that its batch has no say in.
    """

    def __init__(self, layers: dict[str, Any], cache: FeatureCache, least_width: int) -> None:
        self.name = list(layers)[-1]
        self._layers = list(layers.values())
        self._cache = cache
        self._least_width = least_width
        self._kernels = fast_paths.kernel_cache()

    def in_use(self) -> ContextManager[None]:
        return wrapped(self._layers, self._stand_in)

    def is_faithful(self, backbone: Any, image_shape: Sequence[int]) -> bool:
        """Whether the backbone runs these layers one after the other, with nothing between them."""
        if self._layers == [backbone]:
            return True
        image = paddle.to_tensor(np.random.RandomState(0).uniform(-1, 1, (1, *image_shape)).astype("float32"))
        with evaluating([backbone]), paddle.no_grad():
            expected = backbone(image).numpy()
            with contextlib.suppress(ValueError, TypeError, RuntimeError), self.in_use():
                return np.allclose(backbone(image).numpy(), expected, rtol=0.01, atol=0.01)
        return False

    def _stand_in(self, layer: Any, forward: Callable[..., Any], images: paddle.Tensor) -> paddle.Tensor:
        if layer is not self._layers[0]:
            return images
        lines = list(images.numpy())
        if images.shape[-1] > self._least_width and any(part.training for part in layer.sublayers(include_self=True)):
            lines = [self._without_padding(line) for line in lines]
        rows = [self._cache.get(self.name, line, self._compute) for line in lines]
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
        return np.ascontiguousarray(image[..., : max(width, self._least_width)])

    def _compute(self, line: np.ndarray) -> np.ndarray:
        output = paddle.to_tensor(line[None])
        with evaluating(self._layers), paddle.no_grad(), self._kernels.in_use():
            for layer in self._layers:
                output = type(layer).forward(layer, output)
        return output.astype("float32").numpy()[0]


@contextlib.contextmanager
def evaluating(layers: Sequence[Any]) -> Iterator[None]:
    """Unlike `Layer.eval`, it leaves Paddle's own mode alone, and is undone."""
    training = [part for layer in layers for part in layer.sublayers(include_self=True) if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True

"""Runs a recogniser's frozen layers once for each image, and from then on looks their output up."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import logging
import time
from typing import Any, Callable, Collection, ContextManager, Iterator, Sequence

import numpy as np
import paddle

from ..compat import fast_paths, host
from ..compat.onnx.running import Runner, cores, onnx_runner
from ..compat.onnx.writing import to_onnx
from ..data.loading.line_widths import TRAINING_STEP
from ..step.memory.wrapping import wrapped

logger = logging.getLogger("ppocr")


class FeatureCache:
    """Features in main memory, by the last layer that they have passed and by the image.

    Once it is full, further images are computed each time. Evicting would gain nothing, since an epoch takes every
    image once.
    """

    def __init__(self, megabytes: float) -> None:
        self._size = self._room = megabytes * 2**20
        self._features: dict[tuple[str, bytes], np.ndarray] = {}
        self.runners: dict[str, Runner | None] = {}  # by the last layer too
        self.seconds = 0.0  # spent on computing features
        self._computed_images = 0
        self._computed_bytes = 0

    def get(self, layer: str, image: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        key = layer, hashlib.sha256(image.data).digest()
        features = self._features.get(key)
        if features is None:
            started = time.perf_counter()
            features = compute(image)
            self.seconds += time.perf_counter() - started
            self._computed_images += 1
            self._computed_bytes += features.nbytes
            if features.nbytes <= self._room:
                self._features[key] = features
                self._room -= features.nbytes
        return features

    def forecast(self, look_ups: float, images: int) -> float:
        """The seconds of computing that a run would take, going by the images so far."""
        if not self._computed_images:
            return 0
        share_held = min(self._size * self._computed_images / self._computed_bytes / images, 1)
        hits = max(look_ups - images, 0) * share_held
        return (look_ups - hits) * self.seconds / self._computed_images

    def keep_only(self, layers: Collection[str]) -> None:
        for key in [key for key in self._features if key[0] not in layers]:
            self._room += self._features.pop(key).nbytes


class CachedLayers:
    """Frozen layers at the front of a model, which a look-up stands in for.

    What the cache holds changes no result: each line is computed alone, at a width that its batch has no say in.
    """

    def __init__(self, layers: dict[str, Any], cache: FeatureCache, image_shape: Sequence[int]) -> None:
        self.name = list(layers)[-1]
        self._layers = list(layers.values())
        self._cache = cache
        self._image_shape = image_shape
        self._least_width = image_shape[-1]
        self._kernels = fast_paths.kernel_cache()
        if self.name not in cache.runners:
            cache.runners[self.name] = self._in_onnx_runtime()

    def in_use(self) -> ContextManager[None]:
        return wrapped(self._layers, self._stand_in)

    def is_faithful(self, backbone: Any) -> bool:
        """Whether the backbone runs these layers one after the other, with nothing between them."""
        if self._layers == [backbone]:
            return True
        image = paddle.to_tensor(self._probe())
        with evaluating([backbone]), paddle.no_grad():
            expected = backbone(image).numpy()
            with contextlib.suppress(ValueError, TypeError, RuntimeError), self.in_use():
                return _is_close(backbone(image).numpy(), expected)
        return False

    def _probe(self) -> np.ndarray:
        return np.random.RandomState(0).uniform(-1, 1, (1, *self._image_shape)).astype("float32")

    def _in_onnx_runtime(self) -> Runner | None:
        """None where Paddle must do: on a GPU, without that package, or for a layer that cannot be converted."""
        if not host.shared_module("cpu.bridge").is_plain(paddle.to_tensor(self._probe())):
            return None
        try:
            network = paddle.nn.Sequential(*copy.deepcopy(self._layers))
            host.shared_module("blocks.folding").reparameterize(network)
            with evaluating([network]):
                runner = onnx_runner(to_onnx(network, [None, *self._image_shape[:2], None]), cores())
            return runner if _is_close(runner(self._probe()), self._in_paddle(self._probe())) else None
        except Exception:
            logger.debug("Paddle runs the frozen layers", exc_info=True)
            return None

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
        return (self._cache.runners[self.name] or self._in_paddle)(line[None])[0].copy()

    def _in_paddle(self, images: np.ndarray) -> np.ndarray:
        output = paddle.to_tensor(images)
        with evaluating(self._layers), paddle.no_grad(), self._kernels.in_use():
            for layer in self._layers:
                output = type(layer).forward(layer, output)
        return output.astype("float32").numpy()


def _is_close(found: np.ndarray, expected: np.ndarray) -> bool:
    return np.allclose(found, expected, rtol=0.01, atol=0.01)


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

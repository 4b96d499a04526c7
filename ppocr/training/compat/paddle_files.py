"""Reads Paddle's files as NumPy arrays. They are pickles, so only the few calls that build arrays are allowed."""

from __future__ import annotations

import _codecs
import collections
import pickle
from pathlib import Path
from typing import Any, Dict

import numpy as np

from ..errors import Refusal

Arrays = Dict[str, np.ndarray]

NAME_TABLE = "StructuredToParameterName@@"


def _tensor_data(source: str, namespace: dict[str, Any]) -> Any:
    """Paddle pickles some tensors as `eval("data", {"data": array})`."""
    if source != "data":
        raise _Forbidden("eval")
    return namespace["data"]


_NUMPY_CALLS = {
    "ndarray": np.ndarray,
    "dtype": np.dtype,
    "_reconstruct": np.zeros(1).__reduce__()[0],
    "scalar": np.float32(0).__reduce__()[0],
    "_frombuffer": np.zeros(1).__reduce_ex__(5)[0],
}
_OTHER_CALLS = {
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("_codecs", "encode"): _codecs.encode,
    **{
        (module, name): call
        for module in ("builtins", "__builtin__")
        for name, call in {"tuple": tuple, "set": set, "bytes": bytes, "eval": _tensor_data}.items()
    },
}


class _Forbidden(pickle.UnpicklingError):
    pass


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        call = _NUMPY_CALLS.get(name) if module.partition(".")[0] == "numpy" else _OTHER_CALLS.get((module, name))
        if call is None:
            raise _Forbidden(f"{module}.{name}")
        return call


def read_file(path: Path, shown_as: object = None) -> dict[str, Any]:
    name = shown_as or path
    try:
        with open(path, "rb") as file:
            if file.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"{")):
                raise Refusal(f"{name} is a web page or an error message, not a model file. Download it again.")
            file.seek(0)
            content = _ArrayUnpickler(file, encoding="latin1").load()
    except (Refusal, MemoryError):
        raise
    except _Forbidden as error:
        raise Refusal(f"{name} would run code when loaded ({error}), so it was not loaded.") from error
    except OSError as error:
        raise Refusal(f"{name} cannot be read: {error.strerror}.") from error
    except Exception as error:
        raise Refusal(
            f"{name} is truncated or is not a Paddle file ({path.stat().st_size:,} bytes; {error}). "
            "Copy or download it again, or use another checkpoint."
        ) from error
    if not isinstance(content, dict):
        raise Refusal(f"{name} holds no named tensors, so it is not a Paddle checkpoint.")
    return _without_tensor_names(content)


def _without_tensor_names(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_tensor_names(item) for key, item in value.items()}
    is_named_tensor = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], np.ndarray)
    return value[1] if is_named_tensor else value


def arrays_in(content: dict[str, Any]) -> Arrays:
    return {str(key): _as_float32(value) for key, value in content.items() if isinstance(value, np.ndarray)}


def _as_float32(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint16:  # how Paddle stores bfloat16
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float32) if array.dtype == np.float16 else array


def require_finite(arrays: Arrays, name: object) -> None:
    for key, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise Refusal(
                f"{name} holds NaN or infinite weights (in {key}): the run that wrote it had diverged. "
                "Use an earlier checkpoint."
            )

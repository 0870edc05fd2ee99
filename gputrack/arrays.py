"""Taking users' arrays and numbers in, whatever library made them."""

import math
import numbers
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array or, for data that is already on a GPU, a CuPy array. NumPy's functions work on both."""

FLOAT32_MAX = float(np.finfo(np.float32).max)
_DLPACK_CUDA = (2, 13)  # plain and managed memory


def gpu_index(data: Any) -> int | None:
    """The GPU that holds ``data``, or None for host data."""
    if not hasattr(data, "__dlpack_device__"):
        return None
    kind, index = data.__dlpack_device__()
    return int(index) if kind in _DLPACK_CUDA else None


def is_cupy(data: Any) -> bool:
    return type(data).__module__.partition(".")[0] == "cupy"


def on_device_of(array: Any) -> AbstractContextManager:
    """CuPy computes on the current GPU, so whatever computes with an array must first make the array's GPU current."""
    return array.device if is_cupy(array) else nullcontext()


def as_array(data: Any, name: str, *, keep_on_gpu: bool = False, scan: bool = True, largest: float = math.inf) -> Array:
    """View ``data`` as an array of real numbers, with no copy where its library allows.

    ``scan`` refuses NaN, infinity and floats beyond ``±largest``. An array that stays on a GPU is not scanned, since
    the host would have to wait for the answer.
    """
    data = _in_numpy_types(data)
    if isinstance(data, np.ndarray):
        array = np.asarray(data)
    elif hasattr(data, "__dlpack__"):
        data = data.detach() if hasattr(data, "detach") else data  # PyTorch exports no tensor that needs gradients
        if (index := gpu_index(data)) is None:
            array = np.from_dlpack(data)
        else:
            array = _as_cupy(data, index) if keep_on_gpu else _downloaded(data)
    else:
        array = _from_sequence(data, name)
    if array.dtype.kind not in "buif":
        raise TypeError(f"{name} must hold real numbers, got {type(data).__name__} of dtype {array.dtype}")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if scan and isinstance(array, np.ndarray):
        check_values(array, name, largest)
    return array


def check_values(array: Array, name: str, largest: float = math.inf) -> None:
    """Refuse NaN, infinity and floats beyond ``±largest``. For an array on a GPU, this waits."""
    if array.dtype.kind != "f" or not array.size:
        return
    with on_device_of(array):
        if largest >= float(np.finfo(array.dtype).max):
            is_finite, peak = bool(np.isfinite(array).all()), 0.0
        else:
            peak = max(float(array.max()), -float(array.min()))
            is_finite = math.isfinite(peak)
    if not is_finite:
        raise ValueError(f"{name} holds NaN or infinity; every value must be finite")
    if peak > largest:
        raise ValueError(
            f"{name} reaches ±{peak:.3g}, which overflows float32 here; the most is ±{largest:.3g}. "
            "Rescale it, or replace its no-data values"
        )


def _as_cupy(data: Any, index: int) -> Array:
    import cupy

    with cupy.cuda.Device(index):  # PyTorch exports only from the current GPU
        return data if is_cupy(data) else cupy.from_dlpack(data)


def _downloaded(data: Any) -> np.ndarray:
    """By the array's own library, since PyTorch does not download through DLPack."""
    if is_cupy(data):
        with data.device:
            return data.copy().get()  # getting a strided array would cancel the caller's ``stream.use()``
    return np.from_dlpack(data.cpu()) if hasattr(data, "cpu") else np.from_dlpack(data, device="cpu")


def _from_sequence(data: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    except (TypeError, RuntimeError):  # NumPy cannot read its items, which may be on a GPU or need gradients
        if not isinstance(data, list | tuple):
            raise
        return _from_sequence([as_array(item, name, scan=False) for item in data], name)


def _in_numpy_types(data: Any) -> Any:
    """Unwrap OpenCV's ``UMat``, and widen the short floats that NumPy lacks, such as bfloat16."""
    if type(data).__name__ == "UMat":
        return data.get()
    if isinstance(data, np.ndarray) and data.dtype.isbuiltin == 1:  # the usual case; naming a type is slow
        return data
    if any(name in str(getattr(data, "dtype", "")) for name in ("bfloat16", "float8")):
        return data.float() if hasattr(data, "float") else data.astype(np.float32)  # PyTorch, or JAX and its kin
    return data


def broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    """As NumPy's, but an array of that shape stays itself: a read-only view would have to be copied for a kernel."""
    return array if array.shape == shape else np.broadcast_to(array, shape)


def as_count(value: Any, name: str, minimum: int = 0) -> int:
    """``value`` as a whole number of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")
    return int(value)


def as_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> float:
    """``value`` as a finite float in ``low..high``; with ``above``, ``low`` itself is refused."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    number = float(value)
    if not (math.isfinite(number) and low <= number <= high) or (above and number == low):
        raise ValueError(f"{name} must be a finite number in {'(' if above else '['}{low:g}, {high:g}], got {value}")
    return number

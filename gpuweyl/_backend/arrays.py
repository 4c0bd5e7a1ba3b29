"""Bring the caller's arrays onto one device, and hand results back in the caller's type."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import array_api_compat as compat
import numpy as np

from gpuweyl._backend import cuda

Array: TypeAlias = Any
Host: TypeAlias = np.ndarray[Any, Any]  # an array that is never on a device
Namespace: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

_NUMPY = np.ndarray, np.generic
_DLPACK_HOST = (1, 3)  # ordinary and page-locked memory
_DTYPE_NAMES = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float32", "float64"),
)


@dataclass(frozen=True)
class Place:
    """Where the arrays of one call live. New arrays are made through it.

    `target` names the kernels that can read them, if any. `caller` is the namespace of a
    caller whose arrays came in through DLPack.
    """

    xp: Namespace
    device: Any
    target: Literal["cpu", "cuda"] | None
    caller: Namespace | None = None

    def dtype(self, dtype: Any) -> Any:
        """The namespace's own object for a NumPy dtype or its name."""
        return dtype if self.xp is np else getattr(self.xp, np.dtype(dtype).name)

    def upload(self, host: Any, dtype: Any = None) -> Array:
        return self.xp.asarray(np.asarray(host, dtype), device=self.device)

    def empty(self, shape: Shape | int, dtype: Any) -> Array:
        return self.xp.empty(shape, dtype=self.dtype(dtype), device=self.device)

    def full(self, shape: Shape | int, value: float, dtype: Any) -> Array:
        return self.xp.full(shape, value, dtype=self.dtype(dtype), device=self.device)

    def arange(self, *bounds: int) -> Array:
        return self.xp.arange(*bounds, dtype=self.xp.int64, device=self.device)

    def cast(self, array: Array, dtype: Any) -> Array:
        if self.xp is np:
            return array.astype(dtype, copy=False)
        return self.xp.astype(array, self.dtype(dtype), copy=False)

    def reshape(self, array: Array, shape: Shape) -> Array:
        """NumPy's functions take three times as long as its methods, which small calls notice."""
        return array.reshape(shape) if self.xp is np else self.xp.reshape(array, shape)

    def export(self, array: Array) -> Array:
        """A result as the caller expects it: their array type, or a scalar for 0-D NumPy."""
        if self.caller is not None:
            return self.caller.from_dlpack(contiguous(array))
        return array[()] if self.xp is np and array.ndim == 0 else array

    def __reduce__(self) -> tuple[Any, ...]:
        """Results may hold a place, and a module can be pickled only by name."""
        return _place_named, (
            self.xp.__name__,
            self.device,
            self.target,
            getattr(self.caller, "__name__", None),
        )


def _place_named(xp: str, device: Any, target: Any, caller: str | None) -> Place:
    load = importlib.import_module
    return Place(load(xp), device, target, load(caller) if caller else None)


HOST = Place(np, "cpu", "cpu")


def adopt(**named: Any) -> tuple[Place, list[Array]]:
    """Arguments as real-valued arrays of one namespace, without copies where possible.

    The keywords name the arguments in errors. None stays None.
    """
    arrays: list[Array] = []
    first_name, place, caller = "", None, None
    for name, value in named.items():
        if value is None:
            arrays.append(None)
            continue
        array = _as_array(name, value)
        if caller is None and array is not value and not isinstance(value, _NUMPY):
            caller = _dlpack_namespace(value)
        here = place_of(array)
        if place is None:
            first_name, place = name, here
        elif here is not place and (here.xp is not place.xp or here.device != place.device):
            raise ValueError(
                f"{first_name} is on {place.device} but {name} is on {here.device}; "
                "move both to one device"
            )
        arrays.append(_with_real_dtype(name, array))
    if place is None:
        raise TypeError(f"{next(iter(named))} is None; pass an array")
    return (
        place if caller is None else Place(place.xp, place.device, place.target, caller)
    ), arrays


def place_of(array: Array) -> Place:
    if isinstance(array, _NUMPY):
        return HOST
    target: Literal["cuda"] | None = "cuda" if cuda.holds(array) else None
    return Place(compat.array_namespace(array), compat.device(array), target)


def numpy_dtype(array: Array) -> np.dtype[Any]:
    """An adopted array's dtype as NumPy spells it, whatever its namespace."""
    if isinstance(array.dtype, np.dtype):
        return array.dtype
    return _numpy_dtypes(compat.array_namespace(array))[array.dtype]


def to_host(array: Array) -> np.ndarray[Any, Any]:
    """Copy to NumPy. On a GPU this waits for all queued work, so keep it out of loops."""
    if compat.is_cupy_array(array):
        return np.asarray(array.get())
    if isinstance(array, _NUMPY):
        return np.asarray(array)
    return np.from_dlpack(array, device="cpu")


def contiguous(array: Array) -> Array:
    """The array in C order, as kernels and DLPack need it; a copy only if it is not."""
    if isinstance(array, _NUMPY):
        return np.asarray(array, order="C")
    return (
        array.astype(array.dtype, order="C", copy=False) if compat.is_cupy_array(array) else array
    )


def clip(place: Place, values: Array, low: float, high: float) -> Array:
    """array-api-compat's own assigns through boolean masks, which makes CuPy wait for the GPU."""
    if place.xp is np:
        return values.clip(low, high)
    return place.xp.minimum(place.xp.maximum(values, low), high)


def scattered(place: Place, size: int, indices: Array, values: Array) -> Array:
    """Zeros, but for the values at distinct indices. Both are on the host."""
    out = place.xp.zeros(size, dtype=place.dtype(values.dtype), device=place.device)
    out[place.upload(indices)] = place.upload(values)  # beyond the array API, but CuPy has it
    return out


def first_true(flags: Array) -> tuple[int, ...]:
    """The index of the first True, for error messages."""
    return tuple(int(i) for i in np.unravel_index(np.argmax(to_host(flags)), flags.shape))


def require_finite(name: str, array: Array) -> None:
    """Raise if the array holds NaN or infinity, naming the first such place."""
    xp = place_of(array).xp
    if numpy_dtype(array).kind == "f" and not xp.all(finite := xp.isfinite(array)):
        index = first_true(~finite)
        raise ValueError(
            f"{name} has {float(array[index])} at {index}; "
            "replace it with a finite value, for example with nan_to_num"
        )


def broadcast_batches(**shapes: Sequence[int]) -> Shape:
    """The common shape of several arguments' leading axes."""
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = " and ".join(f"{name} {tuple(shape)}" for name, shape in shapes.items())
        raise ValueError(
            f"the batch shapes of {listed} do not broadcast; "
            "give them equal lengths for pairs, or insert axes of length 1 for all combinations"
        ) from None


def broadcast_items(own: Shape, batch: Shape) -> np.ndarray[Any, Any]:
    """For each item of the flattened `batch`, the flat index of an argument's item that it gets."""
    return np.broadcast_to(np.arange(math.prod(own)).reshape(own), batch).ravel()


def _as_array(name: str, value: Any) -> Array:
    if type(value) is np.ndarray or compat.is_cupy_array(value):
        return value
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise TypeError(f"{name} is a masked array; pass {name}.filled(value) instead")
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return np.asarray(value)
    # array-api-strict exists to run the portable code, so it is not turned into NumPy.
    namespace = _dlpack_namespace(value)
    if namespace is not None and compat.is_array_api_strict_namespace(namespace):
        return value
    if compat.is_torch_array(value):
        value = value.detach()
    kind = value.__dlpack_device__()[0]
    if kind not in _DLPACK_HOST + cuda.DLPACK_DEVICES:
        raise TypeError(f"{name} is on {value.device}; move it to the CPU or a CUDA device")
    importer = np if kind in _DLPACK_HOST else cuda.import_cupy()
    try:
        return importer.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be shared ({error}); pass a dense float32 array") from error


def _dlpack_namespace(value: Any) -> Namespace | None:
    shareable = hasattr(value, "__dlpack__") and compat.is_array_api_obj(value)
    return compat.array_namespace(value) if shareable else None


def _with_real_dtype(name: str, array: Array) -> Array:
    dtype = array.dtype
    if not isinstance(dtype, np.dtype):
        if dtype in _numpy_dtypes(compat.array_namespace(array)):
            return array
    elif dtype.kind in "biuf" and dtype.itemsize <= 8:
        usable = dtype.isnative and getattr(array.flags, "aligned", True)
        return array if usable else array.astype(dtype.newbyteorder("="))
    hint = (
        "; read files with gpuweyl.io.read_image"
        if getattr(dtype, "kind", "") in ("U", "O")
        else ""
    )
    raise TypeError(f"{name} has dtype {dtype}; pass booleans, integers or floats{hint}")


@functools.cache
def _numpy_dtypes(xp: Namespace) -> dict[Any, np.dtype[Any]]:
    return {getattr(xp, name): np.dtype(name) for name in _DTYPE_NAMES}

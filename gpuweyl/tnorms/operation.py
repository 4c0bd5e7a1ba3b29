"""Apply an operation on [0, 1] to any number of arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import (
    HOST,
    Array,
    Namespace,
    Place,
    Shape,
    adopt,
    contiguous,
    first_true,
    numpy_dtype,
)
from gpuweyl._backend.checks import as_integer
from gpuweyl._backend.threads import get_num_threads, share
from gpuweyl._kernels.tnorms.launch import Formula
from gpuweyl.tnorms.fused import MOST_MAPS, combine_fused, reduce_fused

# Combines the rows of a float array of shape (n, size), whose values are known to be in [0, 1].
Fold: TypeAlias = Callable[[Namespace, Array], Array]

_BLOCK_BYTES = 1 << 17  # of all operands together, so that a formula's temporaries stay in cache
_LEAST_BLOCK = 1024
_TEMPORARY_BYTES = 96  # for each value of each operand, at most


@dataclass(frozen=True, repr=False)
class Operation:
    """A t-norm, or a convex combination of t-norms, that applies element by element.

    The families and the constructions return these. Call one with two or more maps, or `reduce`
    a stack of them. The result is float32, unless an array is float64 or of integers of 32 bits
    or more. Python numbers take the arrays' device and precision.

    Examples
    --------
    >>> from gpuweyl.tnorms import product
    >>> product([1.0, 0.5], [0.5, 0.5], 0.5)
    array([0.25 , 0.125])
    >>> product.reduce([[1.0, 0.5], [0.5, 0.5]], axis=1)
    array([0.5 , 0.25])
    """

    name: str
    _fold: Fold
    _formula: Formula | None = None  # the same, if the fused loop has it

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *maps: Array) -> Array:
        """Combine arrays or numbers in [0, 1]. Their shapes broadcast."""
        if len(maps) < 2:
            raise TypeError(
                f"{self} got {len(maps)} argument(s); pass two or more maps, "
                "or pass a stack of them to its reduce method"
            )
        if self._formula and len(maps) <= MOST_MAPS and _are_alike(maps):
            result = combine_fused(self._formula, maps, maps[0].dtype)
            if result is not None:  # otherwise the checks below name the fault
                return result
        named = {f"maps[{i}]": value for i, value in enumerate(maps)}
        given = {name: value for name, value in named.items() if not isinstance(value, int | float)}
        place, arrays, dtype = _adopt(given) if given else (HOST, {}, np.dtype(np.float64))
        for name, number in named.items():
            if name not in given:
                if not 0 <= number <= 1:
                    _require_degrees(HOST, {name: np.asarray(number)})
                arrays[name] = place.upload(number, dtype)
        operands = [arrays[name] for name in named]
        shape = _common_shape(operands)
        if self._formula and place.xp is np and len(operands) <= MOST_MAPS:
            return _checked(place, arrays, combine_fused(self._formula, operands, dtype))
        xp = place.xp
        rows = [place.reshape(xp.broadcast_to(operand, shape), (-1,)) for operand in operands]

        def gather(part: slice) -> Array:
            return xp.stack([place.cast(row[part], dtype) for row in rows])

        return self._apply(place, arrays, gather, (len(rows), *shape), dtype)

    def reduce(self, maps: Array, *, axis: int = 0) -> Array:
        """Combine the values along one axis of an array, such as a stack of maps."""
        place, arrays, dtype = _adopt({"maps": maps})
        maps = arrays["maps"]
        if not -maps.ndim <= (axis := as_integer("axis", axis)) < maps.ndim:
            raise ValueError(
                f"axis is {axis} but maps has shape {maps.shape}; name one of its axes"
            )
        stack = place.xp.moveaxis(maps, axis, 0) if axis else maps
        if self._formula and place.xp is np and len(stack) > 1:
            return _checked(place, arrays, reduce_fused(self._formula, stack, dtype))
        rows = place.reshape(stack, (stack.shape[0], -1))

        def gather(part: slice) -> Array:
            return contiguous(place.cast(rows[:, part], dtype))

        return self._apply(place, arrays, gather, stack.shape, dtype)

    def _apply(
        self,
        place: Place,
        arrays: dict[str, Array],
        gather: Callable[[slice], Array],
        stack_shape: Shape,
        dtype: np.dtype[np.floating],
    ) -> Array:
        xp, count, size = place.xp, stack_shape[0], math.prod(stack_shape[1:])
        result = place.empty(size, dtype)

        def work(start: int, stop: int) -> None:
            stack = gather(slice(start, stop))
            with np.errstate(all="ignore"):  # the formulas reach their limits through 0 and inf
                if not (xp.min(stack) >= 0) & (xp.max(stack) <= 1):
                    _require_degrees(place, arrays)
                result[start:stop] = self._fold(xp, stack)

        if xp is np:
            block = max(_BLOCK_BYTES // (count * dtype.itemsize), _LEAST_BLOCK)
            share(work, size, block, get_num_threads())
        else:
            for part in memory.chunks(place, size, count * _TEMPORARY_BYTES):
                work(part.start, part.stop)
        return place.export(place.reshape(result, stack_shape[1:]))


def _checked(place: Place, arrays: dict[str, Array], result: Array | None) -> Array:
    if result is None:
        _require_degrees(place, arrays)
    return place.export(result)


def in_float64(fold: Fold, xp: Namespace, stack: Array) -> Array:
    """Fold with float32 only going in and coming out."""
    return xp.astype(fold(xp, xp.astype(stack, xp.float64, copy=False)), stack.dtype)


def evaluate(name: str, function: Callable[..., Array], *arrays: Array) -> Array:
    """A caller's element-wise function of NumPy arrays of one shape, in float64."""
    if not callable(function):
        raise TypeError(f"{name} is {function!r}; pass an element-wise function of arrays")
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(function(*(array.copy() for array in arrays)), np.float64)
    except (TypeError, ValueError) as error:
        error.add_note(
            f"{name} must take {len(arrays)} array(s) with values from the whole range; "
            "wrap a function of numbers in numpy.vectorize(function, otypes=[float])"
        )
        raise
    if values.shape != (shape := arrays[0].shape):
        raise ValueError(f"{name} turns shape {shape} into {values.shape}; make it element-wise")
    return values


def _are_alike(maps: tuple[Array, ...]) -> bool:
    """Whether they are NumPy floats that need no adopting, which takes most of a small call."""
    kinds = {(m.shape, m.dtype) if type(m) is np.ndarray else ((), None) for m in maps}
    shape, dtype = kinds.pop()
    return not kinds and shape != () and 0 not in shape and dtype in (np.float32, np.float64)


def _adopt(named: dict[str, Array]) -> tuple[Place, dict[str, Array], np.dtype[np.floating]]:
    """With the result's dtype."""
    place, adopted = adopt(**named)
    arrays, dtype = dict(zip(named, adopted, strict=True)), np.dtype(np.float32)
    for name, array in arrays.items():
        if array is None:
            raise TypeError(f"{name} is None; pass an array")
        if 0 in array.shape:
            raise ValueError(f"{name} has shape {array.shape}; pass at least one value")
        dtype = np.promote_types(dtype, numpy_dtype(array))
    return place, arrays, dtype


def _common_shape(operands: list[Array]) -> Shape:
    shapes = [operand.shape for operand in operands]
    distinct = set(shapes) - {()}
    try:
        return distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
    except ValueError:
        raise ValueError(
            f"the maps have shapes {' and '.join(map(str, shapes))}, which do not broadcast; "
            "crop them to one shape"
        ) from None


def _require_degrees(place: Place, arrays: dict[str, Array]) -> None:
    for name, array in arrays.items():
        values = place.cast(array, np.float64)
        if place.xp.any(outside := ~((values >= 0) & (values <= 1))):
            index = first_true(outside)
            where = f" at {index}" if index else ""
            raise ValueError(
                f"{name} has {float(values[index])}{where}, which is outside [0, 1]; "
                "scale or clip the values to that range, and replace any NaN"
            )

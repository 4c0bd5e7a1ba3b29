"""Two primitives that read and write the exponents of positive, normal floats."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending

from gpuweyl._backend.lanes import COUNT


def _layout(kind: Any) -> tuple[Any, Any, float, int]:
    """A vector of integers as wide, the fraction's bits, 2 to their number, and the bias.

    The fraction of that power of two plus a small whole number is that number.
    """
    real, whole = np.finfo(kind.dtype.name), ir.VectorType(ir.IntType(kind.dtype.bitwidth), COUNT)
    return whole, whole(int(real.nmant)), 2.0**real.nmant, real.maxexp - 1


@extending.intrinsic  # type: ignore[untyped-decorator]
def power_of_two(_: Any, exponent: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (whole, fraction, big, bias), real = _layout(exponent), values[0].type
        biased = builder.bitcast(builder.fadd(values[0], real(big + bias)), whole)
        return builder.bitcast(builder.shl(biased, fraction), real)

    return exponent(exponent), emit


@extending.intrinsic  # type: ignore[untyped-decorator]
def binary_exponent(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (whole, fraction, big, bias), real = _layout(value), values[0].type
        biased = builder.lshr(builder.bitcast(values[0], whole), fraction)
        summed = builder.or_(biased, builder.bitcast(real(big), whole))
        return builder.fsub(builder.bitcast(summed, real), real(big + bias))

    return value(value), emit

"""A GPU thread for each value of the product."""

from gpuweyl._kernels.cuda_warps import thread_index
from gpuweyl._kernels.portable import Buffer, int32, int64
from gpuweyl._kernels.products.rows import mixed_row


def multiply(
    starts: Buffer,
    columns: Buffer,
    weights: Buffer,
    x: Buffer,
    mix: Buffer,
    y: Buffer,
    z: Buffer,
    out: Buffer,
    width: int,
) -> None:
    at, size = thread_index(), int64(out.size)
    if at < size:
        row, column = int32(at // width), int32(at % width)
        out[at] = mixed_row(
            starts, columns, weights, x, int64(x.size), mix, y, z, size, width, row, column
        )

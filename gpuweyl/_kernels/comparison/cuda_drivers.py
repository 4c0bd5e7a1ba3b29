"""A GPU thread for each pixel."""

from cupyx import jit

from gpuweyl._kernels.comparison.pixels import HEIGHT, WIDTH, is_suspect, measure
from gpuweyl._kernels.comparison.smoothing import COLUMNS, ROWS, smooth_run
from gpuweyl._kernels.portable import Buffer, int32, uint8


def smooth(source: Buffer, shifts: Buffer, levels: Buffer, sizes: Buffer, out: Buffer) -> None:
    y, x = int32(jit.grid(1)) // sizes[COLUMNS], int32(jit.grid(1)) % sizes[COLUMNS]
    if y < sizes[ROWS]:
        smooth_run(source, shifts, levels, sizes, out, y, x)


def screen(
    master: Buffer,
    test: Buffer,
    spread: Buffer,
    clipped: Buffer,
    light: Buffer,
    levels: Buffer,
    sizes: Buffer,
    out: Buffer,
) -> None:
    at = int32(jit.grid(1))
    if at < sizes[HEIGHT] * sizes[WIDTH]:
        y, x = at // sizes[WIDTH], at % sizes[WIDTH]
        for c in range(int32(master.shape[0])):
            if is_suspect(
                master[c], test[c], spread[c], clipped[c], light[c], levels[c], sizes, y, x
            ):
                out[at] = uint8(1)


def probe(
    master: Buffer,
    test: Buffer,
    spread: Buffer,
    clipped: Buffer,
    light: Buffer,
    levels: Buffer,
    sizes: Buffer,
    points: Buffer,
    out: Buffer,
) -> None:
    item = int32(jit.grid(1))
    if item < int32(points.shape[1]):
        y, x = points[0, item], points[1, item]
        for c in range(int32(master.shape[0])):
            expected, residual, extent, slack, leeway = measure(
                master[c], test[c], spread[c], clipped[c], light[c], levels[c], sizes, y, x
            )
            out[0, c, item] = expected
            out[1, c, item] = residual
            out[2, c, item] = extent
            out[3, c, item] = slack
            out[4, c, item] = leeway

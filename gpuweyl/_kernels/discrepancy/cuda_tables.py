"""Build a batch's integral images on a GPU: along rows with warps, then down the other axes."""

from gpuweyl._kernels.cuda_warps import WARP, thread_index, warp_lane, warp_last, warp_running_sum
from gpuweyl._kernels.discrepancy.plan import IMAGE_PLANE, IMAGE_ROW, IMAGE_SLICE, PLANE, ROW, SLICE
from gpuweyl._kernels.discrepancy.variant import CHANNELS, CONTRAST, QUANTISED, VOLUME, Square
from gpuweyl._kernels.discrepancy.windows import level_at, square_at
from gpuweyl._kernels.portable import Buffer, float64, int32, uint32


def sum_rows(
    images: Buffer,
    quantisation: Buffer,
    plan: Buffer,
    sums: Buffer,
    squares: Buffer,
    slices: int,
    rows: int,
    segments: int,
) -> None:
    """A warp for each segment of the tables' `slices` × `rows` rows, the leading zeros included."""
    warp, length = int32(thread_index() // WARP), plan[ROW] // segments
    line, left = warp // segments, warp % segments * length
    item, z, y = line // (slices * rows), line // rows % slices, line % rows
    if item >= images.shape[0]:
        return
    image, width = images[item], plan[IMAGE_ROW]
    offset, scale = float64(0), float64(1)
    if QUANTISED:
        offset, scale = quantisation[item, 0], quantisation[item, 1]
    source, behind, inside = (y - 1) * width, 0, y > 0
    if VOLUME:
        source, inside = source + (z - 1) * plan[IMAGE_SLICE], inside and z > 0
        behind = plan[IMAGE_SLICE] if z < slices - 1 else 0
    down = width if y < rows - 1 else 0
    at = z * plan[SLICE] + y * plan[ROW]

    # Entry x holds the pixels before column x.
    plane = plan[IMAGE_PLANE]
    for channel in range(CHANNELS):
        carry, total = uint32(0), Square(0)
        for start in range(left, left + length, WARP):
            x, level = start + warp_lane(), 0
            present = inside and x > 0 and x <= width
            if present:
                level = level_at(image, source + channel * plane + x - 1, 1, offset, scale)
            along_row = warp_running_sum(uint32(level)) + carry
            sums[item, channel * plan[PLANE] + at + x] = along_row
            carry = warp_last(along_row)
            if CONTRAST:
                if channel == 0:
                    square, count = Square(0), width - x + 1
                    if present:
                        square = square_at(
                            image, source + x - 1, count, level, plane, down, behind, offset, scale
                        )
                    square = warp_running_sum(square) + total
                    squares[item, at + x] = square
                    total = warp_last(square)


def sum_middle_axis(table: Buffer) -> None:
    """Accumulate a 3-D array along its middle axis, with a thread for each line."""
    outer, inner = thread_index() // table.shape[2], thread_index() % table.shape[2]
    if outer >= table.shape[0]:
        return
    length = int32(table.shape[1])
    total = table[outer, 0, inner]
    # Four loads are in flight at once; the compiler cannot move them past the stores itself.
    for i in range(1, length - 3, 4):
        first, second = table[outer, i, inner], table[outer, i + 1, inner]
        third, fourth = table[outer, i + 2, inner], table[outer, i + 3, inner]
        table[outer, i, inner] = total + first
        table[outer, i + 1, inner] = total + first + second
        table[outer, i + 2, inner] = total + first + second + third
        total += first + second + third + fourth
        table[outer, i + 3, inner] = total
    for i in range(length - (length - 1) % 4, length):
        total += table[outer, i, inner]
        table[outer, i, inner] = total

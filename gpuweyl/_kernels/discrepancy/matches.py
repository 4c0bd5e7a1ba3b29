"""What is told of a match: its position, its score, and its sub-pixel shift.

The shift comes from least squares. The window is modelled as
`gain * (template - shift . gradient) + offset`, which is linear in the template and its gradient.
"""

from typing import Any

from gpuweyl._kernels.discrepancy.plan import (
    ANCHOR_X,
    ANCHOR_Y,
    ANCHOR_Z,
    DEPTH,
    HEIGHT,
    IMAGE_PLANE,
    IMAGE_ROW,
    IMAGE_SLICE,
    WIDTH,
    pixel_index,
)
from gpuweyl._kernels.discrepancy.variant import CHANNELS, MASKED
from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    barrier,
    fill,
    first_lanes,
    float64,
    lane_sum,
    load_first,
    select,
)

# Features 0 to 2 are the template's slopes along z, y and x.
TEMPLATE, WINDOW, FEATURES = 3, 4, 5
REACH = 2  # of the difference that gives a slope
TINY, FAR = 1e-300, 1e200
_DAMPING = 2.0**-13  # keeps the shift along a straight edge at zero


def describe_match(
    image: Buffer,
    plan: Buffer,
    sizes: Buffer,
    centred: Buffer,
    interior: Buffer,
    placement: int,
    ndim: int,
    matrix: Buffer,
    position: Buffer,
    subpixel: Buffer,
    member: int,
    team: int,
) -> None:
    """Fill the `ndim` entries of `position` and `subpixel`. `matrix` has room for FEATURES²."""
    z, y, x = unravel(placement, sizes[1], sizes[2])
    at = pixel_index(plan, z, y, x)
    for entry in range(member, WINDOW * FEATURES, team):
        first, second = entry // FEATURES, entry % FEATURES
        if first <= second:
            value = _covariance(image, at, plan, centred, interior, first, second)
            matrix[entry] = value
            matrix[second * FEATURES + first] = value
    barrier()
    if member == 0:
        solve_shift(matrix, float64(TINY))
        for axis in range(3 - ndim, 3):
            whole = z if axis == 0 else y if axis == 1 else x
            position[axis + ndim - 3] = whole
            subpixel[axis + ndim - 3] = float64(whole) + matrix[axis]


def slope(near: Any, far: Any) -> Any:
    """From the differences across 2 and 4 pixels. The nearer alone would treble the error."""
    return (near * 8 - far) * (1 / 12)


def unravel(placement: Any, height: int, width: int) -> tuple[Any, Any, Any]:
    return placement // width // height, placement // width % height, placement % width


def score_of(distance: Any, norm: Any, tiny: float) -> Any:
    """1 - distance / norm. A template of all zeros has no norm: it scores 1 or 0.

    Like `solve_shift`, this has no branch, so it serves kernels and whole arrays alike.
    """
    blank = tiny / (norm + tiny)  # 1 where the norm is 0, and next to nothing elsewhere
    return 1 - distance / (norm + blank * (distance + tiny))


def solve_shift(matrix: Buffer, tiny: float) -> None:
    """Replace the first three of the features' covariances by the shift, at most 1 in size.

    There is no branch on a value, so the entries may as well be whole arrays.
    """
    damping = (matrix[0] + matrix[FEATURES + 1] + matrix[2 * FEATURES + 2]) * _DAMPING
    for i in range(TEMPLATE):
        matrix[i * FEATURES + i] = matrix[i * FEATURES + i] + damping
    for i in range(WINDOW):
        pivot = abs(matrix[i * FEATURES + i]) + tiny
        for j in range(i + 1, FEATURES):
            ratio = matrix[i * FEATURES + j] / pivot
            for k in range(WINDOW):
                matrix[k * FEATURES + j] = (
                    matrix[k * FEATURES + j] - matrix[k * FEATURES + i] * ratio
                )
            matrix[i * FEATURES + j] = ratio
    gain = matrix[TEMPLATE * FEATURES + WINDOW]
    positive = (gain + abs(gain)) / (abs(gain) + abs(gain) + tiny)
    for i in range(TEMPLATE):
        moved = matrix[i * FEATURES + WINDOW]
        larger = (abs(moved) + abs(gain) + abs(abs(moved) - abs(gain))) * 0.5
        matrix[i] = -moved * positive / (larger + tiny)


def _covariance(
    image: Buffer,
    at: int,
    plan: Buffer,
    centred: Buffer,
    interior: Buffer,
    first: int,
    second: int,
) -> Any:
    """Sum the product of two features, each less its mean, over the template's interior.

    With a mask, `interior` is 1 at the pixels whose neighbours are all used.
    """
    depth, height, width = plan[DEPTH], plan[HEIGHT], plan[WIDTH]
    edge_z, edge_y, edge_x = _edge(depth), _edge(height), _edge(width)
    first_stride, second_stride = _stride(plan, first), _stride(plan, second)
    result = float64(0)
    if first_stride == 0 or second_stride == 0:
        return result
    anchor = plan[ANCHOR_Z] * plan[IMAGE_SLICE] + plan[ANCHOR_Y] * plan[IMAGE_ROW] + plan[ANCHOR_X]
    for channel in range(CHANNELS):
        corner, start = at + channel * plan[IMAGE_PLANE], channel * depth * height * width
        offset = float64(image[corner + anchor])
        zero = fill(float64(0))
        pixels, first_sum, second_sum, products = zero, zero, zero, zero
        for z in range(edge_z, depth - edge_z):
            for y in range(edge_y, height - edge_y):
                for x in range(edge_x, width - edge_x, LANES):
                    count, i = width - edge_x - x, (z * height + y) * width + x
                    weight = select(first_lanes(count), float64(1), float64(0))
                    if MASKED:
                        weight = load_first(interior, i, count)
                    left = _feature(centred, start + i, count, first, first_stride) * weight
                    if second == WINDOW:
                        pixel_at = corner + z * plan[IMAGE_SLICE] + y * plan[IMAGE_ROW] + x
                        right = float64(load_first(image, pixel_at, count)) - offset
                    else:
                        right = _feature(centred, start + i, count, second, second_stride)
                    pixels, products = pixels + weight, products + left * right
                    first_sum, second_sum = first_sum + left, second_sum + right * weight
        mean = lane_sum(first_sum) / max(lane_sum(pixels), float64(1))
        result += lane_sum(products) - mean * lane_sum(second_sum)
    return result


def _edge(size: int) -> int:
    return REACH if size > 2 * REACH else 0


def _stride(plan: Buffer, feature: int) -> int:
    """The distance to a difference's neighbours; 0 if the axis is too short for one."""
    stride = 1
    if feature < TEMPLATE:
        stride = min(_edge(plan[DEPTH + feature]), 1)
        for axis in range(feature + 1, TEMPLATE):
            stride *= plan[DEPTH + axis]
    return stride


def _feature(centred: Buffer, at: int, count: int, feature: int, stride: int) -> Lanes:
    if feature == TEMPLATE:
        return load_first(centred, at, count)
    near = load_first(centred, at + stride, count) - load_first(centred, at - stride, count)
    far = load_first(centred, at + 2 * stride, count) - load_first(centred, at - 2 * stride, count)
    return slope(near, far)

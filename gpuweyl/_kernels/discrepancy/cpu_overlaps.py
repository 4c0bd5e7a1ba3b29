"""Drop boxes that overlap a better one. Being sequential, this runs on the host for any device."""

import math
from typing import Any


def keep_distinct(
    items: Any, boxes: Any, order: Any, bands: Any, max_overlap: float, room: Any, kept: Any
) -> None:
    """Clear `kept` for the boxes that lose, or find no `room` left for their item.

    `boxes` are best first, each a centre, a size and an angle. Box i can meet only those in
    `order[bands[0, i] : bands[1, i]]`.
    """
    for index in range(len(items)):
        if room[items[index]] == 0:
            kept[index] = False
        if kept[index]:
            room[items[index]] -= 1
            radians = math.radians(boxes[index, 6])
            cos, sin = math.cos(radians), math.sin(radians)
            for slot in range(bands[0, index], bands[1, index]):
                other = order[slot]
                if other > index and kept[other]:
                    kept[other] = _overlap(boxes, index, other, cos, sin) <= max_overlap


def _overlap(boxes: Any, first: int, second: int, cos: float, sin: float) -> Any:
    """The share of the smaller box that the two have in common.

    It is measured along the first box's own axes, and is exact between boxes that are parallel
    or at right angles. Others count as turned to the nearer of those two.
    """
    down, across = boxes[second, 1] - boxes[first, 1], boxes[second, 2] - boxes[first, 2]
    own_depth, own_height, own_width = boxes[first, 3], boxes[first, 4], boxes[first, 5]
    depth, height, width = boxes[second, 3], boxes[second, 4], boxes[second, 5]
    if abs((boxes[second, 6] - boxes[first, 6]) % 180 - 90) < 45:
        height, width = width, height
    common = (
        _shared(own_depth, depth, boxes[second, 0] - boxes[first, 0])
        * _shared(own_height, height, down * cos + across * sin)
        * _shared(own_width, width, across * cos - down * sin)
    )
    return common / min(own_depth * own_height * own_width, depth * height * width)


def _shared(length: float, other: float, offset: float) -> float:
    return max(min((length + other) / 2 - abs(offset), length, other), 0.0)

"""Kruskal's algorithm on a pixel grid, with each pixel's turns kept relative to its parent.

Link i joins pixel i to the one below, and link size + i joins it to the one on its right.
A root has the negated size of its region in place of a parent.
"""

from typing import Any


def join_regions(
    links: Any, steps: Any, width: int, parents: Any, turns: Any, ballots: Any, area: int
) -> int:
    """Join along the links in order, move those that must wait to the front, and count them.

    One wrong link would put a whole region out by a turn. So a difference needs a lead of v
    links before a region of v² × `area` pixels joins a larger one. `ballots` is a hash table of
    (pair of regions, difference, lead), in which a collision only delays the join.
    """
    size, waiting = parents.size, 0
    for link in links:
        pixel = link if link < size else link - size
        root, height = climb(parents, turns, pixel)
        other, other_height = climb(parents, turns, pixel + (width if link < size else 1))
        if root == other:
            continue
        difference = height + steps[link] - other_height
        if parents[other] < parents[root]:
            root, other, difference = other, root, -difference
        if -parents[other] > area:
            pair = root * size + other
            slot = (pair * 0x2545F4914F6CDD1D >> 32) & (len(ballots) - 1)
            if ballots[slot, 0] != pair or ballots[slot, 2] == 0:
                ballots[slot, 0], ballots[slot, 1], ballots[slot, 2] = pair, difference, 0
            agrees = ballots[slot, 1] == difference
            ballots[slot, 2] += 1 if agrees else -1
            if not agrees or ballots[slot, 2] ** 2 * area < -parents[other]:
                links[waiting] = link
                waiting += 1
                continue
        parents[root] += parents[other]
        parents[other], turns[other] = root, difference
    return waiting


def read_turns(parents: Any, turns: Any, origins: Any, out: Any) -> None:
    """Each pixel's turns above the first pixel of its region."""
    for pixel in range(parents.size - 1, -1, -1):
        root, out[pixel] = climb(parents, turns, pixel)
        origins[root] = out[pixel]
    for pixel in range(parents.size):
        out[pixel] -= origins[climb(parents, turns, pixel)[0]]


def climb(parents: Any, turns: Any, pixel: int) -> tuple[int, int]:
    """The root, and the pixel's turns above it. The pixel then hangs from the root itself."""
    root, height = pixel, 0
    while parents[root] >= 0:
        height += turns[root]
        root = parents[root]
    if root != pixel:
        parents[pixel], turns[pixel] = root, height
    return root, height

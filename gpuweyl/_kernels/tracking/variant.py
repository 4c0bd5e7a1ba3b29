"""The kernel's compile-time constants, and the numbers that describe a frame to it."""

from typing import NamedTuple


class Variant(NamedTuple):
    TEAM: int = 1  # threads that share a target
    ALONE: bool = True


TEAM, ALONE = Variant()

HEIGHT, WIDTH, DEPTH, COLOURED, ROW_STRIDE, REVERSED, VALUE_BYTES = range(7)  # the items of `view`
SEED, FOLLOW, SCOUT, REGAIN, REPORT = range(5)

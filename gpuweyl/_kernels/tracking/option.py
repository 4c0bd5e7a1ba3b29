"""What a preset decides, and where the kernel finds each value in the preset's array."""

from typing import NamedTuple


class Preset(NamedTuple):
    side: int  # of a square template, in units
    reach: int  # placements along each axis of a window; a multiple of 16
    most_tents: int  # groups of four pixels averaged along each axis of a sample
    rivals: int  # wrong placements that the cell weights learn from in a lesson
    period: int  # frames from one lesson to the next
    search_period: int  # the most frames from one search to the next; a multiple of `period`
    filter_share: float  # in the fit, where the discrepancy has a share of 1
    colour_share: float
    scouts: int  # windows searched in a frame, for all lost targets together
    least_far_fit: float  # that is believed far from where a target was lost


(
    SIDE,
    REACH,
    MOST_TENTS,
    RIVALS,
    PERIOD,
    SEARCH_PERIOD,
    FILTER_SHARE,
    COLOUR_SHARE,
    SCOUTS,
    LEAST_FAR_FIT,
) = range(len(Preset._fields))

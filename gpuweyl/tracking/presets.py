"""The two balances of speed and accuracy."""

import math

from gpuweyl._backend.arrays import Shape
from gpuweyl._kernels.tracking.option import Preset

PRESETS = {
    "fast": Preset(
        side=10,
        reach=16,
        most_tents=2,
        rivals=8,
        period=3,
        search_period=24,
        filter_share=0,
        colour_share=0,
        scouts=32,
        least_far_fit=0.5,
    ),
    "accurate": Preset(
        side=16,
        reach=32,
        most_tents=4,
        rivals=32,
        period=1,
        search_period=1,
        filter_share=0.8,
        colour_share=0.3,
        scouts=12,
        least_far_fit=0.35,
    ),
}

_LEAST_SCOUTS = 8
_FULL_HD = 1080 * 1920


def fitted(preset: Preset, frame_shape: Shape) -> Preset:
    """A small frame is soon swept, and scouts cost more than all else."""
    share = min(math.sqrt(frame_shape[0] * frame_shape[1] / _FULL_HD), 1)
    return preset._replace(scouts=max(round(share * preset.scouts), _LEAST_SCOUTS))

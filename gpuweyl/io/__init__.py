"""Read and write files. The decoders come with the `cli` extra and load on first use."""

from gpuweyl.io.boxes import Boxes, read_boxes
from gpuweyl.io.frames import Frame, Frames
from gpuweyl.io.images import read_image, read_picture
from gpuweyl.io.labels import write_labels
from gpuweyl.io.picture import Picture
from gpuweyl.io.points import Points, read_points
from gpuweyl.io.refusals import MAX_PIXELS
from gpuweyl.io.reports import Report, write_report
from gpuweyl.io.stacks import read_frames, write_frames
from gpuweyl.io.tracks import write_tracks
from gpuweyl.io.transforms import read_transforms, write_transforms

__all__ = [
    "MAX_PIXELS",
    "Boxes",
    "Frame",
    "Frames",
    "Picture",
    "Points",
    "Report",
    "read_boxes",
    "read_frames",
    "read_image",
    "read_picture",
    "read_points",
    "read_transforms",
    "write_frames",
    "write_labels",
    "write_report",
    "write_tracks",
    "write_transforms",
]

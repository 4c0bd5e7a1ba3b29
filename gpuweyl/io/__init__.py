"""Read files into NumPy arrays. The decoders come with the `cli` extra and load on first use."""

from gpuweyl.io.images import read_image, read_picture
from gpuweyl.io.picture import MAX_PIXELS, Picture

__all__ = ["MAX_PIXELS", "Picture", "read_image", "read_picture"]

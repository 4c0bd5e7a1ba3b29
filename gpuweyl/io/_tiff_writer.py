"""Write TIFF stacks with the metadata of their source.

tifffile lays out an empty, uncompressed file, so frames can be filled in whatever the axis order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from xml.dom import minidom

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffFileError, TiffPage, TiffWriter

from gpuweyl.io._raw import RawArray
from gpuweyl.io._tiff_reader import TiffFrames
from gpuweyl.io.frames import Frames
from gpuweyl.io.layout import Layout, Shape
from gpuweyl.io.picture import Pixels

Options = dict[str, Any]

_CLASSIC_BYTES = 2**32 - 2**25
_TAG_BYTES = 512  # more than a page's tags take
_IMAGEJ_TYPES = "BHhf"


@contextmanager
def writer(path: Path, like: Frames, layout: Layout) -> Iterator[Callable[[int, Pixels], None]]:
    dtype = np.dtype(np.uint8) if like.dtype == bool else like.dtype
    ome = path.name.lower().endswith((".ome.tif", ".ome.tiff", ".ome.btf"))
    source = like if isinstance(like, TiffFrames) and not like.converted else None
    if source and _can_copy(source, ome):
        options = _copied(source, layout)
    else:
        layout = layout.usual()
        options = _fresh(layout, dtype, ome)
    options = resolution(like) | options

    pages = math.prod(layout.shape) // math.prod(layout.spatial[-2:])
    large = math.prod(layout.shape) * dtype.itemsize + pages * _TAG_BYTES > _CLASSIC_BYTES
    imagej, ome = options.pop("imagej", False), options.pop("ome", False)
    # ImageJ reads no BigTIFF. Beyond 4 GB it lists only the first page, and the rest follow.
    big = not imagej and (
        large or path.suffix.lower() == ".btf" or bool(source and source.tiff.is_bigtiff)
    )
    with TiffWriter(path, bigtiff=big, imagej=imagej, ome=ome) as tiff:
        place = tiff.write(dtype=dtype, truncate=imagej and large, returnoffset=True, **options)
    assert place is not None
    with path.open("r+b") as file:
        yield RawArray(file, place[0], layout, dtype).write


def resolution(like: Frames) -> Options:
    """The resolution of a TIFF stack, or of a folder's first TIFF file."""
    if isinstance(like, TiffFrames):
        return _resolution(like.first)
    if like.path.is_dir():
        with suppress(TiffFileError), TiffFile(like.files[0]) as tiff:
            return _resolution(tiff.pages.first)
    return {}


def _resolution(page: TiffPage) -> Options:
    ratios = page.tags.valueof("XResolution"), page.tags.valueof("YResolution")
    if not all(isinstance(ratio, tuple) and len(ratio) == 2 and all(ratio) for ratio in ratios):
        return {}
    return {"resolution": ratios, "resolutionunit": page.resolutionunit}


def _can_copy(source: TiffFrames, ome: bool) -> bool:
    """Whether the new file can have the source's structure, which its metadata describe."""
    kind = source.series.kind if source.series else None
    return source.layout.time < source.layout.axes.index("Y") and (kind == "ome" or not ome)


def _fresh(layout: Layout, dtype: np.dtype[Any], ome: bool) -> Options:
    hyperstack = bool(set(layout.axes) & set("ZC")) and "S" not in layout.axes
    return {
        "shape": layout.shape,
        "photometric": "rgb" if layout.is_colour else "minisblack",
        "planarconfig": "contig" if layout.is_colour else None,
        "metadata": {"axes": layout.axes},
        "ome": ome,
        "imagej": hyperstack and not ome and dtype.char in _IMAGEJ_TYPES,
    }


def _copied(source: TiffFrames, layout: Layout) -> Options:
    tiff, page = source.tiff, source.first
    shape = layout.shape[-len(source.stored_shape) :]
    options: Options = {"shape": shape, "photometric": page.photometric}
    if page.photometric == PHOTOMETRIC.YCBCR:
        options["photometric"] = "rgb"  # as it was decoded
    elif page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample in (8, 16):
        options["colormap"] = page.colormap
    elif page.photometric == PHOTOMETRIC.PALETTE:
        options["photometric"] = "minisblack"
    if page.samplesperpixel > 1:
        options |= {"planarconfig": page.planarconfig, "extrasamples": page.extrasamples or None}
    if (orientation := page.tags.get("Orientation")) is not None:
        options["extratags"] = [(orientation.code, "H", 1, int(orientation.value), False)]

    kind = source.series.kind if source.series else None
    if kind == "ome" and (xml := _ome_xml(tiff.ome_metadata or "", layout)):
        return options | {"description": xml, "metadata": None}
    grey_or_rgb = page.axes == "YX" or (page.axes == "YXS" and page.dtype == np.uint8)
    if kind == "imagej" and grey_or_rgb and source.dtype.char in _IMAGEJ_TYPES:
        return options | _imagej(tiff.imagej_metadata or {}, source.stored_axes, shape, page)
    metadata = {"axes": source.stored_axes}
    if kind == "shaped":
        metadata = {**(tiff.shaped_metadata or [{}])[0], **metadata}
        metadata = {
            key: value for key, value in metadata.items() if key not in ("shape", "truncated")
        }
    elif page.description and not page.flags & {"shaped", "imagej", "ome"}:
        options["description"] = page.description.encode()
    if (
        len(layout.axes) == len(shape)
        and not set(layout.axes) & set("-")
        and "Q" in source.stored_axes
    ):
        metadata["axes"] = layout.axes
    return options | {"metadata": metadata}


def _imagej(metadata: Options, axes: str, shape: Shape, page: TiffPage) -> Options:
    lengths = dict(zip(axes, shape, strict=True))
    lengths["Z"] = lengths.get("Z", 1) * lengths.get("I", 1)
    axes = "TZC" + page.axes  # any other order is in the metadata's "order"
    text = {
        key: value.encode("ascii", "backslashreplace").decode().replace("\\x", "\\u00")
        for key, value in metadata.items()
        if isinstance(value, str) and key.islower()  # those of the description, which is ASCII
    }
    return {
        "imagej": True,
        "shape": tuple(lengths.get(axis, 1) for axis in axes),
        "metadata": {"hyperstack": False, **metadata, **text, "axes": axes},
    }


def _ome_xml(text: str, layout: Layout) -> bytes | None:
    """The source's description, changed to say that this file holds all planes in order."""
    document = minidom.parseString(text)
    root, images = document.documentElement, document.getElementsByTagNameNS("*", "Pixels")
    if root is None or len(images) != 1:
        return None
    if root.hasAttribute("UUID"):
        root.removeAttribute("UUID")
    pixels = images[0]
    places = pixels.getElementsByTagNameNS("*", "TiffData")
    if not places:
        return None
    whole = document.createElementNS(places[0].namespaceURI, places[0].tagName)
    pixels.insertBefore(whole, places[0])
    for place in places:
        pixels.removeChild(place)
    for axis, length in zip("XYZ", layout.spatial[::-1], strict=False):
        pixels.setAttribute(f"Size{axis}", str(length))
    if pixels.hasAttribute("BigEndian"):
        pixels.setAttribute("BigEndian", "false" if np.little_endian else "true")
    return document.toxml("utf-8")

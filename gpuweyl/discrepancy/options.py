"""Check the options and shapes of a map or a search. The outcome is cached, as calls repeat."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpuweyl._backend.arrays import Shape, broadcast_batches, broadcast_items
from gpuweyl._backend.checks import as_integer, require_choice
from gpuweyl._backend.layout import Layout, common_channel_axis, require_layout
from gpuweyl._kernels.discrepancy.job import MOST_TEMPLATE_PIXELS
from gpuweyl._kernels.discrepancy.plan import Geometry
from gpuweyl.discrepancy.norms import KINDS

NORMALIZATIONS = ("contrast", "mean", "none")
Cells: TypeAlias = int | Sequence[int] | Literal["auto"]

_AUTO_CELLS = 7
_LEAST_AUTO_CELL = 3
LARGEST = 1e140  # sums of squares of values, and of their differences, must stay within float64


class Options(NamedTuple):
    image: Layout
    template: Layout
    ndim: int
    normalize: str
    kind: str
    cells: Shape | None  # for three axes; None is "auto"
    probe_step: int
    result: np.dtype[Any]
    largest: float  # of the float pixels whose distances cannot overflow

    def geometry(self, shape: Shape, mask: np.ndarray[Any, Any] | None) -> Geometry:
        plain = _geometry(shape, self.cells, self.probe_step)
        return plain if mask is None or mask.all() else plain._replace(mask=mask.tobytes())


class Pairing(NamedTuple):
    """For each image, a row of the templates it meets and of those pairs' places in the batch."""

    batch: Shape
    partners: np.ndarray[Any, Any]
    slots: np.ndarray[Any, Any]


@functools.lru_cache(maxsize=256, typed=True)
def checked_options(
    image: tuple[Shape, np.dtype[Any]],
    template: tuple[Shape, np.dtype[Any]],
    normalize: str,
    kind: str,
    cells: Any,
    probe_step: int,
    ndim: int,
    channel_axis: int | None,
    must_fit: bool,
) -> Options:
    require_choice("normalize", normalize, NORMALIZATIONS)
    require_choice("kind", kind, KINDS)
    if not 1 <= as_integer("ndim", ndim) <= 3:
        raise ValueError(f"ndim is {ndim}; pass 1, 2 or 3")
    if as_integer("probe_step", probe_step) < 1:
        raise ValueError(f"probe_step is {probe_step}; pass 1 or more")
    channel_axis = common_channel_axis(channel_axis, ndim, len(image[0]), len(template[0]))
    outer = require_layout("image", image[0], ndim, channel_axis)
    inner = require_layout("template", template[0], ndim, channel_axis)
    _require_match(outer, inner, must_fit)

    if normalize == "none" and "f" not in (image[1].kind, template[1].kind):
        result = np.dtype(np.int64)
    else:
        result = np.result_type(
            *(np.result_type(dtype, np.float32) for _, dtype in (image, template))
        )
    kind = "integral" if kind == "box" and ndim == 1 else kind  # the same norm, and faster
    largest = LARGEST
    if result == np.float32 and normalize != "contrast":
        largest = 8e37 / (inner.channels * math.prod(inner.spatial))
    cells = _cells(cells, ndim)
    return Options(
        outer, inner, int(ndim), normalize, kind, cells, int(probe_step), result, largest
    )


@functools.lru_cache(maxsize=8)
def pair_up(images: Shape, templates: Shape) -> Pairing:
    batch = broadcast_batches(image=images, template=templates)
    image_of, template_of = (broadcast_items(shape, batch) for shape in (images, templates))
    slots = np.argsort(image_of, kind="stable").reshape(math.prod(images), -1)
    return Pairing(batch, template_of[slots], slots)


@functools.lru_cache(maxsize=256)
def _geometry(shape: Shape, cells: Shape | None, probe_step: int) -> Geometry:
    wanted = cells or [min(_AUTO_CELLS, max(1, size // _LEAST_AUTO_CELL)) for size in shape]
    # More cells than pixels only adds empty ones, and a longer step reads the same probes.
    return Geometry(shape, tuple(map(min, wanted, shape)), min(probe_step, max(shape)), None)


def _require_match(image: Layout, template: Layout, must_fit: bool) -> None:
    remedy = None
    if image.channels != template.channels:
        remedy = "give both the same number of channels"
    elif must_fit and any(np.greater(template.spatial, image.spatial)):
        remedy = "the template must fit inside the image (are the arguments swapped?)"
    elif math.prod(template.spatial) > MOST_TEMPLATE_PIXELS:
        remedy = f"a template may have at most {MOST_TEMPLATE_PIXELS:,} pixels"
    if remedy:
        raise ValueError(
            f"template has shape {template.shape} and image has shape {image.shape}; {remedy}"
        )


def _cells(cells: Any, ndim: int) -> Shape | None:
    if isinstance(cells, str):
        if cells != "auto":
            raise ValueError(f"cells is {cells!r}; pass 'auto', a count, or a count for each axis")
        return None
    counts = [
        as_integer("cells", n) for n in (cells if isinstance(cells, tuple) else [cells] * ndim)
    ]
    if len(counts) != ndim or min(counts) < 1:
        raise ValueError(f"cells is {cells!r}; pass one count of at least 1, or {ndim} of them")
    return *(1,) * (3 - ndim), *counts

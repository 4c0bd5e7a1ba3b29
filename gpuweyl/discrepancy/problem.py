"""Check the arguments of a map or a search, and cut the work into jobs of bounded size."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, adopt, broadcast_batches, numpy_dtype
from gpuweyl._kernels.discrepancy.job import MOST_TEMPLATE_PIXELS, Job
from gpuweyl._kernels.discrepancy.plan import Geometry
from gpuweyl.discrepancy import pixels
from gpuweyl.discrepancy.norms import KINDS
from gpuweyl.discrepancy.patterns import as_integer, require_choice, require_layout

NORMALIZATIONS = ("contrast", "mean", "none")
Cells: TypeAlias = int | Sequence[int] | Literal["auto"]

_AUTO_CELLS = 6
_LEAST_AUTO_CELL = 3
_JOB_SIZE = 2**26  # pixels or placements at once, unless a single pair has more


class Pairing(NamedTuple):
    """For each image, a row of the templates it meets and of those pairs' places in the batch."""

    batch: Shape
    partners: np.ndarray[Any, Any]
    slots: np.ndarray[Any, Any]


@dataclass(frozen=True)
class Problem:
    """Checked arguments. Images and templates are (items, channels, depth, height, width)."""

    place: Place
    images: pixels.Argument
    templates: Array
    masks: np.ndarray[Any, Any] | None  # on the host: one for all templates, or one for each
    pairing: Pairing
    ndim: int
    normalize: str
    kind: str
    cells: Shape | None  # None is "auto"
    probe_step: int
    result: np.dtype[Any]

    def geometry(self, shape: Shape, mask: np.ndarray[Any, Any] | None) -> Geometry:
        wanted = self.cells or [min(_AUTO_CELLS, max(1, n // _LEAST_AUTO_CELL)) for n in shape]
        # More cells than pixels only adds empty ones, and a longer step reads the same probes.
        cells, step = tuple(map(min, wanted, shape)), min(self.probe_step, max(shape))
        return Geometry(shape, cells, step, None if mask is None or mask.all() else mask.tobytes())

    def jobs(self) -> Iterator[tuple[Job, np.ndarray[Any, Any]]]:
        """Each job, with the places of its pairs in the flattened batch."""
        xp, shape = self.place.xp, tuple(self.templates.shape[2:])
        _, partners, slots = self.pairing
        pair_size = math.prod(self.images.values.shape[1:]) + 4 * math.prod(
            self.templates.shape[1:]
        )
        columns = min(partners.shape[1], max(1, _JOB_SIZE // pair_size))
        rows = max(1, _JOB_SIZE // (pair_size * columns))
        own_masks = self.masks is not None and len(self.masks) > 1
        if own_masks:  # a job has one mask, and so one template
            columns, rows = 1, rows if (partners == partners[0]).all() else 1

        for top in range(0, partners.shape[0], rows):
            bottom = min(top + rows, partners.shape[0])
            images, extremes = pixels.checked_images(
                self.images, top, bottom, self.masks, self.normalize
            )
            for left in range(0, partners.shape[1], columns):
                block = slice(top, bottom), slice(left, left + columns)
                templates, chosen, first = self.templates, partners, 0
                if partners[block].size < partners.size:
                    needed, chosen = np.unique(partners[block], return_inverse=True)
                    templates = xp.take(templates, self.place.upload(needed), axis=0)
                    chosen, first = chosen.reshape(bottom - top, -1), needed[0]
                mask = None if self.masks is None else self.masks[first if own_masks else 0]
                options = self.geometry(shape, mask), self.ndim, self.normalize, self.kind
                job = Job(self.place, images, templates, chosen, extremes, *options, self.result)
                yield job, slots[block].ravel()

    def assemble(self, parts: Sequence[Array], slots: Sequence[np.ndarray[Any, Any]]) -> Array:
        """The jobs' results, whose first axis is their pairs, with the batch's axes instead."""
        xp = self.place.xp
        whole = parts[0] if len(parts) == 1 else xp.concat(parts)
        if whole.shape[0] > 1 and np.any(np.diff(order := np.concatenate(slots)) < 0):
            whole = xp.take(whole, self.place.upload(np.argsort(order)), axis=0)
        return xp.reshape(whole, (*self.pairing.batch, *whole.shape[1:]))


def pose_problem(
    image: Array,
    template: Array,
    *,
    normalize: str,
    kind: str,
    cells: Cells,
    mask: Array | None,
    ndim: int,
    channel_axis: int | None,
    probe_step: int = 1,
    must_fit: bool = True,
) -> Problem:
    require_choice("normalize", normalize, NORMALIZATIONS)
    require_choice("kind", kind, KINDS)
    if not 1 <= as_integer("ndim", ndim) <= 3:
        raise ValueError(f"ndim is {ndim}; pass 1, 2 or 3")
    if as_integer("probe_step", probe_step) < 1:
        raise ValueError(f"probe_step is {probe_step}; pass 1 or more")
    for name, value in ("image", image), ("template", template):
        if value is None:
            raise TypeError(f"{name} is None; pass an array (did reading its file fail?)")
    place, (image, template, mask) = adopt(image=image, template=template, mask=mask)
    if channel_axis is not None and as_integer("channel_axis", channel_axis) >= 0:
        # With batches of different ranks, it is counted in the array where it is next to the pixels.
        options = [
            channel_axis - array.ndim for array in (image, template) if channel_axis < array.ndim
        ]
        channel_axis = min(options or [channel_axis], key=lambda axis: axis not in (-1, -1 - ndim))
    images = _argument(place, "image", image, ndim, channel_axis)
    templates = _argument(place, "template", template, ndim, channel_axis)
    _require_match(images, templates, must_fit)

    masks = None if mask is None else pixels.checked_masks(mask, templates)
    kind = "integral" if kind == "box" and ndim == 1 else kind  # the same norm, and faster
    return Problem(
        place,
        images,
        pixels.checked_templates(templates, masks, normalize),
        masks,
        _pairing(images.batch, templates.batch),
        int(ndim),
        normalize,
        kind,
        _cells(cells, ndim),
        int(probe_step),
        _result_dtype(numpy_dtype(image), numpy_dtype(template), normalize),
    )


def _argument(
    place: Place, name: str, array: Array, ndim: int, channel_axis: int | None
) -> pixels.Argument:
    values, batch = require_layout(name, array, ndim, channel_axis)
    shape = *values.shape[:2], *(1,) * (3 - ndim), *values.shape[2:]
    return pixels.Argument(
        place, name, array, place.xp.reshape(values, shape), batch, ndim, channel_axis
    )


def _require_match(images: pixels.Argument, templates: pixels.Argument, must_fit: bool) -> None:
    (channels, *outer), (own, *inner) = images.values.shape[1:], templates.values.shape[1:]
    remedy = None
    if channels != own:
        remedy = "give both the same number of channels"
    elif must_fit and any(a > b for a, b in zip(inner, outer, strict=True)):
        remedy = "the template must fit inside the image (are the arguments swapped?)"
    elif math.prod(inner) > MOST_TEMPLATE_PIXELS:
        remedy = f"a template may have at most {MOST_TEMPLATE_PIXELS:,} pixels"
    if remedy:
        raise ValueError(
            f"template has shape {tuple(templates.given.shape)} and image has shape "
            f"{tuple(images.given.shape)}; {remedy}"
        )


def _cells(cells: Any, ndim: int) -> Shape | None:
    if isinstance(cells, str):
        if cells != "auto":
            raise ValueError(f"cells is {cells!r}; pass 'auto', a count, or a count for each axis")
        return None
    counts = [as_integer("cells", n) for n in (cells if np.ndim(cells) else [cells] * ndim)]
    if len(counts) != ndim or min(counts) < 1:
        raise ValueError(f"cells is {cells!r}; pass one count of at least 1, or {ndim} of them")
    return *(1,) * (3 - ndim), *counts


@functools.cache
def _result_dtype(image: np.dtype[Any], template: np.dtype[Any], normalize: str) -> np.dtype[Any]:
    if normalize == "none" and "f" not in (image.kind, template.kind):
        return np.dtype(np.int64)
    return np.result_type(*(np.result_type(dtype, np.float32) for dtype in (image, template)))


@functools.lru_cache(maxsize=16)
def _pairing(images: Shape, templates: Shape) -> Pairing:
    batch = broadcast_batches(image=images, template=templates)
    image_of, template_of = (
        np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), batch).ravel()
        for shape in (images, templates)
    )
    slots = np.argsort(image_of, kind="stable").reshape(math.prod(images), -1)
    return Pairing(batch, template_of[slots], slots)

"""The arguments of a map or a search, cut into jobs of bounded size and put together again."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import Array, Place, Shape, adopt, numpy_dtype
from gpuweyl._backend.checks import require_given
from gpuweyl._kernels.discrepancy.job import Form, Job
from gpuweyl.discrepancy import pixels
from gpuweyl.discrepancy.options import Cells, Options, Pairing, checked_options, pair_up

JOB_SIZE = 2**26 + 2**23  # pixels or placements at once, unless a single pair has more
_DEVICE_BYTES = 100  # for each of those: half for the job, and half for the poses that are kept


class Problem(NamedTuple):
    place: Place
    options: Options
    pairing: Pairing
    image: Array  # as it was given; it is arranged and checked a job at a time
    templates: Array  # (items, channels, depth, height, width)
    masks: np.ndarray[Any, Any] | None  # on the host: one for all templates, or one for each
    posed: bool = False  # whether the templates and their masks will be turned or scaled

    @property
    def image_shape(self) -> Shape:
        layout = self.options.image
        return layout.channels, *(1, 1, *layout.spatial)[-3:]

    def job_size(self) -> int:
        """Only a GPU holds tables for whole images; a CPU makes them a tile at a time."""
        if self.place.target != "cuda":
            return JOB_SIZE
        return min(JOB_SIZE, memory.items_that_fit(self.place, _DEVICE_BYTES))

    def jobs(self) -> Iterator[tuple[Job, np.ndarray[Any, Any]]]:
        """Each job, with the places of its pairs in the flattened batch."""
        place, options, (_, partners, slots), _, _, masks, posed = self
        count, each = rows, columns = partners.shape
        own_masks = masks is not None and len(masks) > 1
        if partners.size > 1:
            *lines, width = self.image_shape  # a GPU pads short rows
            pair_size = math.prod(lines) * max(width, 32) + 4 * math.prod(self.templates.shape[1:])
            pairs = self.job_size() // (pair_size + 512) or 1
            rows, columns = pairs // each or 1, min(each, pairs)
        if own_masks:  # a job has one mask, and so one template
            columns, rows = 1, rows if (partners == partners[0]).all() else 1

        items = slice(0, 0)
        for images in self._images(rows):
            items = slice(items.stop, items.stop + images.shape[0])
            # A turned or scaled mask reaches other pixels than the given one, so all count.
            images, extremes = pixels.checked_images(
                place, options, self.image, images, None if posed else masks
            )
            for left in range(0, each, columns):
                block = items, slice(left, left + columns)
                templates, chosen, first = self.templates, partners, 0
                if rows < count or columns < each:
                    needed, chosen = np.unique(partners[block], return_inverse=True)
                    templates = place.xp.take(templates, place.upload(needed), axis=0)
                    chosen, first = chosen.reshape(images.shape[0], -1), needed[0]
                mask = None if masks is None else masks[first if own_masks else 0]
                form = Form(
                    images.shape[1:],
                    numpy_dtype(images),
                    numpy_dtype(templates),
                    options.geometry(templates.shape[2:], mask),
                    options.ndim,
                    options.normalize,
                    options.kind,
                    options.result,
                )
                yield Job(place, form, images, templates, chosen, extremes), slots[block].flatten()

    def assemble(
        self, parts: Iterable[tuple[Sequence[Array], np.ndarray[Any, Any]]]
    ) -> list[Array]:
        """Join the jobs' arrays, turning their axis of pairs into the batch's axes."""
        place, batch, count = self.place, self.pairing.batch, self.pairing.slots.size
        arrays: Sequence[Array] = ()
        order, done = [], 0
        for part, slots in parts:
            if len(slots) == count:
                arrays = part
            else:
                arrays = arrays or [
                    place.empty((count, *a.shape[1:]), numpy_dtype(a)) for a in part
                ]
                for array, piece in zip(arrays, part, strict=True):
                    array[done : done + len(slots), ...] = piece
            order.append(slots)
            done += len(slots)
        if not batch:
            return [place.export(array[0, ...]) for array in arrays]
        if np.any(np.diff(slots := np.concatenate(order)) < 0):
            places = place.upload(np.argsort(slots))
            arrays = [place.xp.take(array, places, axis=0) for array in arrays]
        return [place.export(place.reshape(array, batch + array.shape[1:])) for array in arrays]

    def _images(self, most: int) -> Iterator[Array]:
        """Runs of at most that many. Merging the batch's axes first could copy all of it."""
        layout, image = self.options.image, self.image
        if math.prod(batch := layout.batch) <= most:
            yield layout.arrange(self.place, image, 3)
            return
        if layout.channel_axis is not None:
            image = self.place.xp.moveaxis(image, layout.channel_axis, len(batch))
        axis = next(axis for axis in range(len(batch)) if math.prod(batch[axis + 1 :]) <= most)
        step = most // math.prod(batch[axis + 1 :])
        for outer in np.ndindex(batch[:axis]):
            for start in range(0, batch[axis], step):
                run = image[(*outer, slice(start, min(start + step, batch[axis])), ...)]
                yield self.place.reshape(run, (-1, *self.image_shape))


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
    require_given(image=image, template=template)
    place, (image, template, mask) = adopt(image=image, template=template, mask=mask)
    options = checked_options(
        (image.shape, numpy_dtype(image)),
        (template.shape, numpy_dtype(template)),
        normalize,
        kind,
        tuple(cells) if isinstance(cells, (list, np.ndarray)) else cells,
        probe_step,
        ndim,
        channel_axis,
        must_fit,
    )
    pairing = pair_up(options.image.batch, options.template.batch)
    masks = None if mask is None else pixels.checked_masks(mask, options.template)
    templates = pixels.checked_templates(place, options, template, masks)
    return Problem(place, options, pairing, image, templates, masks, posed=not must_fit)

"""The arguments of a map or a search, cut into jobs of bounded size and put together again."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, adopt, numpy_dtype
from gpuweyl._kernels.discrepancy.job import Form, Job
from gpuweyl.discrepancy import pixels
from gpuweyl.discrepancy.options import Cells, Options, Pairing, checked_options, pair_up

JOB_SIZE = 2**26 + 2**23  # pixels or placements at once, unless a single pair has more


class Problem(NamedTuple):
    """Images and templates are (items, channels, depth, height, width)."""

    place: Place
    options: Options
    pairing: Pairing
    images: Array  # their values are checked a job at a time
    templates: Array
    masks: np.ndarray[Any, Any] | None  # on the host: one for all templates, or one for each
    posed: bool = False  # whether the templates and their masks will be turned or scaled

    def jobs(self) -> Iterator[tuple[Job, np.ndarray[Any, Any]]]:
        """Each job, with the places of its pairs in the flattened batch."""
        place, options, (_, partners, slots), _, _, masks, posed = self
        count, each = partners.shape
        pair_size = math.prod(self.images.shape[1:]) + 4 * math.prod(self.templates.shape[1:]) + 512
        columns = min(each, JOB_SIZE // pair_size or 1)
        rows = JOB_SIZE // (pair_size * columns) or 1
        own_masks = masks is not None and len(masks) > 1
        if own_masks:  # a job has one mask, and so one template
            columns, rows = 1, rows if (partners == partners[0]).all() else 1

        for top in range(0, count, rows):
            items = slice(top, min(top + rows, count))
            # A turned or scaled mask reaches other pixels than the given one, so all count.
            images, extremes = pixels.checked_images(
                place,
                options.image,
                self.images,
                items,
                None if posed else masks,
                options.normalize,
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
        self, parts: Sequence[Sequence[Array]], slots: Sequence[np.ndarray[Any, Any]]
    ) -> list[Array]:
        """Join the jobs' arrays, turning their axis of pairs into the batch's axes."""
        place, batch = self.place, self.pairing.batch
        arrays = parts[0] if len(parts) == 1 else [*map(place.xp.concat, zip(*parts, strict=True))]
        if batch and np.any(np.diff(order := np.concatenate(slots)) < 0):
            places = place.upload(np.argsort(order))
            arrays = [place.xp.take(array, places, axis=0) for array in arrays]
        return [place.export(place.reshape(array, batch + array.shape[1:])) for array in arrays]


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
    if image is None or template is None:
        name = "image" if image is None else "template"
        raise TypeError(f"{name} is None; pass an array (did reading its file fail?)")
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
    templates = options.template.arrange(place, template, 3)
    templates = pixels.checked_templates(place, options.template, templates, masks, normalize)
    images = options.image.arrange(place, image, 3)
    return Problem(place, options, pairing, images, templates, masks, posed=not must_fit)

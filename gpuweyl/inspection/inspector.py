"""From a master and a test image to a list of defects."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array, Place, adopt, scattered, to_host
from gpuweyl._backend.checks import as_count, as_positive, require_choice, require_given
from gpuweyl._kernels.comparison.pixels import MOST_JITTER
from gpuweyl.inspection import blots, methods
from gpuweyl.inspection.alignment import Alignment
from gpuweyl.inspection.features import features_of
from gpuweyl.inspection.learning import learn
from gpuweyl.inspection.masters import Master
from gpuweyl.inspection.pictures import Picture, as_picture
from gpuweyl.inspection.regions import Region
from gpuweyl.inspection.result import Defects, Unchecked
from gpuweyl.inspection.sheets import View
from gpuweyl.inspection.warps import Warp

MIN_AREA = 6


class Inspector:
    """Checks parts against one or more good ones, which it prepares once.

    Parameters
    ----------
    masters : picture, or sequence of pictures
        (H, W) or (H, W, 3), of any dtype; a fourth channel is ignored. With several, the first sets
        the geometry, and pixels at which they differ get a wider tolerance.
    ignore : (H, W) boolean array, optional
        True for the first master's pixels that are not inspected.
    min_area : int
        Defects of fewer pixels are left out.
    threshold : float, optional
        The least deviation, in the test image's units. By default it follows each part's noise.
    jitter : int
        How far, in pixels, an edge may move without being a defect.
    method : {"tolerant", "difference"}
        The second is Raiser's absolute difference: it needs a `threshold`, and allows for neither
        light nor jitter.
    align : bool
        False takes the pictures to be congruent.
    min_coverage : float
        A part does not pass if less than this share of the master is in view.
    """

    def __init__(
        self,
        masters: Any,
        *,
        ignore: Any = None,
        min_area: int = MIN_AREA,
        threshold: float | None = None,
        jitter: int = 2,
        method: Literal["tolerant", "difference"] = "tolerant",
        align: bool = True,
        min_coverage: float = 0.8,
    ) -> None:
        require_choice("method", method, ("tolerant", "difference"))
        self._min_area, plain = as_count("min_area", min_area, 0), method == "difference"
        if threshold is not None:
            threshold = as_positive("threshold", threshold, or_zero=plain)
        self._min_coverage = as_positive("min_coverage", min_coverage, or_zero=True)
        if as_count("jitter", jitter, 0) > MOST_JITTER or min_coverage > 1:
            raise ValueError(
                f"jitter is {jitter} and min_coverage is {min_coverage}; "
                f"pass at most {MOST_JITTER} pixels, and a share of at most 1"
            )
        named = _named(masters)
        if plain and (threshold is None or len(named) > 1):
            raise ValueError('method="difference" needs a threshold, and takes one master')
        (name, first), *others = named.items()
        with cuda.device_of(first):
            self._place, (first, ignore) = adopt(**{name: first, "ignore": ignore})
            self._sample = first[:1, :1, ...]
            picture = as_picture(self._place, name, first)
            place, self._shape = self._place, picture.shape
            used = _used(place, ignore, picture)
            self._region, self._alignment = Region(picture.shape, used), None
            if align or not plain:
                features = features_of(place, picture, used)
            if align and features.can_be_aligned:
                self._alignment = Alignment(place, picture.planes, used, features)
            if plain and threshold is not None:
                self._compare = functools.partial(
                    methods.difference, place, picture, self._region, threshold
                )
                return
            master = Master(place, picture, used, features, jitter)
            self._compare = functools.partial(methods.tolerant, master, threshold)
            if others:
                learn(master, (self._view_of_master(master, *pair) for pair in others))

    def check(self, test: Any) -> Defects:
        """Inspect one part. The picture may differ from the master in size, dtype and light."""
        with cuda.device_of(self._sample):
            picture = self._read("test", test)
            warp, coverage = self._warp(picture), 0.0
            try:
                coverage = self._coverage(warp)
                found, threshold, problem = self._compare(picture, warp)
            except Unchecked as reason:
                nothing = blots.Blots(np.zeros((2, 0), np.int64), *np.zeros((3, 0), np.int64))
                return self._result(
                    nothing, warp._replace(ok=False), math.nan, coverage, str(reason)
                )
            if coverage < self._min_coverage:
                problem = f"only {math.floor(100 * coverage)}% of the master is in view"
            return self._result(found, warp, threshold, coverage, problem)

    def _read(self, name: str, given: Any) -> Picture:
        require_given(**{name: given})
        array = adopt(**{"the master": self._sample, name: given})[1][1]
        picture = as_picture(self._place, name, array)
        if self._alignment is None and picture.shape != self._shape:
            raise ValueError(
                f"{name} has shape {tuple(array.shape)} but the master's is {self._shape}, "
                "and they are not aligned; crop it to that size"
            )
        return picture

    def _warp(self, picture: Picture) -> Warp:
        if self._alignment is None:
            return Warp(np.eye(3), None, picture.shape, picture.shape)
        return self._alignment.find(picture.planes)

    def _coverage(self, warp: Warp) -> float:
        if not warp.ok:
            raise Unchecked(
                "it cannot be aligned with the master; it is blank, another product, or far off"
            )
        return self._region.coverage(warp)

    def _view_of_master(self, master: Master, name: str, given: Any) -> View:
        picture = self._read(name, given)
        try:
            if picture.planes.shape[0] < master.planes.shape[0]:
                raise Unchecked("it has no colour")
            self._coverage(warp := self._warp(picture))
            return master.view(picture, warp)
        except Unchecked as reason:
            raise ValueError(f"{name} does not match masters[0]: {reason}") from None

    def _result(
        self, found: blots.Blots, warp: Warp, threshold: float, coverage: float, problem: str | None
    ) -> Defects:
        place, shape = self._place, warp.moving_shape
        summary = blots.summarised(blots.in_test_image(found, warp), shape[1], self._min_area)
        labels = place.reshape(
            scattered(place, math.prod(shape), summary.pixels, summary.numbers), shape
        )
        boxes, areas, scores, polarities = (place.export(place.upload(a)) for a in summary[2:])
        return Defects(
            boxes,
            place.export(labels),
            areas,
            scores,
            polarities,
            warp.registration(place),
            threshold,
            coverage,
            problem,
        )


def find_defects(master: Any, test: Any, **options: Any) -> Defects:
    """Inspect one part. It takes the options of `Inspector`, which is quicker for several.

    Examples
    --------
    >>> import numpy as np, gpuweyl as gw
    >>> master = np.kron(np.random.default_rng(0).integers(50, 200, (12, 12)), np.ones((10, 10)))
    >>> test = np.roll(master, (3, -2), axis=(0, 1)) * 0.8
    >>> test[55:60, 41:45] = 0
    >>> defects = gw.find_defects(master.astype(np.uint8), test.astype(np.uint8))
    >>> defects.boxes.tolist(), defects.polarities.tolist(), defects.passed
    ([[41, 55, 4, 5]], [-1], False)
    """
    return Inspector(master, **options).check(test)


def _named(masters: Any) -> dict[str, Any]:
    """The pictures, by their names in messages."""
    require_given(master=masters)
    if not hasattr(masters, "shape") and not isinstance(masters, str):
        masters = list(masters)
        if not masters:
            raise ValueError("masters is empty; pass at least one picture of a good part")
        require_given(**{"masters[0]": masters[0]})
    shape = masters.shape if hasattr(masters, "shape") else (len(masters), *np.shape(masters[0]))
    if len(shape) < 3 or (len(shape) == 3 and shape[2] <= 4):
        return {"master": masters}
    pictures = (
        masters if isinstance(masters, Sequence) else [masters[i, ...] for i in range(shape[0])]
    )
    return {f"masters[{index}]": picture for index, picture in enumerate(pictures)}


def _used(place: Place, ignore: Array | None, master: Picture) -> Array | None:
    if ignore is None:
        return None
    shape = tuple(ignore.shape)
    if shape[:2] != master.shape or shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"ignore has shape {shape}; pass the master's, {master.shape}")
    ignore = place.cast(ignore, bool)
    used = ~(place.xp.any(ignore[..., : min(shape[2], 3)], axis=2) if shape[2:] else ignore)
    if not place.xp.any(used):
        raise ValueError("ignore is True everywhere; make it False where the part is inspected")
    return to_host(used)

"""Choose and run the method of `gpuweyl segment`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from gpuweyl import approximation
from gpuweyl._backend.arrays import HOST, Array
from gpuweyl._kernels.reclassification.launch import Cloud, means_of
from gpuweyl.approximation import Approximations
from gpuweyl.approximation.levels import LONGEST_SEQUENCE
from gpuweyl.cli.options import refusal
from gpuweyl.io.picture import Picture, Pixels

Method: TypeAlias = Literal["optimal", "hierarchical", "mumford-shah", "additive", "flsa"]

CLUSTERINGS = ("optimal", "hierarchical")
_FOR_MORE = "use --method hierarchical"
_OWNERS: dict[str, Method] = {
    "bins": "optimal",
    "initial": "hierarchical",
    "boundary_weight": "additive",
}


def choose(asked: Method | None, given: Mapping[str, Any], picture: Picture) -> Method:
    """The method to use. An option that it would ignore is an error."""
    grey = picture.pixels.ndim == 2
    implied = next((_OWNERS[keyword] for keyword in given if keyword in _OWNERS), None)
    method = asked or implied or ("optimal" if grey and "refine" not in given else "hierarchical")
    for keyword in given:
        if _OWNERS.get(keyword, method) != method:
            raise refusal(keyword, f"it is for --method {_OWNERS[keyword]}, not {method}")
    if method == "optimal" and "refine" in given:
        raise refusal("refine", "--method optimal leaves nothing to refine; leave it out")
    if method == "optimal" and not grey:
        raise refusal("method", "optimal is for grey pictures; add --grey, or use hierarchical")
    if method not in CLUSTERINGS and picture.mask is not None:
        raise refusal(
            "method",
            f"{method} cannot leave out transparent pixels; save the picture without "
            "transparency, or use hierarchical",
        )
    return method


def sequence(
    pixels: Array, method: Method, options: Mapping[str, Any], count: int, sigma: float | None
) -> Approximations:
    """Approximations up to `count` and down to `sigma` at least, as far as the picture has them."""
    if method == "hierarchical":
        return approximation.hierarchical(pixels, **options)
    if method != "optimal":
        return approximation.segments(pixels, criterion=method, **options)
    if count > LONGEST_SEQUENCE:
        raise refusal("clusters", f"optimal finds at most {LONGEST_SEQUENCE:,}; {_FOR_MORE}")
    while True:
        result = approximation.optimal(pixels, count, **options)
        if sigma is None or float(result.sigmas[-1]) <= sigma:
            return result
        if len(result) < count:  # only bins keep the whole sequence from reaching 0
            reached = float(result.sigmas[-1])
            raise refusal("sigma", f"these bins reach only {reached:.4g}; give more --bins")
        if count == LONGEST_SEQUENCE:
            raise refusal("sigma", f"it takes over {count:,} optimal levels; {_FOR_MORE}")
        count = min(max(2 * count, 16), LONGEST_SEQUENCE)


def averaged(pixels: Pixels, labels: Pixels) -> tuple[Pixels, float]:
    """Each pixel's cluster mean and their σ, for labels that belong to no sequence."""
    flat = labels.ravel()
    cloud = Cloud.of(HOST, pixels.reshape(len(flat), -1), np.ones(len(flat)))
    means = means_of(cloud, flat, int(flat.max()) + 1)[flat].reshape(pixels.shape)
    return means, float(np.sqrt(np.mean((means - pixels) ** 2)))

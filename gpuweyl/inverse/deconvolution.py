"""Undo a known blur in signals, pictures and volumes."""

from __future__ import annotations

from typing import Literal

import numpy as np

from gpuweyl._backend.arrays import Array, Shape, adopt, numpy_dtype, require_finite, to_host
from gpuweyl._backend.checks import require_choice
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._backend.layout import require_layout
from gpuweyl._backend.threads import get_num_threads, share
from gpuweyl.inverse.deblurrer import Deblurrer
from gpuweyl.inverse.result import Regularized
from gpuweyl.inverse.rules import checked_alpha


@on_input_device
def deconvolve(
    image: Array,
    psf: Array,
    *,
    alpha: float | Literal["quasi-optimal", "gcv"] = "quasi-optimal",
    method: Literal["adaptive", "tikhonov", "cutoff"] = "adaptive",
    border: Literal["auto", "open", "wrap", "reflect"] = "auto",
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Regularized:
    """Undo the convolution of `image` with `psf`, knowing no noise level.

    `psf` has `ndim` axes, and serves every image of a batch and every channel. As in
    `scipy.ndimage.convolve`, its centre is at `size // 2` and it is not normalised. The solution
    has the image's shape and units, and is not clipped. Each image and channel is solved alone.

    `alpha` weighs a penalty on curvature. It is a number, or the rule that chooses one.
    `"tikhonov"` and `"cutoff"` apply it evenly; `"adaptive"` raises it where the picture is flat
    and lowers it at edges. `border="open"` solves for the scene beyond the borders too, `"wrap"`
    and `"reflect"` are SciPy's modes, and `"auto"` takes one of them only if it fits as well.

    >>> blurred = np.convolve(np.arange(40) // 20, [0.2, 0.6, 0.2], "valid")
    >>> np.abs(deconvolve(blurred, [0.2, 0.6, 0.2], ndim=1).solution[17:21]).round(1).tolist()
    [0.0, 0.0, 1.0, 1.0]
    """
    require_choice("method", method, ("adaptive", "tikhonov", "cutoff"))
    require_choice("border", border, ("auto", "open", "wrap", "reflect"))
    rule = checked_alpha(alpha)
    if not isinstance(rule, str) and not 1e-20 <= rule <= 1e20:
        raise ValueError(f"alpha is {rule}; pass 1e-20 to 1e20, as it is relative to the blur")
    place, (image, psf) = adopt(image=image, psf=psf)
    layout = require_layout("image", image.shape, ndim, channel_axis)
    require_finite("image", image)
    dtype = np.result_type(numpy_dtype(image), np.float32)
    kernel = _checked_psf(psf, layout.spatial)
    deblurrer = Deblurrer(place, kernel, layout.spatial, dtype, rule, method, border)
    pictures = layout.arrange(place, image)
    solutions, alphas = place.empty(pictures.shape, dtype), np.empty(pictures.shape[:2])

    def work(start: int, _stop: int) -> None:
        item, channel = divmod(start, layout.channels)
        solution, alphas[item, channel] = deblurrer.run(pictures[item, channel, ...])
        solutions[item, channel, ...] = solution

    share(work, alphas.size, 1, get_num_threads() if place.target == "cpu" else 1)
    per_image = alphas[:, 0] if channel_axis is None else alphas
    return Regularized(
        place.export(layout.restore(place, solutions)),
        place.export(place.upload(per_image.reshape((*layout.batch, *per_image.shape[1:])))),
    )


def _checked_psf(psf: Array, spatial: Shape) -> Array:
    """The psf on the host."""
    if psf.ndim != len(spatial) or 0 in psf.shape:
        raise ValueError(
            f"psf has shape {psf.shape} but ndim is {len(spatial)}; pass one psf with that many "
            "axes, of length 1 where it does not blur, or set ndim=3 for volumes, 1 for signals"
        )
    if any(size > length for size, length in zip(psf.shape, spatial, strict=True)):
        raise ValueError(
            f"psf has shape {psf.shape}, which is larger than the image's {spatial}; "
            "crop the psf about its centre, or check the arguments' order"
        )
    require_finite("psf", psf)
    kernel = to_host(psf).astype(np.float64)
    if abs(kernel.sum()) <= 1e-6 * np.abs(kernel).sum():
        fault = "sums to zero" if kernel.any() else "is all zero"
        raise ValueError(f"psf {fault}, so it erases the image; pass a blur with a nonzero sum")
    return kernel

"""The definitions, written slowly and plainly. Nothing here comes from the package.

Integers are summed exactly, as Python integers where int64 might overflow. Everything else is
computed in long double and returned as float64.
"""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def literal_norm(x, kind="integral"):
    """Equations (15), (16) and (18) for one array, with every box summed afresh."""
    x = _widen(x)

    def box_sums(intervals):
        return [x[box].sum() for box in itertools.product(*intervals)]

    if kind == "box":
        intervals = [[slice(a, b) for b in range(n + 1) for a in range(b)] for n in x.shape]
        return _narrow(max(map(abs, box_sums(intervals))))
    norms = []
    for corner in itertools.product([False, True], repeat=x.ndim):
        sums = box_sums(
            [slice(i, n) if far else slice(0, i) for i in range(n + 1)]
            for far, n in zip(corner, x.shape, strict=True)
        )
        norms.append(max(sums) - min(sums) if kind == "integral" else max(map(abs, sums)))
    return _narrow(max(norms))


def norm(x, kind="integral", *, ndim=None, probe_step=1):
    """The norm over the last `ndim` axes (by default all), read at every `probe_step`-th line."""
    x = _widen(x)
    return _narrow(_norm(x, kind, x.ndim if ndim is None else ndim, probe_step))


def discrepancy_map(
    image,
    template,
    *,
    normalize="contrast",
    kind="integral",
    cells=1,
    probe_step=1,
    mask=None,
    colour=False,
):
    """The distance at every placement of one template in one image.

    With `colour` both have a leading channel axis. `mask` has the template's spatial shape.
    """
    image, template = _widen(image), _widen(template)
    if not colour:
        image, template = image[None], template[None]
    shape = template.shape[1:]
    mask = np.ones(shape, bool) if mask is None else np.asarray(mask, bool)
    windows = sliding_window_view(image, shape, axis=tuple(range(1, image.ndim)))
    windows = np.moveaxis(windows, 0, len(shape))  # placements, channels, pixels
    template = _normalise(template, normalize, mask)
    if normalize == "contrast" and not template.any():
        raise ValueError("the template is flat")
    # A row of placements at a time, to keep memory modest.
    rows = [
        _cell_norms(_normalise(row, normalize, mask) - template, kind, shape, cells, probe_step)
        for row in (windows if len(shape) > 1 else windows[None])
    ]
    return _narrow(np.stack(rows) if len(shape) > 1 else rows[0])


def template_norm(template, **options):
    """The distance from the template to an all-zero window, with the options of the map."""
    return discrepancy_map(np.zeros_like(template), template, **options).flat[0]


def _normalise(windows, normalize, mask):
    """Windows of shape (..., channels, *mask.shape), normalised, and zero where unused."""
    windows = np.where(mask, windows, 0)
    if normalize == "none":
        return windows
    assert normalize in ("mean", "contrast")
    used = windows[..., mask].astype(np.longdouble)
    # Taking the first pixel off makes a flat channel exactly zero, however its mean would round.
    used = used - used[..., :1]
    used = used - used.mean(axis=-1, keepdims=True)
    if normalize == "contrast":
        deviation = np.sqrt((used**2).mean(axis=(-2, -1), keepdims=True))
        used = used / (np.where(deviation > 0, deviation, 1) * mask.sum())
    result = np.zeros(windows.shape, np.longdouble)
    result[..., mask] = used
    return result


def _cell_norms(residual, kind, shape, cells, probe_step):
    """The norms of all cells and channels, added."""
    spans = [
        [slice(i * size // count, (i + 1) * size // count) for i in range(count)]
        for size, count in zip(shape, np.broadcast_to(cells, len(shape)), strict=True)
    ]
    parts = (residual[(..., *cell)] for cell in itertools.product(*spans))
    return sum(_norm(part, kind, len(shape), probe_step) for part in parts if part.size).sum(-1)


def _norm(x, kind, ndim, probe_step):
    axes = tuple(range(-ndim, 0))
    lines = [sorted({*range(0, x.shape[axis], probe_step), x.shape[axis]}) for axis in axes]
    norms = []
    if kind == "box":
        for spans in itertools.product(*(itertools.combinations(at, 2) for at in lines[:-1])):
            slab = x[(..., *itertools.starmap(slice, spans), slice(None))].sum(axis=axes[:-1])
            sums = _running_sums(slab, -1, far=False)[..., lines[-1]]
            norms.append(sums.max(axis=-1) - sums.min(axis=-1))
    else:
        assert kind in ("integral", "corner")
        for corner in itertools.product([False, True], repeat=ndim):
            sums = x
            for axis, far in zip(axes, corner, strict=True):
                sums = _running_sums(sums, axis, far).take(lines[axis], axis)
            high, low = sums.max(axis=axes), sums.min(axis=axes)
            norms.append(high - low if kind == "integral" else abs(sums).max(axis=axes))
    return np.array(norms, x.dtype).max(axis=0)


def _running_sums(x, axis, far):
    """At grid line i, the sum of the pixels before it, or of those after it if `far`."""
    if far:
        return np.flip(_running_sums(np.flip(x, axis), axis, far=False), axis)
    return np.concatenate([np.zeros_like(x.take([0], axis)), x.cumsum(axis)], axis)


def _widen(x):
    x = np.asarray(x)
    if x.dtype.kind == "f":
        return x.astype(np.longdouble)
    return x.astype(np.int64 if abs(x.astype(float)).sum() < 2.0**61 else object)


def _narrow(x):
    x = np.asarray(x)
    return (x.astype(np.float64) if x.dtype.kind == "f" else x)[()]

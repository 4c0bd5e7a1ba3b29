"""The distance at every placement of a template."""

from __future__ import annotations

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels.discrepancy.job import Job
from gpuweyl.discrepancy.engines import choose_engine
from gpuweyl.discrepancy.options import Cells
from gpuweyl.discrepancy.problem import pose_problem


@on_input_device
def discrepancy_map(
    image: Array,
    template: Array,
    *,
    normalize: str = "contrast",
    kind: str = "integral",
    cells: Cells = 1,
    probe_step: int = 1,
    mask: Array | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Array:
    """Measure the discrepancy between a template and every window of an image.

    To find the best placements, `find_template` and `find_all` are much faster.

    Parameters
    ----------
    image : array of shape (..., H, W)
    template : array of shape (..., h, w)
        Leading axes are batches, and broadcast against each other.
    normalize : {"contrast", "mean", "none"}, optional
        "mean" takes each window's and the template's own mean off, so brightness does not
        matter. "contrast" also divides by the standard deviation times the pixel count, so
        gain does not either; a flat window then counts as all zeros.
    kind : {"integral", "corner", "box"}, optional
        The norm; see `discrepancy_norm`.
    cells : int, one int per axis, or "auto", optional
        Cut the difference into this many cells along each axis, and add up their norms. 1 is
        the paper's norm; "auto" is what the searches use.
    probe_step : int, optional
        Read only every so many lines of each cell's partial sums, and the last. That gives a
        lower bound at every placement, faster.
    mask : boolean array of shape (h, w) or (..., h, w), optional
        True for the template's pixels that count.
    ndim : {1, 2, 3}, optional
        The number of spatial axes.
    channel_axis : int, optional
        The axis of colour channels. They share one deviation, and their norms are added.

    Returns
    -------
    array of shape (..., H - h + 1, W - w + 1)
        Entry ``[r, c]`` is the distance with the template's first pixel on ``image[r, c]``.
        Integers with ``normalize="none"`` give exact int64. Otherwise the map is float32,
        unless an input is float64 or an integer of 32 bits or more.

    Raises
    ------
    ValueError
        If the template does not fit, is flat under "contrast", or a used pixel is not finite.

    Examples
    --------
    The differences are (-1, -2), (-1, -1), (0, 0), (1, 0) and (1, -2):

    >>> discrepancy_map([0, 0, 1, 2, 2, 0], [1, 2], normalize="none", ndim=1)
    array([3, 2, 0, 1, 2])
    """
    problem = pose_problem(
        image,
        template,
        normalize=normalize,
        kind=kind,
        cells=cells,
        probe_step=probe_step,
        mask=mask,
        ndim=ndim,
        channel_axis=channel_axis,
    )

    def maps(job: Job) -> list[Array]:
        shape = -1, *job.form.placements[-ndim:]
        return [job.place.reshape(choose_engine(job).distances(), shape)]

    return problem.assemble((maps(job), slots) for job, slots in problem.jobs())[0]

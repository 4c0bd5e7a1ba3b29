"""Draw how the error of an image's approximations falls with their number of clusters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from gpuweyl._backend.checks import as_count
from gpuweyl.approximation import Approximations
from gpuweyl.plot._axes import finish, new_axes
from gpuweyl.plot._canvas import FAINT, INK, host_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_COUNTS = 4000  # on one curve; they are spread evenly along the logarithmic axis
_MOST_DOTS = 32


def approximations(
    results: Approximations | Mapping[str, Approximations],
    *,
    count: int | None = None,
    max_count: int | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the root mean square error σ against the number of clusters or segments.

    Parameters
    ----------
    results
        One result on any device, or several under their names for a legend.
    count
        A number of clusters to mark on each curve that reaches it.
    max_count
        Where the curves end. By default they are whole.
    title
        By default, "Error of the approximations".
    ax
        Axes to draw on instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    named = results if isinstance(results, Mapping) else {"": results}
    if not named or not all(isinstance(result, Approximations) for result in named.values()):
        raise TypeError(
            f"results is a {type(results).__name__}; pass what optimal, hierarchical or segments "
            "returned, or a dict of one or more of those"
        )
    marked = None if count is None else as_count("count", count)
    end = None if max_count is None else as_count("max_count", max_count)
    axes = new_axes(("clusters or segments", "σ"), 4.6) if ax is None else ax
    for name, result in named.items():
        sigmas = host_array("results", result.sigmas)[:end]
        counts = np.unique(np.rint(np.geomspace(1, len(sigmas), _MOST_COUNTS)).astype(np.intp))
        style = ".-" if len(counts) <= _MOST_DOTS else "-"
        (line,) = axes.plot(counts, sigmas[counts - 1], style, label=name, linewidth=1.3)
        if marked is not None and marked <= len(sigmas):
            axes.plot(marked, sigmas[marked - 1], "o", color=line.get_color(), markeredgecolor=INK)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter(lambda x, _: _minor_label(x, axes.get_xlim()[1]))
    axes.set_ylim(bottom=0)
    axes.grid(color=FAINT, alpha=0.25, linewidth=0.5)
    if isinstance(results, Mapping):
        axes.legend(frameon=False, fontsize=9, loc="upper right")
    return finish(axes, "Error of the approximations" if title is None else title)


def _minor_label(count: float, last: float) -> str:
    """A short axis would otherwise show only 1 and 10."""
    return f"{count:.0f}" if count >= 1 and last < 100 and f"{count:.0f}"[0] in "235" else ""

"""Line up the leaves of a tree of merges so that every cluster is a run."""

from gpuweyl._kernels.disjoint_sets import root_of
from gpuweyl._kernels.portable import Buffer, address, prefetch

_AHEAD = 12


def line_up(pairs: Buffer, links: Buffer, positions: Buffer, births: Buffer) -> None:
    """Each merge puts one run behind another. It overwrites `pairs` and the (leaves, 2) `links`."""
    leaves, heads = len(positions), links[:, 0]
    for leaf in range(leaves):
        links[leaf, 0], links[leaf, 1] = leaf, 1  # a run's first leaf, and its length
    for step in range(leaves - 1):
        for side in range(2):
            prefetch(address(links, pairs[min(step + _AHEAD, leaves - 2), side]), 0)
        one, other = root_of(heads, pairs[step, 0]), root_of(heads, pairs[step, 1])
        first, second = min(one, other), max(one, other)
        pairs[step, 0], pairs[step, 1], heads[second] = first, second, first
        positions[second] = links[first, 1]
        links[first, 1] += links[second, 1]
    positions[0], births[0] = 0, 1
    for step in range(leaves - 2, -1, -1):
        positions[pairs[step, 1]] += positions[pairs[step, 0]]
        births[positions[pairs[step, 1]]] = leaves - step

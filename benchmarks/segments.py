"""Connected segments beside higra's Ward tree, their growth with size, and the gain of refining."""

from functools import partial

import numpy as np
from skimage import data

from benchmarks.harness import Trial
from benchmarks.survey._table import Job, header, print_rows
from benchmarks.survey.approximation import ward_tree
from gpuweyl._backend.arrays import to_host
from gpuweyl.approximation import segments

COUNTS = np.array([10, 100, 1000])
in_colour = partial(segments, channel_axis=-1)


def run(bench):
    side = 128 if bench.quick else 512
    photograph = data.astronaut()[:side, :side]
    header(bench)
    sizes, make = {f"{side}²": photograph}, partial(_trial, bench)
    print_rows(bench, [Job("`segments`, colour", "higra's Ward tree", sizes, make)])

    image, found = bench.put(photograph), []
    in_colour(image[:16, :16], refine=True)  # compiles
    seconds = bench.seconds(lambda: found.append(in_colour(image, refine=True)))
    ratios = to_host(found[0].errors)[COUNTS - 1] / to_host(in_colour(image).errors)[COUNTS - 1]
    print()
    bench.row("Refining, s", *(f"Error over plain merging's at {g:,}" for g in COUNTS))
    bench.row(*["---"] * 4)
    bench.row(f"{seconds:.2f}", *(f"{ratio:.3f}" for ratio in ratios))

    print()
    sides = side, round(side * 10**0.5)
    bench.row("Picture", *(f"{each}², s" for each in sides), "Ratio")
    bench.row(*["---"] * 4)
    for make in _noise, _flat, _dots:
        small, large = (bench.seconds(partial(in_colour, bench.put(make(n)))) for n in sides)
        bench.row(make.__name__[1:], f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}")


def _trial(bench, photograph):
    """Without ties there is one greedy order, so the two hierarchies can be compared."""
    image = photograph + np.random.default_rng(0).random(photograph.shape)

    def check(ours, theirs):
        if theirs is not None:
            tree, increments = theirs
            errors = np.cumsum(increments[tree.num_leaves() - 1 :])[::-1]
            np.testing.assert_allclose(to_host(ours.errors)[COUNTS - 1], errors[COUNTS - 1], 1e-6)

    return Trial(partial(in_colour, bench.put(image)), partial(ward_tree, image), check)


def _noise(side):
    return np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)


def _flat(side):
    return np.zeros((side, side, 3), np.uint8)


def _dots(side):
    """One region that touches a quarter of all pixels."""
    image = _flat(side)
    image[::2, ::2] = 200 + _noise(side)[::2, ::2] // 16
    return image

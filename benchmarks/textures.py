"""Texture features beside scikit-image's local binary patterns."""

from functools import partial

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.feature import local_binary_pattern

from benchmarks.harness import Trial
from gpuweyl import texture
from gpuweyl._backend.arrays import to_host

RINGS = (8, 1), (16, 2), (24, 3)


def run(bench):
    plates = _plates(bench)
    tiles = cut(plates, 3)[:36]
    bench.header()
    for rings in RINGS, RINGS[:2]:
        ours = partial(texture.features, bench.put(tiles))
        trial = Trial(ours, partial(patterns, tiles, rings), _no_more_errors)
        work = f"`features`, {len(tiles)} tiles of {tiles.shape[1]}²"
        bench.compare(work, f"uniform LBP, {len(rings)} radii", [trial])

    print()
    bench.row("Leave-one-out errors", "Tiles", "gpuweyl", "C2 alone", "LBP, 3 radii, χ²")
    bench.row(*["---"] * 5)
    for name, images, grid in _experiments(plates)[: 1 if bench.quick else None]:
        tiles = cut(images, grid)
        ours = [texture.features(bench.put(tiles), kind=kind) for kind in ("full", "c2")]
        counts = [leave_one_out_errors(rows, "l1", grid) for rows in ours]
        bench.row(
            name, len(tiles), *counts, leave_one_out_errors(patterns(tiles, RINGS), "chi2", grid)
        )
    print(f"\n```text\n{texture.compare_metrics(bench.put(plates))}\n```")


def _plates(bench):
    if bench.data:
        paths = sorted((bench.data / "textures").glob("*.gif"))
        return np.stack([np.asarray(Image.open(path).convert("L")) for path in paths])
    return np.stack([load()[:384, :384] for load in (data.brick, data.grass, data.gravel)])


def _experiments(plates):
    noise = np.random.default_rng(0).normal(0, 5, plates.shape)
    blurred = ndimage.gaussian_filter(plates, (0, 1, 1))
    return [
        ("3 × 3 tiles", plates, 3),
        ("2 × 2 tiles", plates, 2),
        ("4 × 4 tiles", plates, 4),
        ("3 × 3, noise of σ = 5", np.clip(plates + noise, 0, 255).astype(np.uint8), 3),
        ("3 × 3, blur of σ = 1", blurred, 3),
        ("3 × 3, blurred and halved", blurred[:, ::2, ::2], 3),
    ]


def cut(images, grid):
    side = images.shape[1] // grid
    return images.reshape(-1, grid, side, grid, side).swapaxes(2, 3).reshape(-1, side, side)


def patterns(tiles, rings):
    def histogram(tile, points, radius):
        codes = local_binary_pattern(tile, points, radius, "uniform").astype(np.intp)
        return np.bincount(codes.ravel(), minlength=points + 2) / tile.size

    return np.array([np.concatenate([histogram(tile, *ring) for ring in rings]) for tile in tiles])


def leave_one_out_errors(rows, metric, grid):
    table = to_host(texture.distances(rows, metric=metric))
    np.fill_diagonal(table, np.inf)
    return int(np.sum(table.argmin(axis=1) // grid**2 != np.arange(len(table)) // grid**2))


def _no_more_errors(ours, theirs):
    assert leave_one_out_errors(ours, "l1", 3) <= leave_one_out_errors(theirs, "chi2", 3)

"""Thresholds beside ckwrap's and scikit-image's, and how close hierarchies come to the optimum."""

from functools import partial

import cv2
import numpy as np
from PIL import Image
from skimage import data
from skimage.filters import threshold_multiotsu

from benchmarks.harness import Trial
from benchmarks.survey._table import Job, header, print_rows
from benchmarks.survey.approximation import ckwrap_thresholds, no_worse
from gpuweyl import approximation
from gpuweyl._backend.arrays import to_host


def run(bench):
    rng, camera = np.random.default_rng(0), data.camera()
    floats = camera + rng.random(camera.shape)

    def job(image, count, peer, rival):
        ours = partial(approximation.thresholds, bench.put(image), count)
        trial = Trial(ours, partial(rival, image, count), partial(no_worse, image))
        work = f"`thresholds`, {image.dtype}, {count} classes"
        return Job(work, peer, {"512²": None}, lambda _: trial)

    jobs = (
        job(camera, 8, "`np.bincount` + ckwrap", ckwrap_thresholds),
        job((floats * 256).astype(np.uint16), 8, "`np.bincount` + ckwrap", ckwrap_thresholds),
        job(floats, 8, "`np.unique` + ckwrap", ckwrap_thresholds),
        job(camera, 4 if bench.quick else 5, "scikit-image", threshold_multiotsu),
    )
    header(bench)
    print_rows(bench, jobs)
    _growth(bench, rng)
    _quality(bench)


def _growth(bench, rng):
    """The hardest case: noise makes every colour distinct."""
    times = []
    for side in (16, 128, 405) if bench.quick else (16, 512, 1619):  # the first may compile
        noise = 2 * rng.standard_normal((side, side, 3), np.float32)
        image = bench.put(np.clip(cv2.resize(data.astronaut(), (side, side)) + noise, 0, 255))
        times.append(bench.seconds(partial(approximation.hierarchical, image, channel_axis=-1)))
    _, small, large = times
    print(f"\n`hierarchical`, float32 colour: {small:.2f} s")
    print(f"Ten times the pixels: {large / small:.1f}× the time")


def _quality(bench):
    names = "camera", "coins", "moon", "text", "page", "brick", "grass", "gravel"
    sets = {"scikit-image's": [getattr(data, name)() for name in names]}
    if bench.data:
        paths = sorted(bench.data.glob("bsds/*.jpg"))
        sets["BSDS"] = [np.asarray(Image.open(path).convert("L")) for path in paths]
    print("\nHierarchical over optimal error:\n")
    bench.row("Grey photographs", "2 to 10 clusters", "Worst image", "11 to 64 clusters")
    bench.row(*["---"] * 4)
    for name, images in sets.items():
        ratios = np.array([_ratios(bench.put(image)) for image in images])
        first = ratios[:, :9].mean(axis=1)
        figures = first.mean(), first.max(), ratios[:, 9:].mean()
        bench.row(f"{name}, {len(images)}", *(f"{figure:.3f}" for figure in figures))


def _ratios(image):
    errors = to_host(approximation.hierarchical(image).errors)
    assert (np.diff(errors, 2) >= -1e-14 * errors[:-2]).all()
    return errors[1:64] / to_host(approximation.optimal(image, 64).errors)[1:]

"""`find_defects`: what it finds, how faint a defect may be, and how long it takes."""

import cv2
import numpy as np
import skimage.data
from scipy import ndimage
from skimage import draw

import gpuweyl as gw
from benchmarks import parts
from benchmarks.harness import Trial
from gpuweyl._backend.arrays import to_host

RADII = (1.6, 2.3, 3.3, 5, 8)  # of discs with 9, 21, 37, 69 and 193 pixels


def run(bench):
    for table in _found, _smallest, _scores, _speed:
        table(bench, np.random.default_rng(1))
        print()


def opened_difference(master, test, side=4):
    """The usual method, with the opening that does best on the boards."""
    change = cv2.absdiff(master, test)
    change = cv2.cvtColor(change, cv2.COLOR_RGB2GRAY) if change.ndim == 3 else change
    binary = cv2.compare(change, 127, cv2.CMP_GT)
    opened = cv2.morphologyEx(binary, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    return cv2.connectedComponentsWithStats(opened)[2][1:, :4]


def aligned_by_ecc(master, test):
    """OpenCV's rigid alignment on copies as small as gpuweyl's, with no lighting or field."""
    scale = 0.5 ** max(int(np.log2(max(master.shape) / 320)), 0)
    small = (
        cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for image in (master, test)
    )
    greys = (np.float32(cv2.cvtColor(a, cv2.COLOR_RGB2GRAY) if a.ndim == 3 else a) for a in small)
    matrix = cv2.findTransformECC(*greys, np.eye(2, 3, dtype=np.float32), cv2.MOTION_EUCLIDEAN)[1]
    matrix[:, 2] /= scale
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(test, matrix, master.shape[1::-1], flags=flags)


def _boxes(bench, part):
    return to_host(gw.find_defects(bench.put(part.master), bench.put(part.test)).boxes)


def _found(bench, rng):
    bench.row("Parts", "Defects", "Missed", "False alarms", "F1", "Opened difference")
    bench.row(*["---"] * 6)
    scenes = parts.photographs() * (1 if bench.quick else 5)
    sets = {"Photographs and textures": [parts.photographed(scene, rng) for scene in scenes]}
    if bench.data:
        sets["Boards"] = list(parts.boards(bench.data / "pcb"))
        sets["Boards, master moved"] = list(parts.boards(bench.data / "pcb", rng))
    once, other = parts.photographs(), np.random.default_rng(2)
    sets["Scratches of contrast 25"] = [
        parts.photographed(scene, other, 6, 2, (25, 25), scratches=1) for scene in once
    ]
    sets["JPEG of quality 60"] = [
        parts.Part(*(parts.as_jpeg(image, 60) for image in part[:2]), part.boxes)
        for part in (parts.photographed(scene, other, noise=2) for scene in once)
    ]
    for name, chosen in sets.items():
        hits, false, missed = sum(parts.counts(_boxes(bench, p), p.boxes) for p in chosen)
        peer = max(
            parts.f1(*sum(parts.counts(opened_difference(*p[:2], side), p.boxes) for p in chosen))
            for side in range(2, 7)
        )
        bench.row(
            f"{name}, {len(chosen)}",
            hits + missed,
            missed,
            false,
            f"{parts.f1(hits, false, missed):.3f}",
            f"{peer:.3f}",
        )
    clean = (parts.photographed(scene, rng, 0) for scene in scenes * 3)
    passed = [gw.find_defects(bench.put(p.master), bench.put(p.test)).passed for p in clean]
    print(f"\n{sum(passed)} of {len(passed)} clean parts passed.")


def _smallest(bench, rng):
    contrasts, scene = (10, 20, 40, 80), skimage.data.camera()
    bench.row("Smallest spot found 9 times in 10, pixels", *(f"Contrast {c}" for c in contrasts))
    bench.row(*["---"] * 5)

    def is_found(noise, contrast, radius):
        part = parts.photographed(scene, rng, 30, noise, (contrast,) * 2, (radius,) * 2, 0)
        return parts.counts(_boxes(bench, part), part.boxes)[0] >= 27

    for noise in (2, 10) if bench.quick else (1, 2, 5, 10):
        radii = (next((r for r in RADII if is_found(noise, c, r)), None) for c in contrasts)
        bench.row(f"σ = {noise}", *(len(draw.disk((0, 0), r)[0]) if r else "–" for r in radii))


def _scores(bench, rng):
    """In 8 × 8 windows of white noise: the contrast at which half of the defects are found."""
    noise = rng.normal(size=(2000 if bench.quick else 20_000, 10, 10))
    binomial = np.outer([1, 2, 1], [1, 2, 1])[None] / 16

    def smoothed(x):
        return abs(ndimage.correlate(x, binomial)[:, 1:-1, 1:-1]).max(axis=(1, 2))

    scores = {
        "Largest difference": lambda x: abs(x[:, 1:-1, 1:-1]).max(axis=(1, 2)),
        "Largest smoothed difference": smoothed,
        "Discrepancy": lambda x: gw.discrepancy_norm(x[:, 1:-1, 1:-1], ndim=2),
        "Sum": lambda x: abs(x[:, 1:-1, 1:-1].sum(axis=(1, 2))),
    }
    shapes = {"3 × 3 spot": np.s_[3:6, 3:6], "Scratch": (np.arange(10),) * 2, "Stain": np.s_[:, :]}
    bench.row("Contrast needed, in σ, at one false window in 1,000", *shapes)
    bench.row(*["---"] * 4)
    for name, score in scores.items():
        limit, needed = np.quantile(score(noise), 0.999), []
        for where in shapes.values():
            shape, contrasts = np.zeros((10, 10)), np.geomspace(0.2, 8, 60)
            shape[where] = 1
            medians = [np.median(score(noise[:400] + c * shape)) for c in contrasts]
            needed.append(f"{np.interp(limit, medians, contrasts):.1f}")
        bench.row(name, *needed)


def _speed(bench, rng):
    bench.header()
    grey, colour = skimage.data.camera(), skimage.data.astronaut()
    for name, scene, size in (
        ("640²", grey, (640, 640)),
        ("640², colour", colour, (640, 640)),
        ("12 megapixels", grey, (4000, 3000)),
    )[: 2 if bench.quick else None]:
        part = parts.photographed(
            cv2.resize(scene, size, interpolation=cv2.INTER_CUBIC), rng, noise=2
        )
        bench.compare(f"{name}, master prepared", "ECC and a difference", [_trial(bench, part)])
    if bench.data:
        trials = (_trial(bench, part) for part in list(parts.boards(bench.data / "pcb", rng))[::4])
        bench.compare("Boards, master prepared", "ECC and a difference", trials)


def _trial(bench, part):
    inspector, test = gw.Inspector(bench.put(part.master)), bench.put(part.test)

    def peer():
        return opened_difference(part.master, aligned_by_ecc(part.master, part.test))

    def check(found, _):
        assert parts.f1(*parts.counts(to_host(found.boxes), part.boxes)) > 0.7

    return Trial(lambda: inspector.check(test), peer, check)

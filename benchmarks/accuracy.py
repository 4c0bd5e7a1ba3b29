"""How often a 48² patch is found within 3 px, and how well to a fraction of a pixel."""

import cv2
import numpy as np
from scipy import ndimage

import gpuweyl as gw
from benchmarks import peers
from benchmarks.pictures import OTHERS, SQUARE, grey, noisy, patch, photograph
from gpuweyl._backend.arrays import to_host

SIZE = 48
LEAST_DEVIATION = 10


def run(bench):
    count = 10 if bench.quick else 600
    conditions = {**(_real_conditions(bench.data) if bench.data else {}), **SYNTHETIC}
    bench.row("Patches found, %", "gpuweyl", "`cells=1`", "NCC")
    bench.row(*["---"] * 4)
    rates = []
    for name, make in conditions.items():
        rng = np.random.default_rng(0)
        rates.append(100 * np.mean([_hits(bench, *make(rng)) for _ in range(count)], axis=0))
        bench.row(name, *(f"{rate:.1f}" for rate in rates[-1]))
    bench.row("Mean", *(f"{rate:.1f}" for rate in np.mean(rates, axis=0)))
    print()
    bench.row("Median sub-pixel error, px", "gpuweyl", "NCC with a parabola")
    bench.row(*["---"] * 3)
    for sigma in 0, 2, 10:
        rng = np.random.default_rng(0)
        errors = [_subpixel_errors(bench, rng, sigma) for _ in range(count // 3)]
        bench.row(f"σ = {sigma}", *(f"{error:.3f}" for error in np.median(errors, axis=0)))


def _find(bench, image, template, **options):
    return gw.find_template(bench.put(image), bench.put(template), **options)


def _hits(bench, image, template, truth):
    ours = (to_host(_find(bench, image, template, cells=cells).position) for cells in ("auto", 1))
    positions = *ours, peers.opencv_position(image, template)
    return [np.hypot(*np.subtract(position, truth)) <= 3 for position in positions]


def _subpixel_errors(bench, rng, sigma):
    scene, template, corner = _cut(rng)
    shift = rng.uniform(-0.5, 0.5, 2)
    image = noisy(ndimage.shift(scene.astype(float), shift, order=3, mode="reflect"), sigma, rng)
    scores = np.pad(peers.opencv_map(image, template), 1, mode="reflect")
    y, x = peers.opencv_position(image, template)
    lines = scores[y : y + 3, x + 1], scores[y + 1, x : x + 3]
    fitted = np.add((y, x), [(a - c) / (2 * (a - 2 * b + c) - 1e-12) for a, b, c in lines])
    ours = to_host(_find(bench, image, template).subpixel)
    return [np.hypot(*(found - corner - shift)) for found in (ours, fitted)]


def _cut(rng):
    scene = photograph(rng.choice(SQUARE + OTHERS))[:512, :512]
    return scene, *patch(scene, SIZE, rng, LEAST_DEVIATION)


def _spoiled(spoil):
    def make(rng):
        scene, template, truth = _cut(rng)
        return spoil(scene, truth, rng), template, truth

    return make


def _salt_and_pepper(scene, _, rng):
    extremes = 255 * rng.integers(0, 2, scene.shape, dtype=np.uint8)
    return np.where(rng.random(scene.shape) < 0.1, extremes, scene)


def _rotated(scene, corner, _):
    centre = [at + (SIZE - 1) / 2 for at in corner[::-1]]
    turn = cv2.getRotationMatrix2D(centre, 8, 1)
    return cv2.warpAffine(scene, turn, scene.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def _quarter_hidden(scene, corner, rng):
    hidden, (y, x) = scene.copy(), corner + rng.integers(0, 2, 2) * (SIZE // 2)
    hidden[y : y + SIZE // 2, x : x + SIZE // 2] = patch(_cut(rng)[0], SIZE // 2, rng, 0)[0]
    return hidden


SYNTHETIC = {
    "Noise, σ = 25": _spoiled(lambda scene, _, rng: noisy(scene, 25, rng)),
    "Blur, σ = 3": _spoiled(lambda scene, *_: cv2.GaussianBlur(scene, (0, 0), 3)),
    "10% salt and pepper": _spoiled(_salt_and_pepper),
    "Rotation by 8°": _spoiled(_rotated),
    "A quarter hidden": _spoiled(_quarter_hidden),
}


def _real_conditions(data):
    def read(*parts):
        return grey(gw.io.read_image(data.joinpath(*parts)))

    first, darker = read("oxford/leuven/img1.png"), []
    for number in 2, 4, 6:
        storage = cv2.FileStorage(data / f"oxford/leuven/H1to{number}p.xml", cv2.FILE_STORAGE_READ)
        darker.append(
            (read(f"oxford/leuven/img{number}.png"), storage.getFirstTopLevelNode().mat())
        )
    stereo = [
        [read("middlebury", name, f"{file}.png") for file in ("im2", "im6", "disp2")] + [scale]
        for name, scale in (("tsukuba", 16), ("cones", 4))
    ]

    def falling_light(rng):
        image, homography = darker[rng.integers(len(darker))]
        template, (y, x) = patch(first, SIZE, rng, LEAST_DEVIATION)
        mapped = homography @ [x + (SIZE - 1) / 2, y + (SIZE - 1) / 2, 1]
        return image, template, mapped[1::-1] / mapped[2] - (SIZE - 1) / 2

    def stereo_pair(rng):
        left, right, disparities, scale = stereo[rng.integers(len(stereo))]
        template, (y, x) = patch(left, SIZE, rng, LEAST_DEVIATION)
        under = disparities[y : y + SIZE, x : x + SIZE]
        return right, template, (y, x - np.median(under[under > 0]) / scale)

    def in_view(make):
        def again(rng):
            while True:
                image, _, truth = case = make(rng)
                if all(0 <= at <= size - SIZE for at, size in zip(truth, image.shape, strict=True)):
                    return case

        return again

    return {
        "Falling light (Oxford)": in_view(falling_light),
        "Stereo (Middlebury)": in_view(stereo_pair),
    }

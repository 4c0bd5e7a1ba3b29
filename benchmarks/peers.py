"""What users would run instead."""

import array_api_compat
import cv2
import numpy as np


def opencv_map(image, template, mask=None):
    return cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED, mask=mask)


def opencv_position(image, template, mask=None):
    return cv2.minMaxLoc(opencv_map(image, template, mask))[3][::-1]


def fft_positions(frames, template):
    """Normalised cross-correlation of a whole batch by float32 FFTs, for any array namespace."""
    xp = array_api_compat.array_namespace(frames)
    (count, height, width), (rows, columns) = frames.shape, template.shape
    pixels, centred = xp.astype(frames, xp.float32) - 128, xp.astype(template, xp.float32)
    centred = centred - xp.mean(centred)

    def spectrum(values):
        return xp.fft.rfftn(values, s=(height, width), axes=(-2, -1))

    def correlate(transformed, kernel):
        full = xp.fft.irfftn(
            transformed * xp.conj(spectrum(kernel)), s=(height, width), axes=(1, 2)
        )
        return full[:, : height - rows + 1, : width - columns + 1]

    transformed, box = spectrum(pixels), xp.ones_like(centred)
    spread = correlate(spectrum(pixels * pixels), box) - correlate(transformed, box) ** 2 / (
        rows * columns
    )
    scores = correlate(transformed, centred) / xp.sqrt(xp.maximum(spread, float(rows * columns)))
    best = xp.argmax(xp.reshape(scores, (count, -1)), axis=1)
    return xp.stack([best // scores.shape[2], best % scores.shape[2]], axis=1)


def as_opencv(image):
    """OpenCV matches only uint8 and float32."""
    return image if image.dtype == np.uint8 else image.astype(np.float32)


def opencv_shifts(reference, frames):
    return [cv2.phaseCorrelate(frame, reference)[0][::-1] for frame in frames]


def fft_shifts(reference, frames):
    """Phase correlation of a whole batch with a parabola at the peak, for any array namespace."""
    xp, (count, *shape) = array_api_compat.array_namespace(frames), frames.shape
    first, second = (
        xp.fft.rfftn(xp.astype(x, xp.float32), axes=(-2, -1)) for x in (reference, frames)
    )
    product = first * xp.conj(second)
    surface = xp.fft.irfftn(product / (xp.abs(product) + 1e-9), s=shape, axes=(1, 2))
    surface = xp.reshape(surface, (count, -1))
    peak, shifts = xp.argmax(surface, axis=1, keepdims=True), []
    for size, stride in zip(shape, (shape[1], 1), strict=True):
        at = peak // stride % size
        a, b, c = (
            xp.take_along_axis(surface, peak + ((at + i) % size - at) * stride, axis=1)
            for i in (-1, 0, 1)
        )
        shifts.append((at + size // 2) % size - size // 2 + (a - c) / (2 * (a - 2 * b + c)))
    return xp.concat(shifts, axis=1)

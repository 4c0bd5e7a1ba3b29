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

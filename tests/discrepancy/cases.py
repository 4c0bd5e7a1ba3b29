"""Option combinations that between them reach every kernel variant's code.

Each combination is compiled apart, so the list is short and the data within one is varied.
"""

from dataclasses import dataclass, field

import numpy as np
import pytest

from tests import oracle


@dataclass(frozen=True)
class Case:
    dtype: str
    options: dict = field(default_factory=dict)
    ndim: int = 2
    channels: int = 0
    masked: bool = False
    template_dtype: str | None = None

    def draw(self, seed):
        """An image, a template and options: from absent, through noisy, to an exact copy."""
        rng = np.random.default_rng(seed)
        least, most, room = {1: (9, 40, 200), 2: (9, 24, 40), 3: (3, 7, 9)}[self.ndim]
        shape = rng.integers(least, most, self.ndim)
        size = shape + rng.integers(0, room, self.ndim)
        channels = (self.channels,) if self.channels else ()
        scene = rng.normal(size=(*size, *channels))
        for axis in range(self.ndim * (seed % 2)):
            scene = scene.cumsum(axis)
        scene = (scene - scene.min()) / np.ptp(scene)
        if seed % 5 == 4:
            scene[: size[0] // 2] = 0.25
        corner = rng.integers(0, size - shape + 1)
        part = scene[tuple(slice(c, c + n) for c, n in zip(corner, shape, strict=True))]
        part = (part + rng.normal(size=part.shape) * [0, 0.02, 0.2, 5][seed % 4]).clip(0, 1)
        options = {"cells": 3, "ndim": self.ndim, **self.options}
        if self.channels:
            options["channel_axis"] = -1
        if self.masked:
            options["mask"] = rng.random(shape) < 0.7
        if np.ptp(part) == 0:
            part.flat[::2] = 1
        return _scaled(scene, self.dtype), _scaled(part, self.template_dtype or self.dtype), options


def _scaled(values, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return (values * 7 - 2).astype(dtype)
    low, high = max(np.iinfo(dtype).min, -(2**40)), min(np.iinfo(dtype).max, 2**40)
    return np.round(low + values * (high - low)).astype(dtype)


CASES = {
    "uint8": Case("u1"),
    "uint8-one-cell": Case("u1", {"cells": 1}),
    "uint8-raw": Case("u1", {"normalize": "none", "cells": 1}),
    "uint16-colour-corner": Case("u2", {"kind": "corner", "cells": (2, 4)}, channels=3),
    "int16-mean-signal": Case("i2", {"normalize": "mean", "cells": 6}, ndim=1),
    "float32": Case("f4"),
    "float64-raw-colour": Case("f8", {"normalize": "none", "cells": 2}, channels=3),
    "uint8-masked": Case("u1", masked=True, template_dtype="f4"),
    "int64-raw-masked": Case("i8", {"normalize": "none", "cells": 1}, masked=True),
    "float32-volume": Case("f4", {"cells": 2}, ndim=3),
    # "box" searches are guided by the kernels of "corner", so this shares those of a case above.
    "uint16-colour-box": Case("u2", {"kind": "box", "cells": (2, 4)}, channels=3),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def on(backend, options):
    """The options with their mask on the backend."""
    return {key: backend.put(value) if key == "mask" else value for key, value in options.items()}


def expected_map(image, template, *, ndim=2, channel_axis=None, **options):
    if channel_axis is not None:
        image, template = (np.moveaxis(x, channel_axis, 0) for x in (image, template))
    assert image.ndim == ndim + (channel_axis is not None)
    return oracle.discrepancy_map(image, template, colour=channel_axis is not None, **options)


def expected_norm(template, **options):
    return expected_map(np.zeros_like(template), template, **options).flat[0]


def assert_map_equal(found, expected, scale):
    """Integers exactly; floats to their own precision, relative to the template's norm."""
    assert found.shape == expected.shape
    if expected.dtype.kind == "i":
        assert found.dtype == np.int64
        np.testing.assert_array_equal(found, expected)
    else:
        tolerance = 2e-6 if found.dtype == np.float32 else 1e-12
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * scale)

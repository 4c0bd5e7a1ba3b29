import sys
from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure

import gpuweyl as gw
from gpuweyl import plot

IMAGE = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)
TEMPLATE = IMAGE[5:17, 30:46]


@pytest.fixture(scope="module")
def found():
    return gw.find_template(IMAGE, TEMPLATE)


def test_outline_follows_the_pixel_edges(backend, found):
    moved = gw.Match(*map(backend.put, vars(found).values()))
    figure = plot.match(backend.put(IMAGE), moved, template=backend.put(TEMPLATE))
    main, _, close_up = figure.axes
    for axes in (main, close_up):
        outline = axes.patches[-1].get_xy()
        assert [*outline.min(axis=0), *outline.max(axis=0)] == pytest.approx(
            [29.5, 4.5, 45.5, 16.5]
        )
    assert main.get_title("left") == "Match at x = 30, y = 5"


@pytest.mark.parametrize("copies", [0, 3])
def test_several_matches(copies):
    image = np.tile(IMAGE, (copies, 1)) if copies else IMAGE[20:]
    figure = plot.match(image, gw.find_all(image, TEMPLATE, min_score=0.9), template=TEMPLATE)
    figure.savefig(BytesIO())
    assert len(figure.axes[0].texts) == copies


@pytest.mark.parametrize(
    "image",
    [
        IMAGE > 100,
        np.dstack([IMAGE * np.uint16(16)] * 3),
        np.where(IMAGE > 9, IMAGE / 255, np.nan).astype(np.float16),
        np.zeros(IMAGE.shape, np.int32),
    ],
)
def test_any_dtype_is_shown_within_range(found, image):
    shown = plot.match(image, found).axes[0].images[0].get_array()[..., :3]
    assert (shown.min(), shown.max()) == (0, 1 if image.any() else 0)


def test_large_image_is_shrunk_but_keeps_its_coordinates(found):
    axes = plot.match(np.full((41, 5001, 3), 51, np.uint8), found).axes[0]
    assert axes.images[0].get_array().shape[1] <= 1600
    np.testing.assert_allclose(axes.images[0].get_array()[..., :3], 0.2, rtol=1e-6)
    assert (axes.get_xlim(), axes.get_ylim()) == ((-0.5, 5000.5), (40.5, -0.5))


def test_own_axes_title_and_doubt(found):
    axes = Figure().add_subplot()
    assert plot.match(IMAGE, found, ax=axes, title="$^$", min_score=2) is axes.figure
    axes.figure.savefig(BytesIO())
    assert axes.patches[-1].get_linestyle() == "--"


def test_bad_arguments(found):
    with pytest.raises(ValueError, match=r"image has shape \(2, 40, 60\)"):
        plot.match(np.stack([IMAGE] * 2), found)
    with pytest.raises(ValueError, match="template or ax"):
        plot.match(IMAGE, found, template=TEMPLATE, ax=Figure().add_subplot())
    with pytest.raises(ValueError, match="outside image"):
        plot.match(IMAGE[:, :9], found, template=TEMPLATE)


def test_missing_extra_is_named(found, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(ImportError, match=r"gpuweyl\[cli\]"):
        plot.match(IMAGE, found)

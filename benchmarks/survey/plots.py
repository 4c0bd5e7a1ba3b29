"""Figures, drawn to pixels, beside the barest Matplotlib call that shows the same data."""

from functools import partial

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import gpuweyl as gw
from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, picture
from benchmarks.survey._table import Job

COUNTS = {"100": 100, "10,000": 10_000, "100,000": 100_000}


def jobs(bench):
    yield Job("`plot.match`", "`imshow`", SHAPES, _match)
    yield Job("`plot.objects`", "`imshow`", SHAPES, _objects)
    yield Job("`plot.clusters`", "`scatter`", COUNTS, _clusters)
    yield Job("`plot.graph`", "`LineCollection`", COUNTS, _graph)


def _match(shape):
    image = picture(shape, colour=True)
    match = gw.find_template(image, image[20:52, 20:52], channel_axis=-1)
    return _trial(partial(gw.plot.match, image, match), lambda axes: axes.imshow(image))


def _objects(shape):
    labels = gw.extract_objects(picture(shape) > 200, max_gap=0)
    return _trial(partial(gw.plot.objects, labels), lambda axes: axes.imshow(labels))


def _clusters(count):
    points = np.random.default_rng(0).random((count, 2))
    labels = (8 * points[:, 0]).astype(int)
    ours = partial(gw.plot.clusters, points, labels)
    return _trial(ours, lambda axes: axes.scatter(*points.T, c=labels))


def _graph(count):
    points = np.random.default_rng(0).random((count, 2))
    graph = gw.graph.knn_graph(points, 3)
    ends = np.transpose(graph.nonzero())
    strokes = points[ends[ends[:, 0] < ends[:, 1]]]
    ours = partial(gw.plot.graph, points, graph)
    return _trial(ours, lambda axes: axes.add_collection(LineCollection(strokes)))


def _trial(ours, draw):
    def bare():
        figure = Figure((7.2, 6.2), dpi=120)
        draw(figure.add_subplot())
        return _pixels(figure)

    return Trial(lambda: _pixels(ours()), bare, _not_blank)


def _pixels(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def _not_blank(ours, _):
    inside = ours[100:-100, 150:-100]
    assert (inside != 255).any(axis=-1).mean() > 0.005

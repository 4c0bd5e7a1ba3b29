import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skimage import data

from gpuweyl import plot
from gpuweyl.texture import classify, classify_rows, compare_metrics, features

PLATES = np.stack([data.brick(), data.grass(), data.gravel()])
SMALL = PLATES[:, :40, :40]


def test_textures_are_recognised_in_other_places_sizes_and_light(backend):
    train, test = backend.put(PLATES[:, :96, :96]), backend.put(PLATES[::-1, -80:, -110:] / 2 + 9)
    assert backend.get(classify(train, backend.put([7, -1, 3]), test)).tolist() == [3, -1, 7]


def test_labels_may_be_strings():
    assert classify(SMALL, ["brick", "grass", "gravel"], SMALL[1]) == "grass"


@pytest.mark.parametrize("k", [1, 4])
def test_votes_and_their_ties(backend, k, spare_memory):
    spare_memory(12_000)
    rng = np.random.default_rng(0)
    train, labels, test = (rng.integers(4, size=shape) for shape in ((30, 3), 30, (25, 3)))
    nearest = labels[cdist(test, train, "cityblock").argsort(axis=1, stable=True)[:, :k]]
    expected = [max(votes, key=votes.count) for votes in nearest.tolist()]
    found = classify_rows(backend.put(train), labels, backend.put(test), k=k)
    assert backend.get(found).tolist() == expected


def test_ranking_is_by_leave_one_out_accuracy(backend):
    corners = [(y, x) for y in (0, 32, 64) for x in (0, 33, 66)]
    # Two of the classes are grass, so that there are errors to count.
    plates = np.stack([PLATES[1, :98, :100], PLATES[1, -98:, -100:], PLATES[2, :98, :100]])
    rows = features([plate[y : y + 32, x : x + 33] for plate in plates for y, x in corners])
    expected = {}
    for metric, name in ("l1", "cityblock"), ("linf", "chebyshev"):
        table = cdist(rows, rows, name) + np.diag(np.full(27, np.inf))
        expected[metric] = np.mean(table.argmin(axis=1) // 9 == np.arange(27) // 9)
    ranking = compare_metrics(backend.put(plates), metrics=list(expected))
    assert dict(zip(ranking.metrics, ranking.accuracies, strict=True)) == expected
    assert ranking.accuracies[0] > ranking.accuracies[1]


def test_ranking_is_printed_and_plotted():
    ranking = compare_metrics(PLATES[:, :64, :64], grid=2, p=3)
    assert len(str(ranking).splitlines()) == 9
    (axes,) = plot.ranking(ranking).axes
    assert tuple(bar.get_width() for bar in axes.patches) == ranking.accuracies


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: classify(SMALL, [0, 1], SMALL), r"train_labels has shape \(2,\)"),
        (lambda: classify(SMALL, [0, 1, np.nan], SMALL), "train_labels has nan"),
        (lambda: classify(SMALL, [0, 1, 2], SMALL, k=4), "k is 4"),
        (lambda: classify(SMALL, [0, 1, 2], SMALL[:, :9]), "test_images has"),
        (lambda: compare_metrics(SMALL), "smaller than the filters"),
        (lambda: compare_metrics(PLATES[0]), "at least two"),
        (lambda: compare_metrics(PLATES, grid=1), "grid is 1"),
        (lambda: compare_metrics(PLATES, metrics=[]), "at least one"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()

"""Batches that are large enough to fill a GPU, resident on the device."""

from functools import partial

import numpy as np

import gpuweyl as gw
from benchmarks import drawings, maps, registration, search
from benchmarks.pictures import LARGE, scenes
from benchmarks.tracking import frame_seconds
from benchmarks.tracking_trials import Swaying


def run(bench):
    bench.header()
    search.batch(bench)
    maps.cell_rate(bench)
    print()
    registration.batch(bench)

    scene, targets = scenes(LARGE)[0], 2 if bench.quick else 200
    clip = Swaying(np.dstack([scene, scene, scene // 2]), targets, 48)
    seconds = frame_seconds(bench, clip, "accurate")[0]
    print(f'\n`"accurate"` tracked {targets} targets in 1080p at {1 / seconds:,.0f} frames/s.')

    count = 2000 if bench.quick else 1_000_000
    build = partial(gw.graph.knn_graph, bench.put(drawings.blobs(count)))
    (cut := partial(gw.cluster.normalized_cut, build(), n_clusters=8))()
    graph, clusters = bench.seconds(build), bench.seconds(cut)
    print(
        f"\n{count:,} points took {graph:.2f} s for the graph and {clusters:.2f} s for 8 clusters."
    )

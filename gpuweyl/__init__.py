"""Match, register, track, inspect and segment images, on NumPy or CuPy."""

from gpuweyl import approximation, cluster, graph, inverse, io, oct, plot, texture, tnorms
from gpuweyl._backend.threads import get_num_threads, set_num_threads
from gpuweyl.cluster.objects import extract_objects
from gpuweyl.discrepancy.maps import discrepancy_map
from gpuweyl.discrepancy.match import Match
from gpuweyl.discrepancy.measures import misalignment, similarity
from gpuweyl.discrepancy.norms import discrepancy_norm, integral_image
from gpuweyl.discrepancy.search import find_all, find_template
from gpuweyl.inspection import Defects, Inspector, find_defects
from gpuweyl.registration import Registration, register, stabilize
from gpuweyl.tracking import Status, Tracker, Tracks, track

__version__ = "0.1.0"

__all__ = [
    "Defects",
    "Inspector",
    "Match",
    "Registration",
    "Status",
    "Tracker",
    "Tracks",
    "approximation",
    "cluster",
    "discrepancy_map",
    "discrepancy_norm",
    "extract_objects",
    "find_all",
    "find_defects",
    "find_template",
    "get_num_threads",
    "graph",
    "integral_image",
    "inverse",
    "io",
    "misalignment",
    "oct",
    "plot",
    "register",
    "set_num_threads",
    "similarity",
    "stabilize",
    "texture",
    "tnorms",
    "track",
]

"""Run the suites and print a Markdown table for each."""

import argparse
import importlib
from pathlib import Path

from benchmarks.harness import Bench

DEFAULT = "throughput", "survey"
SUITES = (
    *DEFAULT,
    *("search", "maps", "accuracy", "resources", "registration", "files"),
    *("tracking", "tracking_command", "cuts", "clustering_quality", "inspection"),
    *("levels", "segments", "refinement", "textures", "deconvolution", "oct"),
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    listed = f"all, or any of {', '.join(SUITES)}; by default the first two"
    parser.add_argument("suites", nargs="*", metavar="SUITE", default=DEFAULT, help=listed)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--data", type=Path, metavar="DIR", help="public data sets (see the docs)")
    parser.add_argument("--threads", type=int, default=1, help="for gpuweyl and its peers alike")
    parser.add_argument("--quick", action="store_true", help="few cases: a check, not a figure")
    parser.add_argument("-k", default="", metavar="TEXT", help="only the survey's rows with it")
    options = parser.parse_args()
    suites = SUITES if "all" in options.suites else options.suites
    if unknown := {name.partition(".")[0] for name in suites} - set(SUITES):
        parser.error(f"no suite is called {unknown.pop()}")
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    bench = Bench(options.device, options.threads, options.data, options.quick, options.k)
    print(bench.machine())
    for name in suites:
        print(f"\n## {name}\n")
        suite, *part = name.split(".")
        importlib.import_module(f"benchmarks.{suite}").run(bench, *part)


if __name__ == "__main__":
    main()

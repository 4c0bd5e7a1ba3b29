"""Every public call beside a peer, on a small, a usual and a ten times larger input.

Each module here has `jobs(bench)`, which yields a `Job` for each row. One module runs alone as
`python -m benchmarks survey.MODULE`.
"""

import importlib

from benchmarks.survey._table import header, print_rows

ALGORITHMS = (
    *("search", "registration", "tracking", "inspection", "graphs", "clusters"),
    *("approximation", "texture", "inverse", "oct", "tnorms"),
)
ON_THE_HOST = "files", "plots", "commands"  # a GPU changes next to nothing in these


def run(bench, *names):
    header(bench)
    for name in names or ALGORITHMS + ON_THE_HOST * (bench.device == "cpu"):
        print_rows(bench, importlib.import_module(f"{__name__}.{name}").jobs(bench))

"""Every public call beside a peer, on a small, a usual and a ten times larger input.

Each module here has `jobs(bench)`, which yields a `Job` for each row. One module runs alone as
`python -m benchmarks survey.MODULE`.
"""

import importlib
import pkgutil

from benchmarks.survey._table import header, print_rows


def run(bench, only=None):
    header(bench)
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_") and only in (None, module.name):
            print_rows(bench, importlib.import_module(f"{__name__}.{module.name}").jobs(bench))

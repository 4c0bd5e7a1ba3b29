"""`gpuweyl info`."""

from __future__ import annotations

import json
import platform
from typing import Annotated

import typer

import gpuweyl
from gpuweyl._backend import cuda

_PACKAGES = ("numpy", "scipy", "numba", "pillow", "tifffile", "imagecodecs", "matplotlib")


def info(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
) -> None:
    """Show devices, versions, and why CUDA is or is not in use."""
    status = cuda.status()
    threads = gpuweyl.get_num_threads()
    versions = {"gpuweyl": gpuweyl.__version__, "python": platform.python_version()}
    packages = {name: _version(name) for name in _PACKAGES} | {"cupy": status.cupy_version}
    if as_json:
        gpu = {
            "available": bool(status.devices),
            "devices": status.devices,
            "reason": status.reason,
        }
        report = {"platform": platform.platform(), "threads": threads, "cuda": gpu}
        print(json.dumps(report | {"versions": versions | packages}, indent=2))
        return
    use = "used for large jobs and with --device cuda" if status.devices else "not in use"
    rows = [
        *versions.items(),
        ("platform", platform.platform()),
        ("CPU threads", str(threads)),
        ("CUDA", f"{use}: {status.reason}"),
        *((f"GPU {index}", name) for index, name in enumerate(status.devices)),
        *((name, version or "not available") for name, version in packages.items()),
    ]
    for label, text in rows:
        print(f"{label:<13}{text}")


def _version(package: str) -> str | None:
    from importlib import metadata  # slow, and no other command needs it

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None

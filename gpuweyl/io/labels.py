"""Write the labels of points or pixels. docs/cluster-command.md has the formats."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator, Mapping, Sequence
from io import StringIO
from pathlib import Path

import numpy as np

from gpuweyl._backend.arrays import Array, adopt, to_host
from gpuweyl.io import _lossless
from gpuweyl.io._folder import SUFFIXES as PICTURE_SUFFIXES
from gpuweyl.io.picture import Pixels
from gpuweyl.io.staging import print_rows, staged, writing
from gpuweyl.io.table_cells import as_label

_LABEL_PICTURES = (".png", ".tif", ".tiff")
_ROWS_AT_ONCE = 100_000


def write_labels(
    path: str | os.PathLike[str] | None,
    labels: Array,
    *,
    identifiers: Mapping[str, Sequence[str]] | None = None,
    overwrite: bool = False,
) -> None:
    """Write the labels of points, or a label image, exactly.

    Parameters
    ----------
    path
        None for CSV on standard output. A name that ends in `.npy` gets the array; `.tif` (32 bits)
        or `.png` (16 bits) a label image; `.tsv` text with tabs; and others CSV.
    labels
        Integers, `(n,)` or `(H, W)`, on any device. As text, a label image is a row of x, y and
        label for each pixel that is not 0.
    identifiers
        Columns of text to put before the labels of points, as `read_points` returns them.
    overwrite
        Whether to replace an existing file. The new one appears only when it is whole.
    """
    values = to_host(adopt(labels=labels)[1][0])
    if values.dtype.kind not in "iu" or values.ndim not in (1, 2):
        raise ValueError(
            f"labels is {values.dtype} of shape {values.shape}; pass integers, (n,) or (H, W)"
        )
    identifiers = identifiers or {}
    for title, cells in identifiers.items():
        if (len(cells),) != values.shape:
            raise ValueError(
                f"{title} has {len(cells)} rows but labels has shape {values.shape}; "
                "pass one for each point"
            )
    if path is None:
        for text in _as_text(values, identifiers, ","):
            print_rows(text)
        return
    path = Path(path)
    require_label_format(path, picture=values.ndim == 2)
    suffix = path.suffix.lower()
    if suffix in _LABEL_PICTURES:
        values = _as_pixels(values, path)
    with staged(path, overwrite=overwrite) as draft, writing(path):
        if suffix in (".npy", *_LABEL_PICTURES):
            _lossless.save(draft, values)
        else:
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.writelines(_as_text(values, identifiers, "\t" if suffix == ".tsv" else ","))


def require_label_format(path: Path, *, picture: bool) -> None:
    suffix = path.suffix.lower()
    foreign = (*PICTURE_SUFFIXES, ".pdf", ".svg", ".npz", ".xls", ".xlsx", ".json", ".gz")
    if suffix in foreign and not (picture and suffix in _LABEL_PICTURES):
        endings = ".tif, .png, .npy or .csv" if picture else ".csv, .tsv or .npy"
        raise ValueError(f"{path} cannot hold the labels; end its name in {endings}")


def _as_pixels(labels: Pixels, path: Path) -> Pixels:
    if not labels.size:
        raise ValueError(f"{path} cannot hold labels of shape {labels.shape}; end its name in .npy")
    dtype = np.uint16 if path.suffix.lower() == ".png" else np.int32
    pixels = labels.astype(dtype)
    if (pixels != labels).any():
        raise ValueError(
            f"{path} cannot hold labels from {labels.min()} to {labels.max():,}; "
            f"end its name in {'.tif or ' * (dtype is np.uint16)}.npy"
        )
    return pixels


def _as_text(
    labels: Pixels, identifiers: Mapping[str, Sequence[str]], delimiter: str
) -> Iterator[str]:
    numbers = {"label": labels}
    if labels.ndim == 2:
        y, x = np.nonzero(labels)
        numbers = {"x": x, "y": y, "label": labels[y, x]}
    titles = ["input_" * (title.lower() == "label") + title for title in identifiers]

    def joined(*columns: Sequence[object]) -> str:
        text = StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(
            zip(*columns, strict=True)
        )
        return text.getvalue()

    yield joined(*([_inert(title)] for title in (*titles, *numbers)))
    for start in range(0, len(numbers["label"]), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield joined(
            *([_inert(cell) for cell in cells[rows]] for cells in identifiers.values()),
            *(values[rows].tolist() for values in numbers.values()),
        )


def _inert(cell: object) -> str:
    text = str(cell).strip()
    return text if text[:1] == "-" and text[1:].isdecimal() else as_label(text)

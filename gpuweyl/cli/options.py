"""Declare options."""

from __future__ import annotations

from typing import Any

import typer


def option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)

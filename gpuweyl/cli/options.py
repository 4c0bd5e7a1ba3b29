"""Declare the options that commands share, and refuse a wrong one."""

from __future__ import annotations

from typing import Annotated, Any

import typer


def option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


def plot_option(subject: str) -> Any:
    return option("Output", f"Draw {subject} in a PNG, JPEG, PDF or SVG.", "--plot", metavar="FILE")


ForceOption = Annotated[bool, option("Output", "Replace existing outputs.", "--force", "-f")]


def given(**options: Any) -> dict[str, Any]:
    """Those that are on the command line."""
    return {keyword: value for keyword, value in options.items() if value is not None}


def flag(keyword: str) -> str:
    """An option's name as it is typed. An argument's is in capitals, and stays."""
    return keyword if keyword.isupper() else "--" + keyword.replace("_", "-")


def refusal(keyword: str, reason: str) -> typer.BadParameter:
    return typer.BadParameter(reason, param_hint=flag(keyword))

"""Prints tables in the terminal."""

from typing import Any

from rich import box
from rich.table import Table

from alloop.report.console import console, one_line, say
from alloop.tasks.listing import Cell, Listing


def plain_table(**options: Any) -> Table:
    """Make a table with a line under its header and no frame."""
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, **options)


def show_listing(shown: Listing) -> None:
    shown = shown.worded()
    table = plain_table(collapse_padding=True)
    for index, name in enumerate(shown.columns):
        table.add_column(name, justify="right" if index else "left", overflow="fold")
    for row in shown.rows:
        table.add_row(*(one_line(_cell(cell)) for cell in row))
    say(shown.title, "bold")
    console().print(table)
    if shown.caption:
        console().print(shown.caption, style="dim")


def _cell(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.1%}"
    return "–" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)

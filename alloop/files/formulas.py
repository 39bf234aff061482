"""Keeps a cell from running as a spreadsheet formula, in a way that reading undoes exactly."""

import re
from collections.abc import Iterable

from alloop.wording import fold

# A plain signed number is no formula, and stays a number.
_RISKY = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")
# Columns that tell an export, a batch and predictions from a file of the user's own.
_OWN_LAYOUTS = [
    {"picked_by"},
    {"id", "round", "suggestion"},
    {"id", "round", "second look"},
    {"id", "prediction", "confidence", "uncertainty"},
]


def is_own_header(header: Iterable[str]) -> bool:
    """Only in a file that alloop wrote is an apostrophe before a formula no part of the text."""
    names = set(map(fold, header))
    return any(layout <= names for layout in _OWN_LAYOUTS)


def protect(cell: str) -> str:
    return "'" + cell if _RISKY.match(cell) else cell


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell

"""Escapes cells that a spreadsheet would run as formulas, in a way that reading undoes exactly."""

import re

# A plain signed number is not a formula, so it stays a number.
_RISKY = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def protect(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return "'" + cell if _RISKY.match(cell) else cell


def unprotect(cell: str) -> str:
    """Remove the apostrophe that `protect` added."""
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell

"""Keeps a cell from running as a spreadsheet formula, in a way that reading undoes exactly."""

import re

# A plain signed number is no formula, and stays a number.
_RISKY = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def protect(cell: str) -> str:
    return "'" + cell if _RISKY.match(cell) else cell


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell

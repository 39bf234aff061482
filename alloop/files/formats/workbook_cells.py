"""Converts between a sheet's cells and text."""

import re
from datetime import datetime, time

from alloop.files.table import as_text

MAX_SHEET_ROWS = 1_048_576

# A workbook writes a character that XML forbids as `_x001B_`, and a literal `_x001B_` as `_x005F_x001B_`.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|([-0 ()])')


def escape(text: str) -> str:
    """Escape the characters that XML cannot hold, as Excel does."""
    return _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def as_typed(value: object, number_format: str) -> str:
    """Return a cell's value as the text that a person typed or saw, such as `007`, `15%` or a date."""
    match value:
        case str():
            return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
        case bool():
            return str(value).upper()
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case int() | float() if number_format.endswith("0%"):
            return f"{value * 100:.15g}%"
        case int() | float() if (digits := as_text(value)).isdigit():
            return _padded(digits, number_format)
    return as_text(value)


def _padded(digits: str, number_format: str) -> str:
    """Apply a number format of zeros and fixed text. `000` makes 7 into `007`, and `"T-"00` into `T-07`."""
    parts = list(_FORMAT_PART.finditer(number_format))
    places = sum(part[0] == "0" for part in parts)
    if places < 2 or "".join(part[0] for part in parts) != number_format:
        return digits
    digits = digits.zfill(places)
    first = len(digits) - places + 1  # the first place takes any extra digits
    filling = iter([digits[:first], *digits[first:]])
    return "".join(next(filling) if part[0] == "0" else "".join(part.groups("")) for part in parts)

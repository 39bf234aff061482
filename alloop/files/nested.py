"""Reads nested values: fields that are named by a dotted path, and lists or objects stored as text."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from alloop.files.records import column_of, storable
from alloop.files.table import Table

_OPENINGS = ("[", "{", "(", "c(", "set()", "character(0)")  # how a list or an object can begin
# NumPy prints a list with no commas, and Python would read `'a' 'b'` as one string. This pattern matches a
# whole string or the end of any other value, and then the gap if another value follows. A string that is
# never closed matches too, or the search would start again at each escaped quotation mark within it.
_VALUE_AND_GAP = re.compile(
    r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\d)\]}])(\s+(?=['"\[{]|-?\d|array\())?"""
)


def expose(table: Table, name: str) -> None:
    """Add a column for a nested field such as `ticket.body`, if the table has that field."""
    if "." not in name or table.find(name):
        return
    for column, path in _splits(name):
        if path and (found := table.find(column)):
            values = [_at(unpacked(cell), path) for cell in table.values(found)]
            if any(value is not None for value in values):
                table.put(name, column_of(values))
                return


def _splits(path: str) -> list[tuple[str, str]]:
    """List the ways to split a path into a name and the rest, since a name may contain dots."""
    words = path.split(".")
    return [(".".join(words[:cut]), ".".join(words[cut:])) for cut in range(len(words), 0, -1)]


def _at(value: Any, path: str) -> Any:
    if not path:
        return value
    if isinstance(value, list):
        value = {str(position): item for position, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    return next((_at(value[name], rest) for name, rest in _splits(path) if name in value), None)


def unpacked(cell: Any) -> Any:
    """Return the list or object that a cell spells out as text, or else the cell as it is."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(_OPENINGS):
        return cell
    try:
        value = literal(text)
        # Parentheses around one word or number do not make a list.
        return storable(value, "A cell") if isinstance(value, list | tuple | set | dict) else cell
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell


def literal(text: str) -> Any:
    """Parse JSON, or a value as pandas and R print it into a CSV file. Nothing in the text is run."""
    with suppress(json.JSONDecodeError):
        return json.loads(text)
    if text.startswith(("[", "{")):
        text = _VALUE_AND_GAP.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    with warnings.catch_warnings(action="ignore"):  # Python may warn about the text as if it were code.
        return ast.literal_eval(_CallsAsLists().visit(ast.parse(text, mode="eval")))


class _CallsAsLists(ast.NodeTransformer):
    """Reads NumPy's `array(['a'], dtype=object)`, and R's `c("a", "b")` and `character(0)`, as lists."""

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Name("array"), [values, *_]):
                return self.visit(values)
            case ast.Call(ast.Name("c"), values, []):
                return ast.List(values)
            case ast.Call(ast.Name("character")):
                return ast.List([])
        return node


def is_span(value: Any) -> bool:
    """Return whether a value is a span as doccano, spaCy, Prodigy or Label Studio writes one."""
    match value:
        case [int(), int(), str()] | {"start": _, "end": _} | {"start_offset": _, "end_offset": _}:
            return True
    return False

"""Values within values: a field named by its path, and lists or objects that a cell holds as text."""

import ast
import json
import re
import warnings
from typing import Any

from alloop.files.records import column_of, storable
from alloop.files.table import Table

_EMPTY = ("set()", "character(0)")  # as Python and R print a list of nothing
OPENINGS = ("[", "{", "(", "c(", *_EMPTY)  # of a text that may spell a list or an object
# NumPy prints a list with no commas, and Python would read `'a' 'b'` as one word.
_NUMPY_LIST = re.compile(r"\[\s*(?:(?:'[^'\\]*'|-?\d+)\s+)+(?:'[^'\\]*'|-?\d+)\s*\]")


def expose(table: Table, name: str) -> None:
    """Make a column of a field such as `ticket.body`, if the table has it."""
    if "." not in name or table.find(name):
        return
    for column, path in _splits(name):
        if path and (found := table.find(column)):
            values = [_at(unpacked(cell), path) for cell in table.values(found)]
            if any(value is not None for value in values):
                table.put(name, column_of(values))
                return


def _splits(path: str) -> list[tuple[str, str]]:
    """Each way to read a path as a name and the rest, since a name may have dots of its own."""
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
    """The list or object that a text spells, as JSON, Python, NumPy or R would. Any other is itself."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(OPENINGS):
        return cell
    if text in _EMPTY:
        return []
    if text.startswith("c("):
        text = f"[{text[2:].removesuffix(')')}]"
    if _NUMPY_LIST.fullmatch(text):
        return [word.strip("'") for word in re.findall(r"'[^']*'|-?\d+", text)]
    for read in (json.loads, python_literal):
        try:
            value = read(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        if not isinstance(value, list | tuple | set | dict):  # brackets around one word or number
            return cell
        value = list(value) if isinstance(value, tuple) else value
        return storable(sorted(value, key=str) if isinstance(value, set) else value, "A cell")
    return cell


def python_literal(text: str) -> Any:
    """pandas writes `array(['a'], dtype=object)`. The list inside is read, and nothing is run."""
    with warnings.catch_warnings(action="ignore"):  # about the text as Python code
        return ast.literal_eval(_WithoutArrays().visit(ast.parse(text, mode="eval")))


class _WithoutArrays(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        return node.args[0] if node.args and ast.unparse(node.func) == "array" else node


def is_span(value: Any) -> bool:
    """Whether this marks a stretch of a text, as doccano, spaCy, Prodigy or Label Studio write one."""
    match value:
        case [int(), int(), str()] | {"start": _, "end": _} | {"start_offset": _, "end_offset": _}:
            return True
    return False

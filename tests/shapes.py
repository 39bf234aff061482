"""Checks, as the code runs, that each data frame has the columns that its annotation names."""

import ast
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, get_origin

import alloop
from alloop import frames

SHAPES = {
    name: set(" ".join(shape.__metadata__).split())
    for name, shape in vars(frames).items()
    if get_origin(shape) is Annotated
}


def functions():
    for path in Path(alloop.__file__).parent.rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        yield from ((path, node) for node in nodes if isinstance(node, ast.FunctionDef))


def annotations(function):
    """By the parameter's name, or `return`."""
    parameters = [*function.args.args, *function.args.kwonlyargs]
    every = {parameter.arg: parameter.annotation for parameter in parameters} | {"return": function.returns}
    return {name: ast.unparse(annotation) for name, annotation in every.items() if annotation}


@cache
def promised():
    return {
        (str(path), min(node.lineno for node in [function, *function.decorator_list])): shapes
        for path, function in functions()
        if (shapes := {name: SHAPES[kind] for name, kind in annotations(function).items() if kind in SHAPES})
    }


@contextmanager
def checking_shapes(content_columns):
    """Yields the set of the parameters that were checked."""
    table, checked, broken = promised(), set(), set()

    def look(frame, event, returned):
        code = frame.f_code
        if event in ("call", "return") and (shapes := table.get((code.co_filename, code.co_firstlineno))):
            values = frame.f_locals if event == "call" else {"return": returned}
            for name in shapes.keys() & values.keys():
                if hasattr(values[name], "columns"):
                    has = set(values[name].columns)
                    has |= {"CONTENT"} if has >= set(content_columns) else set()
                    checked.add((code.co_qualname, name))
                    broken.update((code.co_qualname, name, column) for column in shapes[name] - has)

    sys.setprofile(look)
    try:
        yield checked
    finally:
        sys.setprofile(None)
    assert not broken, sorted(broken)

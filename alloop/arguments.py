"""Checks the arguments of `Project` and `Predictor` against their annotations, with pydantic."""

import inspect
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from io import IOBase
from itertools import product
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from alloop.errors import UsageError, explaining_os_errors

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Kind = TypeVar("Kind", bound=type)

_NOT_UTF8 = re.compile("[\ud800-\udfff]")  # Python holds undecodable bytes as lone surrogates.


def on_each_method(*decorators: Callable[[Any], Any]) -> Callable[[Kind], Kind]:
    """Apply the decorators, from the first outwards, to a class's constructor and to its public methods."""

    def decorate(kind: Kind) -> Kind:
        for decorator, name in product(decorators, list(vars(kind))):
            if inspect.isfunction(member := vars(kind)[name]) and (name == "__init__" or name[0] != "_"):
                setattr(kind, name, decorator(member))
        return kind

    return decorate


def checked(method: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a wrong argument raise a `UsageError` that names it.

    Where a method takes any number of arguments, as in `remove(*ids)`, a list of them will do too.
    """
    from pydantic import ConfigDict, ValidationError, validate_call  # `--help` does without it

    validated: Callable[..., Returned] = validate_call(
        config=ConfigDict(coerce_numbers_to_str=True, defer_build=True, arbitrary_types_allowed=True)
    )(method)
    spec = inspect.getfullargspec(method)
    take_files = [name for name, kind in spec.annotations.items() if "PathLike" in str(kind)]

    @wraps(method)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        # A missing or unknown argument raises Python's own TypeError here.
        bound = inspect.signature(method).bind(*args, **kwargs).arguments
        for taker in filter(bound.__contains__, take_files):
            for file in bound[taker] if taker == spec.varargs else [bound[taker]]:
                _check_file(taker, file)
        instance, *given = args[0], *map(_plain, args[1:])
        given = _flattened(given) if spec.varargs else given
        named = {name: _plain(value) for name, value in kwargs.items()}
        require_utf8([*given, *named.values(), getattr(instance, "folder", None)])
        try:
            with explaining_os_errors():
                return validated(instance, *given, **named)
        except ValidationError as error:
            if error.title != method.__qualname__:
                raise
            first = error.errors()[0]
            place, value = first["loc"][0], first["input"]
            name = place if isinstance(place, str) else dict(enumerate(spec.args)).get(place, spec.varargs)
            shown = f"a {type(value).__name__}" if getattr(value, "ndim", 0) else reprlib.repr(value)
            raise UsageError(f"`{name}` cannot be {shown}. {first['msg']}.") from None

    return call


def _check_file(name: str, file: Any) -> None:
    """Refuse a path with a NUL character, and a single column, which could hold texts, labels or paths."""
    if isinstance(file, str | os.PathLike) and "\0" in str(file):
        raise UsageError(f"{file!r} has a NUL character. Leave that out.")
    if getattr(file, "ndim", 0) == 1 and hasattr(file, "to_frame"):
        raise UsageError(
            f"`{name}` takes a data frame or a path, not a single column. "
            'If it holds texts, pass `column.to_frame("text")`.'
        )


def _plain(value: Any) -> Any:
    """Turn a path, a UUID, a NumPy number or any collection into the built-in type that pydantic expects."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, UUID):
        return str(value)
    dimensions = getattr(value, "ndim", 1)
    # Iterating over a table, a mapping or an open file gives something other than its items.
    if (
        isinstance(value, Iterable)
        and dimensions == 1
        and not isinstance(value, str | bytes | Mapping | IOBase)
    ):
        return list(map(_plain, value))
    return value.item() if dimensions == 0 else value


def _flattened(values: Iterable[Any]) -> list[Any]:
    return [each for value in values for each in (value if isinstance(value, list) else [value])]


def require_utf8(arguments: Iterable[Any]) -> None:
    """Refuse a text or a path that a project could not store, before any work is done."""
    for text in (str(each) for each in _flattened(arguments) if isinstance(each, str | os.PathLike)):
        if _NOT_UTF8.search(text):
            shown = _NOT_UTF8.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)
            raise UsageError(
                f"'{shown}' is not UTF-8. Rename it if it is a path, or type it again in a UTF-8 terminal."
            )

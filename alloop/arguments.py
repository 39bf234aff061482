"""A wrong argument is an error that names it. pydantic checks each against its annotation."""

import inspect
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from io import IOBase
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from alloop.errors import UsageError, explaining_os_errors

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Kind = TypeVar("Kind", bound=type)

_NOT_UTF8 = re.compile("[\ud800-\udfff]")  # as Python holds the bytes that it could not decode


def checked_methods(kind: Kind) -> Kind:
    for name, member in list(vars(kind).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(kind, name, checked(member))
    return kind


def checked(method: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Where any number of arguments are taken, a list of them will do too."""
    from pydantic import ConfigDict, ValidationError, validate_call  # `--help` does without it

    validated: Callable[..., Returned] = validate_call(
        config=ConfigDict(coerce_numbers_to_str=True, defer_build=True, arbitrary_types_allowed=True)
    )(method)
    spec = inspect.getfullargspec(method)
    take_frames = [name for name, kind in spec.annotations.items() if "DataFrame" in str(kind)]

    @wraps(method)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        # A missing or unknown one is Python's TypeError.
        bound = inspect.signature(method).bind(*args, **kwargs).arguments
        for taker in filter(bound.__contains__, take_frames):
            _refuse_series(taker, bound[taker] if taker == spec.varargs else [bound[taker]])
        instance, *given = args[0], *map(_plain, args[1:])
        given = _flattened(given) if spec.varargs else given
        named = {name: _plain(value) for name, value in kwargs.items()}
        try:
            every = [*given, *named.values(), getattr(instance, "folder", None)]
            with explaining_os_errors(), blaming_unencodable(every):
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


def _refuse_series(name: str, values: Iterable[Any]) -> None:
    """One column could hold texts, labels or paths."""
    if any(getattr(value, "ndim", 0) == 1 and hasattr(value, "to_frame") for value in values):
        raise UsageError(
            f"`{name}` takes a data frame or a path, not a single column. "
            'If it holds texts, pass `column.to_frame("text")`.'
        )


def _plain(value: Any) -> Any:
    """Python's own type for a path, a UUID, a NumPy number, or any collection."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, UUID):
        return str(value)
    dimensions = getattr(value, "ndim", 1)
    # Going through a table, a mapping or an open file gives something other than its items.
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
    for text in _flattened(arguments):
        if isinstance(text, str) and _NOT_UTF8.search(text):
            shown = _NOT_UTF8.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)
            raise UsageError(
                f"'{shown}' is not UTF-8. Rename it if it is a path, or type it again in a UTF-8 terminal."
            ) from None


@contextmanager
def blaming_unencodable(arguments: Iterable[Any]) -> Iterator[None]:
    """Only after a failure, since a file whose name is not UTF-8 can often be read and written."""
    try:
        yield
    except ValueError:  # each library has its own, for text that it cannot encode
        texts = [str(each) for each in [*_flattened(arguments), Path.cwd()] if isinstance(each, str | Path)]
        require_utf8(texts)
        if with_nul := [text for text in texts if "\0" in text]:
            raise UsageError(f"{with_nul[0]!r} has a NUL character. Leave that out.") from None
        raise

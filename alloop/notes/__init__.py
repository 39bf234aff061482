"""Notes: what a command tells the user besides its result, such as that some rows were left out.

Each kind of note is a member of an enum in one of this package's modules, and its value is its wording. Code
anywhere can tell a note, with the facts that its wording needs:

    FileNote.EMPTY_LINES.tell(n=2, path=path)

The note goes to the innermost `collecting` block of the present thread, much as a warning goes to
`warnings.catch_warnings`. Outside any such block it is dropped. `noted` makes a function return its notes.

A wording is a template for `str.format`, whose line breaks count as spaces. It has three more formats:

    {n:# row}        "1 row" or "5,000 rows". An irregular plural follows a slash: {n:# entry/entries}
    {names:list}     the first few, quoted, and how many more there are. {names:list 3} shows up to three
    {fact:? Text.}   " Text." if the fact is true, and otherwise nothing

It is written in the general words, such as "item" and "class", which a task may replace with its own nouns.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum
from functools import wraps
from string import Formatter
from typing import Any, ParamSpec, SupportsInt, TypeVar, cast

from alloop.nouns import worded, wording
from alloop.results import Result
from alloop.wording import count, listing

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class Kind(Enum):
    def tell(self, **facts: object) -> "Note":
        """Record a note of this kind. The same note is never recorded twice."""
        retell([note := Note(self, {name: _kept(fact) for name, fact in facts.items()})])
        return note

    def tell_if_any(self, number: SupportsInt, **facts: object) -> None:
        """Record a note about a number of things, unless there are none. The wording calls the number `n`."""
        if n := int(number):
            self.tell(n=n, **facts)

    def tally(self, things: Iterable[object], **facts: object) -> None:
        """Count these things into one note, for work that is done in parts and may meet a thing twice.

        In the wording, `n` is the number of different things so far, and `example` is the least of them.
        """
        if things := set(things):
            retell([Note(self, facts, things)])


@dataclass(frozen=True)
class Note:
    kind: Kind
    facts: dict[str, object]
    tallied: set[Any] = field(default_factory=set, compare=False)

    def __str__(self) -> str:
        facts = {"n": len(self.tallied), "example": min(self.tallied, default=None)} | self.facts
        return _Wording().vformat(worded(" ".join(self.kind.value.split())), (), facts)


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("# "):
            return count(value, *format_spec[2:].rsplit("/", 1))
        if format_spec.startswith("list"):
            return listing(value, *map(int, format_spec.split()[1:]))
        if format_spec.startswith("?"):
            return format_spec[1:] if value else ""
        return format(value, format_spec)


def _kept(fact: object) -> object:
    """Copy a collection, since the note is worded later and the collection may have changed by then."""
    return list(fact) if isinstance(fact, Collection | Iterator) and not isinstance(fact, str) else fact


_collected: ContextVar[list[Note]] = ContextVar("notes")


@contextmanager
def collecting() -> Iterator[list[Note]]:
    """Yield a list that takes the notes which are told within. They reach no enclosing block.

    So this also silences work whose notes would mislead, such as an attempt that is thrown away.
    """
    token = _collected.set([])
    try:
        yield _collected.get()
    finally:
        _collected.reset(token)


def retell(notes: Iterable[Note]) -> None:
    """Record these notes in the present `collecting` block."""
    collected = _collected.get([])
    for note in notes:
        if note in collected:
            collected[collected.index(note)].tallied.update(note.tallied)
        else:
            collected.append(note)


def told() -> list[str]:
    """Return the sentences of the notes that the present `collecting` block has so far."""
    return list(dict.fromkeys(map(str, _collected.get([]))))


def noted(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function put its notes, as sentences, in its result's `notes` or its frame's `attrs["notes"]`.

    If one such function calls another, the outer one gets these notes too, unless the inner one fails.
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with wording() as nouns, collecting() as notes:
            result: Any = function(*args, **kwargs)
            if isinstance(result, Result):
                result.notes[:] = dict.fromkeys([*told(), *result.notes])
                result.nouns.update(nouns)
            elif result is not None:
                result.attrs["notes"] = told()
        retell(notes)
        return cast(Returned, result)

    return call

"""A value's entities, and how they are typed in a sheet: `Northport = PLACE; Monday = DAY`.

Words stand for every place that they occur. `Paris@17` is the one that starts at that character, and
`@17:22` is those characters, whatever they are.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from alloop.errors import InvalidAnswerError
from alloop.files.offsets import Span, occurrences
from alloop.tasks.set_values import parts_of

_PLACED = re.compile(r"(.*)@(\d{1,9})(?::(\d{1,9}))?", re.DOTALL)


class Entity(NamedTuple):
    start: int
    end: int
    class_id: str


def entities_of(value: str) -> list[Entity]:
    return [
        Entity(int(start), int(end), own) for start, end, own in (part.split(":") for part in parts_of(value))
    ]


def spans_meant(words: str, text: str) -> list[Span]:
    if placed := _PLACED.fullmatch(words):
        quoted, start = placed[1].strip(), int(placed[2])
        if placed[3] and not quoted:
            return [(start, int(placed[3]))]
        if quoted and not placed[3] and text.startswith(quoted, start):
            return [(start, start + len(quoted))]
    return occurrences(words, text) if words else []


def typed_spans(cell: str, text: str) -> list[tuple[int, int, str]]:
    """With their classes' names. Raises `InvalidAnswerError`."""
    found: list[tuple[int, int, str]] = []
    repeated = set()
    for typed in filter(None, map(str.strip, re.split(r"[;\n]", cell))):
        words, _, name = map(str.strip, typed.rpartition("="))
        if not (words and name):
            raise InvalidAnswerError(
                f"{typed!r} is no entity. Type `Paris = PLACE; May = DATE`, or `(none)`."
            )
        if not (spans := spans_meant(words, text)):
            raise InvalidAnswerError(f"{words!r} is not in the text. Copy it from there.")
        found += [(start, end, name) for start, end in spans]
        repeated |= set(spans) if len(spans) > 1 else set()
    # "York" is not meant again within "New York".
    return [
        (start, end, name)
        for start, end, name in found
        if (start, end) not in repeated
        or not any(a <= start and end <= b and b - a > end - start for a, b, _ in found)
    ]


def as_typed(entities: list[tuple[int, int, str]], text: str) -> str:
    """The plainest way that reads back as exactly these."""

    def written(words: Callable[[int, int], str]) -> str:
        return "; ".join(dict.fromkeys(f"{words(start, end)} = {name}" for start, end, name in entities))

    def placed(start: int, end: int) -> str:
        words = text[start:end]
        if words != " ".join(words.split()) or ";" in words or not words.isprintable() or words[0] in "[{":
            return f"@{start}:{end}"
        return words if spans_meant(words, text) == [(start, end)] else f"{words}@{start}"

    plain = written(lambda start, end: text[start:end])
    with suppress(InvalidAnswerError):
        if (
            plain.isprintable()
            and plain[:1] not in "[{"
            and sorted(typed_spans(plain, text)) == sorted(entities)
        ):
            return plain
    return written(placed)

"""Converts between entities, values, and what people type in a sheet: `Northport = PLACE; Monday = DAY`.

Plain words mark every place where they occur. `Paris@17` marks only the occurrence that starts at character
17, and `@17:22` marks exactly those characters.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from alloop.errors import InvalidAnswerError
from alloop.files.copies import Copy
from alloop.files.entities.tokens import on_tokens, shows, token_spans
from alloop.files.offsets import Span, occurrences, without_overlaps
from alloop.tasks.set_values import joined, parts_of, unknown_of

_PLACED = re.compile(r"(.*)@(\d{1,9})(?::(\d{1,9}))?", re.DOTALL)


class Entity(NamedTuple):
    start: int
    end: int
    class_id: str


def entities_of(value: str) -> list[Entity]:
    return [
        Entity(int(start), int(end), own) for start, end, own in (part.split(":") for part in parts_of(value))
    ]


def value_of(entities: Iterable[Entity], like: str) -> str:
    """Return the value that has these entities, and the same unknown classes as the value `like`."""
    return joined((":".join(map(str, entity)) for entity in entities), unknown_of(like))


def spans_meant(words: str, text: str, copy: Copy | None = None) -> list[Span]:
    """Return the spans of `text` that typed words mark. `copy` is the file's version of the text, if any."""
    if placed := _PLACED.fullmatch(words):
        quoted, start = placed[1].strip(), int(placed[2])
        span = start, int(placed[3] or start + len(quoted))
        if bool(placed[3]) != bool(quoted):
            if copy and (meant := copy.meant(span, quoted)):
                return [meant]
            if text.startswith(quoted, start) or not quoted:
                return [span]
    return occurrences(words, text) or (copy.occurrences(words) if copy else []) if words else []


def typed_spans(cell: str, text: str, copy: Copy | None = None) -> list[tuple[int, int, str]]:
    """Parse a typed answer into starts, ends and class names. Raise `InvalidAnswerError` if that fails."""
    found: list[tuple[int, int, str]] = []
    repeated = set()
    for typed in dict.fromkeys(filter(None, map(str.strip, re.split(r"[;\n]", cell)))):
        words, _, name = map(str.strip, typed.rpartition("="))
        if not (words and name):
            raise InvalidAnswerError(
                f"{typed!r} is not an entity. Type `Paris = PLACE; May = DATE`, or `(none)`."
            )
        if not (spans := spans_meant(words, text, copy)):
            raise InvalidAnswerError(f"{words!r} is not in the text. Copy it from there.")
        found += [(start, end, name) for start, end in spans]
        repeated |= set(spans) if len(spans) > 1 else set()
    # If both "York" and "New York" are typed, the "York" within "New York" is not an entity too.
    within = repeated & _within_longer({(start, end) for start, end, _ in found})
    return [(start, end, name) for start, end, name in found if (start, end) not in within]


def _within_longer(spans: set[Span]) -> set[Span]:
    within, reach = set(), -1
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end <= reach:
            within.add((start, end))
        reach = max(reach, end)
    return within


def with_untagged(value: str, copy: Copy) -> str:
    """Restore, to a value that was read from tags, the details of the label that tags cannot show.

    Tags cannot show an entity that a longer one overlaps, a space at an entity's edge, or a part of a word.
    """
    tagged, earlier, tokens = entities_of(value), [*map(entities_of, copy.earlier)], token_spans(copy.stored)
    whole = next((each for each in earlier if shows(tagged, each, copy.stored)), None)
    if whole is None:  # The tags were edited, so a hidden entity stays only if it is still overlapped.
        standing = earlier[0] if earlier else []
        exact = {wide: each for each in without_overlaps(standing) for wide in on_tokens([each], tokens)}
        hidden = sorted({*standing} - {*without_overlaps(standing)})
        whole = [
            *(exact.get(each, each) for each in tagged),
            *({*hidden} - {*without_overlaps([*tagged, *hidden])}),
        ]
    return value_of(whole, value)


def as_typed(entities: list[tuple[int, int, str]], text: str) -> str:
    """Write entities in the simplest way that `typed_spans` reads back exactly."""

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

"""A value's entities, and how they are typed in a sheet: `Northport = PLACE; Monday = DAY`.

Words stand for every place that they occur. `Paris@17` is the one that starts at that character, and
`@17:22` is those characters, whatever they are.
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
    """These entities, in a value that says nothing about the same classes as the other one."""
    return joined((":".join(map(str, entity)) for entity in entities), unknown_of(like))


def spans_meant(words: str, text: str, copy: Copy | None = None) -> list[Span]:
    """`copy` is the text as the file has it, if that may differ."""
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
    """With their classes' names. Raises `InvalidAnswerError`."""
    found: list[tuple[int, int, str]] = []
    repeated = set()
    for typed in dict.fromkeys(filter(None, map(str.strip, re.split(r"[;\n]", cell)))):
        words, _, name = map(str.strip, typed.rpartition("="))
        if not (words and name):
            raise InvalidAnswerError(
                f"{typed!r} is no entity. Type `Paris = PLACE; May = DATE`, or `(none)`."
            )
        if not (spans := spans_meant(words, text, copy)):
            raise InvalidAnswerError(f"{words!r} is not in the text. Copy it from there.")
        found += [(start, end, name) for start, end in spans]
        repeated |= set(spans) if len(spans) > 1 else set()
    # "York" is not meant again within "New York".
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
    """A value that was read from tags, with what they could not show of the item's label.

    Tags hold no entity that a longer one overlaps, no space at an entity's edge, and no part of a word.
    """
    tagged, earlier, tokens = entities_of(value), [*map(entities_of, copy.earlier)], token_spans(copy.stored)
    whole = next((each for each in earlier if shows(tagged, each, copy.stored)), None)
    if whole is None:  # it was edited, so only those stay that are still overlapped
        standing = earlier[0] if earlier else []
        exact = {wide: each for each in without_overlaps(standing) for wide in on_tokens([each], tokens)}
        hidden = sorted({*standing} - {*without_overlaps(standing)})
        whole = [
            *(exact.get(each, each) for each in tagged),
            *({*hidden} - {*without_overlaps([*tagged, *hidden])}),
        ]
    return value_of(whole, value)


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

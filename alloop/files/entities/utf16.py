"""Corrects offsets from programs that run in a browser, which count an emoji as two characters."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import regex

from alloop.files.nested import unpacked
from alloop.files.offsets import ASTRAL, Span, trimmed
from alloop.files.stamps import OFFSETS, is_for_doccano
from alloop.files.table import Table, as_text
from alloop.files.values import as_json
from alloop.notes.files import FileNote
from alloop.wording import UNSPACED

_INSIDE_WORD = regex.compile(rf"(?<=[^\W{UNSPACED}])(?=[^\W{UNSPACED}])")

KnownSpans = Callable[[list[int]], Mapping[int, Collection[Span]]]  # the stored spans of these rows


class _Ambiguous(NamedTuple):
    """An entity that covers different characters depending on whether its offsets count UTF-16 units."""

    row: int
    entity: Any
    edges: tuple[Any, Any]  # the keys of its start and its end
    written: Span
    recounted: Span


def recount(table: Table, column: str, texts: Sequence[str], known: KnownSpans) -> None:
    """Convert the offsets in a column of entities to characters, if they count UTF-16 units."""
    certain, from_doccano = is_for_doccano(table), table.member is not None
    if certain:
        table.used.add(OFFSETS)  # If it were kept as a column, it would be wrong in the next export.
    if table.tags or (table.own_names and not (certain or from_doccano)):
        return
    rows = [row for row, text in enumerate(texts) if ASTRAL.search(text)]
    lists = {row: unpacked(table.columns[column][row].as_py()) for row in rows}
    ambiguous = [each for row in rows for each in _ambiguous(row, lists[row], texts[row])]
    # The evidence is 1 where only the recounted offsets cover whole words, and -1 where only the written ones
    # do.
    evidence = [_is_words(a.recounted, texts[a.row]) - _is_words(a.written, texts[a.row]) for a in ambiguous]
    if certain:
        moved = ambiguous
    elif from_doccano:
        # doccano leaves the offsets that a script imported unchanged, so one file can have both kinds.
        stored = known([each.row for each in ambiguous])
        moved = [
            each
            for each, favours in zip(ambiguous, evidence, strict=True)
            if (favours, (each.recounted in stored[each.row]) - (each.written in stored[each.row])) >= (0, 0)
        ]
    else:
        moved = ambiguous if sum(evidence) > 0 else []
    if not moved:
        return
    for each in moved:
        each.entity[each.edges[0]], each.entity[each.edges[1]] = each.recounted
    cells = [lists.get(row, cell) for row, cell in enumerate(table.values(column))]
    table.put_texts(column, [cell if isinstance(cell, str | None) else as_json(cell) for cell in cells])
    if not (certain or from_doccano):
        FileNote.OFFSETS_RECOUNTED.tell(n=len(moved), first=table.where(moved[0].row))


def _ambiguous(row: int, entities: Any, text: str) -> Iterator[_Ambiguous]:
    doubles = [match.start() + before for before, match in enumerate(ASTRAL.finditer(text))]
    for entity in entities if isinstance(entities, list) else []:
        edges: tuple[Any, Any]
        match entity:
            case {"text": str(quoted)} if quoted.strip():
                continue  # Its quoted words already show where it is.
            case {"start_offset": start, "end_offset": end} if start is not None:
                edges = "start_offset", "end_offset"
            case {"start": start, "end": end}:
                edges = "start", "end"
            case [start, end, _]:
                edges = 0, 1
            case _:
                continue
        if as_text(start).isdecimal() and as_text(end).isdecimal():
            start, end = int(as_text(start)), int(as_text(end))
            recounted = start - bisect_left(doubles, start), end - bisect_left(doubles, end - 1)
            if recounted != (start, end):
                yield _Ambiguous(row, entity, edges, (start, end), recounted)


def _is_words(span: Span, text: str) -> bool:
    start, end = trimmed(span, text)
    is_within = span[1] <= len(text) and start < end
    return is_within and not any(_INSIDE_WORD.match(text, edge) for edge in (start, end))

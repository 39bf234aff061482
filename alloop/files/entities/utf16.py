"""Offsets from programs that run in a browser, which count an emoji or a rare Chinese character as two."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import regex

from alloop.files.exports.doccano import OFFSETS, is_for_doccano
from alloop.files.nested import unpacked
from alloop.files.offsets import Span, trimmed
from alloop.files.table import Table, as_text
from alloop.files.values import as_json
from alloop.notes.files import FileNote
from alloop.wording import UNSPACED

_DOUBLE = re.compile("[\U00010000-\U0010ffff]")
_INSIDE_WORD = regex.compile(rf"(?<=[^\W{UNSPACED}])(?=[^\W{UNSPACED}])")

KnownSpans = Callable[[list[int]], Mapping[int, Collection[Span]]]  # the project's own, for these rows


class _Doubtful(NamedTuple):
    """An entity that holds other characters if its offsets count UTF-16 units."""

    row: int
    entity: Any
    edges: tuple[Any, Any]  # the keys of its start and its end
    written: Span
    recounted: Span


def in_utf16(offset: int, text: str) -> int:
    return offset + len(_DOUBLE.findall(text, 0, offset))


def recount(table: Table, column: str, texts: Sequence[str], known: KnownSpans) -> None:
    """Makes the offsets in a column of entities count characters, where they count UTF-16 units."""
    certain, from_doccano = is_for_doccano(table), table.member is not None
    if certain:
        table.used.add(OFFSETS)  # kept as a column, it would be wrong in the next export
    if table.tags or (table.own_names and not (certain or from_doccano)):
        return
    rows = [row for row, text in enumerate(texts) if _DOUBLE.search(text)]
    lists = {row: unpacked(table.columns[column][row].as_py()) for row in rows}
    doubtful = [each for row in rows for each in _doubtful(row, lists[row], texts[row])]
    # Above 0, only the recounted offsets hold whole words, and below 0 only the written ones do.
    leanings = [_fits(d.recounted, texts[d.row]) - _fits(d.written, texts[d.row]) for d in doubtful]
    if certain:
        moved = doubtful
    elif from_doccano:
        # It keeps the offsets that a script imported as they were, so one file can have both kinds.
        stored = known([each.row for each in doubtful])
        moved = [
            each
            for each, leaning in zip(doubtful, leanings, strict=True)
            if (leaning, (each.recounted in stored[each.row]) - (each.written in stored[each.row])) >= (0, 0)
        ]
    else:
        moved = doubtful if sum(leanings) > 0 else []
    if not moved:
        return
    for each in moved:
        each.entity[each.edges[0]], each.entity[each.edges[1]] = each.recounted
    cells = [lists.get(row, cell) for row, cell in enumerate(table.values(column))]
    as_strings = [cell if isinstance(cell, str | None) else as_json(cell) for cell in cells]
    table.put(column, pa.array(as_strings, pa.large_string()))
    if not (certain or from_doccano):
        FileNote.OFFSETS_RECOUNTED.tell(n=len(moved), first=table.where(moved[0].row))


def _doubtful(row: int, entities: Any, text: str) -> Iterator[_Doubtful]:
    doubles = [match.start() + before for before, match in enumerate(_DOUBLE.finditer(text))]
    for entity in entities if isinstance(entities, list) else []:
        edges: tuple[Any, Any]
        match entity:
            case {"text": str(quoted)} if quoted.strip():
                continue  # the words that it quotes tell where it is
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
                yield _Doubtful(row, entity, edges, (start, end), recounted)


def _fits(span: Span, text: str) -> bool:
    start, end = trimmed(span, text)
    is_within = span[1] <= len(text) and start < end
    return is_within and not any(_INSIDE_WORD.match(text, edge) for edge in (start, end))

"""Converts between Hugging Face's columns `tokens` and `ner_tags`, and texts with `entities`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.entities.tags import entities_in, meanings_of, tagged
from alloop.files.entities.tokens import Named, texts_of
from alloop.files.kinds import TEXTS_ONLY
from alloop.files.nested import unpacked
from alloop.files.offsets import Span
from alloop.files.table import Table, as_text
from alloop.files.values import as_json
from alloop.notes.files import FileNote
from alloop.wording import count, listing

TOKENS, TAGS = "tokens", "ner_tags"
TAG_COLUMNS = (TAGS, "tags", "ner", "labels", "ner_labels")
LEAST_NESTED = 0.95  # the share of a later column's entities that must be inside the first column's

Sentences = list[list[Named] | None]  # each sentence's entities, counted in tokens, or None if it is untagged


@dataclass
class TokenLines(Table):
    """The sentences of a file that has a token on each line."""

    lines: Sequence[Sequence[int]] = ()  # for each sentence, the line numbers of its tokens
    layers: list[str] = field(default_factory=list)  # the columns of tags, from left to right


def from_tokens(table: Table, chosen: str | None, named_as: Callable[[str], str]) -> None:
    """Give a table of tokens a column `text`, and turn their tags into `entities`.

    `chosen` is the setting `label_column`. `named_as` converts the name in a tag to the name of a class.
    """
    if not (column := table.find(TOKENS) or table.find("words")):
        return
    rows = [unpacked(cell) or [] for cell in table.values(column)]
    if not all(isinstance(row, list) and all(isinstance(token, str) for token in row) for row in rows):
        return
    table.used.add(column)
    if not table.find("text"):
        table.put_texts("text", texts_of(rows))
        table.tokenised = True
    layers = table.layers if isinstance(table, TokenLines) else []
    is_chosen = bool(chosen and table.find(chosen))
    named = [chosen] if chosen and is_chosen else [] if table.find("entities") else TAG_COLUMNS
    if chosen == "" or not (source := next(filter(None, map(table.find, named)), None)):
        return
    table.name_numbers(source)
    cells = map(unpacked, table.values(source))
    if any(isinstance(cell, list) and cell and isinstance(cell[0], list | dict) for cell in cells):
        return  # The column already holds spans.
    sentences = _entities(table, source, rows)
    if len(layers) > 1 and not is_chosen:
        sentences = _with_inner(table, sentences, layers, rows)
    spans: list[str | None] = []
    for index, text in enumerate(table.strings(table.require("text", ""))):
        if (entities := sentences[index]) is None:
            spans.append(None)
            continue
        places = _places(rows[index], text, table, index)
        found = [(places[first][0], places[after - 1][1], named_as(name)) for first, after, name in entities]
        spans.append(as_json([each for each in found if text[each[0] : each[1]].strip()]))
    table.used.update([source, *layers])
    table.tags = source if is_chosen and not table.headerless else "entities"
    table.put_texts(table.tags, spans)


def _entities(table: Table, column: str, rows: list[list[str]]) -> Sentences:
    every = []
    for index, cell in enumerate(map(unpacked, table.values(column))):
        if cell and not (isinstance(cell, list) and len(cell) == len(rows[index])):
            raise AlloopError(
                f"{table.where(index)} should have a list of tags, one for each of its "
                f"{count(len(rows[index]), 'token')}."
            )
        every.append([*map(as_text, cell or [])])
    meanings = meanings_of(chain.from_iterable(every))
    for index, tags in enumerate(every):
        for place in (place for place, tag in enumerate(tags) if tag not in meanings):
            raise _no_tag(table, index, place, tags[place])
    if any(tag and not tag.letter for tag in meanings.values()):
        FileNote.PLAIN_TAGS.tell(path=table.path)
    return [[*entities_in(tags, meanings)] if tags else None for tags in every]


def _no_tag(table: Table, index: int, place: int, tag: str) -> AlloopError:
    where, way_out = table.where(index), f". {TEXTS_ONLY}"
    if isinstance(table, TokenLines):
        where = f"{table.path}, line {table.lines[index][place]}"
    elif re.fullmatch(r"-?\d+", tag):
        way_out = ", or keep their numbers in a Parquet file that `datasets` wrote."
    shown = tag if re.fullmatch(r"-?\d+", tag) else repr(tag)
    return AlloopError(
        f"{where}: {shown} is not a tag. Write tags by name, such as O, B-PLACE and I-PLACE{way_out}"
    )


def _with_inner(table: Table, outer: Sentences, names: list[str], rows: list[list[str]]) -> Sentences:
    """Add the nested entities from the later columns of tags to those of the first column.

    Later columns may instead hold finer classes, or another annotator's tags. Then the user must choose one.
    """
    inner = [_entities(table, name, rows) for name in names[1:]]
    pairs = [
        (entity, around or [])
        for layer in inner
        for entities, around in zip(layer, outer, strict=True)
        for entity in entities or []
    ]
    within = sum(any(a[0] <= e[0] and e[1] <= a[1] for a in around) for e, around in pairs)
    alike = sum(any(a[:2] == e[:2] for a in around) for e, around in pairs)
    if within < LEAST_NESTED * len(pairs) or 2 * alike > sum(len(each or []) for each in outer):
        raise AlloopError(
            f"{table.path} has {len(names)} columns of tags, which are {listing(names)} from left to right. "
            f"Name the one to read: `--label-column {names[0]}` at init, or `label_column` in alloop.toml."
        )
    FileNote.NESTED_ENTITIES.tell_if_any(len(pairs), path=table.path, column=TAGS)
    return [
        own and [*own, *chain(*(each or [] for each in more))]
        for own, *more in zip(outer, *inner, strict=True)
    ]


def _places(tokens: list[str], text: str, table: Table, index: int) -> list[Span]:
    places, end = [], 0
    for token in tokens:
        if (start := text.find(token.strip(), end)) < 0:
            raise AlloopError(
                f"{table.where(index)}: the token {token!r} is not in the text. Delete the column `text`."
            )
        places.append((start, end := start + len(token.strip())))
    return places


def tagged_row(row: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the tokens and tags of an export's row."""
    return tagged(row["text"], [(each["start"], each["end"], each["label"]) for each in row["entities"]])


def with_tokens(table: pa.Table, classes: list[str]) -> pa.Table:
    """Replace an export's column `entities` with `tokens` and `ner_tags`."""
    rows = [*map(tagged_row, table.select(["text", "entities"]).to_pylist())]
    table = table.select([name for name in table.column_names if name not in ("entities", TOKENS, TAGS)])
    for place, name in enumerate((TOKENS, TAGS)):
        table = table.append_column(name, pa.array([row[place] for row in rows], pa.list_(pa.string())))
    return table

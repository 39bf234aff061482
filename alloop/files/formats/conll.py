"""Entities as tokens and their tags: CoNLL's files, and the `tokens` and `ner_tags` of Hugging Face."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import regex

from alloop.errors import AlloopError
from alloop.files.nested import unpacked
from alloop.files.offsets import without_overlaps
from alloop.files.raw import read_lines
from alloop.files.records import column_of
from alloop.files.table import Table, as_text
from alloop.files.values import as_json
from alloop.wording import count

CONLL = (".conll", ".bio", ".iob", ".iob2")
TAG_COLUMNS = ("ner_tags", "tags", "ner", "labels")
TELLING_LINES = 500
_BLANK = " \t\r\n"  # any other kind of space can be a token

# An export says once, for the sentences that follow, what its other formats have in these columns.
MARKS = ("split", "labeled_by", "not_asked")
_HEADING = "-DOCSTART- alloop "

_TAG = re.compile(r"O|([BIESLU])[-_](.+)")  # BIO, IOB1, BIOES and BILOU
_NO_TOKEN = re.compile(r"-DOCSTART-.*|#(?!.*\s(O|[BIESLU][-_]\S+)$)(\s.*|.*=.*)")
# A word keeps its inner punctuation, and an abbreviation such as U.S. its last full stop.
_TOKEN = regex.compile(r"(?:\w+\.){2,}(?!\S)|[@#]?\w(?:\S*\w)?|(?=\S)\X")


def _fields(line: str) -> list[str]:
    return line.split("\t") if "\t" in line else re.split(" +", line)


def is_conll(path: Path, encoding: str) -> bool:
    """Whether every line ends in a tag, and some are of an entity."""
    lines = (line.strip(_BLANK) for line in islice(read_lines(path, encoding), TELLING_LINES))
    rows = [_fields(line) for line in lines if line and not _NO_TOKEN.fullmatch(line)]
    tags = {row[-1] if len(row) > 1 else "" for row in rows}
    return len(tags) > 1 and "O" in tags and all(map(_TAG.fullmatch, tags))


def read_conll(path: Path, encoding: str) -> Table:
    """The first field is the token and the last its tag. A file with no tags is unlabeled."""
    lines = enumerate((line.removeprefix("\ufeff").strip(_BLANK) for line in read_lines(path, encoding)), 1)
    tokens, tags, numbers, marks = [], [], [], []
    heading: dict[str, Any] = {}
    for _, group in groupby(lines, lambda pair: bool(pair[1])):
        rows = {}
        for number, line in group:
            if line.startswith(_HEADING):
                heading = _read_heading(line, f"{path}, line {number}")
            elif line and not _NO_TOKEN.fullmatch(line):
                rows[number] = _fields(line)
        if rows:
            if 0 < len(bare := [number for number, row in rows.items() if len(row) < 2]) < len(rows):
                raise AlloopError(
                    f"{path}, line {bare[0]} needs a token and then its tag, such as `Paris B-PLACE`."
                )
            tokens.append([row[0] for row in rows.values()])
            tags.append(None if bare else [row[-1] for row in rows.values()])
            numbers.append(min(rows))
            marks.append(heading)
    if sum(map(len, tokens)) > len(tokens) and all(
        row == [*map(str, range(1, len(row) + 1))] for row in tokens
    ):
        raise AlloopError(f"{path} numbers its tokens. Keep only the token and then its tag on each line.")
    columns = pa.table({"tokens": tokens, "ner_tags": tags} if tokens else {})
    table = Table(path, columns, numbers, "line", headerless=True)
    for name in (name for name in MARKS if any(name in each for each in marks)):
        table.put(name, column_of([each.get(name) for each in marks]))
    if any(marks):
        table.mark_as_export()
    return table


def _read_heading(line: str, where: str) -> dict[str, Any]:
    heading = unpacked(line.removeprefix(_HEADING).removesuffix("O").strip())
    if not isinstance(heading, dict):
        raise AlloopError(f"{where} said which sentences are test items, and is damaged. Export it again.")
    return heading


def from_tokens(table: Table, chosen: str | None, named_as: Callable[[str], str]) -> None:
    """Gives a table of tokens a `text`, with spaces between them, and turns their tags into `entities`.

    `named_as` gives the class's name for the one in a tag.
    """
    if not (column := table.find("tokens") or table.find("words")):
        return
    rows = [unpacked(cell) or [] for cell in table.values(column)]
    if not all(isinstance(row, list) and all(isinstance(token, str) for token in row) for row in rows):
        return
    table.used.add(column)
    if not table.find("text"):
        table.put("text", pa.array(map(" ".join, rows), pa.large_string()))
        table.tokenised = True
    named = [chosen] if chosen and table.find(chosen) else [] if table.find("entities") else TAG_COLUMNS
    if chosen == "" or not (tagged := next(filter(None, map(table.find, named)), None)):
        return
    table.name_numbers(tagged)
    cells = list(map(unpacked, table.values(tagged)))
    if any(isinstance(cell, list) and cell and isinstance(cell[0], list | dict) for cell in cells):
        return  # spans already
    every = zip(rows, cells, table.strings(table.require("text", "")), strict=True)
    spans = [
        as_json([[*span, named_as(name)] for *span, name in _spans(*row, table.where(index))])
        if row[1]
        else None
        for index, row in enumerate(every)
    ]
    table.used.add(tagged)
    table.tags = tagged
    table.put(tagged if tagged == chosen else "entities", pa.array(spans, pa.large_string()))


def _spans(tokens: list[str], tags: Any, text: str, where: str) -> list[list[Any]]:
    if not isinstance(tags, list) or len(tags) != len(tokens):
        raise AlloopError(
            f"{where} should have a list of tags, one for each of its {count(len(tokens), 'token')}."
        )
    spans: list[list[Any]] = []
    end, open_class = 0, None
    for token, tag in zip(tokens, tags, strict=True):
        if not (match := _TAG.fullmatch(as_text(tag))):
            raise AlloopError(
                f"{where}: {tag!r} is no tag. Write tags by name, such as O, B-PLACE and I-PLACE, or keep "
                "their numbers in a Parquet file that `datasets` wrote."
            )
        if (start := text.find(token, end)) < 0:
            raise AlloopError(f"{where}: the token {token!r} is not in the text. Delete the column `text`.")
        end = start + len(token)
        if match[1] and match[1] in "IEL" and match[2] == open_class:
            spans[-1][1] = end
        elif match[1]:
            spans.append([start, end, match[2]])
        open_class = match[2] if match[1] in ("B", "I") else None
    return spans


def tagged(text: str, entities: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """Tokens and BIO tags. A token is split at an entity's border, so that none grows or shrinks."""
    spans = without_overlaps([(entity["start"], entity["end"], entity["label"]) for entity in entities])
    names, tokens, tags = {span[:2]: span[2] for span in spans}, [], []
    for start, end in pairwise(sorted({0, len(text), *(edge for span in names for edge in span)})):
        words, name = _TOKEN.findall(text[start:end]), names.get((start, end))
        tokens += words
        tags += ["O" if name is None else f"{'I' if place else 'B'}-{name}" for place in range(len(words))]
    return tokens, tags


def with_tokens(table: pa.Table, classes: list[str]) -> pa.Table:
    """`tokens` and `ner_tags` in place of `entities`."""
    rows = list(map(tagged, table["text"].to_pylist(), table["entities"].to_pylist()))
    table = table.select(
        [name for name in table.column_names if name not in ("entities", "tokens", "ner_tags")]
    )
    for place, name in enumerate(("tokens", "ner_tags")):
        table = table.append_column(name, pa.array([row[place] for row in rows], pa.list_(pa.string())))
    return table


def underscored(name: str) -> str:
    """Readers split a line at any space, so a class's name has none there."""
    return name.replace(" ", "_")


def write_conll(table: pa.Table, path: Path) -> None:
    """Test items, and others that are no plain training data, come first, each kind under a heading."""
    sections = defaultdict(list)
    names = [name for name in ("text", "entities", *MARKS) if name in table.column_names]
    for row in table.select(names).to_pylist():
        row["not_asked"] = [*map(underscored, row.get("not_asked") or [])]
        marks = {name: row[name] for name in MARKS if row.get(name) not in (None, [], "train", "person")}
        sections[as_json(marks or {"split": "train"})].append(row)
    plain = as_json({"split": "train"})
    with path.open("w", encoding="utf-8") as file:
        for heading in sorted(sections, key=lambda heading: (heading == plain, heading)):
            if [*sections] != [plain]:
                file.write(f"{_HEADING}{heading}\tO\n\n")
            for row in sections[heading]:
                pairs = zip(*tagged(row["text"], row["entities"]), strict=True)
                file.writelines(f"{token}\t{underscored(tag)}\n" for token, tag in pairs)
                file.write("\n")

"""Reads and writes CoNLL and similar formats.

Each line has a token and its tags, or else a whole sentence written as `token|tag token|tag`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.entities.columns import MOSTLY, Line, Sentence, look_tagged, tokens_and_tags
from alloop.files.entities.tags import OUTSIDE, is_tag, underscored
from alloop.files.entities.token_table import TAGS, TOKENS, TokenLines, tagged_row
from alloop.files.nested import unpacked
from alloop.files.raw import read_lines
from alloop.files.records import column_of
from alloop.files.stamps import CONLL_HEADING, MARKS, mark_as_export
from alloop.files.table import Table
from alloop.files.values import as_json
from alloop.wording import fold, listing

CONLL = (".conll", ".bio", ".iob", ".iob2", ".bioes", ".iobes", ".bmes")
OPENING_LINES = 500
_BLANK = " \t\r\n"  # any other kind of space can be a token

_NO_TOKEN = re.compile(r"[-#]DOCSTART\b.*|#(begin|end) document\b.*|# [\w.]+( \w+)? = .*")
_COMMENT = re.compile(r"#+(\s.*|.*=.*)")  # a line like this is a comment, unless it has a tag
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_HEADERS = ("token", "tokens", "word", "words", "form")


def is_conll(path: Path, encoding: str) -> bool:
    """Return whether a file's first lines are clearly tokens and tags."""
    return look_tagged(_sentences(islice(read_lines(path, encoding), OPENING_LINES))[0])


def read_conll(path: Path, encoding: str) -> Table:
    """Read a table with a row of tokens and tags for each sentence. A file with no tags is unlabeled."""
    sentences, headings = _sentences(read_lines(path, encoding))
    sentences = [*filter(None, tokens_and_tags(path, sentences))]
    if not sentences:
        return Table(path, pa.table({}), [])
    most = max(len(each[0].fields) for each in sentences)
    layers = [TAGS, *(f"{TAGS}_{number}" for number in range(2, most))]
    columns = {
        name: [
            [line.fields[place] for line in each] if len(each[0].fields) > place else None
            for each in sentences
        ]
        for place, name in enumerate([TOKENS, *layers])
    }
    lines = [[line.number for line in each] for each in sentences]
    numbers = [each[0] for each in lines]
    table = TokenLines(path, pa.table(columns), numbers, "line", headerless=True, lines=lines, layers=layers)
    read = {number: _read_heading(line, f"{path}, line {number}") for number, line in headings.items()}
    marks = [read.get(max((at for at in read if at < number), default=0), {}) for number in numbers]
    for name in (name for name in MARKS if any(name in each for each in marks)):
        table.put(name, column_of([each.get(name) for each in marks]))
    if any(marks):
        mark_as_export(table)
    return table


def _sentences(text: Iterable[str]) -> tuple[list[Sentence], dict[int, str]]:
    """Return the sentences as lines of tokens, and the headings of alloop's export by their line numbers."""
    written = [*text]
    headings = {n: _bare(line) for n, line in enumerate(written, 1) if _bare(line).startswith(CONLL_HEADING)}
    lines = [_split(n, line) for n, line in enumerate(written, 1) if not _NO_TOKEN.fullmatch(_bare(line))]
    lines = _unquoted(lines)
    last_fields = {line.fields[-1] for line in lines if len(line.fields) > 1 and line.fields[0][0] != "#"}

    def is_token(line: Line) -> bool:
        if not line.fields[0].startswith("#") or any(map(is_tag, line.fields[1:])):
            return True
        is_comment = _COMMENT.fullmatch(" ".join(line.fields)) or len(line.fields) == 1 < len(last_fields)
        has_tag = len(line.fields) == 2 and (line.fields[0] != "#" or line.fields[1] in last_fields)
        return (has_tag and not {*" ="} & {*line.fields[0]}) or not is_comment

    groups = groupby(lines, lambda line: bool(line.fields))
    sentences = [kept for filled, group in groups if filled and (kept := [*filter(is_token, group)])]
    if sentences and _is_header(sentences[0][0]):
        sentences = [*filter(None, [sentences[0][1:], *sentences[1:]])]
    return _inline(sentences, "|") or _inline(sentences, "/") or sentences, headings


def _bare(line: str) -> str:
    return line.removeprefix("\ufeff").strip(_BLANK)  # Joined files each bring a byte-order mark.


def _split(number: int, line: str) -> Line:
    """Split a line into fields.

    An empty first field is a space, which is a token in a corpus of characters.
    """
    tabbed = "\t" in (bare := _bare(line))
    fields = [*filter(None, (field.strip(" ") for field in bare.split("\t" if tabbed else " ")))]
    is_space = len(fields) == 1 and is_tag(bare) and line.startswith("  ")
    if is_space or (fields and line.lstrip(" ").startswith("\t")):
        return Line(number, [" ", *fields], True)
    return Line(number, fields, tabbed)


def _unquoted(lines: list[Line]) -> list[Line]:
    """Remove the quotation marks that a spreadsheet or pandas puts around some or all of the fields."""
    fields = [field for line in lines for field in line.fields if '"' in field]
    is_quoted = any(field == '"' * 4 or field == '"O"' for field in fields)
    if not (is_quoted and all(map(_QUOTED.fullmatch, fields))):
        return lines
    bare = {field: field[1:-1].replace('""', '"') or " " for field in fields}
    return [line._replace(fields=[bare.get(field, field) for field in line.fields]) for line in lines]


def _is_header(line: Line) -> bool:
    """Return whether a line is a header such as `word pos tag`, and not the token `word` with its tag."""
    names = [*map(fold, line.fields)]
    names_tags = any(re.search(r"tag|label|^(ne[r_-]|ne$|bio$|iob|entity)", name) for name in names[1:])
    return names_tags and any(name in _HEADERS for name in names) and not any(map(is_tag, line.fields))


def _inline(sentences: list[Sentence], mark: str) -> list[Sentence]:
    """Give each `token|tag` or `token|part of speech|tag` a line of its own, where `mark` is the separator.

    The result is empty if the file is not written in that way.
    """
    lines = [*chain(*sentences)]
    pieces = [field for line in lines for field in line.fields]
    if sum(mark in piece for piece in pieces) < max(1, MOSTLY * len(pieces)):
        return []
    tags = {piece.rpartition(mark)[2] for piece in pieces}
    if not any(tag in OUTSIDE or is_tag(tag) for tag in tags):
        return []
    # A token can hold the mark too, as in `1/2/O`, so every token is split as often as most are.
    cuts = max(1, sorted(piece.count(mark) for piece in pieces)[len(pieces) // 10])
    has_sentences = any(len(line.fields) > 1 for line in lines)
    return [
        [Line(line.number, piece.rsplit(mark, cuts), True) for line in each for piece in line.fields]
        for each in ([[line] for line in lines] if has_sentences else sentences)
    ]


def _read_heading(line: str, where: str) -> dict[str, Any]:
    heading = unpacked(line.removeprefix(CONLL_HEADING).removesuffix("O").strip())
    if not isinstance(heading, dict):
        raise AlloopError(
            f"{where} is a damaged heading, which marked the test items. Export the file again."
        )
    return heading


def write_conll(table: pa.Table, path: Path) -> None:
    """Write tokens and BIO tags.

    Test items, and any others that are not plain training data, come first, with a heading for each kind.
    """
    sections, spellings = defaultdict(list), defaultdict(set)
    names = [name for name in ("text", "entities", *MARKS) if name in table.column_names]
    for row in table.select(names).to_pylist():
        for name in [*(each["label"] for each in row["entities"]), *(row.get("not_asked") or [])]:
            spellings[underscored(name)].add(name)
        row["not_asked"] = [*map(underscored, row.get("not_asked") or [])]
        marks = {name: row[name] for name in MARKS if row.get(name) not in (None, [], "train", "person")}
        sections[as_json(marks or {"split": "train"})].append(row)
    for alike in (each for each in spellings.values() if len(each) > 1):
        raise AlloopError(
            f"The classes {listing(sorted(alike))} would have the same tag, since CoNLL has `_` for a space. "
            "Use `alloop classes rename` or `alloop classes merge`, or export with `--layout tokens`."
        )
    plain = as_json({"split": "train"})
    with path.open("w", encoding="utf-8") as file:
        for heading in sorted(sections, key=lambda heading: (heading == plain, heading)):
            if [*sections] != [plain]:
                file.write(f"{CONLL_HEADING}{heading}\tO\n\n")
            for row in sections[heading]:
                pairs = zip(*tagged_row(row), strict=True)
                file.writelines(f"{token}\t{underscored(tag)}\n" for token, tag in pairs)
                file.write("\n")

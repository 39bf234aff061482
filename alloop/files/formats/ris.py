"""Reads and writes RIS, the format in which literature databases and reference managers exchange records."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from string import ascii_uppercase, digits
from typing import Any

import pyarrow as pa
import rispy
from pydantic import TypeAdapter, ValidationError

from alloop.errors import AlloopError
from alloop.files.nested import unpacked
from alloop.files.raw import read_lines
from alloop.files.references.columns import RECORD, real_abstract
from alloop.files.references.reference import Reference, text_of
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote
from alloop.wording import fold, listing

Record = dict[str, list[str]]  # the values of each tag

OWN_COLUMNS = ("id", "label", "split", "picked_by", "labeled_by")  # an export keeps these in a note
NOTE, KEYWORD = "alloop ", "alloop: "
_KEYWORD = re.compile(r"\s*alloop\s*:\s*(.*\S)\s*", re.IGNORECASE)
# Earlier releases exported notes without `split`, which is then derived from `picked_by`.
_SPLITS = {"test": "test", "weighted test": "test", "audit": "audit"}
LONGEST_TITLE = 300
_TITLES, _ABSTRACTS = ("TI", "T1", "CT", "BT"), ("AB", "N2")
# Reference managers put markup around the word, and people write beside it.
_ASREVIEW = re.compile(r"\bASReview_(relevant|irrelevant|not_seen)\b")
# These options make rispy return every field as a list under its own tag. Otherwise it would keep only the
# first value of some fields.
_TAGS = {tag: tag for tag in map("".join, product(ascii_uppercase, ascii_uppercase + digits))}
RAW_TAGS: dict[str, Any] = {"mapping": _TAGS, "list_tags": {*_TAGS}, "delimiter_tags_mapping": {}}
_FIELDS = TypeAdapter(Record)
# A word processor or a web page brings its own spaces and dashes, and some sites write one space for two.
_DASH = r"(?:[-\u2013](?:\s|$)|(?<=  )-)"
_FIELD = re.compile(rf"\s*([A-Z][A-Z0-9])(\s+){_DASH}(.*)")
_START = re.compile(rf"\s*TY\s+{_DASH}")


def split_records(path: Path, encoding: str, start: re.Pattern[str]) -> Iterator[dict[int, str]]:
    """Yield each record's lines by their numbers, from one that matches `start` up to the next that does.

    rispy is given one record at a time. Given a whole file, it would drop or join records that have no end
    tag without saying so, and no message could name a line.
    """
    # Files that were joined have a byte-order mark each.
    lines = [line.lstrip("\ufeff").rstrip() for line in read_lines(path, encoding)]
    starts = [index for index, line in enumerate(lines) if start.match(line)]
    for first, end in pairwise([*starts, len(lines)]):
        yield {index + 1: lines[index] for index in range(first, end) if lines[index]}


def read_ris(path: Path, encoding: str) -> Table:
    records, parser = {}, rispy.RisParser(**RAW_TAGS)
    for lines in split_records(path, encoding, _START):
        [record] = parser.parse_lines(iter([*_unwrapped(path, lines), "ER  - "]))
        records[min(lines)] = record | {"TY": [record["TY"]]}
    if not records:
        raise AlloopError(
            f"{path} has no RIS record, each of which begins with `TY  - `. Export it again as RIS."
        )
    return table_of_references(path, records)


def _unwrapped(path: Path, lines: dict[int, str]) -> list[str]:
    """Put each of a record's fields on one line, or rispy would take a wrapped line for another value."""
    fields, is_strict = list[str](), lines[min(lines)].startswith("TY  -")
    for number, line in lines.items():
        field = _FIELD.match(line)
        # In a record that keeps to the format, a line such as `UK - wide` continues the field before it.
        if field and (not is_strict or field[1] == "ER" or len(field[2]) == 2):
            fields.append(f"{field[1]}  - {field[3]}")
        elif fields[-1].startswith("KW"):  # EndNote gives each keyword a line, and only the first a tag
            fields.append(f"KW  - {line.strip()}")
        else:
            fields[-1] += f" {line.strip()}"
        if field and field[1] in (*_TITLES, *_ABSTRACTS) and any(each[:2] == "ER" for each in fields):
            raise AlloopError(
                f"{path}, line {number} is outside any record. Put `TY  - JOUR` before its record."
            )
    return fields


def table_of_references(path: Path, records: dict[int, Record]) -> Table:
    """Build a table from RIS records, which are keyed by the numbers of their first lines."""
    rows = [_row(record, f"{path}, line {number}") for number, record in records.items()]
    names = dict.fromkeys(name for row in rows for name in row)
    columns = pa.table({name: pa.array([row.get(name) for row in rows], pa.large_string()) for name in names})
    FileNote.NO_ABSTRACT.tell_if_any(sum(not row["abstract"] for row in rows if row["title"]), path=path)
    return Table(path, columns, [*records], "line", headerless=True)


def _row(record: Record, where: str) -> dict[str, str]:
    def first(*tags: str) -> str:
        return next((" ".join(record[tag]).strip() for tag in tags if any(record.get(tag, []))), "")

    notes = [re.sub(r"^<p>|</p>$", "", note) for note in record.get("N1", [])]  # as Zotero wraps them
    row = {
        "title": first(*_TITLES),
        "abstract": real_abstract(first(*_ABSTRACTS)),
        "authors": "; ".join(record.get("AU") or record.get("A1", [])),
        "year": first("PY", "Y1")[:4],
        "doi": first("DO", "DI"),
    }
    row = {"text": text_of(Reference(**row))} | row
    for note in notes:
        if note.startswith(NOTE) and isinstance(own := unpacked(note.removeprefix(NOTE)), dict):
            row |= {name: as_text(own[name]) for name in OWN_COLUMNS if name in own}
            row.setdefault("split", _SPLITS.get(row.get("picked_by", ""), ""))
    row |= _label(record.get("KW", []), notes, row.get("label"), where)
    record["N1"] = [
        *filter(None, (_without_decision(note) for note in notes if not note.startswith(NOTE + "{")))
    ]
    record["KW"] = [word for word in record.get("KW", []) if not _KEYWORD.fullmatch(word)]
    return row | {RECORD: json.dumps({tag: each for tag, each in record.items() if each}, ensure_ascii=False)}


def _without_decision(note: str) -> str:
    """Remove ASReview's decision from a note, since it could contradict a later label in an export."""
    if not _ASREVIEW.search(note):
        return note
    rest = _ASREVIEW.sub("", note).strip(" .,;|")
    return rest if re.sub(r"<[^<>]*>", "", rest).strip() else ""


def _label(keywords: list[str], notes: list[str], exported: str | None, where: str) -> dict[str, str]:
    """Return the label from a keyword or from ASReview's note, if it differs from the `exported` one."""
    said = [match[1] for match in map(_KEYWORD.fullmatch, keywords) if match]
    decided = [word for note in notes if not note.startswith(NOTE + "{") for word in _ASREVIEW.findall(note)]
    said += [word for word in decided if word != "not_seen"][-1:]
    edits = {fold(name): name for name in said if exported is None or fold(name) != fold(exported)}
    if len(edits) > 1:
        raise AlloopError(f"{where}: the record has the labels {listing(edits.values())}. Keep one.")
    return {"label": next(iter(edits.values()))} if edits else {}


class _Writer(rispy.RisWriter):  # type: ignore[misc]
    REFERENCE_TYPE_KEY = "ty"

    def set_header(self, count: int) -> str:
        return ""  # rispy would number the records, which some programs cannot read


def write_ris(table: pa.Table, path: Path) -> None:
    """Write a table as RIS. Each label becomes a keyword, which reference managers can filter by."""
    records = []
    for row in table.to_pylist():
        record = _record(row)
        own = {name: row[name] for name in OWN_COLUMNS if name in row}
        record.setdefault("KW", []).append(KEYWORD + row["label"])
        record.setdefault("N1", []).append(NOTE + json.dumps(own).replace("  ", " \\u0020"))
        # Each value goes on one line, so that no part of a text can be mistaken for a tag.
        lines = {tag.lower(): [" ".join(value.split()) for value in each] for tag, each in record.items()}
        records.append(lines | {"ty": next(iter(lines.get("ty", [])), "JOUR")})
    writer = _Writer(**RAW_TAGS | {"mapping": {tag: tag.lower() for tag in _TAGS}})
    path.write_text(writer.formats(records), encoding="utf-8")


def _record(row: dict[str, Any]) -> Record:
    """Return the RIS record that the row was read from, or else make a record from its text."""
    try:
        return _FIELDS.validate_json(as_text(row.get(RECORD)))
    except ValidationError:
        title, _, abstract = row["text"].partition("\n\n")
        title, abstract = ("", row["text"]) if len(title) > LONGEST_TITLE else (title, abstract)
        return {"TI": [title] * bool(title), "AB": [abstract] * bool(abstract)}

"""Reads the tagged text formats of PubMed and Web of Science, by converting them to RIS records."""

import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import pyarrow as pa
import rispy

from alloop.errors import AlloopError
from alloop.files.formats.delimited import read_delimited
from alloop.files.formats.ris import RAW_TAGS, Record, read_ris, split_records, table_of_references
from alloop.files.raw import read_lines
from alloop.files.table import Table

ENDINGS = (".ris", ".nbib", ".ciw", ".bib", ".enw")
OPENING_LINES = 200

_RIS_START = re.compile(r"TY +- \w+\s*$")
# A word processor or a web page brings its own spaces and dashes.
_PUBMED_START = re.compile(r"PMID[-\u2013]\s?\d+\s*$")
_PUBMED_FIELD = re.compile(r"(?=.{4}[-\u2013])([A-Z]{2,4})\s*[-\u2013]\s?(.*)")
_WOS_START = re.compile(r"PT[ \xa0][A-Z]\s*$")
# For each RIS tag, the database's tags that become it. The first one that a record has is used.
_PUBMED_TAGS = {
    **{"TI": "TI BTI TT", "AB": "AB OAB", "AU": "FAU AU CN", "PY": "DP", "T2": "JT TA", "VL": "VI"},
    **{"IS": "IP", "SP": "PG", "SN": "IS", "LA": "LA", "AN": "PMID"},
}
_WOS_TAGS = {
    **{"TI": "TI", "AB": "AB", "AU": "AU AF CA", "PY": "PY", "T2": "SO", "VL": "VL", "IS": "IS"},
    **{"SP": "BP", "EP": "EP", "SN": "SN", "LA": "LA", "AN": "UT", "DO": "DI"},
}
_WOS_KINDS = {"B": "BOOK", "S": "SER", "C": "CPAPER", "P": "PAT"}
_THROUGH_ZOTERO = "Export the search again as RIS, or import the file in Zotero and export that as RIS."
# These formats are refused by name. Otherwise each of their lines would be read as an item.
_UNSUPPORTED = {
    r"@[a-zA-Z]+\{[^\s,]*,": f"BibTeX. {_THROUGH_ZOTERO}",
    r"%0 [A-Z]\w+": f"EndNote's tagged text. {_THROUGH_ZOTERO}",
    r"RT (Journal|Book|Conference|Dissertation)": f"RefWorks' tagged text. {_THROUGH_ZOTERO}",
    # PubMed numbers its records, and names the id at the end of each.
    r"(?m)1\. [\s\S]*^PMID: \d+( +\[.*\])?\s*$": (
        'a list from PubMed. Save the search there in the format "PubMed".'
    ),
}


def reader_of(path: Path, encoding: str) -> Callable[[Path, str], Table] | None:
    """Return the reader for a file of references, or None if the file is something else.

    The format is recognised from the first lines, since most databases end the file's name with .txt.
    """
    lines = [line for line in islice(read_lines(path, encoding), OPENING_LINES) if line.strip()]
    if any(map(_RIS_START.match, lines[:20])):
        return read_ris
    if any(map(_PUBMED_START.match, lines[:5])):
        return read_pubmed
    if any(map(_WOS_START.match, lines[:5])) and any(line.startswith("TI ") for line in lines):
        return read_web_of_science
    if lines and {"PT", "TI"} <= set(lines[0].strip().split("\t")):
        return lambda path, encoding: read_delimited(path, encoding, ["PT", "TI"])
    for mark, what in _UNSUPPORTED.items():
        if any(re.match(mark, line) for line in ["".join(lines), *lines[:5]]):
            raise AlloopError(f"alloop cannot read {path}, which is {what}")
    return None


def read_references(path: Path, encoding: str) -> Table:
    """Read a file of references in any of the supported formats."""
    if not any(map(str.strip, read_lines(path, encoding))):
        return Table(path, pa.table({}), [])
    return (reader_of(path, encoding) or read_ris)(path, encoding)


def _as_ris(fields: Record, tags: dict[str, str]) -> Record:
    found = {tag: next(filter(None, map(fields.get, own.split())), []) for tag, own in tags.items()}
    return found | {"PY": [year[:4] for year in found["PY"]]}


def read_pubmed(path: Path, encoding: str) -> Table:
    """Read PubMed's format. rispy has no parser for it, since its tags have up to four letters."""
    records = {}
    for lines in split_records(path, encoding, _PUBMED_START):
        fields: Record = {}
        values: list[str] = []
        for line in lines.values():
            if field := _PUBMED_FIELD.match(line):
                values = fields.setdefault(field[1], [])
                values.append(field[2].strip())
            else:
                values[-1] += f" {line.strip()}"
        if len(fields.get("TI", [])) > 1:
            raise _two_titles(path, min(lines), "PMID- 1")
        ids = [*fields.get("LID", []), *fields.get("AID", [])]
        records[min(lines)] = _as_ris(fields, _PUBMED_TAGS) | {
            "TY": ["CHAP" if "BTI" in fields else "JOUR"],
            "DO": [each.removesuffix("[doi]").strip() for each in ids if each.endswith("[doi]")][:1],
            "KW": [*fields.get("MH", []), *fields.get("OT", [])],
        }
    return table_of_references(path, records)


def read_web_of_science(path: Path, encoding: str) -> Table:
    records, parser = {}, rispy.WokParser(**RAW_TAGS)
    for lines in split_records(path, encoding, _WOS_START):
        if sum(line.startswith("TI ") for line in lines.values()) > 1:
            raise _two_titles(path, min(lines), "PT J")
        # An end tag is added, since rispy drops a record without one. Each line of a field becomes a value.
        fields = parser.parse_lines(iter([*lines.values(), "ER"]))[0]
        record = _as_ris(fields, _WOS_TAGS)
        record |= {tag: [" ".join(record[tag])] for tag in ("TI", "AB", "T2") if record[tag]}
        keywords = [word.strip() for tag in ("DE", "ID") for word in " ".join(fields.get(tag, [])).split(";")]
        records[min(lines)] = record | {
            "TY": [_WOS_KINDS.get(fields["PT"], "JOUR")],
            "KW": [*filter(None, keywords)],
        }
    return table_of_references(path, records)


def _two_titles(path: Path, number: int, start: str) -> AlloopError:
    return AlloopError(
        f"{path}: the record at line {number} has two titles, so the next one has lost its first line. "
        f"Put a line such as `{start}` before that record."
    )

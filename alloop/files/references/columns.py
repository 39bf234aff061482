"""Finds a paper's title, abstract and other fields in a table, under the names that databases give them."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from alloop.files.references.reference import Reference, text_of
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote

RECORD = "ris"  # the column that keeps a record's other fields, to write them back

# In the order of a `Reference`'s fields. A column's name is compared by its letters and digits alone.
_NAMES = {
    "title": ("title", "articletitle", "documenttitle", "itemtitle", "primarytitle", "ti", "t1"),
    "abstract": ("abstract", "abstractnote", "notesabstract", "ab", "n2"),
    "doi": ("doi", "itemdoi", "digitalobjectidentifier", "di", "do"),
    "authors": ("authors", "author", "authornames", "firstauthors", "au"),
    "year": ("year", "publicationyear", "publishedyear", "pubyear", "py"),
    "volume": ("volume", "vl"),
    "pages": ("pages", "startpage", "pagestart", "pagination", "bp", "sp"),
    "record": (RECORD,),
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names}
# These describe a whole paper too, so a text that has one of them joined on still stands for that paper.
_ABOUT_THE_PAPER = re.compile(r"(author|index)?keywords(plus)?|mesh(terms)?|journal|sourcetitle|de|kw|so")
_NO_ABSTRACT = re.compile(
    r"\W*(no abstract( is)?( available| provided)?( for this (article|item))?"
    r"|abstract (not |un)available|not available|n/?a|none|null|nan)?\W*",
    re.IGNORECASE,
)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def field_of(column: str) -> str | None:
    return _FIELDS.get(_bare(column))


def reference_columns(schema: pa.Schema) -> list[str]:
    """The columns that hold a paper's fields, or none if the table is no list of papers."""
    names = [column.name for column in schema if field_of(column.name) and _is_readable(column)]
    return names if are_of_papers(names) else []


def are_of_papers(names: Iterable[str]) -> bool:
    fields = set(map(field_of, names))
    return "title" in fields and bool(fields & {"abstract", "doi"})


def _is_readable(column: pa.Field) -> bool:
    if pa.types.is_nested(column.type):
        return field_of(column.name) == "authors"
    return not (pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type))


def real_abstract(cell: str) -> str:
    """Scopus and others write a phrase such as `[No abstract available]` where there is none."""
    return "" if len(cell) < 60 and _NO_ABSTRACT.fullmatch(cell) else cell


def _cells(columns: pa.Table, field: str) -> list[str]:
    """A pool that was made from several databases has a column from each, of which a row fills one."""
    cells = [""] * len(columns)
    for name in (name for name in columns.column_names if field_of(name) == field):
        own = map(as_text, columns[name].to_pylist())
        own = map(real_abstract, own) if field == "abstract" else own
        cells = [cell if cell.strip() else other for cell, other in zip(cells, own, strict=True)]
    return cells


def references_in(columns: pa.Table) -> list[Reference]:
    return [
        Reference(*map(str.strip, row)) for row in zip(*(_cells(columns, f) for f in _NAMES), strict=True)
    ]


def name_paper_columns(table: Table, sources: Sequence[str]) -> None:
    """Give a list of papers the `sources` that a project's text is read from, whatever it calls them."""
    names = reference_columns(table.columns.schema)
    for name in names:
        if field_of(name) in ("title", "abstract"):
            table.texts(table.require(name, ""))  # refuses a repeated name, bytes, and a cell past the limit
    if names and list(sources) == ["text"] and not table.find("text"):
        texts = map(text_of, references_in(table.columns.select(names)))
        table.put("text", pa.array(texts, pa.large_string()))
        used = [name for name in names if field_of(name) in ("title", "abstract")]
        FileNote.TEXT_OF_PAPER.tell(path=table.path, columns=used)
    for source in sources if names else []:
        if (field := field_of(source)) in ("title", "abstract"):
            own = sorted((name for name in names if field_of(name) == field), key=source.__ne__)
            if own:
                table.put(source, pa.array(_cells(table.columns.select(own), field), pa.large_string()))
                table.used.update(own[:1] if source not in own else [])


def is_whole_paper(reference: Reference, text: str, sources: Sequence[str]) -> bool:
    """Whether an item's text stands for the paper. A sentence of it, with its title beside it, does not."""
    if list(sources) != ["text"]:
        fields = set(map(field_of, sources))
        known = all(field_of(name) or _ABOUT_THE_PAPER.fullmatch(_bare(name)) for name in sources)
        return known and bool(fields & {"title", "abstract"})
    if reference.record.startswith("{"):
        return True
    text = text.strip()
    if reference.abstract:
        return text.startswith(reference.title) and text.endswith(reference.abstract)
    return text in (reference.title, text_of(reference)) or text.endswith(f"\n\n{reference.citation}")

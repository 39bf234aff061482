"""Finds a paper's title, abstract and other fields in a table, under the names that databases give them."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from alloop.files.references.reference import Reference, text_of
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote

RECORD = "ris"  # the column that keeps a record's other fields, to write them back

# The column names for each field, in the order of `Reference`. Only letters and digits are compared.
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
# These columns describe the whole paper too, so a text that includes one is still the whole paper.
_ABOUT_THE_PAPER = re.compile(r"(author|index)?keywords(plus)?|mesh(terms)?|journal|sourcetitle|de|kw|so")
_NO_ABSTRACT = re.compile(
    r"\W*(no abstract( is)?( available| provided)?( for this (article|item))?"
    r"|abstract (not |un)available|not available|n/?a|none|null|nan)?\W*",
    re.IGNORECASE,
)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def field_of(column: str) -> str | None:
    """Return the field of a `Reference` that a column of this name holds, if any."""
    return _FIELDS.get(_bare(column))


def reference_columns(schema: pa.Schema) -> list[str]:
    """Return the columns that hold papers' fields, or an empty list if the table is not a list of papers."""
    names = [column.name for column in schema if field_of(column.name) and _is_readable(column)]
    return names if are_of_papers(names) else []


def are_of_papers(names: Iterable[str]) -> bool:
    """Return whether these column names include a title, and an abstract or a DOI."""
    fields = set(map(field_of, names))
    return "title" in fields and bool(fields & {"abstract", "doi"})


def _is_readable(column: pa.Field) -> bool:
    if pa.types.is_nested(column.type):
        return field_of(column.name) == "authors"
    return not (pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type))


def real_abstract(cell: str) -> str:
    """Return the abstract, or "" for a placeholder such as Scopus's `[No abstract available]`."""
    return "" if len(cell) < 60 and _NO_ABSTRACT.fullmatch(cell) else cell


def _cells(columns: pa.Table, field: str | None) -> list[str]:
    """Return each row's value for a field, from the first column of that field that the row fills.

    A pool that was made from several databases has a column from each of them.
    """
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
    """Add the `sources`, the columns that the project reads its text from, to a list of papers.

    They are filled from the title and the abstract, whatever the file calls those.
    """
    names = reference_columns(table.columns.schema)
    content = [name for name in names if field_of(name) in ("title", "abstract")]
    for name in content:
        table.texts(table.require(name, ""))  # This refuses a repeated name, bytes, and too long a cell.
    if names and list(sources) == ["text"] and not table.find("text"):
        table.put_texts("text", map(text_of, references_in(table.columns.select(names))))
        FileNote.TEXT_OF_PAPER.tell(path=table.path, columns=content)
    for source in sources:
        if own := sorted((name for name in content if field_of(name) == field_of(source)), key=source.__ne__):
            table.put_texts(source, _cells(table.columns.select(own), field_of(source)))
            table.used.update(own[:1] if source not in own else [])


def is_whole_paper(reference: Reference, text: str, sources: Sequence[str]) -> bool:
    """Return whether an item's text is the whole paper, and not a part such as one sentence."""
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

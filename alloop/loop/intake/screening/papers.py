"""Merges the records of one paper into one item, both among the incoming files and against the pool."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.read import Input, read_table
from alloop.files.references.columns import field_of, is_whole_paper, reference_columns, references_in
from alloop.files.references.matching import blocks_of, same_papers
from alloop.files.references.reference import Reference
from alloop.files.write import write_table
from alloop.frames import among, places
from alloop.hashing import content_key, digest
from alloop.loop.intake.user_files import UserFile
from alloop.notes import collecting
from alloop.notes.files import FileNote
from alloop.store.folder import Change
from alloop.store.pool import Pool
from alloop.store.schema import MERGED
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

IN_POOL = -1


@dataclass(eq=False)
class _Record:
    reference: Reference
    id: str
    key: str
    text: str
    file: int = IN_POOL
    row: int = 0
    has_id: bool = True


@dataclass(frozen=True)
class Merges:
    """The list of merged records, with a row for each that says which record it joined and why."""

    rows: list[dict[str, str]] = field(default_factory=list)
    known: int = 0  # how many of them are papers that the project had

    @property
    def _name(self) -> str:
        # Naming a list by its content keeps earlier lists, and adds none when a file is added again.
        return MERGED.format(digest(self.rows)[:8])

    def tell(self, root: Path | None = None) -> None:
        """Note how many records were merged. `root` is the project's folder, if the list is saved there."""
        n, by_doi = len(self.rows), sum(row["matched_by"] == "DOI" for row in self.rows)
        listed, new = root and root / self._name, n - self.known
        FileNote.PAPERS_MERGED.tell_if_any(
            n, by_doi=by_doi, by_title=n - by_doi, known=self.known, new=new, listed=listed
        )

    def stage(self, change: Change) -> None:
        if self.rows:
            write_table(pa.Table.from_pylist(self.rows), change.stage(self._name))


def merge_papers(
    files: list[UserFile], task: Task, snapshot: Snapshot | None = None
) -> tuple[list[UserFile], Merges]:
    """Give all the rows of each paper one key and one text. Return the changed files and the list of merges.

    A row with an id of its own stays in the pool as a copy. Any other row takes the id of the record that is
    kept, and is marked as `merged`, so that only its label is used.
    """
    pool = snapshot.pool if snapshot else None
    new = [record for number, file in enumerate(files) for record in _file_records(number, file, task, pool)]
    if not new:
        return files, Merges()
    before = _merged_before(snapshot, new) if snapshot else {}
    new = [record for record in new if record not in before]
    records = [*_pool_records(pool, new, task), *new]
    papers = [[records[n] for n in paper] for paper in same_papers([each.reference for each in records])]
    kept = _kept_records(papers, task)

    changes: dict[int, dict[int, tuple[str, str, str, bool]]] = defaultdict(dict)
    listed, known = [], 0
    for record, keeper in (before | {record: kept[record] for record in new}).items():
        is_other = record not in before and keeper is not record
        # Sparse records of one file may be different papers, so each stays in the pool as a copy.
        is_copy = is_other and keeper.file == record.file and _says_little(record.reference)
        is_merged = is_other and not is_copy and not (keeper.file == IN_POOL and keeper.id == record.id)
        own_id = record.id if record.has_id else f"{keeper.id}-{record.row + 1}" if is_copy else keeper.id
        changes[record.file][record.row] = (own_id, keeper.key, keeper.text, is_merged and not record.has_id)
        if is_merged:
            listed.append(_listed(record, keeper, files))
            known += keeper.file == IN_POOL
    return [_changed(file, changes[number]) for number, file in enumerate(files)], Merges(listed, known)


def _says_little(reference: Reference) -> bool:
    return not (reference.has_long_title or reference.abstract or reference.bare_doi or reference.numbers[2])


def _file_records(number: int, file: UserFile, task: Task, pool: Pool | None) -> list[_Record]:
    names, rows, sources = reference_columns(file.table.columns.schema), file.rows, task.source_columns()
    if not names or not task.takes_papers:
        return []
    wanted = ~file.blank & ~rows["labels_only"]
    if pool:  # A row that is already an item, as in an export, stays that item.
        wanted &= (
            ~among(rows["id"] + "/" + rows["key"], pool.rows["id"] + "/" + pool.rows["key"]) | ~rows["has_id"]
        )
    references, rows = references_in(file.table.columns.select(names).filter(wanted.to_numpy())), rows[wanted]
    cells = zip(
        references,
        rows.index,
        *(rows[name].tolist() for name in ("id", "key", "text", "has_id")),
        strict=True,
    )
    return [
        _Record(reference, name, key, text, number, row, has_id)
        for reference, row, name, key, text, has_id in cells
        if is_whole_paper(reference, text, sources)
    ]


def _merged_before(snapshot: Snapshot, new: Sequence[_Record]) -> dict[_Record, _Record]:
    """Map each record that an earlier command merged to the item that it joined.

    The record may have matched by way of another record that was not kept, and so would not match the pool
    again.
    """
    listed: dict[str, str] = {}
    for path in sorted(snapshot.root.glob(MERGED.format("*"))):
        with suppress(AlloopError), collecting():  # A user may have edited a list.
            table = read_table(Input(path), ["checksum", "kept_id"], own=True)
            columns = (table.strings(table.require(name, "")) for name in ("checksum", "kept_id"))
            listed.update(zip(*columns, strict=True))
    ids = pd.Series([listed.get(_checksum(record), "") for record in new] if listed else [], dtype="str")
    positions = places(ids, snapshot.pool.rows["id"])
    items = snapshot.pool.take(positions[positions >= 0], ["id", "key", "text"]).to_pylist()
    found = compress(new, positions >= 0)
    return {record: _Record(record.reference, **item) for record, item in zip(found, items, strict=True)}


def _checksum(record: _Record) -> str:
    each = record.reference
    return content_key(repr((each.title, each.abstract, each.doi, each.authors, each.numbers)))


def _pool_records(pool: Pool | None, new: Sequence[_Record], task: Task) -> list[_Record]:
    """Return the pool's records that may match a new record, read from the items' stored columns."""
    if pool is None or not new:
        return []
    sources, schema = task.source_columns(), pool.schema
    # A text that was read from a single column has taken that column's place.
    text_as = [f"{sources[0]}_"] if len(sources) == 1 and field_of(sources[0]) else []
    if not (names := reference_columns(pa.schema([*schema, *((name, pa.string()) for name in text_as)]))):
        return []
    wanted = {block for record in new for block in blocks_of(record.reference)}
    stored, found, whole = [name for name in names if name in schema.names], [], set()
    for part in pool.scan(np.arange(len(pool.rows)), ["id", "key", "text", *stored]):
        ids, keys, texts = (part[name].to_pylist() for name in ("id", "key", "text"))
        columns = part.select(stored)
        for name in text_as:
            bare = [text.partition("\n\n")[0] for text in texts] if field_of(name) == "title" else texts
            columns = columns.append_column(name, pa.array(bare, pa.large_string()))
        for reference, name, key, text in zip(references_in(columns), ids, keys, texts, strict=True):
            if (reference.title or reference.abstract) and is_whole_paper(reference, text, sources):
                whole.add(key)  # This covers its copies, which have the text of the record that was kept.
            if not wanted.isdisjoint(blocks_of(reference)):
                found.append(_Record(reference, name, key, text))
    return [record for record in found if record.key in whole]


def _kept_records(papers: list[list[_Record]], task: Task) -> dict[_Record, _Record]:
    """Map each new record to the record that is kept for its paper: the pool's, or else the fullest."""
    kept: dict[_Record, _Record] = {}
    by_key: dict[str, list[_Record]] = defaultdict(list)
    for paper in papers:
        stored = [record for record in paper if record.file == IN_POOL]
        keepers = stored or [max(paper, key=lambda record: record.reference.fullness)]
        # The pool may have a paper twice. Each of its items then takes the new record that is its own.
        own = {each.key: each for each in reversed(stored)} | {each.id: each for each in stored}
        for record in paper[len(stored) :]:
            kept[record] = own.get(record.id) or own.get(record.key) or keepers[0]
        for keeper in keepers:
            by_key[keeper.key].append(keeper)
    for sharing in by_key.values():
        _name_items(sharing, task)
    return kept


def _name_items(sharing: list[_Record], task: Task) -> None:
    """Give an id and a distinct text to each new paper among different papers that share one text.

    Otherwise they would be copies, and share an answer. They stay copies only if the text is a long title
    with an abstract, as a preprint and its published paper may have.
    """
    abstracts = {each.reference.abstract for each in sharing}
    are_copies = len(abstracts) == 1 and all(abstracts) and sharing[0].reference.has_long_title
    for position, record in enumerate(sorted(sharing, key=lambda each: each.file)):
        if record.file == IN_POOL:
            continue
        citation, suffix = record.reference.citation, ""
        if len(sharing) > 1 and not are_copies and not record.text.endswith(citation):
            record.text += f"\n\n{citation}"
            record.key = task.keys(pd.DataFrame({"text": [record.text]}, dtype="str"))[0]
        elif position:
            suffix = f"-{digest(citation, record.reference.abstract)[:6]}"
        record.id = record.id if record.has_id else record.key + suffix


def _listed(record: _Record, keeper: _Record, files: list[UserFile]) -> dict[str, str]:
    one, other = record.reference, keeper.reference
    return {
        "record": files[record.file].table.where(record.row),
        "title": one.title,
        "doi": one.doi,
        "matched_by": "DOI" if one.bare_doi and one.bare_doi == other.bare_doi else "title",
        "kept_id": keeper.id,
        "kept_record": "the project's"
        if keeper.file == IN_POOL
        else files[keeper.file].table.where(keeper.row),
        "kept_title": other.title,
        "kept_doi": other.doi,
        "checksum": _checksum(record),
    }


def _changed(file: UserFile, changes: dict[int, tuple[str, str, str, bool]]) -> UserFile:
    if not changes:
        return file
    new = pd.DataFrame(changes.values(), pd.Index(changes), ["id", "key", "text", "merged"])
    rows = file.rows.copy()
    for name in new.columns:
        rows.loc[new.index, name] = new[name]
    return replace(file, rows=rows)

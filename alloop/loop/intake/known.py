"""Finds the pool's items in a file that is added, though their ids or texts changed on the way.

An export that has lost alloop's columns keeps its apostrophes against formulas. An editor changes line ends,
and tokens have neither ids nor the text's own spacing. Only the pool can tell what such a row is.
"""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from alloop.annotation.returned import copies_of
from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.copies import RETURNED, Copy
from alloop.files.entities.tokens import shows
from alloop.files.exports.studio_export import StudioExport
from alloop.files.formulas import unprotect
from alloop.files.kinds import AnswerKind
from alloop.files.nested import unpacked
from alloop.files.stamps import mark_as_export
from alloop.files.table import Table, as_text
from alloop.frames import Content, FileRows, among, places
from alloop.store.names import LabeledBy, Route
from alloop.store.pool import Pool
from alloop.store.schema import LABELED_BY
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.wording import listing, tidied

SCANNED_AT_ONCE = 20_000


def as_known_ids(ids: "pd.Series[str]", pool: Pool) -> "pd.Series[str]":
    marked = ids[ids.str.startswith("'")]
    if marked.empty:
        return ids
    bare = marked.map(unprotect)
    known = bare[among(bare, pool.rows["id"]) & ~among(marked, pool.rows["id"])]
    return known.reindex(ids.index).fillna(ids)


def as_known_content(content: Content, ids: "pd.Series[str]", pool: Pool, task: Task) -> Content:
    """A row with a new id keeps its apostrophe."""
    marked = content[content.apply(lambda column: column.str.startswith("'")).any(axis=1)]
    if marked.empty:
        return content
    bare, named = marked.map(unprotect), ids[marked.index]
    keys, pool_keys = task.keys(bare), pool.rows["key"]
    known = among(named + "/" + keys, pool.rows["id"] + "/" + pool_keys) | (
        (named == "") & among(keys, pool_keys) & ~among(task.keys(marked), pool_keys)
    )
    mended: pd.DataFrame = bare[known].reindex(content.index).fillna(content)
    return mended


def with_stored_texts(
    table: Table, rows: FileRows, texts: "pd.Series[str]", snapshot: Snapshot, task: Task
) -> FileRows:
    """For answers that point into a text, whose spacing is then a part of its key.

    A row whose text differs from an item's only in spacing, or in how accents are written, becomes that
    item. The file's own `texts` go beside it as `RETURNED`, since the row's offsets may count in those.
    """
    pool, content = snapshot.pool.rows, list(task.content_columns)
    positions = pd.Series(places(rows["id"], pool["id"]), rows.index).where(rows["has_id"], -1)
    if table.tokenised and not rows["has_id"].any():
        positions = _positions_of_tokens(table, rows, snapshot, task)
        rows = _as_own_export(table, rows, positions, snapshot, task)
    else:
        positions = positions.mask(positions < 0, pd.Series(places(rows["key"], pool["key"]), rows.index))
        alike = _alike(rows[(positions < 0) & ~rows["has_id"]], snapshot, task, tidied)
        for index, candidates in alike.items():
            if pool["key"][candidates].nunique() == 1:
                positions[index] = candidates[0]

    found = positions[positions >= 0]
    stored = snapshot.with_content(pool.loc[found, ["key"]]).set_axis(found.index)
    changed = stored[stored["key"] != rows["key"][stored.index]]
    form = _without_spaces if table.tokenised else tidied
    same = _identities(changed, task, form) == _identities(rows.loc[changed.index], task, form)
    stored = stored.drop(changed.index[~same])  # an id with another text is refused later
    rows = rows.copy()
    rows.loc[stored.index, ["key", *content]] = stored[["key", *content]]
    copies = copies_of(stored, texts[stored.index], task, snapshot, tagged=bool(table.tags))
    if isinstance(table, StudioExport):
        _carry_annotations(table, copies)
    return rows.assign(**{RETURNED: pd.Series(copies, rows.index, object)})


def _without_spaces(text: str) -> str:
    return tidied("".join(text.replace("\ufeff", "").split()))


def _identities(content: Content, task: Task, form: Callable[[str], str]) -> "pd.Series[str]":
    cells = zip(*(content[name].tolist() for name in task.content_columns), strict=True)
    return pd.Series(["\n".join(map(form, each)) for each in cells], content.index, dtype="str")


def _alike(
    rows: FileRows, snapshot: Snapshot, task: Task, form: Callable[[str], str]
) -> dict[int, list[int]]:
    """For each row that has any, the positions in the pool whose content has the same `form`."""
    wanted, found = _identities(rows, task, form), defaultdict(list)
    if wanted.empty:
        return {}
    for chunk in snapshot.chunks(snapshot.pool.rows.index, SCANNED_AT_ONCE, "Matching"):
        identities = _identities(chunk, task, form)
        for position, identity in identities[identities.isin(wanted)].items():
            found[identity].append(position)
    return {index: found[each] for index, each in zip(wanted.index, wanted, strict=True) if each in found}  # type: ignore[misc]


def _positions_of_tokens(table: Table, rows: FileRows, snapshot: Snapshot, task: Task) -> "pd.Series[int]":
    """Each row's place in the pool, or -1. The nth row of a text is the nth copy, as in an export."""
    keys, positions, seen = snapshot.pool.rows["key"].tolist(), np.full(len(rows), -1), Counter[str]()
    for index, found in _alike(rows, snapshot, task, _without_spaces).items():
        if len({keys[position] for position in found}) > 1:
            found = _told_apart(table, index, rows["key"][index], found, snapshot, task)
        positions[index] = found[min(seen[keys[found[0]]], len(found) - 1)]
        seen[keys[found[0]]] += 1
    return pd.Series(positions, rows.index)


def _told_apart(
    table: Table, index: int, key: str, found: list[int], snapshot: Snapshot, task: Task
) -> list[int]:
    """Of items that differ only in spacing: the one that has had the row's tags, or else its very text."""
    items = snapshot.with_content(snapshot.pool.rows.loc[found, ["id", "key"]])
    earlier = snapshot.earlier_values(items["key"])
    fitting = [
        item["key"]
        for item in items.to_dict("records")
        if any(_has_tags(table, index, item["text"], value, task) for value in earlier[item["key"]])
    ]
    by_model = LABELED_BY in table.columns.column_names and table.columns[LABELED_BY][index].as_py()
    if by_model or not (table.tags and table.columns[table.tags][index].is_valid):
        fitting = items["key"].tolist()  # the row gives no label, so any will do
    if not fitting and (table.own_names or key not in {*items["key"]}):
        raise AlloopError(
            f"{table.where(index)}: these tokens could be any of the ids {listing(items['id'])}, whose texts "
            "differ only in spacing. Give their entities in a file with ids, such as a .jsonl export."
        )
    return items.index[items["key"] == (key if key in fitting or not fitting else fitting[0])].tolist()


def _has_tags(table: Table, index: int, text: str, value: str, task: Task) -> bool:
    """Whether the row is what an export writes for this value."""
    shaped = task.labels.shaped([value])
    if shaped is None or table.tags is None:
        return False
    if (cell := table.columns[table.tags][index].as_py()) is None:
        return False
    copy = Copy(text, table.columns[table.require("text", "")][index].as_py(), certain=True)
    tagged = [(*(copy.meant((start, end)) or (0, 0)), name) for start, end, name in unpacked(cell)]
    return shows(tagged, [(each["start"], each["end"], each["label"]) for each in shaped[0].as_py()], text)


def _as_own_export(
    table: Table, rows: FileRows, positions: "pd.Series[int]", snapshot: Snapshot, task: Task
) -> FileRows:
    """The rows with their items' ids. In a file that is mostly the pool's, other tags are corrections."""
    found = positions[positions >= 0]
    ids = snapshot.pool.rows["id"][found].set_axis(found.index)
    rows = rows.assign(id=ids.reindex(rows.index).fillna(rows["id"]))
    if not table.own_names and 2 * len(found) <= len(rows):
        return rows
    if not table.own_names and snapshot.state.routing:
        _mark_routed(table, found, snapshot, task)
    mark_as_export(table)
    return rows.assign(has_id=positions >= 0)


def _mark_routed(table: Table, found: "pd.Series[int]", snapshot: Snapshot, task: Task) -> None:
    """A finished export with no headings does not say which tags are the model's, but the routing does."""
    routing = snapshot.routing[snapshot.routing["route"] == Route.AUTO].set_index("key")["value"]
    items = snapshot.with_content(snapshot.pool.rows.loc[found, ["key"]]).set_axis(found.index)
    routed = among(items["key"], routing.index)
    if not (routed | among(items["key"], snapshot.log["key"])).all():
        return  # no export has an item that neither a person nor the model has labelled
    items = items[routed]
    repeats = [
        index
        for index, item in zip(items.index, items.to_dict("records"), strict=True)
        if _has_tags(table, index, item["text"], routing[item["key"]], task)
    ]
    if 2 * len(repeats) > len(routing):
        table.put(LABELED_BY, pa.array(np.where(np.isin(range(len(table)), repeats), LabeledBy.MODEL, "")))


def _carry_annotations(export: StudioExport, copies: dict[int, Copy]) -> None:
    """Makes the spans of an annotation program's export count in the stored texts."""
    for index, copy in copies.items():
        parts = (part for one in export.annotations[index] for part in one.parts if not one.skipped)
        for span in (part.value for part in parts if part.kind == AnswerKind.SPAN):
            start, end = as_text(span.get("start")), as_text(span.get("end"))
            if not (start.isdecimal() and end.isdecimal()):
                continue
            try:
                meant = copy.meant((int(start), int(end)), as_text(span.get("text")))
            except InvalidAnswerError as error:
                raise AlloopError(f"{export.where(index)}: {error}") from None
            if meant:
                span.update(start=meant[0], end=meant[1], text=copy.stored[meant[0] : meant[1]])

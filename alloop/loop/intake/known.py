"""Recognises the pool's items in an added file, even if their ids or texts changed on the way.

An export that has lost alloop's columns still has the apostrophes that protect its cells from being run as
formulas. An editor may change line ends. A file of tokens has neither ids nor the text's own spacing. Such
rows can be identified only by comparing them with the pool.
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
from alloop.store.names import ItemState, LabeledBy, Route
from alloop.store.pool import Pool
from alloop.store.schema import LABELED_BY
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.wording import listing, tidied

SCANNED_AT_ONCE = 20_000


def as_known_ids(ids: "pd.Series[str]", pool: Pool) -> "pd.Series[str]":
    """Remove the protecting apostrophe from each id that the pool knows only without it."""
    marked = ids[ids.str.startswith("'")]
    if marked.empty:
        return ids
    bare = marked.map(unprotect)
    known = bare[among(bare, pool.rows["id"]) & ~among(marked, pool.rows["id"])]
    return known.reindex(ids.index).fillna(ids)


def with_leading_zeros(rows: FileRows, pool: Pool) -> "pd.Series[str]":
    """Return the rows' ids, with the zeros that a spreadsheet dropped from a known item's id (007 to 7)."""
    padded = pool.rows[pool.rows["id"].str.startswith("0")]
    if padded.empty:
        return rows["id"]
    shortened = padded["id"].str.replace(r"^0+(\d+)$", r"\1", regex=True)
    found = places(rows["id"] + "/" + rows["key"], shortened + "/" + padded["key"])
    is_shortened = (found >= 0) & ~among(rows["id"], pool.rows["id"])
    return rows["id"].mask(is_shortened, padded["id"].to_numpy()[found])


def as_known_content(content: Content, ids: "pd.Series[str]", pool: Pool, task: Task) -> Content:
    """Remove the protecting apostrophes from rows that are then known items. A new id's row keeps them."""
    marked = content[content.apply(lambda column: column.str.startswith("'")).any(axis=1)]
    if marked.empty:
        return content
    bare, named = marked.map(unprotect), ids[marked.index]
    keys, pool_keys = task.keys(bare), pool.rows["key"]
    known = among(named + "/" + keys, pool.rows["id"] + "/" + pool_keys) | (
        (named == "") & among(keys, pool_keys) & ~among(task.keys(marked), pool_keys)
    )
    restored: pd.DataFrame = bare[known].reindex(content.index).fillna(content)
    return restored


def with_stored_texts(
    table: Table, rows: FileRows, texts: "pd.Series[str]", snapshot: Snapshot, task: Task
) -> FileRows:
    """Match rows to items whose text differs only in spacing, or in how accents are encoded.

    This is for tasks whose answers point into a text, since spacing is then part of an item's key. A matched
    row takes the item's key and text. The file's own `texts` are kept in the column `RETURNED`, since the
    row's offsets may refer to them.
    """
    pool, content = snapshot.pool.rows, list(task.content_columns)
    positions = pd.Series(places(rows["id"], pool["id"]), rows.index).where(rows["has_id"], -1)
    if table.tokenised and not rows["has_id"].any():
        positions = _positions_of_tokens(table, rows, snapshot, task)
        rows = _as_own_export(table, rows, positions, snapshot, task)
    else:
        positions = positions.mask(positions < 0, pd.Series(places(rows["key"], pool["key"]), rows.index))
        alike = _matching_positions(rows[(positions < 0) & ~rows["has_id"]], snapshot, task, tidied)
        for index, candidates in alike.items():
            if pool["key"][candidates].nunique() == 1:
                positions[index] = candidates[0]

    found = positions[positions >= 0]
    stored = snapshot.with_content(pool.loc[found, ["key"]]).set_axis(found.index)
    changed = stored[stored["key"] != rows["key"][stored.index]]
    form = _without_spaces if table.tokenised else tidied
    same = _identities(changed, task, form) == _identities(rows.loc[changed.index], task, form)
    stored = stored.drop(changed.index[~same])  # A known id with a different text is refused later.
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


def _matching_positions(
    rows: FileRows, snapshot: Snapshot, task: Task, form: Callable[[str], str]
) -> dict[int, list[int]]:
    """Return, for each row that has matches, the positions in the pool whose content has the same `form`."""
    wanted, found = _identities(rows, task, form), defaultdict(list)
    if wanted.empty:
        return {}
    for chunk in snapshot.chunks(snapshot.pool.rows.index, SCANNED_AT_ONCE, "Matching"):
        identities = _identities(chunk, task, form)
        for position, identity in identities[identities.isin(wanted)].items():
            found[identity].append(position)
    return {index: found[each] for index, each in zip(wanted.index, wanted, strict=True) if each in found}  # type: ignore[misc]


def _positions_of_tokens(table: Table, rows: FileRows, snapshot: Snapshot, task: Task) -> "pd.Series[int]":
    """Return each row's position in the pool, or -1. As in an export, a text's nth row is its nth copy."""
    keys, positions, seen = snapshot.pool.rows["key"].tolist(), np.full(len(rows), -1), Counter[str]()
    for index, found in _matching_positions(rows, snapshot, task, _without_spaces).items():
        if len({keys[position] for position in found}) > 1:
            found = _disambiguate(table, index, rows["key"][index], found, snapshot, task)
        positions[index] = found[min(seen[keys[found[0]]], len(found) - 1)]
        seen[keys[found[0]]] += 1
    return pd.Series(positions, rows.index)


def _disambiguate(
    table: Table, index: int, key: str, found: list[int], snapshot: Snapshot, task: Task
) -> list[int]:
    """Choose among items that differ only in spacing.

    An item that has had the row's tags is preferred, and then the item with exactly the row's text.
    """
    items = snapshot.with_content(snapshot.pool.rows.loc[found, ["id", "key"]])
    earlier = snapshot.earlier_values(items["key"])
    fitting = [
        item["key"]
        for item in items.to_dict("records")
        if any(_has_tags(table, index, item["text"], value, task) for value in earlier[item["key"]])
    ]
    by_model = LABELED_BY in table.columns.column_names and table.columns[LABELED_BY][index].as_py()
    if by_model or not (table.tags and table.columns[table.tags][index].is_valid):
        fitting = items["key"].tolist()  # The row gives no label, so any of the items will do.
    if not fitting and (table.own_names or key not in {*items["key"]}):
        raise AlloopError(
            f"{table.where(index)}: these tokens could be any of the ids {listing(items['id'])}, whose texts "
            "differ only in spacing. Give their entities in a file with ids, such as a .jsonl export."
        )
    return items.index[items["key"] == (key if key in fitting or not fitting else fitting[0])].tolist()


def _has_tags(table: Table, index: int, text: str, value: str, task: Task) -> bool:
    """Say whether the row has the tags that an export writes for this value."""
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
    """Give the rows their items' ids.

    A file that mostly has the pool's items is treated as an export, so that changed tags are corrections.
    """
    found = positions[positions >= 0]
    ids = snapshot.pool.rows["id"][found].set_axis(found.index)
    rows = rows.assign(id=ids.reindex(rows.index).fillna(rows["id"]))
    if not table.own_names and 2 * len(found) <= len(rows):
        return rows
    for automatic in [] if table.own_names else _automatic_labels(snapshot):
        _mark_routed(table, found, automatic, snapshot, task)
    mark_as_export(table)
    return rows.assign(has_id=positions >= 0)


def _automatic_labels(snapshot: Snapshot) -> list["pd.Series[str]"]:
    """List, by key, each set of the model's labels that `export --finished` may have written."""
    unlabeled = snapshot.drafts[~among(snapshot.drafts["key"], snapshot.having(ItemState.LABELED)["key"])]
    tables = [unlabeled[unlabeled["draw"] <= number] for number in unlabeled["draw"].unique()]
    if snapshot.state.routing:
        tables.append(snapshot.routing[snapshot.routing["route"] == Route.AUTO])
    return [rows.drop_duplicates("key", keep="last").set_index("key")["value"] for rows in tables]


def _mark_routed(
    table: Table, found: "pd.Series[int]", routing: "pd.Series[str]", snapshot: Snapshot, task: Task
) -> None:
    """Mark the rows that the model labelled, in a finished export that has lost its headings.

    Such a file does not say which tags are the model's, but `routing` has the model's labels by key.
    """
    items = snapshot.with_content(snapshot.pool.rows.loc[found, ["key"]]).set_axis(found.index)
    routed = among(items["key"], routing.index)
    if not (routed | among(items["key"], snapshot.log["key"])).all():
        return  # This is not an export, since it has an item that nobody has labelled.
    items = items[routed]
    repeats = [
        index
        for index, item in zip(items.index, items.to_dict("records"), strict=True)
        if _has_tags(table, index, item["text"], routing[item["key"]], task)
    ]
    if 2 * len(repeats) > len(routing):
        table.put(LABELED_BY, pa.array(np.where(np.isin(range(len(table)), repeats), LabeledBy.MODEL, "")))


def _carry_annotations(export: StudioExport, copies: dict[int, Copy]) -> None:
    """Move the spans in an annotation program's export to their offsets in the stored texts."""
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

"""Interprets the files of a doccano project's members: whose vote a row is, and what an empty list means."""

import numpy as np

from alloop.files.exports.doccano import SHARED, passed_over
from alloop.files.stamps import is_for_doccano
from alloop.files.table import Table
from alloop.frames import FileRows, Log, among
from alloop.notes.files import FileNote
from alloop.store.log import Entry, Event, as_said, latest_entries, votes
from alloop.store.names import Source
from alloop.tasks.labels import Labels
from alloop.wording import fold

MOST_EDITED = 0.1  # the share of the project's labels that may differ in the importing member's file


def member_columns(table: Table, labels: Labels) -> dict[str, object]:
    """Return extra columns for doccano's rows: `member`, `unmarked`, `passed_over` and `from_alloop`."""
    if table.member is None or not (column := labels.column_in(table)):
        return {}
    cells = labels.cells(table, column).tolist() if labels.is_set else [""] * len(table)
    return {
        "member": table.member,
        "unmarked": [cell == "[]" for cell in cells],
        "passed_over": passed_over(cells),
        "from_alloop": is_for_doccano(table),
    }


def with_members(rows: FileRows, log: Log) -> FileRows:
    """Make each member the annotator of their rows, so that their answers are votes.

    An empty list never counts against another answer for the same text.
    """
    if "member" not in rows:
        return rows
    cast = votes(log[among(log["key"], rows["key"])])
    member, answered = rows["member"].astype("str"), rows["value"].notna()
    edits = (member == SHARED) | (rows.index.get_level_values("file") == _importer(rows, log, cast))
    signed = member.notna() & (member != "") & ~edits
    if names := list(member[signed & rows["annotator"].isna()].unique()):
        FileNote.DOCCANO_MEMBERS.tell(names=names, shared=SHARED)

    # Every row of alloop's own export had an answer, so there an empty list is one too.
    unmarked = rows["unmarked"].eq(True) & answered & ~(edits & rows["exported"])
    settled = among(rows["key"], rows.loc[answered & ~unmarked, "key"]) | among(rows["key"], cast["key"])
    none = unmarked & ~settled & rows["passed_over"].eq(True)
    unopened = unmarked & ~settled & ~among(rows["key"], rows.loc[none, "key"])
    FileNote.DOCCANO_EMPTY_ANSWERS.tell_if_any(rows.loc[none, "key"].nunique())
    FileNote.DOCCANO_UNOPENED.tell_if_any(rows.loc[unopened, "key"].nunique())
    _tell_emptied(rows[unmarked & edits], rows[unmarked & signed], cast)
    return rows.assign(
        value=rows["value"].mask(unmarked & ~none),
        annotator=rows["annotator"].fillna(member.where(signed)).mask(none),
        exported=rows["exported"] & ~signed,
    )


def _importer(rows: FileRows, log: Log, cast: Log) -> int:
    """Return the number of the file that holds the project's own labels with a few edits, or -1.

    doccano gives imported labels to the member who imported them, and does not say who that was.
    """
    known = set(log["annotator"].dropna().map(fold))
    said = set(zip(log["key"], as_said(log["value"]), strict=True))
    cast = cast[as_said(cast["value"]) != ""]
    imported, unsigned = cast["source"] == Source.IMPORT, cast["annotator"].isna()
    best, most = -1, 0
    for number, file in rows[rows["member"].notna()].groupby("file"):
        if file["from_alloop"].any():
            sent = cast
        elif fold(file["member"].iloc[0]) in known:
            continue
        else:
            sent = cast[(unsigned | ~imported) if file["exported"].any() else (unsigned & imported)]
        held = file[among(file["key"], sent["key"])]
        pairs = zip(held["key"], as_said(held["value"]).fillna(""), strict=True)
        kept = sum(value != "" and (key, value) in said for key, value in pairs)
        if kept > most and len(held) - kept <= max(1, MOST_EDITED * len(held)):
            best, most = int(np.asarray(number)), kept
    return best


def _tell_emptied(edited: FileRows, signed: FileRows, cast: Log) -> None:
    """Note the rows whose earlier answer has become an empty list.

    A member who has deleted all their marks leaves the same row as an older export has, so the two cannot be
    distinguished.
    """
    cast = cast[as_said(cast["value"]) != ""]
    own = among(signed["key"] + signed["member"].astype("str"), cast["key"] + cast["annotator"].fillna(""))
    ids = [*edited.loc[among(edited["key"], cast["key"]), "id"], *signed.loc[own, "id"]]
    FileNote.DOCCANO_EMPTIED.tell_if_any(len(ids), ids=ids)


def withdrawn_blanks(rows: FileRows, log: Log) -> list[Entry]:
    """Return entries that cancel an earlier file's empty lists, for the texts that a member has marked."""
    if "member" not in rows:
        return []
    marked = rows[rows["member"].notna() & ~rows["exported"] & (as_said(rows["value"]).fillna("") != "")]
    entries = latest_entries(log[among(log["id"], marked["id"])])
    unsigned = (entries["source"] == Source.IMPORT) & entries["annotator"].isna()
    blanks = entries[unsigned & entries["answered_at"].isna() & (as_said(entries["value"]) == "")]
    taken_back = blanks[["key", "id", "ref"]].to_numpy()
    return [Entry(key, name, 0, Event.DELETE, Source.IMPORT, ref) for key, name, ref in taken_back]

"""Finds the facts that the rule needs about a row that names no annotator.

Such a row has no time and no author, so it is compared with the labels that its item has had. A label that
the item had before may be left over in an older copy, or the user may want to go back to it. Only the file as
a whole shows which is the case.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from alloop.frames import FileRows, Log, among
from alloop.hashing import digest
from alloop.loop.intake.answers.rule import Answer
from alloop.notes.intake import IntakeNote
from alloop.store.log import UNKNOWN, Entry, Event, former_values, latest_entries, resolve, with_unknown
from alloop.store.names import Source
from alloop.tasks.base import Task
from alloop.tasks.part import Item

_FLAGS = ("named", "exported", "labels_only", "rules_out")


@dataclass(slots=True)
class _Row:
    cells: Item  # the row's columns, which `row_answers` lists
    vote: Entry
    is_ballot: bool  # the file has other labels for this id too, so each row is somebody's vote
    is_imported: bool  # an earlier file brought this very vote
    differs: bool  # the row differs from the item's label, or the item has none
    is_left_over: bool = False  # the row only shows what the item's label is or was
    edits: str | None = None  # the part of the value that is new, if the rest is left over


class _History:
    """What the log says about the items of these rows."""

    def __init__(self, task: Task, log: Log) -> None:
        standing = resolve(log, task.labels.vote)["value"]
        self.answered = set(standing.index.tolist())  # This includes the items whose votes are tied.
        self.labels = dict(_pairs(standing.dropna().reset_index(), "key"))
        tied = log[among(log["key"], standing.index[standing.isna()])]
        settled = resolve(tied, lambda ballot: (task.labels.settled(ballot), False)) if len(tied) else tied
        # A correction keeps what these say about the classes that it says nothing about.
        self.kept = self.labels | dict(_pairs(settled.dropna(subset="value").reset_index(), "key"))
        corrections = log[log["source"] == Source.CORRECTION]
        self.corrections = set(_pairs(corrections, "key"))
        imports = latest_entries(log).loc[lambda entries: entries["source"] == Source.IMPORT]
        imports = imports[imports["annotator"].isna() & imports["answered_at"].isna()]
        # Imports are compared by value and not by ref, since a ref holds a class's id from before any merge.
        self.imports = Counter(_pairs(imports, "id"))
        self.imports_by_command = [set(_pairs(each, "id")) for _, each in imports.groupby("recorded_at")]
        self.imported: dict[str, dict[str, str]] = defaultdict(dict)  # by id, the value of each ref
        if task.labels.is_set:
            for (name, ref), value in zip(
                imports[["id", "ref"]].to_numpy(), with_unknown(imports), strict=True
            ):
                self.imported[name][ref] = value


def _pairs(rows: Log, column: str) -> Iterator[tuple[str, str]]:
    """Pair each cell of a column with its row's value. Lists are much faster to iterate over than columns."""
    return zip(rows[column].tolist(), rows["value"].tolist(), strict=True)


def unsigned_answers(task: Task, file_rows: FileRows, log: Log) -> Iterator[Answer]:
    """Yield an answer for each distinct row."""
    history = _History(task, log)
    files = [[*_distinct_rows(task, file, history)] for _, file in file_rows.groupby("file")]
    rows = [row for file in files for row in file]
    if len(log):
        past = log[among(log["key"], [row.vote.key for row in rows if row.differs and row.cells["named"]])]
        former: dict[str, list[str]] = defaultdict(list)
        for key, value in former_values(past, task.labels.vote) if len(past) else ():
            former[key].append(value)
        for file in files:
            _mark_left_over(task, file, history, former)

    # Copies of a text share a key. In an export, an edit to one copy overrides the unedited copies.
    given: dict[str, set[str | None]] = defaultdict(set)
    for row in rows:
        if not (row.is_left_over and row.cells["exported"]):
            given[row.vote.key].add(row.vote.value)
    for row in rows:
        yield _answer(task, row, history, is_undivided=len(given[row.vote.key]) <= 1)


def _distinct_rows(task: Task, file: FileRows, history: _History) -> Iterator[_Row]:
    """Yield a file's rows. Where all rows of an id agree, they are one row that was repeated."""
    ballots = (file.groupby("id")["value"].transform("nunique") > 1).tolist()
    numbers = (file.groupby(["id", "value"]).cumcount() + 1).tolist()
    records = file[["key", "id", "value", *_FLAGS, *task.content_columns]].to_dict("records")
    for cells, is_ballot, number in zip(records, ballots, numbers, strict=True):
        if number > 1 and not is_ballot:
            continue
        key, name, value = cells["key"], cells["id"], cells["value"]
        ref = f"{name}/{digest(value)}" + (f"/{number}" if number > 1 else "")
        is_imported = number <= history.imports[name, value]
        if cells["rules_out"] and not is_ballot:
            # Such a row is new if it rules out a class that was added after the import.
            earlier = history.imported.get(name, {})
            is_repeat = any(task.labels.repeats(value, each) for each in earlier.values())
            is_imported = is_repeat and (is_imported or not cells["named"])
            # A table without ids may come again with more of its blanks filled in. Its row then replaces the
            # vote that it was before, and is not a second one.
            if not cells["named"]:
                ref = next((own for own, each in earlier.items() if task.labels.repeats(each, value)), ref)
        vote = Entry(key, name, 0, Event.LABEL, Source.IMPORT, ref, value, task.labels.display(value, cells))
        yield _Row(cells, vote, is_ballot, is_imported, _differs(task, value, history.labels.get(key)))


def _differs(task: Task, value: str, label: str | None) -> bool:
    return label is None or _said(task.labels.completed(value, label)) != _said(label)


def _mark_left_over(task: Task, file: list[_Row], history: _History, former: dict[str, list[str]]) -> None:
    """Mark the rows of one file that only show what an item's label is or was."""

    def edits(row: _Row) -> str | None:
        return task.labels.edits(row.cells["value"], former.get(row.vote.key, []))

    def is_or_was_label(row: _Row) -> bool:
        was_label = not row.differs or edits(row) is None
        return row.cells["named"] and not row.is_ballot and was_label

    def is_partly_old(row: _Row) -> bool:
        return row.cells["named"] and not row.is_ballot and edits(row) not in (None, row.cells["value"])

    # Rows are being added again if the file has everything that an earlier command imported for its items.
    imported = {(row.vote.id, row.vote.value) for row in file if row.is_imported}
    whole = {pair for brought in history.imports_by_command if brought <= imported for pair in brought}
    again = [row for row in file if row.is_imported and (row.vote.id, row.vote.value) in whole]
    # A list of corrections has no such rows, and any present or former label in it was itself a correction.
    is_copy = bool(again) or any(
        (is_or_was_label(row) or is_partly_old(row))
        and (row.vote.key, row.vote.value) not in history.corrections
        for row in file
    )
    older = []
    for row in file:
        if row.cells["exported"] or (is_copy and not row.cells["labels_only"]):
            row.is_left_over = row.is_imported or is_or_was_label(row)
            label = history.labels.get(row.vote.key)
            # Where each class has a cell, an older copy may be edited in one and be out of date in another.
            if label is not None and row.cells["named"] and not (row.is_left_over or row.is_ballot):
                row.edits = edits(row)
                as_given, edited = (
                    task.labels.completed(v or "", label) for v in (row.cells["value"], row.edits)
                )
                older += [row.vote.id] * (as_given != edited)
    IntakeNote.OLDER_CELLS.tell_if_any(len(older), ids=older)
    # A file of just ids and labels is the way to go back to a label. So it is an older copy only if it also
    # repeats an imported label that is still current, which nobody would put in a list of corrections.
    if not all(row.differs for row in again):
        for row in again:
            row.is_left_over = True


def _answer(task: Task, row: _Row, history: _History, *, is_undivided: bool) -> Answer:
    """Gather the rule's facts for a row. `is_undivided` says that the files give its item a single label."""
    vote, label = row.vote, history.kept.get(row.vote.key)
    value = row.cells["value"] if row.edits is None else row.edits
    revisits = row.cells["named"] and vote.key in history.answered
    can_correct, fills_in = revisits and is_undivided, False
    if can_correct and label is not None:
        whole = task.labels.completed(value, label)
        # A 0 for a class that was added after the label is new information, though the set is unchanged.
        fills_in = row.cells["rules_out"] and not row.differs and whole != task.labels.completed(label, label)
        if whole != vote.value and (row.differs or fills_in):
            vote = replace(vote, value=whole, label=task.labels.display(whole, row.cells))
    only_confirms = revisits and not (row.is_ballot or row.differs)
    return Answer(
        vote,
        differs=row.differs or fills_in,
        is_old=row.is_left_over and is_undivided and not fills_in,
        can_correct=can_correct,
        is_counted=row.is_left_over or row.is_imported or only_confirms,
    )


def _said(value: str) -> str:
    """Strip the suffix that lists the classes which a set says nothing about."""
    return value.partition(UNKNOWN)[0]

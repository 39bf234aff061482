"""Implements `add --suggestions`, which stores a file's labels as the answers of a model or a rule."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from alloop.errors import AlloopError, InvalidAnswerError, UsageError
from alloop.files.exports.studio_export import StudioExport
from alloop.files.stamps import model_columns
from alloop.files.table import Table
from alloop.frames import among
from alloop.loop.intake.replies import IN_WORDS, read_reply, stated_confidence
from alloop.loop.intake.user_files import UserFile
from alloop.notes.intake import IntakeNote
from alloop.notes.suggesting import SuggestNote
from alloop.store.folder import Change
from alloop.store.log import NO_CLASS, as_said
from alloop.store.names import ItemState, LabeledBy, PickedBy
from alloop.store.schema import LABELED_BY
from alloop.store.snapshot import Snapshot
from alloop.store.suggestions import write_suggestions, write_unusable
from alloop.tasks.base import Task
from alloop.wording import count, fold, listing, tidied

ANSWER_COLUMNS = ("prediction", "suggestion")  # These are accepted besides the task's own label column.
NO_NUMBER = ("", "nan", "na", "n/a", "null", "none")
# A source is taken to have seen the labels if, of at least so many, it misses at most this share. Less is
# needed for labels from the user's files, and for answers that replace the source's earlier ones.
ANY_ECHO, LIKELY_ECHO = (60, 0.01), (20, 0.02)
CONFIDENCE_COLUMNS = ("confidence", "probability", "score")


def take_suggestions(task: Task, file: UserFile) -> tuple[UserFile, pd.DataFrame]:
    """Split a file into its items and its answers, so that the answers can never be mistaken for labels.

    A blank answer is returned as null.
    """
    table, labels = file.table, task.labels
    if isinstance(table, StudioExport):
        raise UsageError(f"{table.path} holds annotations that people made. Add it without `--suggestions`.")
    if task.has_classes and not task.classes.names:
        raise AlloopError(
            "This project has no classes yet, and suggestions cannot add any. "
            "Add the classes first, with `alloop classes add`."
        )
    # In a file from `predict` or `route`, no column of the user's has a say in what the answers are.
    if written := model_columns(table):
        table = replace(table, columns=table.columns.select(written), own_names=True)
    names, own = table.columns.column_names, labels.column_in(table)
    others = [
        name for name in map(table.find, [*ANSWER_COLUMNS, labels.column]) if name and name not in table.used
    ]
    if column := next((name for name in others if name != own), None):
        if own or len(others) > 1:
            both = listing(dict.fromkeys(filter(None, [own, *others])))
            raise AlloopError(f"{table.path} has {both}, and either could be the suggestions. Delete one.")
        renamed = table.columns.rename_columns([labels.column if name == column else name for name in names])
        table = replace(table, columns=renamed, own_names=True)
    used = set(table.used)
    values, replies = _values(task, replace(file, table=table))
    confidences = _confidences(table, replies)
    found = pd.DataFrame({"key": file.rows["key"], "value": values, "confidence": confidences})
    found = found.loc[values.index[~file.blank[values.index]]]
    if marks := table.find(LABELED_BY):
        found = found[table.take(marks).map(fold)[found.index] != LabeledBy.PERSON]
        IntakeNote.ONLY_MODEL_ROWS.tell(path=table.path)
    repeated = (found.groupby("key")["value"].nunique() > 1).sum()
    IntakeNote.SEVERAL_SUGGESTIONS.tell_if_any(repeated, path=table.path)
    answers, every = (table.used - used) | {column, *written}, file.table.columns
    kept = every.select([n for n, name in enumerate(every.column_names) if name not in answers])
    fits_none = found["value"] == NO_CLASS
    IntakeNote.NO_CLASS_SUGGESTED.tell_if_any(fits_none.sum(), path=table.path)
    found["value"] = found["value"].mask(fits_none)
    return replace(file, table=replace(file.table, columns=kept)), found


def _values(task: Task, file: UserFile) -> "tuple[pd.Series[str], list[str]]":
    """Return the values of the readable rows, and every row's reply if one column holds those.

    A model's unreadable answer is left out, not refused.
    """
    table, labels = file.table, task.labels
    column = labels.column_in(table)
    if column is None or (labels.whole_column and table.find(labels.whole_column)):
        known, values = dict(task.classes.names), labels.read(table, file.rows)
        if task.classes.names != known:
            raise AlloopError(
                f"{table.path} has classes that the project lacks. Add them first, with `alloop classes add`."
            )
        if all(value is None for value in values):
            table.require(
                labels.column, f"Suggestions go there, or in {' or '.join(map(repr, ANSWER_COLUMNS))}."
            )
        return pd.Series(values, dtype="str"), [""] * len(table)
    table.used.add(column)
    found, unread = dict[int, str | None](), Counter[str]()
    cells = labels.cells(table, column).tolist()
    for row, (cell, item) in enumerate(zip(cells, file.rows.to_dict("records"), strict=True)):
        try:
            found[row] = read_reply(labels, cell, item) if cell.strip() else None
        except InvalidAnswerError:
            unread[cell[:40]] += 1
    if unread:
        examples = [cell for cell, _ in unread.most_common(3)]
        if not any(value is not None for value in found.values()):
            classes = f" The classes are {listing(task.classes.names.values())}." if task.has_classes else ""
            raise AlloopError(
                f"{table.path} has no suggestion that can be read as a label. It has "
                f"{count(unread.total(), 'unreadable answer')}, such as {listing(examples)}.{classes}"
            )
        IntakeNote.UNREADABLE_SUGGESTIONS.tell(n=unread.total(), path=table.path, examples=examples)
    return pd.Series(found, pd.Index(found, dtype="int64"), dtype="str"), cells


def _confidences(table: Table, replies: list[str]) -> "pd.Series[float]":
    """Read the confidences from their column, or else from the replies.

    Their scale is free, since only their order matters.
    """
    if not (column := next(filter(None, map(table.find, CONFIDENCE_COLUMNS)), None)):
        return pd.Series(map(stated_confidence, replies), dtype=float)
    cells = (
        table.take(column).str.strip().str.lower().str.rstrip("% ").str.replace(",", ".").replace(IN_WORDS)
    )
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    if (odd := ~np.isfinite(numbers) & ~cells.isin(NO_NUMBER)).any():
        raise AlloopError(
            f"{table.where(int(odd.argmax()))}: the {column} {cells[odd].iloc[0]!r} is not a number. "
            "Make it one, or delete that column."
        )
    return numbers


def without_echoes(snapshot: Snapshot, source: str, new: pd.DataFrame) -> pd.DataFrame:
    """Drop a source's new answers for labelled items, if they repeat nearly all of those labels.

    Such a source was probably trained on the labels, or corrected with them, and would look perfect there.
    """
    stored, labeled = snapshot.suggestions, snapshot.having(ItemState.LABELED)
    stored = stored[stored["source"] == _spelled(snapshot, source)]
    both = new.dropna(subset="value").merge(
        labeled[["key", "value", "picked_by"]], on="key", suffixes=("", "_label")
    )
    both = both[~among(both["key"] + both["value"], stored["key"] + stored["value"])]
    imported, replacing = both["picked_by"] == PickedBy.IMPORT, among(both["key"], stored["key"])
    for part, (fewest, misses) in [
        (both, ANY_ECHO),
        (both[imported], LIKELY_ECHO),
        (both[replacing], LIKELY_ECHO),
    ]:
        labels = as_said(part["value_label"])
        # Where nearly all labels are alike, even a constant answer repeats nearly all of them.
        allowed = misses * min(len(part), 2 * (len(part) - labels.value_counts().max()))
        if len(part) >= fewest and (part["value"] != labels).sum() <= allowed:
            IntakeNote.SOURCE_ECHOES.tell(n=len(part))
            return new[~among(new["key"], part["key"])]
    return new


def _spelled(snapshot: Snapshot, source: str) -> str:
    """Return the name as the project has it, if it has a source that differs only in case or spacing."""
    names = [*snapshot.suggestions["source"].unique(), *snapshot.state.asked]
    return {fold(name): name for name in names}.get(fold(source), tidied(source))


def stage_suggestions(change: Change, snapshot: Snapshot, source: str, new: pd.DataFrame) -> int:
    """Stage a source's answers, and return how many there are.

    A source's later answer for an item replaces its earlier answer, and a blank deletes the earlier answer.
    After a blank, `suggest` asks about the item again, even if its last reply was unusable.
    """
    old, new = snapshot.suggestions, new.assign(said=new["value"].notna(), for_checking=False)
    # Of an item's several rows, the most confident answer is kept.
    new = new.sort_values(["said", "confidence"], kind="stable", na_position="first")
    new = new.drop_duplicates("key", keep="last").drop(columns="said")
    source = _spelled(snapshot, source)

    def kept(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[(rows["source"] != source) | ~among(rows["key"], new["key"])]

    answers = new.dropna(subset="value").assign(source=source)
    write_suggestions(change, snapshot.state, pd.concat([kept(old), answers]))
    if len(snapshot.unusable):
        write_unusable(change, kept(snapshot.unusable))
    if len(answers) and source in snapshot.state.asked:
        SuggestNote.JOINED_ASKED_SOURCE.tell(name=source)
    return len(answers)

"""Implements `add --suggestions`, which stores a file's labels as the answers of a model or a rule."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from alloop.errors import AlloopError, InvalidAnswerError, UsageError
from alloop.files.exports.openai_batch import BatchOutput
from alloop.files.exports.studio_export import StudioExport
from alloop.files.stamps import model_columns
from alloop.files.table import Table
from alloop.frames import Content, among
from alloop.loop.intake.replies import IN_WORDS, read_reply, stated_confidence
from alloop.loop.intake.reply_marks import safely_unpacked
from alloop.loop.intake.suggested_cells import (
    predicted_cells,
    question_columns,
    read_cells,
    with_earlier_cells,
)
from alloop.loop.intake.table_replies import OpenCells
from alloop.loop.intake.user_files import UserFile
from alloop.notes.intake import IntakeNote
from alloop.notes.suggesting import SuggestNote
from alloop.store.folder import Change
from alloop.store.log import NO_CLASS, UNKNOWN, as_said
from alloop.store.names import ItemState, LabeledBy, PickedBy
from alloop.store.schema import LABELED_BY
from alloop.store.snapshot import Snapshot
from alloop.store.suggestions import write_suggestions, write_unusable
from alloop.tasks.base import Task
from alloop.tasks.part import Item
from alloop.tasks.set_values import forgetting, unknown_of
from alloop.wording import count, fold, listing, tidied

ANSWER_COLUMNS = ("prediction", "suggestion")  # These are accepted besides the task's own label column.
NO_NUMBER = ("", "nan", "na", "n/a", "null", "none")
# A source is taken to have seen the labels if, of at least so many, it misses at most this share. Less is
# needed for labels from the user's files, and for answers that replace the source's earlier ones.
ANY_ECHO, LIKELY_ECHO = (60, 0.01), (20, 0.02)
CONFIDENCE_COLUMNS = ("confidence", "probability", "score")


def take_suggestions(task: Task, file: UserFile) -> tuple[UserFile, pd.DataFrame]:
    """Split a file into its items and its answers, so that the answers can never be mistaken for labels.

    A blank answer is returned as null. `unasked` has the ids of a table's questions that have no column.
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
        cells = predicted_cells(task, table, written)
        columns = table.columns.select(["confidence", *cells] if cells else written)
        table, written = replace(table, columns=columns, own_names=True), written + cells
    by_question = question_columns(task, table)
    names, own = table.columns.column_names, next(iter(by_question), None) or labels.column_in(table)
    # An export has its offsets beside the questions' columns, whose words count.
    possible = [*ANSWER_COLUMNS, *[labels.column] * (not by_question)]
    others = [name for name in map(table.find, possible) if name and name not in table.used]
    if column := next((name for name in others if name != own), None):
        if own or len(others) > 1:
            both = listing(dict.fromkeys(filter(None, [own, *others])))
            raise AlloopError(f"{table.path} has {both}, and either could be the suggestions. Delete one.")
        renamed = table.columns.rename_columns([labels.column if name == column else name for name in names])
        table = replace(table, columns=renamed, own_names=True)
    used, unasked = set(table.used), list[str]()
    if by_question:
        (values, unasked), replies = read_cells(task, table, file.rows), [""] * len(table)
    else:
        values, replies = _values(task, replace(file, table=table))
    confidences = _confidences(table, replies)
    found = pd.DataFrame({"key": file.rows["key"], "value": values, "confidence": confidences})
    found = found.loc[values.index[~file.blank[values.index]]].assign(unasked=" ".join(unasked))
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
    cells, open_cells = labels.cells(table, column).tolist(), OpenCells(labels)
    for row, (cell, item) in enumerate(zip(cells, file.rows.to_dict("records"), strict=True)):
        try:
            found[row] = _value(task, table, cell, item) if cell.strip() else None
            open_cells.count(found[row])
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
    open_cells.tell()
    return pd.Series(found, pd.Index(found, dtype="int64"), dtype="str"), cells


def _value(task: Task, table: Table, cell: str, item: Item) -> str:
    """Read one row's answer, which may be a language model's whole reply."""
    # alloop writes a table's answers as a list of spans, or on one line that omits each "No answer". A reply
    # that omits a question has left it open.
    is_line = "\n" not in cell.strip() or isinstance(safely_unpacked(cell), list)
    if task.questions and is_line and not isinstance(table, BatchOutput):
        with suppress(AlloopError):
            value = task.labels.parse(cell, item)
            if not unknown_of(value) >= task.questions.keys():
                return value
    return read_reply(task.labels, cell, item)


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


def without_echoes(snapshot: Snapshot, task: Task, source: str, new: pd.DataFrame) -> pd.DataFrame:
    """Drop a source's new answers for labelled items, if they repeat nearly all of those labels.

    Such a source was probably trained on the labels, or corrected with them, and would look perfect there.
    """
    stored, labeled = snapshot.suggestions, snapshot.having(ItemState.LABELED)
    stored = stored[stored["source"] == _spelled(snapshot, source)]
    both = new.dropna(subset="value").merge(
        labeled[["key", "value", "picked_by"]].reset_index(names="row"), on="key", suffixes=("", "_label")
    )
    both = both[~among(both["key"] + both["value"], stored["key"] + stored["value"])]
    both = _in_words(task, snapshot.with_content(both.set_index("row"))) if task.questions else both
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


def _in_words(task: Task, both: Content) -> Content:
    """Write a table's suggestions and labels as the words of the cells that both have. Offsets may differ."""
    left = [
        unknown_of(said) | unknown_of(label)
        for said, label in zip(both["value"], both["value_label"], strict=True)
    ]
    words = {
        name: task.labels.display_all(pd.Series([*map(forgetting, both[name], left)], dtype="str"), both)
        for name in ("value", "value_label")
    }
    # `as_said` cuts a value at a question mark, which words may have too.
    words = {name: own.str.casefold().str.replace(UNKNOWN, "") for name, own in words.items()}
    return both.assign(**words)[np.array([not each >= task.questions.keys() for each in left], bool)]


def _spelled(snapshot: Snapshot, source: str) -> str:
    """Return the name as the project has it, if it has a source that differs only in case or spacing."""
    names = [*snapshot.suggestions["source"].unique(), *snapshot.state.asked]
    return {fold(name): name for name in names}.get(fold(source), tidied(source))


def stage_suggestions(change: Change, snapshot: Snapshot, task: Task, source: str, new: pd.DataFrame) -> int:
    """Stage a source's answers, and return how many there are.

    A source's later answer for an item replaces its earlier answer, and a blank deletes the earlier answer.
    After a blank, `suggest` asks about the item again, even if its last reply was unusable.
    """
    source, every = _spelled(snapshot, source), snapshot.suggestions
    new = new.assign(said=new["value"].notna(), source=source, for_checking=False)

    def has_new(rows: pd.DataFrame, own: pd.DataFrame) -> "pd.Series[bool]":
        return (rows["source"] == source) & among(rows["key"], own["key"])

    for unasked, own in new.groupby("unasked", sort=False):
        # Of an item's several rows, the most confident answer is kept.
        own = own.sort_values(["said", "confidence"], kind="stable", na_position="first")
        own = own.drop_duplicates("key", keep="last")
        if questions := {*str(unasked).split()}:
            earlier = dict(every.loc[has_new(every, own), ["key", "value"]].to_numpy())
            values = [
                with_earlier_cells(task, value if is_said else None, earlier[key], questions)
                if key in earlier
                else value
                for key, value, is_said in zip(own["key"], own["value"], own["said"], strict=True)
            ]
            own = own.assign(value=pd.array(values, "str"))
        every = pd.concat([every[~has_new(every, own)], own.dropna(subset="value")[every.columns]])
    write_suggestions(change, snapshot.state, every)
    if len(snapshot.unusable):
        write_unusable(change, snapshot.unusable[~has_new(snapshot.unusable, new)])
    if (answers := int(new.loc[new["said"], "key"].nunique())) and source in snapshot.state.asked:
        SuggestNote.JOINED_ASKED_SOURCE.tell(name=source)
    return answers

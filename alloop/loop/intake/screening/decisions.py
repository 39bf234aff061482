"""Reads the decisions that ASReview exports as labels, and those that Rayyan exports as readers' votes."""

import re
from collections import defaultdict
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.exports.studio_annotations import Annotation, read_annotation, result_of
from alloop.files.exports.studio_export import with_annotations
from alloop.files.kinds import TEXTS_ONLY, AnswerKind
from alloop.files.references.columns import RECORD, reference_columns
from alloop.files.references.reference import Reference
from alloop.files.table import Table, as_text
from alloop.frames import FileRows
from alloop.loop.intake.answers.annotations import read_votes
from alloop.notes.files import FileNote
from alloop.tasks.base import Task
from alloop.tasks.classes import spelling
from alloop.wording import fold

RELEVANT, IRRELEVANT = "relevant", "irrelevant"
# The names that a project may have for the two classes. In ASReview's files, 1 means relevant.
_SYNONYMS = {
    RELEVANT: (RELEVANT, "included", "include", "1", "yes", "true"),
    IRRELEVANT: (IRRELEVANT, "excluded", "exclude", "not relevant", "0", "no", "false"),
}
_ASREVIEW_COLUMNS = ("asreview_label", "included", "final_included", "label_included")
_ASREVIEW_CELLS = {
    "1": RELEVANT,
    "0": IRRELEVANT,
    **dict.fromkeys(["-1", "", "na", "n/a", "nan", "<na>"], ""),
}
_RAYYAN_COLUMNS = (RECORD, "notes", "note", "n1")
_RAYYAN_DECISIONS = ("maybe", "excluded", "included")
_INCLUSION = re.compile(r"RAYYAN-INCLUSION:\s*\{([^{}]*)\}")
_READER = re.compile(r'["“]((?:[^"“”\\]|\\.)*)["”]\s*(?:=>|=&gt;|:)\s*["“](\w+)["”]')
_AS_DUPLICATE = re.compile(r"RAYYAN-EXCLUSION-REASONS:\s*duplicat\w*\s*(\||$)", re.IGNORECASE | re.MULTILINE)


def _class_names(task: Task) -> dict[str, str] | None:
    """Return the project's class name for each decision, or None if its classes are about something else."""
    if task.labels.kind != AnswerKind.CHOICES:
        return None
    found = {side: next(filter(task.classes.find, names), None) for side, names in _SYNONYMS.items()}
    if task.classes.names and not any(found.values()):
        return None
    return {side: name or side for side, name in found.items()}


def _tell_unread(table: Table, program: str, task: Task) -> None:
    if task.labels.kind == AnswerKind.CHOICES:
        FileNote.DECISIONS_LACK_CLASSES.tell(program=program, path=table.path, names=_SYNONYMS)
    else:
        FileNote.DECISIONS_FOR_OTHER_TASK.tell(program=program, path=table.path)


def with_asreview_labels(table: Table, task: Task) -> Table:
    """Return the table with ASReview's decisions as its labels, under the project's class names."""
    if not reference_columns(table.columns.schema) or task.settings.data.label_column == "":
        return table
    own, names = task.labels.column_in(table), _class_names(task)
    if RECORD in table.columns.column_names and table.headerless:
        # The RIS reader has read the notes as labels.
        if own and names:
            _put_names(table, own, names)
        return table
    if own and fold(own) not in _ASREVIEW_COLUMNS:
        if (other := table.find(_ASREVIEW_COLUMNS[0])) and not table.own_names:
            FileNote.ASREVIEW_PASSED_OVER.tell(path=table.path, column=own, other=other)
        return table
    if own and (not task.classes.names or task.classes.find("1")):  # The cells are class names already.
        return table
    columns = {fold(name).replace(" ", "_"): name for name in table.columns.column_names}
    column = own or next(filter(None, map(columns.get, _ASREVIEW_COLUMNS)), None)
    if not column or table.own_names or pa.types.is_nested(table.columns[column].type):
        return table
    cells = [*map(spelling, table.strings(table.require(column, "")))]
    odd = [row for row, cell in enumerate(cells) if cell not in _ASREVIEW_CELLS]
    if len(odd) > cells.count("0") + cells.count("1"):  # This is the user's own column, and not ASReview's.
        if not own:
            FileNote.MAY_HOLD_LABELS.tell(column=column, path=table.path)
        return table
    if odd and names:
        raise AlloopError(
            f"{table.where(odd[0])}: ASReview's decision in {column!r} is {cells[odd[0]]!r}. Make it 1, 0 or "
            f"empty. {TEXTS_ONLY}"
        )
    if names is None:
        if not own:
            _tell_unread(table, "ASReview", task)
        return table
    # The labels go into a copy of the table, so that the pool keeps the user's column as it came.
    labeled = replace(table, columns=pa.table({task.labels.column: table.columns[column]}), own_names=True)
    _put_names(
        labeled, task.labels.column, {cell: names.get(side, "") for cell, side in _ASREVIEW_CELLS.items()}
    )
    table.used.add(column)
    FileNote.ASREVIEW_READ.tell(column=column, path=table.path, one=names[RELEVANT], zero=names[IRRELEVANT])
    return labeled


def _put_names(table: Table, column: str, names: dict[str, str]) -> None:
    table.put_texts(column, [names.get(spelling(cell), cell) for cell in table.strings(column)])


def rayyan_notes(table: Table, task: Task) -> dict[int, str]:
    """Return, by row, the notes that hold Rayyan's decisions. If they are in the label column, blank it."""
    found: dict[int, str] = {}
    for column in table.columns.column_names if task.settings.data.label_column != "" else []:
        if fold(column) in _RAYYAN_COLUMNS:
            cells = enumerate(map(as_text, table.values(column))) if _is_text(table, column) else ()
            own = {row: cell for row, cell in cells if "RAYYAN-INCLUSION" in cell}
            if column == RECORD:
                own = {
                    row: "\n".join(Reference("", "", record=cell).tagged("N1")) for row, cell in own.items()
                }
            elif own and column == task.labels.column_in(table):
                table.put_texts(column, [""] * len(table))
            found |= own
    return found


def _is_text(table: Table, column: str) -> bool:
    return table.columns[column].type in (pa.string(), pa.large_string())


def with_rayyan_votes(table: Table, rows: FileRows, said: dict[int, str], task: Task) -> FileRows:
    """Add the readers' `votes` and the majority's `value` to the rows that have no label of their own."""
    unlabeled = set(rows.index[rows["value"].isna()])
    if (labeled := len(said.keys() - unlabeled)) and not table.own_names:
        FileNote.RAYYAN_PASSED_OVER.tell(n=labeled, path=table.path)
    if not (said := {row: note for row, note in said.items() if row in unlabeled}):
        return rows
    if (names := _class_names(task)) is None:
        _tell_unread(table, "Rayyan", task)
        return rows

    annotations: list[list[Annotation]] = [[] for _ in range(len(table))]
    decisions = _decisions(table, said, rows["key"].tolist())
    for row, own in decisions.items():
        for reader, decision in own.items():
            name = names[RELEVANT if decision == "included" else IRRELEVANT]
            record = {"id": "rayyan", "completed_by": reader, "result": result_of(task.labels.column, name)}
            # `Maybe` counts as a skip, which also cancels the reader's decision in an earlier export.
            annotations[row].append(
                read_annotation(record | {"skipped": decision == "maybe"}, 0, table.where(row))
            )
    readers = dict.fromkeys(reader for own in decisions.values() for reader in own)
    FileNote.RAYYAN_READ.tell(readers=readers, path=table.path)
    export = with_annotations(replace(table, columns=table.columns.select([]), used=set()), annotations)
    voted = read_votes(export, rows.loc[list(decisions)], task)
    values = rows["value"].fillna(voted["value"]).astype("str")
    return rows.assign(value=values, votes=pd.Series(voted["votes"], rows.index, object))


def _decisions(table: Table, said: dict[int, str], keys: list[str]) -> dict[int, dict[str, str]]:
    """Return each reader's decision on each paper, under the paper's first row."""
    decisions: dict[int, dict[str, str]] = defaultdict(dict)
    first: dict[str, int] = {}
    duplicates, unread = 0, []
    for row, note in said.items():
        found = [
            (reader, fold(word))
            for each in _INCLUSION.findall(note)
            for reader, word in _READER.findall(each)
        ]
        is_unreadable = not found and not re.search(r"INCLUSION:\s*\{\s*\}", note)
        if is_unreadable or any(decision not in _RAYYAN_DECISIONS for _, decision in found):
            unread.append(row)
        for reader, decision in found:
            if decision == "excluded" and _AS_DUPLICATE.search(note):
                duplicates += 1
            elif decision in _RAYYAN_DECISIONS:
                # A reader who meets a paper twice includes one record, and excludes the other.
                own = decisions[first.setdefault(keys[row], row)]
                own[reader] = max(own.get(reader, decision), decision, key=_RAYYAN_DECISIONS.index)
    FileNote.RAYYAN_DUPLICATES.tell_if_any(duplicates, path=table.path)
    if unread:
        FileNote.RAYYAN_UNREADABLE.tell(n=len(unread), first=table.where(unread[0]))
    return decisions

"""Converts a user's file to rows of the pool, with their ids, keys, content and labels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.entities.utf16 import recount
from alloop.files.exports.argilla import is_argilla, read_argilla
from alloop.files.exports.doccano import recognise_doccano
from alloop.files.exports.layouts import as_export
from alloop.files.exports.openai_batch import BatchOutput
from alloop.files.exports.prodigy import is_prodigy, read_prodigy
from alloop.files.exports.studio_export import StudioExport, unflatten
from alloop.files.exports.studio_fields import name_content
from alloop.files.exports.studio_spans import align_spans
from alloop.files.exports.studio_storage import refuse_addresses
from alloop.files.kinds import AnswerKind, OtherKindError
from alloop.files.nested import expose
from alloop.files.offsets import Span
from alloop.files.read import Input, read_table
from alloop.files.references.columns import name_paper_columns
from alloop.files.stamps import PICKED_BY, SUGGESTION, is_export, model_columns
from alloop.files.table import Table, with_user_prefix
from alloop.frames import LABEL_SO_FAR, Content, FileRows, among
from alloop.hashing import digest
from alloop.loop.intake.answers.annotations import read_votes
from alloop.loop.intake.answers.rows import blank_skips, provenance
from alloop.loop.intake.known import as_known_content, as_known_ids, with_leading_zeros, with_stored_texts
from alloop.loop.intake.placement import marked_lanes
from alloop.loop.intake.screening.decisions import rayyan_notes, with_asreview_labels, with_rayyan_votes
from alloop.loop.store import labeled_table
from alloop.notes.files import FileNote
from alloop.store.folder import Change
from alloop.store.names import LabeledBy
from alloop.store.pool import Pool, append_rows
from alloop.store.schema import LABELED_BY, POOL_SCHEMA
from alloop.store.snapshot import Snapshot
from alloop.store.tables import to_arrow
from alloop.tasks import task_class, task_names
from alloop.tasks.base import Task
from alloop.wording import fold, listing

OTHER_LABEL_COLUMNS = ("labels", "cats", "accept", "annotation")  # the names that annotation programs use


@dataclass(frozen=True)
class UserFile:
    """A user's file, with the item that each of its rows holds."""

    table: Table
    rows: FileRows  # `id`, `has_id`, `labels_only`, `merged`, `key` and the content, by the table's rows
    blank: "pd.Series[bool]"


@contextmanager
def _naming_the_task() -> Iterator[None]:
    """Add the name of the task that fits to an error about a file with another kind of answer."""
    try:
        yield
    except OtherKindError as error:
        error.task = next((name for name in task_names() if task_class(name).parts[0].kind == error.kind), "")
        raise


@_naming_the_task()
def open_file(
    source: Input, task: Task, snapshot: Snapshot | None = None, answers: Sequence[str] = ()
) -> UserFile:
    """Read a file, and find each row's id, key and content.

    With a `snapshot`, a file that has only known ids and their labels needs no content. `answers` names
    further columns that may hold the labels, which is the case for suggestions.
    """
    data, pool = task.settings.data, snapshot.pool if snapshot else None
    named = [data.id_column or "id", data.label_column or task.labels.column, *task.source_columns()]
    table = read_table(source, [*named, *task.labels.typed_columns, PICKED_BY], task.source_columns())
    if not table.columns.column_names:
        raise AlloopError(f"{table.path} is empty. It needs a row for each item.")
    if isinstance(table, BatchOutput):
        table.as_suggestions(task.labels.column, wanted=bool(answers))
    recognise_doccano(table, task.labels.kind, task.labels.column, data.label_column)
    # A file in another program's layout is alloop's export only if it has a `split` or the project's ids.
    if task.labels.kind == AnswerKind.ENTITIES and (export := as_export(table)):
        is_known = pool and among(export.texts("id"), pool.rows["id"]).mean() > 0.5
        table = export if is_known or export.find("split") else table
    task.labels.prepare(table)
    has_text = any(map(table.find, [*task.source_columns(), *task.content_columns]))
    if table.find("tokens") and table.find("ner_tags") and not has_text:
        raise OtherKindError(f"{table.path} has tokens and their entity tags.", AnswerKind.ENTITIES, "")
    _recognise_own_layout(table, task)
    if task.takes_papers:
        name_paper_columns(table, task.source_columns())
    if answers and not any(map(table.find, task.source_columns())):
        table.own_names = table.own_names or (bool(table.find("id")) and not table.find(data.id_column or ""))
        if not _has_answers(table, task, answers):
            table.require(
                task.labels.column, f"Suggestions go there, or in {' or '.join(map(repr, answers))}."
            )
    for name in filter(None, [*named, data.group_column]):
        expose(table, name)
    if not table.own_names and data.label_column != "":
        table = _with_annotations(table, task)
    if isinstance(table, StudioExport):
        # At `init`, a named text column must exist. At `add`, the name may be that of an earlier file.
        renamed = pool and len(data.text_column) == len(task.content_columns)
        if not data.text_column or (renamed and not all(map(table.find, data.text_column))):
            name_content(table, task.source_columns())
    id_column = table.optional(data.id_column, "id")
    if data.id_column and model_columns(table):  # In predictions, the ids are in `id` whatever the setting.
        id_column = table.find("id")
    ids = pd.Series(table.take(id_column) if id_column else [""] * len(table), dtype="str").str.strip()
    if pool:
        ids = as_known_ids(ids, pool)

    labels_only = (
        bool(id_column)
        and not isinstance(table, StudioExport)
        and not any(map(table.find, task.source_columns()))
        and _has_answers(table, task, answers)
    )
    try:
        content = _known_content(table, ids, pool, task) if pool and labels_only else task.read_content(table)
    except AlloopError as error:
        guesses = table.find("prediction") or table.find(SUGGESTION)
        if not (pool and id_column and guesses) or has_text or labels_only:
            raise
        way_out = f"Or, if {guesses!r} holds a model's answers, add the file with `--suggestions NAME`."
        raise error.with_context(after=way_out) from None
    if isinstance(table, StudioExport) or table.row_word == "task" or table.find("annotation_id"):
        refuse_addresses(table, content[task.content_columns[-1]].tolist())
    texts = content[task.content_columns[-1]]
    if pool:
        content = as_known_content(content, ids, pool, task)
    rows = content.assign(id=ids, has_id=ids != "", labels_only=labels_only, key=task.keys(content))
    if pool:
        rows["id"] = with_leading_zeros(rows, pool)
    if snapshot and task.labels.quotes_text:
        rows = with_stored_texts(table, rows, texts, snapshot, task)
    if task.labels.kind == AnswerKind.ENTITIES and (marks := task.labels.column_in(table)):
        recount(table, marks, texts.tolist(), lambda at: _known_spans(rows["key"][at], snapshot, task))
    # A row without an id takes its key as its id, and its copies in the same file are numbered.
    ids, keys, has_id = rows["id"].copy(), rows["key"], rows["id"] != ""
    copy = keys[~has_id].groupby(keys).cumcount()
    ids[copy.index] = keys[copy.index] + ("-" + (copy + 1).astype("str")).where(copy > 0, "")
    # Tasks and suggestions that were made from the pool's items refer to those items, and add no copies.
    if pool and (answers or isinstance(table, StudioExport)):
        known = keys[~has_id].map(pool.rows.drop_duplicates("key").set_index("key")["id"]).dropna()
        ids[known.index] = known
    blank = content.apply(lambda column: (column == "") | column.str.isspace()).any(axis=1)
    return UserFile(table, rows.assign(id=ids, merged=False), blank)


def _has_answers(table: Table, task: Task, answers: Sequence[str]) -> bool:
    return task.labels.are_in(table) or any(
        map(table.find, [*answers, task.labels.column] if answers else [])
    )


def _known_spans(keys: "pd.Series[str]", snapshot: Snapshot | None, task: Task) -> dict[int, set[Span]]:
    earlier = snapshot.earlier_values(keys) if snapshot else {}
    return {
        row: {span for value in earlier.get(key, []) for span in task.labels.spans_of(value)}
        for row, key in zip(keys.index, keys, strict=True)
    }


def _with_annotations(table: Table, task: Task) -> Table:
    """Convert an annotation program's rows to an export, whose labels are votes. Leave other tables alone."""
    chosen = task.settings.data.label_column
    if isinstance(table, StudioExport):
        return table
    if is_argilla(table):
        return read_argilla(table, chosen)
    if is_prodigy(table):
        return read_prodigy(table, chosen, whole_sets=task.labels.is_set)
    return unflatten(table, task.labels.column_in(table))


def _recognise_own_layout(table: Table, task: Task) -> None:
    """Accept alloop's own column names in an export, in predictions, or in a file of only ids and labels."""
    names = table.columns.column_names
    others = {name for name in names if fold(name) != "id"}
    is_short = 0 < len(others) < len(names) and others == {
        *task.labels.columns_in(replace(table, own_names=True))
    }
    table.own_names = is_export(table) or is_short
    both = len(task.content_columns) > 1 and set(task.content_columns) <= set(names)
    one_to_one = len(task.source_columns()) == len(task.content_columns)
    if one_to_one and (table.own_names or table.headerless or both or model_columns(table)):
        wanted = {
            own: name
            for own, name in zip(task.content_columns, task.source_columns(), strict=True)
            if name not in names
        }
        table.columns = table.columns.rename_columns([wanted.get(name, name) for name in names])


def _known_content(table: Table, ids: "pd.Series[str]", pool: Pool, task: Task) -> Content:
    positions = pd.Index(pool.rows["id"]).get_indexer(pd.Index(ids))
    if (positions < 0).any():
        unknown = int(positions.argmin())
        if isinstance(table, BatchOutput):
            raise AlloopError(
                f"{table.where(unknown)}: the `custom_id` {ids[unknown]!r} is not in the pool. Make it the "
                f"id of the item that was asked about, or delete that {table.row_word}."
            )
        raise AlloopError(
            f"{table.where(unknown)}: the id {ids[unknown]!r} is not in the pool, and the file has no "
            f"column {listing(task.source_columns())} to make an item of it. Add that, or correct the id."
        )
    content: pd.DataFrame = pool.take(positions, task.content_columns).to_pandas()
    return content


@_naming_the_task()
def with_labels(
    file: UserFile, task: Task, *, labeled: bool = True, so_far: Mapping[str, str] | None = None
) -> FileRows:
    """Return the rows that are not blank, with their `value`, their `own_group` and the task's group (`tie`).

    `marked` is the lane that the file asks for. The rows of a Label Studio export also have their `votes`,
    and their `value` is the majority's. `so_far` has the project's labels by key, for the notes on blanks.
    """
    table, data = file.table, task.settings.data
    if labeled:
        _check_predictions(table, task)
    if not labeled:
        rows = file.rows.assign(value=pd.Series(dtype="str"))
    elif isinstance(table, StudioExport):
        if task.labels.quotes_text and data.label_column != "":
            align_spans(table, file.rows[task.content_columns[-1]].tolist())
        rows = file.rows.join(read_votes(table, file.rows[~file.blank], task))
    else:
        decisions, answers = rayyan_notes(table, task), with_asreview_labels(table, task)
        task.labels.tidy(answers)
        blank_skips(answers, task)
        content = file.rows.assign(**{LABEL_SO_FAR: file.rows["key"].map(so_far)}) if so_far else file.rows
        rows = file.rows.assign(value=pd.array(task.labels.read(answers, content), dtype="str"))
        if decisions := {row: note for row, note in decisions.items() if not file.blank[row]}:
            rows = with_rayyan_votes(table, rows, decisions, task)
        if rows["value"].isna().all():
            _tell_unread_labels(table, task)
        rows["value"] = rows["value"].mask(_labeled_by_model(table))
    groups = ties = task.groups(file.rows) or [""] * len(table)
    if data.group_column and table.find(data.group_column):
        named = table.strings(table.require(data.group_column, ""))
        groups = [name.strip() or tie for name, tie in zip(named, ties, strict=True)]
    for column, names in [("own_group", groups), ("tie", ties)]:
        hashes = pd.Series([name and "g" + digest(name) for name in names], dtype="str")
        rows[column] = hashes.where(hashes != "", rows["key"])
    if file.blank.any():
        FileNote.BLANK_ROWS.tell(n=int(file.blank.sum()), first=table.where(int(file.blank.argmax())))
    return rows.assign(marked=marked_lanes(table), **provenance(table, task.labels))[~file.blank]


def _check_predictions(table: Table, task: Task) -> None:
    """Say that a file's predictions are not labels, and refuse the file if a setting would read them."""
    if not (written := model_columns(table)):
        return
    data = task.settings.data
    for setting, name in {"label_column": data.label_column, "group_column": data.group_column}.items():
        if name and table.find(name) in written:
            raise AlloopError(
                f"{table.path} came from `predict` or `route`, so its column {name!r} is the model's, "
                f"but `{setting}` names that column. If people have checked it, give it another name, and "
                "name that instead. Otherwise delete it, or add the file with `--suggestions NAME`."
            )
    if task.questions:
        FileNote.PREDICTED_CELLS_UNREAD.tell(path=table.path)
    else:
        FileNote.PREDICTIONS_UNREAD.tell(path=table.path, column=data.label_column or task.labels.column)


def _labeled_by_model(table: Table) -> "pd.Series[bool]":
    """Mark a finished export's rows that the model labelled, which must not be trained or tested on."""
    column = table.find(LABELED_BY)
    marks = table.values(column) if column else [None] * len(table)
    by_model = pd.Series(
        [isinstance(mark, str) and fold(mark) == LabeledBy.MODEL for mark in marks], dtype=bool
    )
    FileNote.LABELED_BY_MODEL.tell_if_any(by_model.sum(), path=table.path)
    return by_model


def _tell_unread_labels(table: Table, task: Task) -> None:
    chosen = task.settings.data.label_column
    if chosen and not table.optional(chosen, task.labels.column) and table.find(task.labels.column):
        FileNote.LABELS_IN_USUAL_COLUMN.tell(path=table.path, chosen=chosen, found=task.labels.column)
    elif chosen is None and task.has_classes and not task.labels.are_in(table):
        for name in task_names():
            other = task_class(name).parts[0]
            if other.is_set and (column := table.find(other.column)):
                FileNote.MAY_HOLD_LISTS.tell(column=column, task=name)
        for column in filter(None, map(table.find, OTHER_LABEL_COLUMNS)):
            FileNote.LABELS_IN_OTHER_COLUMN.tell(path=table.path, column=column)


def stage_rows(change: Change, task: Task, file: UserFile, rows: pd.DataFrame) -> None:
    """Add a file's rows to the pool. A user's column with one of alloop's names gets the prefix `user_`."""
    exported = labeled_table(task, rows[:0].assign(value="", round=0, picked_by="")).column_names
    own, others = {*POOL_SCHEMA.names, LABELED_BY, *exported}, file.table.others()
    parts = [to_arrow(rows, POOL_SCHEMA), to_arrow(rows[list(task.content_columns)])]
    columns = {name: part[name] for part in parts for name in part.column_names}
    for name, cells in zip(with_user_prefix(others.column_names, own), others.columns, strict=True):
        columns[name] = cells.take(rows.index.to_numpy())
    append_rows(change, pa.table(columns))

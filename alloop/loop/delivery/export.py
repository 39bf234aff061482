"""The command `export`, which writes the labeled set in the layout and the format that were asked for."""

import os
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alloop.errors import AlloopError, UsageError
from alloop.files.entities.tokens import within_words
from alloop.files.exports.layouts import PROGRAMS
from alloop.files.kinds import AnswerKind
from alloop.files.offsets import without_overlaps
from alloop.files.table import as_text, with_user_prefix
from alloop.files.write import FORMATS, SHEETS, write_table
from alloop.frames import among
from alloop.loop.delivery.outputs import safe_path
from alloop.loop.goals import goal_of
from alloop.loop.goals.base import Finished
from alloop.loop.late_classes import saying_nothing_of, unknown_to_routing
from alloop.loop.open_cells import cells_in_words, incomplete
from alloop.loop.store import labeled_table
from alloop.loop.team.standing import tell_unknown_exclusions
from alloop.notes.delivery import DeliveryNote
from alloop.store.log import deciding_votes
from alloop.store.names import OUT_OF_TURN, ItemState, LabeledBy, Lane, PickedBy, Route
from alloop.store.schema import LABELED_BY, POOL_SCHEMA
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.sets import NOT_ASKED
from alloop.wording import fold, listing

ANNOTATORS = "annotators"


def export(
    snapshot: Snapshot,
    task: Task,
    out: str | os.PathLike[str] | None,
    *,
    finished: bool,
    layout: str | None,
    annotators: bool = False,
) -> pd.DataFrame:
    labels, formats = task.labels, [*FORMATS]
    if layout is not None and layout not in labels.layouts:
        others = f"Choose from {listing(labels.layouts)}." if labels.layouts else "Leave out `--layout`."
        raise UsageError(f"{task.title} has no layout {layout!r}. {others}")
    if layout in PROGRAMS:
        formats = [".json", ".jsonl"]
    elif labels.kind == AnswerKind.ENTITIES and not layout:
        formats.append(".conll")
    elif labels.kind == AnswerKind.CHOICES and len(task.content_columns) == 1:
        formats.append(".ris")
    path = safe_path(snapshot, task, out, formats=formats) if out else None
    ending = path.suffix.lower() if path else ""
    if annotators and (layout in PROGRAMS or ending in (".conll", ".ris") or _is_squad(task, ending)):
        raise UsageError(
            f"{layout or ending} has no place for `--annotators`. Export a table, such as a .csv, for that."
        )
    labeled_as = partial(_labeled, snapshot, task, finished=finished, annotators=annotators)
    table = labeled_as()
    _tell_losses(table, layout or ending)
    if layout in PROGRAMS or ending == ".conll":
        table = _with_hard_tests_held_out(table)
    if layout:
        table = labels.layouts[layout](table, list(task.classes.names.values()))
    if path:
        as_text = labels.is_set and not layout and ending in SHEETS
        write_table(labeled_as(sheet=True) if as_text else table, path)
    labeled: pd.DataFrame = table.to_pandas()
    if labels.is_set and labels.column in labeled:  # Users get lists, and not arrays.
        labeled[labels.column] = pd.Series(table[labels.column].to_pylist(), dtype=object)
    return labeled


def _with_hard_tests_held_out(table: pa.Table) -> pa.Table:
    """Mark the test items that were chosen for being hard as held out, for a layout with no `picked_by`.

    A new project that reads the file could not otherwise tell that these items are no random sample.
    """
    out_of_turn = pc.is_in(table["picked_by"], pa.array(OUT_OF_TURN, pa.large_string()))
    hard = pc.and_(pc.equal(table["split"], Lane.TEST), out_of_turn)
    splits = pc.if_else(hard.fill_null(False), Lane.HELD_OUT, table["split"])
    return table.set_column(table.column_names.index("split"), "split", splits)


def _tell_losses(table: pa.Table, form: str) -> None:
    """Tell what other programs will miss in this layout or format. alloop itself reads it back whole."""
    losses = dict.fromkeys(["older", "by_model", "overlapped", "cut", "spaced"], 0)
    if form in (*PROGRAMS, ".conll") and NOT_ASKED in table.column_names:
        losses["older"] = sum(map(bool, table[NOT_ASKED].to_pylist()))
    losses["by_model"] = form == ".conll" and LABELED_BY in table.column_names
    if form in ("tokens", ".conll"):
        every = [[tuple(each.values()) for each in row] for row in table["entities"].to_pylist()]
        losses["overlapped"] = sum(len(spans) - len(without_overlaps(spans)) for spans in every)
        losses["cut"] = sum(map(within_words, every, table["text"].to_pylist()))
        losses["spaced"] = form == ".conll" and any(" " in name for spans in every for *_, name in spans)
    if any(losses.values()):
        DeliveryNote.LOSSES.tell(**losses)


def _labeled(
    snapshot: Snapshot, task: Task, *, finished: bool, annotators: bool, sheet: bool = False
) -> pa.Table:
    """Return the table of labels. With `finished`, it also has the model's labels for the other items."""
    labels = snapshot.having(ItemState.LABELED).set_index("key")[["value", "round", "picked_by", "lane"]]
    tell_unknown_exclusions(snapshot, task)
    DeliveryNote.ONLY_EXCLUDED.tell_if_any(0 if finished else len(snapshot.to_send_again))
    DeliveryNote.NO_CLASS.tell_if_any(len(snapshot.having(ItemState.NO_CLASS)))
    is_routed = finished and not task.settings.target_accuracy
    if len(texts := incomplete(task, snapshot.items)):
        DeliveryNote.OPEN_CELLS.tell(cells=cells_in_words(texts), promise=is_routed)
    if finished:
        automatic, statement = goal_of(task).finished(snapshot) or _routed(snapshot, task)
        automatic = automatic.assign(round=0, picked_by=PickedBy.ROUTE, by=LabeledBy.MODEL)
        labels = pd.concat([labels.assign(by=LabeledBy.PERSON), automatic])
        DeliveryNote.ROUTING_STATEMENT.tell_if_any(len(statement), statement=statement)
        answered = labels.index.union(snapshot.having(ItemState.NO_CLASS)["key"].tolist())
        DeliveryNote.YET_TO_LABEL.tell_if_any((~among(snapshot.pool.rows["key"], answered)).sum())
    # The lane comes from the items, where audits have changed it. The model's labels get no lane, since
    # nothing is trained or tested on them.
    rows = snapshot.pool.rows.drop(columns="lane").join(labels, on="key", how="inner")
    table = labeled_table(task, snapshot.with_content(rows), sheet=sheet)
    if finished:
        table = table.append_column(LABELED_BY, pa.array(rows["by"], pa.large_string()))
    own = {*POOL_SCHEMA.names, *task.content_columns}
    if names := [name for name in snapshot.pool.schema.names if name not in own]:
        others = _without_excluded_names(snapshot.pool.take(rows.index, names), snapshot.state.excluded)
        table = pa.table(
            table.columns + others.columns,
            names=table.column_names + with_user_prefix(names, table.column_names),
        )
    if annotators:
        # A user's own column of this name, as from an earlier export, is renamed.
        table = table.rename_columns([f"user_{n}" if n == ANNOTATORS else n for n in table.column_names])
        authors = rows["key"].map(_authors(snapshot, task))
        table = table.append_column(ANNOTATORS, pa.array(authors, pa.large_string(), from_pandas=True))
    return table


def _without_excluded_names(others: pa.Table, excluded: list[str]) -> pa.Table:
    """Blank excluded names in an imported column `annotator`, since the label is now someone else's."""
    for place, name in enumerate(others.column_names):
        if excluded and fold(name) == "annotator" and not pa.types.is_nested(others[name].type):
            cells = (fold(as_text(cell)) for cell in others[name].to_pylist())
            void = pa.array([cell in excluded or f"user {cell}" in excluded for cell in cells], pa.bool_())
            others = others.set_column(place, name, pc.if_else(void, None, others[name]))
    return others


def _authors(snapshot: Snapshot, task: Task) -> "pd.Series[str]":
    """Return by key the names of those whose answers support the label, or of its reviewer alone."""
    cast = deciding_votes(snapshot.log).dropna(subset="annotator")
    standing = snapshot.having(ItemState.LABELED).set_index("key")["value"]
    cast = cast[among(cast["key"], standing.index)]
    # A set is voted on part by part, so anyone who gave some of its parts has a share in it.
    backs = [*map(bool, map(task.labels.likeness, cast["value"], standing[cast["key"]]))]
    return cast.loc[backs].drop_duplicates(["key", "annotator"]).groupby("key")["annotator"].agg("; ".join)


def _is_squad(task: Task, ending: str) -> bool:
    return ending == ".json" and task.labels.kind == AnswerKind.SPAN


def _routed(snapshot: Snapshot, task: Task) -> Finished:
    """Return the stored routing's labels for the automatic items that no person has answered since."""
    if snapshot.state.routing is None:
        raise AlloopError(
            "The pool has not been routed, or no routing has met its target. First run `alloop route` with "
            "a `--target-accuracy` that it can certify, or with `--human-share`."
        )
    if snapshot.has_excluded_since(snapshot.state.routing_excluded):
        raise AlloopError(
            "The pool was routed on answers that are now `excluded`. Have their items answered again. Then "
            "run `alloop retrain` and `alloop route`."
        )
    routing = snapshot.routing
    unanswered = snapshot.items.loc[snapshot.items["state"].isin([ItemState.UNLABELED, ItemState.OUT]), "key"]
    automatic = routing[(routing["route"] == Route.AUTO) & among(routing["key"], unanswered)]
    if (late := unknown_to_routing(snapshot.state)) and len(automatic):
        names = [name for each, name in task.classes.names.items() if each in late]
        note = DeliveryNote.QUESTIONS_AFTER_ROUTING if task.questions else DeliveryNote.CLASSES_AFTER_ROUTING
        note.tell(names=names)
    values = saying_nothing_of(automatic.set_index("key")["value"], late, task)
    statement = snapshot.state.routing and f"The routing of the pool said this. {snapshot.state.routing}"
    return Finished(values.to_frame("value"), statement)

"""`status`: read from the folder alone, with no model and no server."""

from typing import Any

import pandas as pd

from alloop.evaluation.stopping import outlook
from alloop.evaluation.team import team
from alloop.evaluation.verdict import verdict
from alloop.hashing import digest
from alloop.loop.workspace import Workspace, labels_digest
from alloop.results import CurveMark, CurvePoint, OpenBatch, Outlook, Status
from alloop.store.schema import FILE, ROUTE, TEST, Gain
from alloop.store.snapshot import ItemState


def status(workspace: Workspace) -> Status:
    snapshot, state = workspace.snapshot, workspace.state
    items, out = snapshot.items, snapshot.having(ItemState.OUT)
    sizes, waiting = snapshot.batches["round"].value_counts(), snapshot.waiting["round"].value_counts()
    open_batches = [
        OpenBatch(
            r.number,
            r.to,
            r.sent,
            size := int(sizes.get(r.number, 0)),
            size - int(waiting.get(r.number, 0)),
            r.review,
        )
        for r in state.rounds
        if r.number in waiting or not r.sent
    ]
    unlabeled, stale = int((items["state"] == ItemState.UNLABELED).sum()), workspace.model_is_stale()
    tied = len(snapshot.having(ItemState.TIED))
    annotators, agreement = team(snapshot.log, snapshot.agree, classes=bool(state.classes))
    gain = current_gain(workspace)
    return Status(
        task=state.task,
        classes=list(state.classes.values()),
        rows=len(snapshot.pool.rows),
        items=len(items),
        train_labels=len(workspace.training_items()),
        test_labels=len(snapshot.test_items),
        unlabeled=unlabeled,
        out=len(out),
        skipped=len(snapshot.having(ItemState.SKIPPED)),
        tied=tied,
        disputed=int(items["disputed"].sum()),
        rounds=len(state.rounds),
        open_batches=open_batches,
        model_labels=state.model.labels if state.model else None,
        model_is_stale=stale,
        metrics=state.model.metrics if state.model else {},
        curve=curve_points(snapshot.curve),
        marks=curve_marks(workspace),
        annotators=annotators,
        agreement=agreement,
        verdict=verdict(snapshot.curve, gain) if state.rounds else None,
        outlook=current_outlook(workspace),
        next_step=_next_step(open_batches, stale, unlabeled, tied, _routed(workspace)),
        estimate=gain.estimate if gain else None,
    )


def gain_basis(workspace: Workspace) -> str:
    training, test = workspace.training_items(), workspace.snapshot.test_items
    return digest(labels_digest(training), labels_digest(test), len(workspace.state.segments))


def current_gain(workspace: Workspace) -> Gain | None:
    """The last `retrain`'s, unless it was for other labels than today's."""
    gain = workspace.state.model.gain if workspace.state.model else None
    return gain if gain and gain.basis == gain_basis(workspace) else None


def last_batch_size(workspace: Workspace) -> int:
    """The training items of the latest round that has any labels."""
    batches = workspace.snapshot.batches
    return int(
        ((batches["round"] == workspace.training_items()["round"].max()) & (batches["arm"] != TEST)).sum()
    )


def current_outlook(workspace: Workspace) -> Outlook | None:
    model, items = workspace.state.model, workspace.snapshot.items
    left = int((items["state"].isin([ItemState.UNLABELED, ItemState.OUT]) & (items["lane"] != TEST)).sum())
    return outlook(
        workspace.snapshot.curve, min(left, last_batch_size(workspace)), model.changed if model else None
    )


def curve_points(curve: pd.DataFrame) -> list[CurvePoint]:
    rows: list[Any] = curve.to_dict("records")
    return [CurvePoint(**row) for row in rows]


def curve_marks(workspace: Workspace) -> list[CurveMark]:
    return [CurveMark(mark.labels, mark.words) for mark in workspace.state.marks]


def _routed(workspace: Workspace) -> bool:
    """Whether the last batch was the human share of a routing."""
    return workspace.state.routing is not None and list(workspace.snapshot.batches["arm"].tail(1)) == [ROUTE]


def _next_step(open_batches: list[OpenBatch], stale: bool, unlabeled: int, tied: int, routed: bool) -> str:
    if open_batches and not open_batches[-1].sent:
        return (
            f"Finish sending round {open_batches[-1].round}: `alloop acquire --k {open_batches[-1].count}`."
        )
    if open_batches and open_batches[-1].to == FILE:
        return "Fill in the batch's file, then run `alloop pull --from FILE` and `alloop retrain`."
    if open_batches:
        return "Annotate in Label Studio, then run `alloop retrain`."
    if routed:
        return "Write the finished data set: `alloop export --finished --out all.csv`."
    if stale:
        return "Train on the labels: `alloop retrain`."
    if unlabeled:
        return f"Pick a batch: `alloop acquire --k {min(250, unlabeled)}`."
    if tied:
        return "Settle the tied labels: `alloop review`."
    return "The pool is done. Take the labels with `alloop export --out labels.csv`, or `alloop add` more."

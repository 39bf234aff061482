"""What each audit found: how often the model's answers differ from those of the people who were asked.

The model's answers for the audited items are kept beside it, so that `status` can tell without loading it.
"""

import pandas as pd

from alloop.errors import AlloopError
from alloop.frames import Items, among
from alloop.models.base import Model
from alloop.results import AuditFinding
from alloop.store.folder import Change
from alloop.store.names import Lane, PickedBy
from alloop.store.schema import AUDITED, AUDITED_SCHEMA
from alloop.store.snapshot import ItemState, Snapshot
from alloop.store.tables import path_of, read_frame, to_arrow, write_parquet
from alloop.tasks.base import Task


def audit_findings(snapshot: Snapshot, task: Task, model: Model | None = None) -> list[AuditFinding]:
    """One for each audit that has an answer. Without a `model`, its stored answers are used."""
    if not snapshot.state.audits:
        return []
    predictions = _predictions(snapshot, model) if model else _stored_predictions(snapshot)
    predicted, items, findings = predictions.set_index("key")["value"], _audited_items(snapshot), []
    for (file, _), rounds in _rounds_of_each_audit(snapshot).items():
        asked = items[items["round"].isin(rounds)]
        answered = asked[asked["state"].isin([ItemState.LABELED, ItemState.NO_CLASS])]
        if answered.empty:
            continue
        wrong, low, high = None, None, None
        if among(answered["key"], predicted.index).all():
            # Where no class fits, any class that the model gave is wrong.
            labeled = snapshot.with_content(answered[answered["state"] == ItemState.LABELED])
            right = int(task.metric.right(predicted[labeled["key"]].tolist(), labeled).sum())
            wrong = len(answered) - right
            low, high = _clopper_pearson(right, wrong)
        of = "pool" if file is None else "file"
        findings.append(AuditFinding(rounds[0], of, len(asked), len(answered), wrong, low, high))
    return findings


def stage_predictions(change: Change, snapshot: Snapshot, model: Model) -> None:
    """Keep the answers of the project's trained `model` for the audited items, in that model's folder."""
    if snapshot.state.model and snapshot.state.audits:
        table = to_arrow(_predictions(snapshot, model), AUDITED_SCHEMA)
        write_parquet(table, change.stage(f"{snapshot.state.model.folder}/{AUDITED}"))


def _audited_items(snapshot: Snapshot) -> Items:
    """The items that an audit sent and that were not taken back. No model has trained on them."""
    items = snapshot.items
    sent = (items["picked_by"] == PickedBy.AUDIT) & (items["state"] != ItemState.UNLABELED)
    return items[sent & (items["lane"] != Lane.TRAIN)]


def _predictions(snapshot: Snapshot, model: Model) -> pd.DataFrame:
    items = snapshot.with_content(_audited_items(snapshot))
    return items[["key"]].assign(value=model.predict_all(items)["value"])


def _stored_predictions(snapshot: Snapshot) -> pd.DataFrame:
    """They are derived from the model, so a damaged table is an empty one until the next `retrain`."""
    files = [file for file in snapshot.model_files if path_of(file).name == AUDITED]
    try:
        return snapshot.with_merges(read_frame(files, AUDITED_SCHEMA), "value")
    except AlloopError:
        return read_frame([], AUDITED_SCHEMA)


def _rounds_of_each_audit(snapshot: Snapshot) -> dict[tuple[str | None, int], list[int]]:
    """By file and seed, since draws that share those are one audit that was extended."""
    rounds: dict[tuple[str | None, int], list[int]] = {}
    for audit in snapshot.state.audits:
        if audit.round:
            rounds.setdefault((audit.file, audit.seed), []).append(audit.round)
    return rounds


def _clopper_pearson(right: int, wrong: int) -> tuple[float, float]:
    """The exact 95% interval of the share that is right."""
    from scipy.special import betaincinv  # which `status` otherwise does without

    low = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
    return low, float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0

"""Reports what each audit found: how often the model's predictions differ from people's labels.

The predictions for the audited items are stored with the model, so that `status` need not load it.
"""

from collections.abc import Iterable

import pandas as pd

from alloop.errors import AlloopError
from alloop.frames import Items, among
from alloop.models.base import Model
from alloop.results import AuditFinding
from alloop.store.folder import Change
from alloop.store.names import DrawKind, ItemState, Lane
from alloop.store.schema import AUDITED, AUDITED_SCHEMA, Draw
from alloop.store.snapshot import Snapshot
from alloop.store.tables import path_of, read_frame, to_arrow, write_parquet
from alloop.tasks.base import Task


def audit_findings(snapshot: Snapshot, task: Task, model: Model | None = None) -> list[AuditFinding]:
    """Return a finding for each audit that has an answer. Without a `model`, stored predictions are used."""
    if not (audits := _audits(snapshot)):
        return []
    predictions = _predictions(snapshot, model) if model else _stored_predictions(snapshot)
    predicted, findings = predictions.set_index("key")["value"], []
    for draws in audits:
        asked, first = _audited_items(snapshot, draws), draws[0]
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
        of = "file" if first.file else "pool"
        findings.append(AuditFinding(first.round or 0, of, len(asked), len(answered), wrong, low, high))
    return findings


def stage_predictions(change: Change, snapshot: Snapshot, model: Model) -> None:
    """Store the trained `model`'s predictions for the audited items, in that model's folder."""
    if snapshot.state.model and _audits(snapshot):
        table = to_arrow(_predictions(snapshot, model), AUDITED_SCHEMA)
        write_parquet(table, change.stage(f"{snapshot.state.model.folder}/{AUDITED}"))


def _audits(snapshot: Snapshot) -> list[list[Draw]]:
    """List each audit's draws that sent items. Draws with the same seed extend one audit."""
    audits: dict[int, list[Draw]] = {}
    for draw in snapshot.draws.of(DrawKind.AUDIT):
        if draw.round:
            audits.setdefault(draw.seed, []).append(draw)
    return list(audits.values())


def _audited_items(snapshot: Snapshot, draws: Iterable[Draw]) -> Items:
    """Return the items that these draws sent and that were not withdrawn. No model trains on them."""
    items = pd.concat(map(snapshot.draws.sent, draws)).sort_index()
    items = items[~among(items["key"], snapshot.not_blind)]
    return items[(items["state"] != ItemState.UNLABELED) & (items["lane"] != Lane.TRAIN)]


def _predictions(snapshot: Snapshot, model: Model) -> pd.DataFrame:
    items = snapshot.with_content(_audited_items(snapshot, snapshot.draws.of(DrawKind.AUDIT)))
    return items[["key"]].assign(value=model.predict_all(items)["value"])


def _stored_predictions(snapshot: Snapshot) -> pd.DataFrame:
    """Read the stored predictions. A damaged table counts as empty, since `retrain` makes it again."""
    files = [file for file in snapshot.model_files if path_of(file).name == AUDITED]
    try:
        return snapshot.with_merges(read_frame(files, AUDITED_SCHEMA), "value")
    except AlloopError:
        return read_frame([], AUDITED_SCHEMA)


def _clopper_pearson(right: int, wrong: int) -> tuple[float, float]:
    """Return Clopper and Pearson's exact 95% interval for the accuracy."""
    from scipy.special import betaincinv  # `status` does not otherwise need scipy, which is slow to load.

    low = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
    return low, float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0

"""`acquire`: pick a batch, and send it."""

import pandas as pd

from alloop.annotation.base import Channel
from alloop.frames import Batch
from alloop.loop.goals import goal_of
from alloop.loop.rounds import sending
from alloop.loop.rounds.draws import record_draws
from alloop.loop.store import Store
from alloop.loop.workspace import Workspace
from alloop.notes.batches import BatchNote
from alloop.results import Acquired, Pick
from alloop.settings import Settings
from alloop.store.folder import Change
from alloop.store.names import Arm
from alloop.store.schema import Round
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.base import Task

SHOWN_PICKS = 5


def acquire(workspace: Workspace, settings: Settings, k: int, channel: Channel | None) -> Acquired:
    """Without a channel, this is a dry run."""
    sending.check(workspace.snapshot, channel)
    if round_ := sending.cut_off_round(workspace.snapshot):
        return finish_cut_off(workspace, round_, channel)

    from alloop.loop.rounds.batch import compose  # loads torch, which the checks above need not wait for

    _tell_cautions(workspace.snapshot, settings)
    goal = goal_of(workspace.task, settings)
    batch = compose(workspace.snapshot, goal, workspace.learner, workspace.model, k)

    def stage(change: Change) -> None:
        batch.stage(change)
        record_draws(change, workspace.snapshot, batch.items, batch.chances)

    used = settings.model_dump() | {"k": k}
    sent_to = sending.send_new(workspace, channel, batch.items, used, stage=stage) if channel else None
    return acquired(workspace.task, batch.items, batch.select, sent_to)


def finish_cut_off(store: Store, round_: Round, channel: Channel | None) -> Acquired:
    items, sent_to = sending.finish(store, channel, round_)
    items = items.assign(prediction=items["suggestion"])
    return acquired(store.task, items, None, sent_to)


def _tell_cautions(snapshot: Snapshot, settings: Settings) -> None:
    if settings.data.test_file and not snapshot.state.own_test:
        BatchNote.TEST_FILE_TOO_LATE.tell()
    if snapshot.model_is_stale:
        (BatchNote.MODEL_IS_STALE if snapshot.state.model else BatchNote.NO_MODEL_YET).tell()
    for number, items in snapshot.waiting.loc[lambda out: out["state"] == ItemState.OUT].groupby("round"):
        BatchNote.ROUND_OPEN.tell(round=number, n=len(items))


def acquired(task: Task, items: Batch, select: str | None, sent_to: str | None) -> Acquired:
    top = [
        Pick(
            id=item["id"],
            text=item[task.content_columns[0]],
            score=None if pd.isna(item["score"]) else item["score"],
            prediction=None if pd.isna(item["prediction"]) else task.labels.display(item["prediction"], item),
        )
        for item in items[items["arm"].isin([Arm.ACTIVE, Arm.ROUTE, Arm.SEARCH])]
        .nsmallest(SHOWN_PICKS, "rank")
        .to_dict("records")
    ]
    return Acquired(
        round=int(items["round"].iloc[0]),
        count=len(items),
        picked_by={str(name): int(size) for name, size in items["picked_by"].value_counts().items()},
        select=select,
        top=top,
        sent_to=sent_to,
    )

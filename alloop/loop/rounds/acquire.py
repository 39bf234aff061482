"""The command `acquire`, which picks a batch and sends it."""

from functools import partial

from alloop.annotation.base import Channel
from alloop.errors import UsageError
from alloop.loop.goals import goal_of
from alloop.loop.rounds import sending
from alloop.loop.workspace import Workspace
from alloop.notes.batches import BatchNote
from alloop.nouns import worded
from alloop.results import Acquired
from alloop.settings import Settings
from alloop.store.names import ItemState
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task


def settings_for(task: Task, strategy: str | None, select: str | None, control: float | None) -> Settings:
    """Return the project's settings, changed by the options of one call of `acquire`."""
    changes = {"acquire.strategy": strategy, "acquire.select": select, "acquire.control": control}
    settings = task.settings.changed(changes)
    if control and (reason := goal_of(task, settings).no_control):
        raise UsageError(f"{reason} Leave out `--control`.")
    return settings


def acquire(workspace: Workspace, settings: Settings, k: int, channel: Channel | None) -> Acquired:
    """Pick `k` items and send them to the `channel`. Without a channel, this is a dry run."""
    snapshot, task = workspace.snapshot, workspace.task
    sending.check(snapshot, channel)
    if round_ := sending.cut_off_round(snapshot):
        return sending.summary(task, *sending.finish(workspace, channel, round_))

    from alloop.loop.rounds.batch import compose  # This loads torch, which the checks above do not need.

    _tell_cautions(snapshot, settings)
    items, select, record = compose(workspace, goal_of(task, settings), k)
    used, stage = settings.model_dump() | {"k": k}, partial(record, items)
    sent_to = sending.send_new(workspace, channel, items, used, stage=stage) if channel else None
    return sending.summary(task, items, sent_to, select)


def _tell_cautions(snapshot: Snapshot, settings: Settings) -> None:
    if settings.data.test_file and not snapshot.state.own_test:
        BatchNote.TEST_FILE_TOO_LATE.tell()
    if snapshot.model_is_stale:
        kind = BatchNote.MODEL_IS_STALE if snapshot.state.model else BatchNote.NO_MODEL_YET
        kind.tell(inputs=worded(snapshot.newer_than_model))
    for number, items in snapshot.waiting.loc[lambda out: out["state"] == ItemState.OUT].groupby("round"):
        BatchNote.ROUND_OPEN.tell(round=number, n=len(items))

"""`review`: disputed and probably wrong labels go back for a second look, whose answer wins."""

import numpy as np
import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.frames import Content
from alloop.hashing import uniform
from alloop.loop.rounds import sending
from alloop.loop.rounds.doubts import find_doubts, older_test_labels
from alloop.loop.workspace import Workspace
from alloop.notes import collecting
from alloop.notes.batches import BatchNote
from alloop.results import Doubt, Reviewed
from alloop.store.names import Arm, PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task


def review(workspace: Workspace, k: int | None, channel: Channel | None, *, test: bool) -> Reviewed:
    """Without a channel, this is a dry run. With `test`, the test labels that predate a new class go."""
    state = workspace.state
    sending.check(workspace.snapshot, channel)
    if round_ := sending.cut_off_round(workspace.snapshot):
        if not round_.review:
            raise AlloopError(
                f"Round {round_.number} was cut off while being sent. First finish it with `acquire`."
            )
        items, sent_to = sending.finish(workspace, channel, round_)
        doubts = _described(
            workspace.snapshot,
            workspace.task,
            items.sort_values("rank").assign(reason=items["picked_by"], prediction=None),
        )
        return Reviewed(doubts, round_.number, sent_to)

    additions = [mark for mark in state.marks if set(mark.added) & set(state.classes)]
    fresh = [mark for mark in additions if not mark.offered]
    older = older_test_labels(workspace.snapshot, additions[-1]) if additions else None
    if test and older is None:
        raise AlloopError(
            "`--test` is for after a new class, and no class has been added since labelling began."
        )
    with collecting():  # The models that look for doubtful labels are thrown away, and so are their notes.
        found = (
            older
            if test and older is not None
            else find_doubts(workspace.trials(), workspace.resources, k, fresh)
        )
    if not test and older is not None and len(older):
        BatchNote.OLDER_TEST_LABELS.tell(n=len(older))
    items = workspace.snapshot.with_content(found.head(k or len(found)))
    doubts = _described(workspace.snapshot, workspace.task, items)
    if channel is None or items.empty:
        return Reviewed(doubts, None, None)

    if 0 < (items["reason"] == PickedBy.NEW_CLASS).sum() == (found["reason"] == PickedBy.NEW_CLASS).sum():
        for mark in fresh:
            mark.offered = True
    # No suggestion: an answer that wins over all others must not be the model's, nodded through.
    items = items.assign(
        arm=Arm.REVIEW, picked_by=items["reason"], rank=np.arange(1, len(items) + 1), suggestion=None
    )
    items = items.iloc[np.argsort(uniform(workspace.settings.seed, "review", items["key"]))]
    sent_to = sending.send_new(workspace, channel, items, workspace.settings.model_dump(), review=True)
    return Reviewed(doubts, len(state.rounds), sent_to)


def _described(snapshot: Snapshot, task: Task, items: Content) -> list[Doubt]:
    return [
        Doubt(
            id=item["id"],
            text=item[task.content_columns[0]],
            reason=item["reason"],
            answers=[task.labels.display(value, item) for value in dict.fromkeys(ballot)],
            prediction=None if pd.isna(item["prediction"]) else task.labels.display(item["prediction"], item),
        )
        for item, ballot in zip(items.to_dict("records"), sending.ballots(snapshot, items), strict=True)
    ]

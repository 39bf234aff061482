"""The command `review`, which sends disputed and suspect labels to a reviewer, whose answer wins."""

import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.frames import Content, Keyed
from alloop.loop.open_cells import cells_in_words, is_evidence, to_complete
from alloop.loop.rounds import sending
from alloop.loop.rounds.suspects import find_suspects, older_test_labels, with_open_cells
from alloop.loop.workspace import Workspace
from alloop.notes import collecting
from alloop.notes.batches import BatchNote
from alloop.results import Reviewed, ReviewItem
from alloop.store.names import Arm, PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task


def review(workspace: Workspace, k: int | None, channel: Channel | None, *, test: bool) -> Reviewed:
    """Send up to `k` items for review. Without a `channel`, this is a dry run.

    With `test`, the items are all the test items that were labelled before the latest new class. In a
    table of questions, they are all the test and audit texts that have open cells.
    """
    state, task = workspace.state, workspace.task
    sending.check(workspace.snapshot, channel)
    if round_ := sending.cut_off_round(workspace.snapshot):
        if not round_.review:
            raise AlloopError(
                f"Round {round_.number} was cut off while being sent. First finish it with `acquire`."
            )
        items, sent_to = sending.finish(workspace, channel, round_)
        items = items.sort_values("rank").assign(prediction=None)
        return Reviewed(_described(workspace.snapshot, workspace.task, items), round_.number, sent_to)

    additions = [mark for mark in state.marks if set(mark.added) & set(state.classes)]
    additions = [] if task.questions else additions  # A new question leaves open cells, which need no search.
    fresh = [mark for mark in additions if not mark.offered]
    older = older_test_labels(workspace.snapshot, additions[-1]) if additions else None
    if not test:
        with collecting():  # The models that look for suspect labels are thrown away, and so are their notes.
            found = find_suspects(workspace.trials(), k, fresh)
        BatchNote.OLDER_TEST_LABELS.tell_if_any(0 if older is None else len(older))
    elif task.questions:
        found = with_open_cells(workspace.snapshot, task, evidence=True)
    elif older is not None:
        found = older
    else:
        raise AlloopError(
            "`--test` is for after a new class, and no class has been added since labelling began."
        )
    chosen = found.head(k or len(found))
    _tell_open_cells_left(workspace.snapshot, task, chosen)
    # The reviewer gets no suggestion, since one that is accepted without thought would overrule everyone.
    items = sending.new_batch(workspace.snapshot, chosen, Arm.REVIEW, chosen["reason"])
    listed = _described(workspace.snapshot, workspace.task, items.assign(prediction=chosen["prediction"]))
    if channel is None or items.empty:
        return Reviewed(listed, None, None)

    # A new class has been offered once all the labels that it probably affects have been sent.
    if 0 < (items["reason"] == PickedBy.NEW_CLASS).sum() == (found["reason"] == PickedBy.NEW_CLASS).sum():
        for mark in fresh:
            mark.offered = True
    items = sending.shuffled(items, workspace.settings.seed, "review")
    if task.questions:  # `pull` compares with these cells, to see which of them a reviewer has changed.
        ballots = sending.ballots(workspace.snapshot, task, items)
        items = items.assign(settled=pd.Series([*map(task.labels.undisputed, ballots)], items.index, "str"))
    sent_to = sending.send_new(workspace, channel, items, workspace.settings.model_dump(), review=True)
    return Reviewed(listed, len(state.rounds), sent_to)


def _tell_open_cells_left(snapshot: Snapshot, task: Task, chosen: Keyed) -> None:
    left = to_complete(snapshot, task).drop(chosen.index, errors="ignore")
    tests, others = left[is_evidence(left)], left[~is_evidence(left)]
    BatchNote.OPEN_CELLS_LEFT.tell_if_any(len(others), cells=cells_in_words(others))
    BatchNote.OPEN_TEST_CELLS.tell_if_any(len(tests), cells=cells_in_words(tests, "test or audit text"))


def _described(snapshot: Snapshot, task: Task, items: Content) -> list[ReviewItem]:
    return [
        ReviewItem(
            id=item["id"],
            text=item[task.content_columns[0]],
            reason=item["picked_by"],
            answers=[task.labels.display(value, item) for value in dict.fromkeys(ballot)],
            prediction=None if pd.isna(item["prediction"]) else task.labels.display(item["prediction"], item),
        )
        for item, ballot in zip(items.to_dict("records"), sending.ballots(snapshot, task, items), strict=True)
    ]

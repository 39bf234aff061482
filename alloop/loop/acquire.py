"""`acquire`: pick a batch, and send it."""

import pandas as pd

from alloop.annotation.base import Channel
from alloop.loop import sending
from alloop.loop.workspace import Workspace
from alloop.results import Acquired, Pick
from alloop.settings import Settings
from alloop.store.schema import ACTIVE, ROUTE, Round
from alloop.store.snapshot import ItemState
from alloop.wording import count

SHOWN_PICKS = 5


def acquire(workspace: Workspace, settings: Settings, k: int, channel: Channel | None) -> Acquired:
    """Without a channel, this is a dry run."""
    sending.check(workspace, channel)
    if round_ := sending.cut_off_round(workspace):
        return finish_cut_off(workspace, round_, channel)

    from alloop.loop.batch import compose  # loads torch, which the checks above need not wait for

    notes = _cautions(workspace)
    batch = compose(workspace, settings, k, len(workspace.state.rounds) + 1)
    used = settings.model_dump() | {"k": k}
    sent_to = sending.send_new(workspace, channel, batch.items, used) if channel else None
    return acquired(workspace, batch.items, batch.select, sent_to, notes + batch.notes)


def finish_cut_off(workspace: Workspace, round_: Round, channel: Channel | None) -> Acquired:
    items, sent_to = sending.finish(workspace, channel, round_)
    items = items.assign(prediction=items["suggestion"])
    return acquired(workspace, items, None, sent_to, [sending.cut_off_note(round_)])


def _cautions(workspace: Workspace) -> list[str]:
    notes = []
    if workspace.settings.data.test_file and not workspace.state.own_test:
        notes.append("`test_file` has no effect after `alloop init`: this project draws its own test set.")
    if workspace.model_is_stale():
        age = "No model has seen" if workspace.state.model is None else "The model is older than"
        notes.append(f"{age} the labels. Run `alloop retrain` before `acquire` for better picks.")
    for number, items in workspace.snapshot.having(ItemState.OUT).groupby("round"):
        notes.append(
            f"Round {number} is still open: {count(len(items), 'item')} unanswered at the last pull."
        )
    return notes


def acquired(
    workspace: Workspace, items: pd.DataFrame, select: str | None, sent_to: str | None, notes: list[str]
) -> Acquired:
    task = workspace.task
    top = [
        Pick(
            id=item["id"],
            text=item[task.content_columns[0]],
            score=None if pd.isna(item["score"]) else item["score"],
            prediction=None if pd.isna(item["prediction"]) else task.display(item["prediction"], item),
        )
        for item in items[items["arm"].isin([ACTIVE, ROUTE])]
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
        notes=notes,
    )

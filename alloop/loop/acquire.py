"""`acquire`: pick a batch, record the intent to send it, send it, and record that it arrived."""

import json

import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.loop.workspace import Workspace
from alloop.results import Acquired, Pick
from alloop.settings import Settings
from alloop.store.schema import ACTIVE, BATCH_SCHEMA, Round, round_file
from alloop.store.snapshot import ItemState
from alloop.store.tables import to_arrow, write_parquet
from alloop.wording import count

SHOWN_PICKS = 5


def acquire(workspace: Workspace, settings: Settings, k: int, channel: Channel | None) -> Acquired:
    """Without a channel, this is a dry run."""
    state = workspace.state
    if channel:
        channel.check(workspace.snapshot)
    if state.rounds and not state.rounds[-1].sent:
        return _finish_cut_off(workspace, state.rounds[-1], channel)

    from alloop.loop.batch import compose  # loads torch, which the checks above need not wait for

    notes = _cautions(workspace)
    number = len(state.rounds) + 1
    batch = compose(workspace, settings, k, number)
    sent_to = None
    if channel:
        round_ = Round(number=number, to=channel.name, sent=False, studio=channel.open(state))
        with workspace.change() as change:
            state.rounds.append(round_)
            write_parquet(
                to_arrow(batch.items, BATCH_SCHEMA), change.stage(round_file(number, "batch.parquet"))
            )
            used = settings.model_dump() | {"k": k}
            change.stage(round_file(number, "settings.json")).write_text(json.dumps(used, indent=2) + "\n")
        sent_to = _send(workspace, channel, round_, batch.items, again=False)
    return _result(workspace, batch.items, batch.select, sent_to, notes + batch.notes)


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


def _finish_cut_off(workspace: Workspace, round_: Round, channel: Channel | None) -> Acquired:
    batches, known = workspace.snapshot.batches, workspace.snapshot.items
    positions = pd.Series(known.index, index=known["key"])
    items = batches[batches["round"] == round_.number]
    items = workspace.with_content(items.set_axis(positions[items["key"]].to_numpy()))
    sent_to = None
    if channel:
        with workspace.change():
            # Tasks that did reach Label Studio are still pulled if the batch now goes to a file.
            round_.to, round_.studio = channel.name, channel.open(workspace.state) or round_.studio
        sent_to = _send(workspace, channel, round_, items, again=True)
    note = f"Round {round_.number} was cut off while being sent, so this is that batch and not a new one."
    return _result(workspace, items.assign(prediction=items["suggestion"]), None, sent_to, [note])


def _send(workspace: Workspace, channel: Channel, round_: Round, items: pd.DataFrame, *, again: bool) -> str:
    try:
        sent_to = channel.send(items, round_, again=again)
    except AlloopError as error:
        raise AlloopError(f"{error} Round {round_.number} is saved, and `acquire` will finish it.") from None
    with workspace.change():
        round_.sent = True
    return sent_to


def _result(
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
        for item in items[items["arm"] == ACTIVE].nsmallest(SHOWN_PICKS, "rank").to_dict("records")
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

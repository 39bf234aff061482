"""How any batch goes out: record the intent to send it, send it, and record that it arrived."""

import json
from typing import Any

import numpy as np
import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.hashing import uniform
from alloop.loop.workspace import Workspace
from alloop.store.log import votes
from alloop.store.schema import BATCH_SCHEMA, POOL_SCHEMA, Round, round_file
from alloop.store.tables import to_arrow, write_parquet
from alloop.wording import fold, listing


def check(workspace: Workspace, channel: Channel | None) -> None:
    """Fail now, before the slow work of picking, if a batch could not be sent."""
    if channel:
        _shown_columns(workspace)
        channel.check(workspace.snapshot)


def cut_off_round(workspace: Workspace) -> Round | None:
    return next((round_ for round_ in workspace.state.rounds if not round_.sent), None)


def send_new(
    workspace: Workspace, channel: Channel, items: pd.DataFrame, used: dict[str, Any], *, review: bool = False
) -> str:
    """`items` has the batch table's columns and the content, in the order to send. Says where they are."""
    state, settings = workspace.state, workspace.settings
    number = len(state.rounds) + 1
    several = uniform(settings.seed, "overlap", items["key"]) < (0 if review else settings.annotation.overlap)
    items = items.assign(
        round=number, annotators=np.where(several, settings.annotation.overlap_annotators, 1)
    )
    round_ = Round(number=number, to=channel.name, sent=False, studio=channel.open(state), review=review)
    with workspace.change() as change:
        state.rounds.append(round_)
        write_parquet(to_arrow(items, BATCH_SCHEMA), change.stage(round_file(number, "batch.parquet")))
        change.stage(round_file(number, "settings.json")).write_text(json.dumps(used, indent=2) + "\n")
    return _send(workspace, channel, round_, items, again=False)


def finish(workspace: Workspace, channel: Channel | None, round_: Round) -> tuple[pd.DataFrame, str | None]:
    """Send what is missing of a batch that was cut off. Returns its items, and where they are."""
    batches, known = workspace.snapshot.batches, workspace.snapshot.items
    positions = pd.Series(known.index, index=known["key"])
    items = batches[batches["round"] == round_.number]
    items = workspace.with_content(items.set_axis(positions[items["key"]].to_numpy()))
    if channel is None:
        return items, None
    with workspace.change():
        # Tasks that did reach Label Studio are still pulled if the batch now goes to a file.
        round_.to, round_.studio = channel.name, channel.open(workspace.state) or round_.studio
    return items, _send(workspace, channel, round_, items, again=True)


def cut_off_note(round_: Round) -> str:
    return f"Round {round_.number} was cut off while being sent, so this is that batch and not a new one."


def earlier_answers(workspace: Workspace, items: pd.DataFrame) -> list[list[str]]:
    """For each item, with its content, what people have answered so far."""
    cast = votes(workspace.snapshot.log).loc[lambda log: log["key"].isin(items["key"])]
    values = cast.groupby("key")["value"].agg(lambda given: list(dict.fromkeys(given)))
    return [
        [workspace.task.display(value, item) for value in values.get(item["key"], [])]
        for item in items.to_dict("records")
    ]


def _send(workspace: Workspace, channel: Channel, round_: Round, items: pd.DataFrame, *, again: bool) -> str:
    try:
        sent_to = channel.send(_for_annotators(workspace, items, round_), round_, again=again)
    except AlloopError as error:
        raise type(error)(f"{error} Round {round_.number} is saved, and `acquire` will finish it.") from None
    with workspace.change():
        round_.sent = True
    return sent_to


def _for_annotators(workspace: Workspace, items: pd.DataFrame, round_: Round) -> pd.DataFrame:
    """The items with `shown`, a dictionary of all that annotators see besides the content."""
    columns = _shown_columns(workspace)
    cells = workspace.snapshot.pool.take(items.index, list(columns.values())) if columns else None
    shown = cells.rename_columns(list(columns)).to_pylist() if cells else [{} for _ in range(len(items))]
    if round_.review:
        for extras, answers in zip(shown, earlier_answers(workspace, items), strict=True):
            extras["second look"] = f"so far {' or '.join(answers)}" if answers else "no usable answer so far"
    return items.assign(shown=shown)


def _shown_columns(workspace: Workspace) -> dict[str, str]:
    """The pool's column for each name in `show_columns`. alloop's own would give away an item's arm."""
    own = {*POOL_SCHEMA.names, *workspace.task.content_columns} - {"id"}
    others = {fold(name): name for name in workspace.snapshot.pool.schema.names if name not in own}
    columns = {}
    for name in workspace.settings.annotation.show_columns:
        if not (column := others.get(fold(name)) or others.get(fold(f"user_{name}"))):
            raise AlloopError(
                f"`show_columns` in alloop.toml names {name!r}, which is none of your other columns. "
                f"They are {listing(others.values(), 20)}."
            )
        columns[name] = column
    return columns

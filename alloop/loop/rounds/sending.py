"""How any batch goes out: record the intent to send it, send it, and record that it arrived."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from alloop.annotation.base import Channel
from alloop.annotation.files import FrameChannel
from alloop.errors import AlloopError
from alloop.frames import Batch, Keyed, among
from alloop.hashing import uniform
from alloop.loop.store import Store
from alloop.notes.batches import BatchNote
from alloop.store.folder import Change
from alloop.store.log import as_said, deciding_votes
from alloop.store.names import Source
from alloop.store.schema import BATCH_SCHEMA, POOL_SCHEMA, Round, round_file
from alloop.store.snapshot import Snapshot
from alloop.store.tables import to_arrow, write_parquet
from alloop.tasks.base import Task
from alloop.wording import fold, listing


def check(snapshot: Snapshot, channel: Channel | None) -> None:
    """Fail now, before the slow work of picking, if a batch could not be sent."""
    if channel:
        _shown_columns(snapshot, channel.task)
        channel.check(snapshot)


def cut_off_round(snapshot: Snapshot) -> Round | None:
    return next((round_ for round_ in snapshot.state.rounds if not round_.sent), None)


def send_new(
    store: Store,
    channel: Channel,
    items: Batch,
    used: dict[str, Any],
    *,
    review: bool = False,
    stage: Callable[[Change], None] = lambda change: None,
) -> str:
    """`items` has the batch table's columns and the content, in the order to send. Says where they are.

    `stage` adds whatever else must be committed together with the batch.
    """
    state, settings = store.state, store.settings
    number = len(state.rounds) + 1
    several = uniform(settings.seed, "overlap", items["key"]) < (0 if review else settings.annotation.overlap)
    items = items.assign(
        round=number, annotators=np.where(several, settings.annotation.overlap_annotators, 1)
    )
    studio = channel.open(state, review=review)
    round_ = Round(number=number, to=channel.name, sent=False, studio=studio, review=review)
    with store.change() as change:
        state.rounds.append(round_)
        stage(change)
        write_parquet(to_arrow(items, BATCH_SCHEMA), change.stage(round_file(number, "batch.parquet")))
        change.stage(round_file(number, "settings.json")).write_text(json.dumps(used, indent=2) + "\n")
    return _send(store, channel, round_, items, again=False)


def finish(store: Store, channel: Channel | None, round_: Round) -> tuple[Batch, str | None]:
    """Send what is missing of a batch that was cut off. Returns its items, and where they are."""
    BatchNote.CUT_OFF.tell(round=round_.number)
    batches, known = store.snapshot.batches, store.snapshot.items
    positions = pd.Series(known.index, index=known["key"])
    items = batches[batches["round"] == round_.number]
    items = store.snapshot.with_content(items.set_axis(positions[items["key"]].to_numpy()))
    if channel is None:
        return items, None
    with store.change():
        # Tasks that did reach Label Studio are still pulled if the batch now goes to a file.
        round_.to, round_.studio = (
            channel.name,
            channel.open(store.state, review=round_.review) or round_.studio,
        )
    return items, _send(store, channel, round_, items, again=True)


def open_batch(snapshot: Snapshot, task: Task, number: int | None = None) -> pd.DataFrame:
    """What waits for an answer in a round, by default the last that has any, as a batch's file has it."""
    waiting = snapshot.waiting
    number = waiting["round"].max() if number is None and len(waiting) else number
    positions = pd.Series(waiting.index, waiting["key"])[(waiting["round"] == number).to_numpy()]
    items = snapshot.batches[
        (snapshot.batches["round"] == number) & among(snapshot.batches["key"], positions.index)
    ]
    items = snapshot.with_content(items.set_axis(positions[items["key"]].to_numpy()))
    round_ = (
        snapshot.state.rounds[number - 1]
        if number and len(items)
        else Round(number=0, to=Source.FILE, sent=True)
    )
    return FrameChannel(task).frame(_for_annotators(snapshot, task, items, round_), round_)


def ballots(snapshot: Snapshot, items: Keyed) -> list[list[str]]:
    """For each item, the values that people have given so far, or the decision that has replaced them."""
    cast = deciding_votes(snapshot.log[among(snapshot.log["key"], items["key"])])
    values = as_said(cast["value"]).groupby(cast["key"]).agg(list)
    return [values.get(key, []) for key in items["key"]]


def _send(store: Store, channel: Channel, round_: Round, items: Batch, *, again: bool) -> str:
    try:
        sent_to = channel.send(
            _for_annotators(store.snapshot, store.task, items, round_), round_, again=again
        )
    except AlloopError as error:
        raise type(error)(f"{error} Round {round_.number} is saved, and `acquire` will finish it.") from None
    with store.change():
        round_.sent = True
    return sent_to


def _for_annotators(snapshot: Snapshot, task: Task, items: Batch, round_: Round) -> Batch:
    """The items with `shown`, a dictionary of all that annotators see besides the content."""
    columns = _shown_columns(snapshot, task)
    cells = snapshot.pool.take(items.index, list(columns.values())) if columns else None
    shown = cells.rename_columns(list(columns)).to_pylist() if cells else [{} for _ in range(len(items))]
    if round_.review:
        items = items.assign(ballot=pd.Series(ballots(snapshot, items), items.index, object))
    return items.assign(shown=shown)


def _shown_columns(snapshot: Snapshot, task: Task) -> dict[str, str]:
    """The pool's column for each name in `show_columns`. alloop's own would give away an item's arm."""
    own = {*POOL_SCHEMA.names, *task.content_columns} - {"id"}
    others = {fold(name): name for name in snapshot.pool.schema.names if name not in own}
    columns = {}
    for name in task.settings.annotation.show_columns:
        if not (column := others.get(fold(name)) or others.get(fold(f"user_{name}"))):
            raise AlloopError(
                f"`show_columns` in alloop.toml names {name!r}, which is none of your other columns. "
                f"They are {listing(others.values(), 20)}."
            )
        columns[name] = column
    return columns

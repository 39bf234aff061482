"""Sends a batch of any kind. The batch is committed first, then sent, and then marked as sent."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from alloop.annotation.base import Channel
from alloop.annotation.files import FrameChannel
from alloop.errors import AlloopError
from alloop.frames import Batch, Keyed, among, places
from alloop.hashing import derive_seed, uniform
from alloop.loop.store import Store
from alloop.models.base import Model
from alloop.notes.batches import BatchNote
from alloop.results import Acquired, Pick
from alloop.serving.passages import PASSAGE, quoted
from alloop.settings import Settings
from alloop.store.folder import Change
from alloop.store.log import as_said, deciding_votes, with_unknown
from alloop.store.names import Arm, Source
from alloop.store.schema import BATCH_SCHEMA, POOL_SCHEMA, Round, round_file
from alloop.store.snapshot import Snapshot
from alloop.store.tables import to_arrow, write_parquet
from alloop.tasks.base import Task
from alloop.wording import fold, listing

SHOWN_PICKS = 5


def check(snapshot: Snapshot, channel: Channel | None) -> None:
    """Fail now, before the slow work of picking, if a batch could not be sent."""
    if channel:
        _shown_columns(snapshot, channel.task)
        channel.check(snapshot)


def cut_off_round(snapshot: Snapshot) -> Round | None:
    """Return the round that was committed but never marked as sent, if there is one."""
    return next((round_ for round_ in snapshot.state.rounds if not round_.sent), None)


def new_batch(snapshot: Snapshot, items: Keyed, arm: Arm, picked_by: "str | pd.Series[str]") -> Batch:
    """Make the next round's batch of these items, ranked in their present order and with no suggestions."""
    ranks, number = np.arange(1, len(items) + 1), len(snapshot.state.rounds) + 1
    items = snapshot.with_content(items).assign(arm=arm, picked_by=picked_by, rank=ranks, round=number)
    return items.assign(score=items.get("score", np.nan), prediction=None, suggestion=None)


def with_suggestions(
    items: Batch, predictions: "pd.Series[str]", settings: Settings, model: Model | None
) -> Batch:
    """Give the items their `predictions`, and offer those as suggestions where the settings allow it.

    A suggestion comes with the places of the passages that the `model` bases it on, if there are any.
    """
    # A test item has no suggestion, which would inflate the score. So that this does not give the test items
    # away, a random share of the others has none either.
    blind = uniform(settings.seed, "blind", items["key"]) < settings.annotation.blind_share
    items = items.assign(prediction=predictions)
    items = items.assign(suggestion=items["prediction"].where(~blind & settings.annotation.preannotate))
    if model is None or not model.has_passages:
        return items
    offered = items.dropna(subset="suggestion")
    spans = model.deciding_passages(offered, offered["suggestion"].tolist())
    offsets = pd.Series([json.dumps(own) if own else None for own in spans], offered.index, "str")
    return items.assign(passage_offsets=offsets)


def round_seed(snapshot: Snapshot, settings: Settings) -> int:
    """Return the seed of the next round."""
    return derive_seed(settings.seed, "round", len(snapshot.state.rounds) + 1)


def shuffled(items: Keyed, seed: int, purpose: str = "shuffle") -> Keyed:
    """Put the items in a random order, which depends only on the seed, the purpose and their keys."""
    return items.iloc[np.argsort(uniform(seed, purpose, items["key"]))]


def send_new(
    store: Store,
    channel: Channel,
    items: Batch,
    used: dict[str, Any],
    *,
    review: bool = False,
    stage: Callable[[Change], None] = lambda change: None,
) -> str:
    """Commit the `items` as a new round, send them in their order, and return where they went.

    `used` holds the settings that are recorded with the round. `stage` adds whatever else must be committed
    together with the batch.
    """
    state, settings = store.state, store.settings
    number = len(state.rounds) + 1
    several = uniform(settings.seed, "overlap", items["key"]) < (0 if review else settings.annotation.overlap)
    items = items.assign(
        round=number, annotators=np.where(several, settings.annotation.overlap_annotators, 1)
    )
    studio = channel.open(state, review=review)
    round_ = Round(number=number, to=channel.name, sent=False, studio=studio, review=review)
    # An audit sets aside the labels that its items got beside a suggestion.
    with store.change(labels=bool((items["arm"] == Arm.AUDIT).any())) as change:
        state.rounds.append(round_)
        stage(change)
        write_parquet(to_arrow(items, BATCH_SCHEMA), change.stage(round_file(number, "batch.parquet")))
        change.stage(round_file(number, "settings.json")).write_text(json.dumps(used, indent=2) + "\n")
    return _send(store, channel, round_, items, again=False)


def finish(store: Store, channel: Channel | None, round_: Round) -> tuple[Batch, str | None]:
    """Send the rest of a batch that was cut off. Return its items, and where they went."""
    BatchNote.CUT_OFF.tell(round=round_.number)
    items = _items_of(store.snapshot, round_.number, store.snapshot.items)
    items = items.assign(prediction=items["suggestion"])
    if channel is None:
        return items, None
    with store.change():
        # Tasks that did reach Label Studio are still pulled if the batch now goes to a file.
        round_.studio = channel.open(store.state, review=round_.review) or round_.studio
        round_.to = channel.name
    return items, _send(store, channel, round_, items, again=True)


def summary(task: Task, items: Batch, sent_to: str | None, select: str | None = None) -> Acquired:
    """Describe a batch for the user, with its best picks."""
    best = items[items["arm"].isin([Arm.ACTIVE, Arm.ROUTE, Arm.SEARCH])].nsmallest(SHOWN_PICKS, "rank")
    top = [
        Pick(
            id=item["id"],
            text=item[task.content_columns[0]],
            score=None if pd.isna(item["score"]) else item["score"],
            prediction=None if pd.isna(item["prediction"]) else task.labels.display(item["prediction"], item),
        )
        for item in best.to_dict("records")
    ]
    return Acquired(
        round=int(items["round"].iloc[0]),
        count=len(items),
        picked_by={str(name): int(size) for name, size in items["picked_by"].value_counts().items()},
        select=select,
        top=top,
        sent_to=sent_to,
    )


def open_batch(snapshot: Snapshot, task: Task, number: int | None = None) -> pd.DataFrame:
    """Return a round's unanswered items, as a batch's file has them. The default is the last open round."""
    waiting = snapshot.waiting
    if number is None:
        number = waiting["round"].max() if len(waiting) else 0
    items = _items_of(snapshot, number, waiting[waiting["round"] == number])
    round_ = snapshot.state.rounds[number - 1] if len(items) else Round(number=0, to=Source.FILE, sent=True)
    return FrameChannel(task).frame(_for_annotators(snapshot, task, items, round_), round_)


def ballots(snapshot: Snapshot, task: Task, items: Keyed) -> list[list[str]]:
    """Return each item's answers so far, or the reviewer's decision that has replaced them.

    A table's answers keep their open cells, which a reviewer must be able to tell from "No answer".
    """
    cast = deciding_votes(snapshot.log[among(snapshot.log["key"], items["key"])])
    if task.questions:
        said = with_unknown(cast).map(lambda value: task.labels.merge(value, {}))
    else:
        said = as_said(cast["value"])
    values = said.groupby(cast["key"]).agg(list)
    return [values.get(key, []) for key in items["key"]]


def _items_of(snapshot: Snapshot, number: int, known: Keyed) -> Batch:
    """Return the rows of a round's batch for the `known` items, indexed as those are, with their content."""
    items = snapshot.batches[snapshot.batches["round"] == number]
    found = places(items["key"], known["key"])
    return snapshot.with_content(items[found >= 0].set_axis(known.index[found[found >= 0]]))


def _send(store: Store, channel: Channel, round_: Round, items: Batch, *, again: bool) -> str:
    try:
        shown = _for_annotators(store.snapshot, store.task, items, round_)
        sent_to = channel.send(shown, round_, again=again)
    except AlloopError as error:
        saved = f"Round {round_.number} is saved, and `acquire` will finish it."
        raise error.with_context(after=saved) from None
    with store.change():
        round_.sent = True
    return sent_to


def _for_annotators(snapshot: Snapshot, task: Task, items: Batch, round_: Round) -> Batch:
    """Add what annotators see besides the content: a dictionary of fields as `shown`, and any `passage`."""
    columns = _shown_columns(snapshot, task)
    cells = snapshot.pool.take(items.index, list(columns.values())) if columns else None
    shown = cells.rename_columns(list(columns)).to_pylist() if cells else [{} for _ in range(len(items))]
    if round_.review:
        items = items.assign(ballot=pd.Series(ballots(snapshot, task, items), items.index, object))
    if "passage_offsets" in items and items["passage_offsets"].notna().any():
        spans = map(json.loads, items["passage_offsets"].fillna("[]"))
        items = items.assign(**{PASSAGE: [*map(quoted, items["text"], spans)]})
    return items.assign(shown=shown)


def _shown_columns(snapshot: Snapshot, task: Task) -> dict[str, str]:
    """Find the pool's column for each name in `show_columns`.

    alloop's own columns cannot be shown, since they would reveal which items are test items.
    """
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

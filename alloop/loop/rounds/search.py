"""`search`: find unlabeled items by meaning and words, by a pattern or like an item, and send them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from alloop.annotation.base import Channel
from alloop.errors import AlloopError, UsageError
from alloop.frames import Items
from alloop.hashing import derive_seed, uniform
from alloop.loop.rounds import sending
from alloop.loop.rounds.likeness import CHUNK, joined_texts, scored_by_likeness
from alloop.loop.workspace import Workspace
from alloop.models.text import keywords
from alloop.notes import collecting
from alloop.results import Pick, Searched
from alloop.store.names import Arm, Lane, PickedBy
from alloop.store.snapshot import ItemState, Snapshot


@dataclass(frozen=True)
class Query:
    text: str | None
    is_pattern: bool
    like: str | None
    k: int

    def __post_init__(self) -> None:
        if bool((self.text or "").strip()) == (self.like is not None) or (self.is_pattern and self.like):
            raise UsageError("Give one thing to search for: some words, `--regex PATTERN`, or `--like ID`.")
        if self.k < 1:
            raise UsageError("`--k` must be at least 1.")


def search(workspace: Workspace, query: Query, channel: Channel | None) -> Searched:
    """The test lane is left out: nobody may see or choose what is tested on."""
    snapshot, settings = workspace.snapshot, workspace.settings
    sending.check(snapshot, channel)
    if channel and (round_ := sending.cut_off_round(snapshot)):
        raise AlloopError(
            f"Round {round_.number} was cut off while being sent. First run `alloop acquire --k 1`."
        )
    free, matches = snapshot.having(ItemState.UNLABELED, Lane.TRAIN), None
    if query.is_pattern:
        found = _matching(snapshot, free, query.text or "")
        matches = len(found)
    else:
        text = query.text or ""
        if query.like is not None:
            key, text = _item(snapshot, query.like)
            free = free[free["key"] != key]
        with collecting():  # Notes on the encoder belong to the verbs that train and predict.
            found = scored_by_likeness(snapshot, workspace.task, workspace.resources, free, text)
    # Ties go by a luck of their own. The random order would hand the random arm's next items to a search.
    found = found.assign(luck=uniform(settings.seed, "search", found["key"]))
    found = snapshot.with_content(found.sort_values(["score", "luck"], ascending=False).head(query.k))
    picks = [
        Pick(item_id, text, None if query.is_pattern else score, None)
        for item_id, text, score in zip(
            found["id"], joined_texts(snapshot, found).to_pylist(), found["score"], strict=True
        )
    ]
    if not channel or not picks:
        return Searched(picks, matches, None, None)
    batch = found.drop(columns="luck").assign(
        arm=Arm.SEARCH,
        picked_by=PickedBy.SEARCH,
        rank=np.arange(1, len(found) + 1),
        suggestion=pd.Series(dtype="str"),
    )
    number = len(snapshot.state.rounds) + 1
    batch = batch.iloc[
        np.argsort(uniform(derive_seed(settings.seed, "round", number), "shuffle", batch["key"]))
    ]
    sent_to = sending.send_new(workspace, channel, batch, settings.model_dump())
    return Searched(picks, matches, number, sent_to)


def _item(snapshot: Snapshot, item_id: str) -> tuple[str, str]:
    """Its key and its text."""
    rows = snapshot.pool.rows[snapshot.pool.rows["id"] == item_id.strip()]
    if rows.empty:
        raise AlloopError(f"No item has the id {item_id!r}. A search by words lists ids.")
    if (rows["lane"] != Lane.TRAIN).any():
        raise AlloopError(
            f"The item {item_id!r} is set aside for testing, and training on its likes would flatter the "
            "score. Choose another."
        )
    return rows["key"].iloc[0], joined_texts(snapshot, snapshot.with_content(rows))[0].as_py()


def _matching(snapshot: Snapshot, free: Items, pattern: str) -> Items:
    keywords.matching(pa.array([""]), pattern)  # refused even where there is nothing to search
    chunks = snapshot.chunks(free.index, CHUNK, "Searching")
    hits = [keywords.matching(joined_texts(snapshot, chunk), pattern) for chunk in chunks]
    return free.loc[np.concatenate([np.zeros(0, bool), *hits]), ["key", "id"]].assign(score=np.nan)

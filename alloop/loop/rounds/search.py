"""The command `search`, which finds unlabeled items by words, a pattern or an example, and can send them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from alloop.annotation.base import Channel
from alloop.errors import AlloopError, UsageError
from alloop.frames import Items
from alloop.hashing import uniform
from alloop.loop.rounds import sending
from alloop.loop.rounds.similarity import CHUNK, joined_texts, scored_by_similarity
from alloop.loop.workspace import Workspace
from alloop.models.text import keywords
from alloop.notes import collecting
from alloop.nouns import worded
from alloop.results import Pick, Searched
from alloop.store.names import Arm, ItemState, Lane, PickedBy
from alloop.store.snapshot import Snapshot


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
    """Search the training lane, and send the results to any `channel`. Nobody may choose test items."""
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
        with collecting():  # Notes on the encoder belong to the commands that train and predict.
            found = scored_by_similarity(snapshot, workspace.task, workspace.resources, free, text)
    # Ties get their own random key. Using the pool's random order would take the random arm's next items.
    found = found.assign(tie_break=uniform(settings.seed, "search", found["key"]))
    found = found.sort_values(["score", "tie_break"], ascending=False).head(query.k).drop(columns="tie_break")
    batch = sending.new_batch(snapshot, found, Arm.SEARCH, PickedBy.SEARCH)
    texts = joined_texts(snapshot, batch).to_pylist()
    picks = [
        Pick(item_id, text, None if query.is_pattern else score, None)
        for item_id, text, score in zip(batch["id"], texts, batch["score"], strict=True)
    ]
    if not channel or not picks:
        return Searched(picks, matches, None, None)
    batch = sending.shuffled(batch, sending.round_seed(snapshot, settings))
    sent_to = sending.send_new(workspace, channel, batch, settings.model_dump())
    return Searched(picks, matches, len(workspace.state.rounds), sent_to)


def _item(snapshot: Snapshot, item_id: str) -> tuple[str, str]:
    """Return the key and the text of the item with this id."""
    rows = snapshot.pool.rows[snapshot.pool.rows["id"] == item_id.strip()]
    if rows.empty:
        raise AlloopError(worded(f"No item has the id {item_id!r}. A search by words lists ids."))
    if (rows["lane"] != Lane.TRAIN).any():
        raise AlloopError(
            worded(
                f"The item {item_id!r} is set aside for testing, and training on similar items would "
                "inflate the test score. Choose another."
            )
        )
    return rows["key"].iloc[0], joined_texts(snapshot, snapshot.with_content(rows))[0].as_py()


def _matching(snapshot: Snapshot, free: Items, pattern: str) -> Items:
    keywords.matching(pa.array([""]), pattern)  # A bad pattern is refused even if nothing is left to search.
    chunks = snapshot.chunks(free.index, CHUNK, "Searching")
    hits = [keywords.matching(joined_texts(snapshot, chunk), pattern) for chunk in chunks]
    return free.loc[np.concatenate([np.zeros(0, bool), *hits]), ["key", "id"]].assign(score=np.nan)

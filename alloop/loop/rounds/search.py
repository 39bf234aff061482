"""`search`: find unlabeled items by meaning and words, by a pattern or like an item, and send them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alloop.annotation.base import Channel
from alloop.errors import AlloopError, UsageError
from alloop.frames import Content, Items
from alloop.hashing import derive_seed, uniform
from alloop.loop.forecast import forecast
from alloop.loop.rounds import sending
from alloop.loop.workspace import Workspace
from alloop.models.text import keywords
from alloop.results import Pick, Searched
from alloop.store.names import Arm, Lane, PickedBy
from alloop.store.snapshot import ItemState, Snapshot

WORDS_WEIGHT = 0.3  # of having all the query's words, beside a cosine: see docs/rare-classes.md
CHUNK = 16_384

Encode = Callable[[list[str]], NDArray[np.float32]]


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
        encode = None
        if settings.model.encoder != "ngram" and len(free):
            from alloop.models.encoders.meaning import sentence_encoder  # loads torch

            encode = sentence_encoder(
                settings.model, workspace.resources, own=workspace.task.reads_whole_texts
            )
        found = _ranked(snapshot, free, text, encode)
    # Ties go by a luck of their own. The random order would hand the random arm's next items to a search.
    found = found.assign(luck=uniform(settings.seed, "search", found["key"]))
    found = snapshot.with_content(found.sort_values(["score", "luck"], ascending=False).head(query.k))
    picks = [
        Pick(item_id, text, None if query.is_pattern else score, None)
        for item_id, text, score in zip(
            found["id"], _texts(snapshot, found).to_pylist(), found["score"], strict=True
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
    return Searched(picks, matches, number, sent_to, notes=channel.notes)


def _texts(snapshot: Snapshot, items: Content) -> pa.Array:
    columns = [pa.array(items[name], pa.large_string()) for name in snapshot.rules.content_columns]
    joined = pc.binary_join_element_wise(*columns, pa.scalar("\n", pa.large_string()))
    return joined.combine_chunks() if isinstance(joined, pa.ChunkedArray) else joined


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
    return rows["key"].iloc[0], _texts(snapshot, snapshot.with_content(rows))[0].as_py()


def _matching(snapshot: Snapshot, free: Items, pattern: str) -> Items:
    keywords.matching(pa.array([""]), pattern)  # refused even where there is nothing to search
    chunks = snapshot.chunks(free.index, CHUNK, "Searching")
    hits = [keywords.matching(_texts(snapshot, chunk), pattern) for chunk in chunks]
    return free.loc[np.concatenate([np.zeros(0, bool), *hits]), ["key", "id"]].assign(score=np.nan)


def _ranked(snapshot: Snapshot, free: Items, text: str, encode: Encode | None) -> Items:
    """With no encoder, only the items that share a word."""
    words = keywords.words_of(text)
    present, cosines = [np.zeros((0, len(words)), bool)], [np.zeros(0, np.float32)]
    if encode:
        sought = encode([text])[0]
        forecast(snapshot, free, lambda items: encode(_texts(snapshot, items).to_pylist()), can_sample=False)
    for chunk in snapshot.chunks(free.index, CHUNK, "Searching"):
        present.append(keywords.presence(texts := _texts(snapshot, chunk), words))
        if encode:
            cosines.append(encode(texts.to_pylist()) @ sought)
    shares, found = keywords.coverage(np.concatenate(present)), free[["key", "id"]]
    if encode:
        return found.assign(score=np.concatenate(cosines) + WORDS_WEIGHT * shares)
    return found.assign(score=shares)[shares > 0]

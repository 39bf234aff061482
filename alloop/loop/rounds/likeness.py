"""Scores items by how like a text they are, in meaning and in words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alloop.frames import Content, Items
from alloop.loop.forecast import forecast
from alloop.models.base import Resources
from alloop.models.text import keywords
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

WORDS_WEIGHT = 0.3  # of having all the query's words, beside a cosine: see docs/rare-classes.md
CHUNK = 16_384


def scored_by_likeness(
    snapshot: Snapshot, task: Task, resources: Resources, items: Items, text: str
) -> Items:
    """Each item's `key`, `id` and `score`. With no encoder, only the items that share a word are scored."""
    items = items.sort_index()  # which is the order that the chunks come in
    words, encode = keywords.words_of(text), None
    present, cosines = [np.zeros((0, len(words)), bool)], [np.zeros(0, np.float32)]
    if task.settings.model.encoder != "ngram" and len(items):
        from alloop.models.encoders.meaning import sentence_encoder  # loads torch

        encode = sentence_encoder(task.settings.model, resources, own=task.reads_whole_texts)
        sought = encode([text])[0]
        forecast(
            snapshot, items, lambda some: encode(joined_texts(snapshot, some).to_pylist()), can_sample=False
        )
    for chunk in snapshot.chunks(items.index, CHUNK, "Searching"):
        present.append(keywords.presence(texts := joined_texts(snapshot, chunk), words))
        if encode:
            cosines.append(encode(texts.to_pylist()) @ sought)
    shares, found = keywords.coverage(np.concatenate(present)), items[["key", "id"]]
    if encode:
        return found.assign(score=np.concatenate(cosines) + WORDS_WEIGHT * shares)
    return found.assign(score=shares)[shares > 0]


def joined_texts(snapshot: Snapshot, items: Content) -> pa.Array:
    """One text for each item, with a line for each of its content columns."""
    columns = [pa.array(items[name], pa.large_string()) for name in snapshot.rules.content_columns]
    joined = pc.binary_join_element_wise(*columns, pa.scalar("\n", pa.large_string()))
    return joined.combine_chunks() if isinstance(joined, pa.ChunkedArray) else joined

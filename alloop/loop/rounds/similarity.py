"""Scores items by their similarity to a text, in meaning and in words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alloop.frames import Content, Items
from alloop.loop.forecast import forecast
from alloop.models.base import Resources
from alloop.models.passages.cutting import is_long
from alloop.models.text import keywords
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

# An item with all the query's words gets this much added to its cosine. See docs/rare-classes.md.
WORDS_WEIGHT = 0.3
CHUNK = 16_384
DOCUMENT_WORDS = 320  # longer than most abstracts, whose meaning as a whole is what a search looks for
MEASURED_ITEMS = 200


def scored_by_similarity(
    snapshot: Snapshot, task: Task, resources: Resources, items: Items, text: str
) -> Items:
    """Return each item's `key`, `id` and `score`. With no encoder, items must share a word with the text."""
    items = items.sort_index()  # The chunks come in this order.
    words, compare = keywords.words_of(text), None
    present, cosines = [np.zeros((0, len(words)), bool)], [np.zeros(0, np.float32)]
    if task.settings.model.encoder != "ngram" and len(items):
        from alloop.models.encoders.meaning import cosines_with  # loads torch

        # The query of `--like` is itself a document, and is compared with whole texts.
        model, by_passage = task.settings.model, not is_long(text) and _are_documents(snapshot, items)
        compare = cosines_with(text, model, resources, own=task.reads_whole_texts, by_passage=by_passage)
        forecast(
            snapshot, items, lambda some: compare(joined_texts(snapshot, some).to_pylist()), can_sample=False
        )
    for chunk in snapshot.chunks(items.index, CHUNK, "Searching"):
        present.append(keywords.presence(texts := joined_texts(snapshot, chunk), words))
        if compare:
            cosines.append(compare(texts.to_pylist()))
    shares, found = keywords.coverage(np.concatenate(present)), items[["key", "id"]]
    if compare:
        return found.assign(score=np.concatenate(cosines) + WORDS_WEIGHT * shares)
    return found.assign(score=shares)[shares > 0]


def _are_documents(snapshot: Snapshot, items: Items) -> bool:
    """Return whether most texts are so long that a query can only be about a passage of one.

    This is decided for all the items together, since passages and whole texts have cosines of different
    sizes.
    """
    measured = items[["key"]][:: 1 + len(items) // MEASURED_ITEMS]
    texts = joined_texts(snapshot, snapshot.with_content(measured))
    return 2 * sum(is_long(text, DOCUMENT_WORDS) for text in texts.to_pylist()) > len(texts)


def joined_texts(snapshot: Snapshot, items: Content) -> pa.Array:
    """Return one text for each item, with a line for each of its content columns."""
    columns = [pa.array(items[name], pa.large_string()) for name in snapshot.rules.content_columns]
    joined = pc.binary_join_element_wise(*columns, pa.scalar("\n", pa.large_string()))
    return joined.combine_chunks() if isinstance(joined, pa.ChunkedArray) else joined

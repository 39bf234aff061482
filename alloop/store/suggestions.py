"""Writes the sources' answers, and the list of requests that gave no valid answer. See docs/format.md."""

import pandas as pd

from alloop.hashing import file_checksum
from alloop.store.folder import Change
from alloop.store.schema import SUGGESTIONS, SUGGESTIONS_SCHEMA, UNUSABLE, UNUSABLE_SCHEMA, State
from alloop.store.tables import to_arrow, write_parquet

_ORDER = [("source", "ascending"), ("key", "ascending")]


def write_suggestions(change: Change, state: State, every: pd.DataFrame) -> None:
    """Stage the whole table of suggestions, and make `state.suggested` identify it.

    Equal rows give an equal file, since they are sorted. So the file's checksum serves as their digest, which
    is far quicker than hashing a million rows one by one.
    """
    table, path = to_arrow(every, SUGGESTIONS_SCHEMA), change.stage(SUGGESTIONS)
    write_parquet(table.sort_by(_ORDER).combine_chunks(), path)
    state.suggested = file_checksum(path)[:16] if len(table) else ""
    state.suggested_class = max(state.class_numbers, default=None)


def write_unusable(change: Change, every: pd.DataFrame) -> None:
    """Stage the whole list of requests that gave no valid answer."""
    write_parquet(to_arrow(every, UNUSABLE_SCHEMA).sort_by(_ORDER), change.stage(UNUSABLE))

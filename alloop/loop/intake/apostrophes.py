"""An export that has lost alloop's columns keeps its guards against formulas, as only the pool can tell."""

import pandas as pd

from alloop.files.formulas import unprotect
from alloop.frames import Content, among
from alloop.store.pool import Pool
from alloop.tasks.base import Task


def as_known_ids(ids: "pd.Series[str]", pool: Pool) -> "pd.Series[str]":
    marked = ids[ids.str.startswith("'")]
    if marked.empty:
        return ids
    bare = marked.map(unprotect)
    known = bare[among(bare, pool.rows["id"]) & ~among(marked, pool.rows["id"])]
    return known.reindex(ids.index).fillna(ids)


def as_known_content(content: Content, ids: "pd.Series[str]", pool: Pool, task: Task) -> Content:
    """A row with a new id keeps its apostrophe."""
    marked = content[content.apply(lambda column: column.str.startswith("'")).any(axis=1)]
    if marked.empty:
        return content
    bare, named = marked.map(unprotect), ids[marked.index]
    keys, pool_keys = task.keys(bare), pool.rows["key"]
    known = among(named + "/" + keys, pool.rows["id"] + "/" + pool_keys) | (
        (named == "") & among(keys, pool_keys) & ~among(task.keys(marked), pool_keys)
    )
    mended: pd.DataFrame = bare[known].reindex(content.index).fillna(content)
    return mended

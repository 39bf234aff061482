"""Finds the text and the user's other columns, which follow alloop's columns in `predict` and `route`."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from alloop.files.table import as_text, with_user_prefix
from alloop.loop.intake.user_files import UserFile
from alloop.store.pool import Pool
from alloop.store.schema import POOL_SCHEMA
from alloop.store.tables import to_arrow
from alloop.tasks.base import Task
from alloop.wording import fold


def own_columns(pool: Pool, task: Task, file: UserFile | None, positions: pd.Index) -> pa.Table:
    """Return the content and the other columns of the whole `file`, or else of these rows of the pool.

    The `positions` are in ascending order.
    """
    content = list(task.content_columns)
    if file is None:
        names = [
            *content,
            *(name for name in pool.schema.names if name not in {*POOL_SCHEMA.names, *content}),
        ]
        # `Pool.take` would copy all the text once more, to put the rows in the order that they have anyway.
        return pa.concat_tables([pool.schema.empty_table().select(names), *pool.scan(positions, names)])
    texts, others = to_arrow(file.rows[content]), file.table.others()
    return pa.table(texts.columns + others.columns, names=content + others.column_names)


def output_names(task: Task, own: pa.Table, written: Iterable[str]) -> list[str]:
    """Name the `own` columns, for an output that has the `written` columns before them.

    A column of labels gets the prefix `user_` too, so that the output can be joined to the user's data, and
    so that no label is read from it if it comes back.
    """
    content, labels = list(task.content_columns), task.labels
    answers = filter(None, [labels.column, labels.whole_column, task.settings.data.label_column])
    reserved, others = {*map(fold, [*written, *content, *answers])}, own.column_names[len(content) :]
    clashing = {name for name in others if fold(name) in reserved}
    return content + with_user_prefix(others, clashing)


def as_frame(own: pa.Table, names: list[str], given: pd.DataFrame | None) -> pd.DataFrame:
    """Convert the `own` columns. Those that came from the `given` data frame keep their dtypes."""
    frame: pd.DataFrame = own.rename_columns(names).to_pandas()
    if given is None:
        return frame
    # If a content column has the name of another column, the other one is the later, and wins here.
    renamed = dict(zip(own.column_names, names, strict=True))
    for source, cells in given.loc[:, ~given.columns.duplicated(keep=False)].items():
        if name := renamed.get(as_text(source)):
            frame[name] = cells.set_axis(frame.index)
    # A named index is read as a column. The returned frame gets that index back, and must not have both.
    levels = [as_text(level) for level in given.index.names if level is not None and level not in given]
    return frame.drop(columns=[renamed[level] for level in levels if level in renamed])

"""`labeled.parquet`: the current labels, derived from the log."""

import pandas as pd
import pyarrow as pa

from alloop.store.folder import Change, View
from alloop.store.schema import LABELED
from alloop.store.snapshot import ItemState, Snapshot
from alloop.store.tables import write_parquet
from alloop.tasks import task_class
from alloop.tasks.base import Task


def open_snapshot(view: View) -> Snapshot:
    return Snapshot(view, lambda task: task_class(task).agree)


def labeled_table(task: Task, items: pd.DataFrame) -> pa.Table:
    """Labeled items, with their content, as users see them."""
    columns = {name: pa.array(items[name], pa.large_string()) for name in ["id", *task.content_columns]}
    return pa.table(
        columns
        | task.label_columns(items)
        | {
            "round": pa.array(items["round"], pa.int32()),
            "split": pa.array(items["lane"], pa.large_string()),
            "picked_by": pa.array(items["picked_by"], pa.large_string()),
        }
    )


def stage_labeled(change: Change, task: Task) -> None:
    after = open_snapshot(change)
    items = after.with_content(after.having(ItemState.LABELED), task.content_columns)
    write_parquet(labeled_table(task, items), change.stage(LABELED))

"""The rows whose shares are wanted, and what their labels say about each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.errors import AlloopError
from alloop.evaluation.by_class import occurrences
from alloop.evaluation.shares.estimate import UNKNOWN
from alloop.frames import Content, Items, among, places
from alloop.loop.intake.user_files import UserFile
from alloop.loop.shares.groups import group_columns, pool_table
from alloop.notes.shares import ShareNote
from alloop.store.names import ItemState
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.classes import NO_CLASS_NAME

HAS_ANSWER = "answered"  # the only class of a task that has none of its own


@dataclass(frozen=True)
class Population:
    """The rows of the pool or of a file. Copies of a text are one item, and count as that many rows."""

    snapshot: Snapshot
    file: UserFile | None
    # The distinct items, numbered from 0, with the columns of `Snapshot.items`. `row` is an item's first row
    # in the file or the pool, and `position` is its place in the pool, or -1 if it is not in the pool.
    items: Items
    item_of_row: NDArray[np.int32]
    groups: pd.DataFrame  # what each row is grouped by

    @classmethod
    def of(cls, snapshot: Snapshot, file: UserFile | None, by: Sequence[str] = ()) -> "Population":
        pooled = snapshot.pooled
        if file is None:
            keys = snapshot.pool.rows["key"].loc[lambda keys: among(keys, pooled["key"])]
            items = pooled.assign(row=pooled.index, position=pooled.index)
            groups = group_columns(pool_table(snapshot, keys.index, by), by) if by else pd.DataFrame()
        else:
            keys, groups = file.rows["key"][~file.blank], group_columns(file.table, by)[~file.blank]
            ShareNote.BLANK_ROWS.tell_if_any(file.blank.sum())
            distinct = keys.drop_duplicates()
            known = snapshot.items.reset_index(drop=True).reindex(places(distinct, snapshot.items["key"]))
            items = known.set_axis(distinct.index).assign(
                key=distinct,
                row=distinct.index,
                position=np.append(pooled.index, -1)[places(distinct, pooled["key"])],
            )
            items = items.fillna({"state": ItemState.UNLABELED, "group": distinct, "round": 0})
        if keys.empty:
            raise AlloopError(f"{file.table.path if file else 'The pool'} has no row with a text to count.")
        return cls(snapshot, file, items.reset_index(drop=True), places(keys, items["key"]), groups)

    @property
    def what(self) -> str:
        return "file" if self.file else "pool"

    @cached_property
    def rows_N(self) -> NDArray[np.float64]:
        """How many rows each item has."""
        return np.bincount(self.item_of_row, minlength=len(self.items)).astype(np.float64)

    def with_content(self, items: Items) -> Content:
        """Return these items' keys and content, indexed by their rows."""
        if self.file:
            return self.file.rows.loc[items["row"]]
        return self.snapshot.with_content(items.set_index("row")[["key"]])

    def labels(self, task: Task) -> tuple[list[str], NDArray[np.int8]]:
        """Return the names of the classes, and `Study.known_NC`. Items that fit no class get a class too."""
        names = list(task.classes.names.values()) if task.has_classes else [HAS_ANSWER]
        labeled, fits_none = (self.items["state"] == each for each in (ItemState.LABELED, ItemState.NO_CLASS))
        known_NC = np.full((len(self.items), len(names) + 1), UNKNOWN, np.int8)
        known_NC[labeled | fits_none] = 0
        known_NC[labeled, :-1] = np.nan_to_num(classes_in(task, self.items["value"][labeled]), nan=UNKNOWN)
        known_NC[fits_none, -1] = 1
        return ([*names, NO_CLASS_NAME], known_NC) if fits_none.any() else (names, known_NC[:, :-1])


def classes_in(task: Task, values: "pd.Series[str] | NDArray[np.object_]") -> NDArray[np.float64]:
    """Return (values, classes), with 1 where a value has the class, and NaN where it leaves that unknown."""
    codes, distinct = pd.factorize(values)
    if task.has_classes:
        return np.asarray(np.minimum(occurrences(task.classes, distinct), 1)[codes])
    return np.array([bool(task.labels.spans_of(each)) for each in distinct], np.float64)[codes, None]

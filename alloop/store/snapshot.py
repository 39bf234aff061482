"""A project at one moment, and the state of each of its items."""

import json
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from alloop.errors import AlloopError
from alloop.store.folder import Change, View
from alloop.store.log import PASSED_OVER, Event, resolve, standing
from alloop.store.pool import Pool
from alloop.store.schema import (
    BATCH_SCHEMA,
    CURVE,
    CURVE_SCHEMA,
    FORMAT_VERSION,
    GIVEN,
    LOG,
    LOG_SCHEMA,
    POOL,
    STATE,
    State,
    round_file,
)
from alloop.store.tables import damaged, read_frame


class ItemState(StrEnum):
    UNLABELED = "unlabeled"
    OUT = "out"  # sent, and not answered yet
    LABELED = "labeled"
    SKIPPED = "skipped"
    TIED = "tied"  # its labels disagree with no majority, so it is held back


class Snapshot:
    """Files that a change can replace are read at once; those that are only added, when needed."""

    def __init__(self, view: View) -> None:
        self.state = _read_state(view.path(STATE))
        self.pool = Pool(view)
        self.curve = read_frame([path for path in [view.path(CURVE)] if path.exists()], CURVE_SCHEMA)
        self._log_parts = view.parts(LOG)
        self._batch_files = [view.path(round_file(r.number, "batch.parquet")) for r in self.state.rounds]
        for table, parts in [(POOL, view.parts(POOL)), (LOG, self._log_parts)]:
            if not parts:
                raise damaged(view.path(table), "it has no parts")

    @cached_property
    def log(self) -> pd.DataFrame:
        return read_frame(self._log_parts, LOG_SCHEMA)

    @cached_property
    def batches(self) -> pd.DataFrame:
        return read_frame(self._batch_files, BATCH_SCHEMA)

    @cached_property
    def items(self) -> pd.DataFrame:
        """One row for each distinct item, indexed by the position of its first copy in the pool.

        To the pool's own columns it adds `state`, `value`, `disputed`, `round` and `picked_by`.
        """
        items = self.pool.rows.drop_duplicates("key")
        entries = standing(self.log)
        withdrawn = entries.loc[entries["event"] == Event.WITHDRAW].groupby("key")["round"].max()
        sent = self.batches.drop_duplicates("key", keep="last").set_index("key")[["round", "picked_by"]]
        items = items.join(sent, on="key").join(resolve(self.log), on="key")

        voted = items["disputed"].notna()
        back_in_pool = items["key"].map(withdrawn.astype(float)) >= items["round"]
        states = {
            ItemState.LABELED: items["value"].notna(),
            ItemState.TIED: voted,
            ItemState.SKIPPED: items["key"].isin(entries.loc[entries["event"].isin(PASSED_OVER), "key"]),
            ItemState.OUT: items["round"].notna() & ~back_in_pool,
        }
        codes = np.select(list(states.values()), range(len(states)), len(states))
        return items.assign(
            state=pd.Categorical.from_codes(codes, pd.Index([*map(str, states), str(ItemState.UNLABELED)])),
            disputed=items["disputed"].eq(True),
            round=items["round"].fillna(0).astype("int32"),
            picked_by=items["picked_by"].fillna(GIVEN),
        )

    def having(self, state: ItemState, lane: str | None = None) -> pd.DataFrame:
        items = self.items[self.items["state"] == state]
        return items if lane is None else items[items["lane"] == lane]

    def with_content(self, items: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        """These rows of `items`, with columns of the pool read in beside them."""
        content = self.pool.take(items.index, columns).to_pandas().set_axis(items.index)
        return pd.concat([items, content], axis=1)


def write_state(change: Change, state: State) -> None:
    change.stage(STATE).write_text(state.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _read_state(path: Path) -> State:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise AlloopError(
                f"This project has format {stored['format']}, and this alloop reads up to "
                f"{FORMAT_VERSION}. Upgrade alloop."
            )
        return State.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, str(error).splitlines()[0]) from None

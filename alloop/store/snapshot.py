"""A project at one moment, and the state of each of its items."""

import json
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from alloop.errors import AlloopError
from alloop.frames import among
from alloop.store.folder import Change, View
from alloop.store.log import PASSED_OVER, Agree, Event, resolve, standing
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
    ROUTE,
    STATE,
    TEST,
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

    def __init__(self, view: View, agreement: Callable[[str], Agree] = lambda task: str.__eq__) -> None:
        """`agreement` gives a task's way of matching two answers."""
        self.state = _read_state(view.path(STATE))
        self.agree = agreement(self.state.task)
        self.pool = Pool(view)
        self.curve = read_frame([path for path in [view.path(CURVE)] if path.exists()], CURVE_SCHEMA)
        self._log_parts = view.parts(LOG)
        self._batch_files = [view.path(round_file(r.number, "batch.parquet")) for r in self.state.rounds]
        self._review_rounds = [round_.number for round_ in self.state.rounds if round_.review]
        for table, parts in [(POOL, view.parts(POOL)), (LOG, self._log_parts)]:
            first = 0 if table == POOL else 1
            numbers = range(first, first + self.state.parts.get(table, 1))
            if lost := {f"part-{n:06d}.parquet" for n in numbers} - {part.name for part in parts}:
                raise damaged(view.root / table / min(lost), "it is not there")

    @cached_property
    def log(self) -> pd.DataFrame:
        return self.with_merges(read_frame(self._log_parts, LOG_SCHEMA), "value", "suggestion")

    @cached_property
    def batches(self) -> pd.DataFrame:
        return self.with_merges(read_frame(self._batch_files, BATCH_SCHEMA), "suggestion")

    def with_merges(self, frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
        """Stored values as they read today: a merged class as the one that took it in."""
        merged = self.state.class_history.merged
        return frame.replace(dict.fromkeys(columns, merged)) if merged else frame

    @cached_property
    def items(self) -> pd.DataFrame:
        """One row for each distinct item, indexed by the position of its first copy in the pool.

        To the pool's own columns it adds `state`, `value`, `disputed`, `round` and `picked_by`.
        """
        every = self.pool.rows.drop(columns=["own_group", "tie"]).drop_duplicates("key")
        # Most of a large pool has no history, and takes no part in the joins.
        items = every.loc[among(every["key"], pd.concat([self.log["key"], self.batches["key"]])), ["key"]]
        entries = standing(self.log).loc[lambda log: ~log["round"].isin(self._review_rounds)]
        sent = self.batches[~self.batches["round"].isin(self._review_rounds)]
        sent = sent.drop_duplicates("key", keep="last").set_index("key")[["round", "picked_by"]]
        items = items.join(sent, on="key").join(resolve(self.log, self.agree), on="key")

        def latest_round(events: list[Event]) -> "pd.Series[float]":
            rounds = entries.loc[entries["event"].isin(events)].groupby("key")["round"].max()
            return rounds.astype(float).reindex(items["key"]).fillna(-1).set_axis(items.index)

        withdrawn = latest_round([Event.WITHDRAW])
        states = {
            ItemState.LABELED: items["value"].notna(),
            ItemState.TIED: items["disputed"].notna(),
            ItemState.SKIPPED: latest_round(PASSED_OVER) > withdrawn,
            ItemState.OUT: items["round"] > withdrawn,
        }
        codes = pd.Series(np.select(list(states.values()), range(len(states)), len(states)), items.index)
        return every.assign(
            round=items["round"].fillna(0).astype("int32").reindex(every.index, fill_value=0),
            picked_by=items["picked_by"].fillna(GIVEN).reindex(every.index, fill_value=GIVEN),
            value=items["value"].reindex(every.index),
            disputed=items["disputed"].eq(True).reindex(every.index, fill_value=False),
            state=pd.Categorical.from_codes(
                codes.reindex(every.index, fill_value=len(states)).to_numpy(),
                pd.Index([*map(str, states), str(ItemState.UNLABELED)]),
            ),
        )

    @cached_property
    def waiting(self) -> pd.DataFrame:
        """The rows of `items` that wait for an answer, a first or a review's, with the `round` that asked."""
        asked = self.batches.loc[self.batches["round"].isin(self._review_rounds), ["key", "round"]]
        entries = standing(self.log).loc[lambda log: log["event"] != Event.DELETE]
        asked = asked[~key_and_round(asked).isin(key_and_round(entries))]
        under_review = self.items[among(self.items["key"], asked["key"])].drop(columns="round")
        under_review = under_review.join(asked.set_index("key"), on="key", how="inner")
        return pd.concat([self.having(ItemState.OUT), under_review])

    @cached_property
    def test_lane(self) -> pd.DataFrame:
        """The lane, less the hard items that `route` sent ahead of their turn in the random order."""
        lane = self.items[self.items["lane"] == TEST]
        reached = lane["segment"].map(lane[lane["picked_by"] == TEST].groupby("segment")["order"].max())
        ahead = (lane["picked_by"] == ROUTE) & (lane["state"] != ItemState.UNLABELED)
        return lane[~ahead | (lane["order"] < reached)]

    @property
    def test_items(self) -> pd.DataFrame:
        """The labeled ones. A hard item with no answer yet holds back the easier ones sent after it."""
        lane = self.items[self.items["lane"] == TEST]
        hard = lane[(lane["picked_by"] == ROUTE) & lane["state"].isin([ItemState.OUT, ItemState.UNLABELED])]
        test = self.test_lane[self.test_lane["state"] == ItemState.LABELED]
        behind = test["order"] > test["segment"].map(hard.groupby("segment")["order"].min())
        return test.drop(test.index[behind & (test["round"] >= hard["round"].min())])

    def having(self, state: ItemState, lane: str | None = None) -> pd.DataFrame:
        chosen = self.items["state"] == state
        return self.items[chosen if lane is None else chosen & (self.items["lane"] == lane)]

    def with_content(self, items: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        """These rows of `items`, with columns of the pool read in beside them."""
        content = self.pool.take(items.index, columns).to_pandas().set_axis(items.index)
        return pd.concat([items, content], axis=1)


def key_and_round(frame: pd.DataFrame) -> pd.MultiIndex:
    """What identifies a task: an item can be sent in several rounds."""
    return pd.MultiIndex.from_frame(frame[["key", "round"]])


def write_state(change: Change, state: State) -> None:
    state.parts = {table: len(change.parts(table)) for table in (POOL, LOG)}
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

"""An audit: people label a random draw from the very items that are routed, and no model trains on it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.evaluation.reach import SETTLED
from alloop.evaluation.routing.evidence import Evidence
from alloop.frames import Items, among
from alloop.hashing import derive_seed, digest, uniform
from alloop.loop.intake.user_files import UserFile, stage_rows
from alloop.loop.rounds import sending
from alloop.loop.rounds.acquire import acquired, finish_cut_off
from alloop.loop.store import Store
from alloop.results import Acquired
from alloop.settings import Settings
from alloop.store import schema
from alloop.store.folder import Change
from alloop.store.names import Arm, Lane, PickedBy
from alloop.store.schema import FRAME, FRAME_SCHEMA, round_file
from alloop.store.snapshot import ItemState
from alloop.store.tables import read_frame, to_arrow, write_parquet


class Audits:
    """Those of one set of items: a file's, whatever their order and ids, or the pool's.

    Each item of the set has a `luck`, from the audit's seed, and the audit is the `size` lowest. So a further
    one with the same seed adds to it, and nothing that happens to an item can take it out.
    """

    def __init__(self, store: Store, file: UserFile | None) -> None:
        self._store, self._file = store, file
        self._rows = file.rows[~file.blank].drop_duplicates("key") if file else None
        self._digest = None if self._rows is None else digest(*sorted(self._rows["key"].tolist()))
        self.of_pool = file is None
        self._made = [audit for audit in store.state.audits if audit.file == self._digest]

    @property
    def drawable(self) -> int:
        """How many items an audit could still ask about."""
        if self._rows is None:
            return len(self._store.snapshot.having(ItemState.UNLABELED))
        return len(self._rows) - (self._made[-1].size if self._made else 0)

    @property
    def rounds(self) -> list[int]:
        return [audit.round for audit in self._made if audit.round]

    @property
    def open_round(self) -> int | None:
        out = self._store.snapshot.having(ItemState.OUT)["round"]
        return next((number for number in self.rounds if (out == number).any()), None)

    def evidence(self) -> Evidence | None:
        """From the latest audit that someone has begun to answer."""
        items, audit = self._store.snapshot.items, self._last_begun()
        if audit is None:
            return None
        frame, keys = self._frame(audit.seed)
        asked = items[among(items["key"], _lowest(keys, frame, audit.size))]
        # One that was withdrawn, and then picked for training, says nothing about the model that saw it.
        batches = self._store.snapshot.batches
        trained = (asked["lane"] == Lane.TRAIN) & among(
            asked["key"], batches.loc[batches["arm"] == Arm.AUDIT, "key"]
        )
        asked = asked.assign(value=asked["value"].mask(trained))
        return Evidence.of_audit(items, asked, audit.size, len(frame), items.index[among(items["key"], keys)])

    def send(self, settings: Settings, channel: Channel, size_for: Callable[[int], int]) -> Acquired | None:
        """Send what was withdrawn of the last audit, or else draw more. None if all drawn have labels."""
        store = self._store
        if round_ := sending.cut_off_round(store.snapshot):
            return finish_cut_off(store, round_, channel)
        if number := self.open_round:
            raise AlloopError(
                f"The audit of round {number} has lost excluded answers. `alloop acquire` sends those items "
                "again. Pull them, and route without `--audit`."
                if number not in store.snapshot.waiting["round"].to_numpy()
                else f"The audit of round {number} is still open. Pull its answers and route again without "
                f"`--audit`, or take it back with `alloop withdraw {number}`."
            )
        seed, size, frame, keys = self._resume(settings)
        if self._unsent(_lowest(keys, frame, size)).empty:
            if size == len(frame):
                raise AlloopError(
                    "An audit has nothing left to draw: people have been asked about every item. "
                    "`alloop withdraw` takes back those that are unanswered."
                )
            earlier, size = _lowest(keys, frame, size), min(len(frame), size + size_for(len(frame)))
            self._add_to_project(_lowest(keys, frame, size).drop(earlier.index), settings)

        items = self._unsent(_lowest(keys, frame, size))
        number = len(store.state.rounds) + 1
        audit = schema.Audit(file=self._digest, seed=seed, size=size, round=number if len(items) else None)
        stage = partial(self._stage, audit, frame)
        if items.empty:
            with store.change() as change:
                stage(change)
            return None
        # No suggestion: an answer that is the model's, nodded through, would vouch for the model.
        items = store.snapshot.with_content(
            items[["key", "id"]].iloc[np.argsort(uniform(seed, "shuffle", items["key"]))]
        )
        items = items.assign(
            arm=Arm.AUDIT, picked_by=PickedBy.AUDIT, rank=np.arange(1, len(items) + 1), round=number
        )
        items = items.assign(score=np.nan, prediction=None, suggestion=None)
        sent_to = sending.send_new(store, channel, items, settings.model_dump(), stage=stage)
        return acquired(store.task, items, None, sent_to, [])

    def _last_begun(self) -> schema.Audit | None:
        items = self._store.snapshot.items
        begun = {None, *items.loc[items["state"].isin(SETTLED), "round"].unique()}
        return next((audit for audit in reversed(self._made) if audit.round in begun), None)

    def _resume(self, settings: Settings) -> tuple[int, int, "pd.Series[float]", "pd.Series[str]"]:
        """The seed, size and frame of the last audit, or of a new one if the pool has items that it lacks."""
        free = self._store.snapshot.having(ItemState.UNLABELED)["key"]
        if last := self._made[-1] if self._digest and self._made else self._last_begun():
            frame, keys = self._frame(last.seed)
            if self._digest or (len(free) and among(free, keys).all()):
                return last.seed, last.size, frame, keys
        seed = derive_seed(settings.seed, "audit", len(self._store.state.audits))
        keys = _by_luck(seed, free if self._rows is None else self._rows["key"])
        return seed, 0, keys.index.to_series(), keys

    def _frame(self, seed: int) -> tuple["pd.Series[float]", "pd.Series[str]"]:
        """The luck of each item that could be drawn, and by their luck the keys of those that remain."""
        if self._rows is not None:
            keys = _by_luck(seed, self._rows["key"])
            return keys.index.to_series(), keys
        number = next(audit.round for audit in self._made if audit.seed == seed and audit.round)
        frame = read_frame([self._store.folder.root / round_file(number, FRAME)], FRAME_SCHEMA)["luck"]
        keys = _by_luck(seed, self._store.snapshot.items["key"])
        return frame, keys[keys.index.isin(frame)]

    def _stage(self, audit: schema.Audit, frame: "pd.Series[float]", change: Change) -> None:
        if audit.round and not self._digest and all(made.seed != audit.seed for made in self._made):
            table = to_arrow(frame.to_frame("luck"), FRAME_SCHEMA)
            write_parquet(table, change.stage(round_file(audit.round, FRAME)))
        self._store.state.audits.append(audit)

    def _unsent(self, keys: "pd.Series[str]") -> Items:
        free = self._store.snapshot.having(ItemState.UNLABELED)
        return free[among(free["key"], keys)]

    def _add_to_project(self, keys: "pd.Series[str]", settings: Settings) -> None:
        """A file's drawn rows join the pool's table, in a lane of their own, since answers go by its ids."""
        store, file = self._store, self._file
        if file is None or self._rows is None:
            return
        known, task = store.snapshot.pool.rows, store.task
        rows = self._rows[among(self._rows["key"], keys) & ~among(self._rows["key"], known["key"])]
        if rows.empty:
            return
        taken = among(rows["id"], known["id"]) | rows["id"].duplicated(keep=False)
        rows = rows.assign(
            id=rows["id"].mask(taken, rows["key"]),
            **dict.fromkeys(["own_group", "tie", "group"], rows["key"]),
            order=uniform(settings.seed, "order", rows["key"]),
            lane=Lane.AUDIT,
            segment=len(store.state.segments),
        )
        # The file's own labels are not read: the audit's are to come from people who were asked.
        if column := file.table.optional(settings.data.label_column, task.labels.column):
            file.table.used.add(column)
        with store.change() as change:
            stage_rows(change, task, file, rows)


def _by_luck(seed: int, keys: "pd.Series[str]") -> "pd.Series[str]":
    return keys.set_axis(uniform(seed, "audit", keys))


def _lowest(keys: "pd.Series[str]", frame: "pd.Series[float]", size: int) -> "pd.Series[str]":
    return keys[keys.index.isin(frame.nsmallest(size))]

"""An audit: people label a random draw from the very items that are routed, and no model trains on it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.evaluation.routing.evidence import Evidence
from alloop.frames import Items, among
from alloop.hashing import derive_seed, digest, uniform
from alloop.loop.intake.user_files import UserFile, stage_rows
from alloop.loop.rounds import sending
from alloop.loop.rounds.acquire import acquired, finish_cut_off
from alloop.loop.store import Store
from alloop.results import Acquired
from alloop.settings import Settings
from alloop.store.draws import Sample, stage_draw
from alloop.store.folder import Change
from alloop.store.names import SETTLED, Arm, DrawKind, ItemState, Lane, PickedBy
from alloop.store.schema import Draw


class Audits:
    """The audits of one set of items: a file's, whatever their order and ids, or the pool's.

    An audit's seed puts the items in a random order, and the audit takes the first of them. A further draw
    with the same seed takes the next ones, and nothing that happens to an item can take it out.
    """

    def __init__(self, store: Store, file: UserFile | None) -> None:
        self._store, self._file = store, file
        self._rows = file.rows[~file.blank].drop_duplicates("key") if file else None
        self._keys = None if self._rows is None else self._rows["key"]
        self._digest = None if self._keys is None else digest(*sorted(self._keys.tolist()))
        self.of_pool = file is None
        self._made = [draw for draw in store.snapshot.draws.of(DrawKind.AUDIT) if draw.file == self._digest]

    @property
    def drawable(self) -> int:
        """How many items an audit could still ask about."""
        if self._keys is None:
            return len(self._store.snapshot.having(ItemState.UNLABELED))
        return len(self._keys) - (self._sample(self._made[-1]).size if self._made else 0)

    @property
    def rounds(self) -> list[int]:
        return [draw.round for draw in self._made if draw.round]

    @property
    def open_round(self) -> int | None:
        return next((draw.round for draw in self._made if self._has_sent(draw, [ItemState.OUT])), None)

    def evidence(self) -> Evidence | None:
        """From the latest audit that someone has begun to answer."""
        snapshot, draw = self._store.snapshot, self._last_begun()
        if draw is None:
            return None
        drawn, (size, keys) = self._sample(draw), self._frame(draw)
        # One that was withdrawn, and then picked for training, says nothing about the model that saw it.
        sent = snapshot.batches.loc[snapshot.batches["arm"] == Arm.AUDIT, "key"]
        trained = (drawn.items["lane"] == Lane.TRAIN) & among(drawn.items["key"], sent)
        drawn = replace(drawn, items=drawn.items.assign(value=drawn.items["value"].mask(trained)))
        in_frame = snapshot.items.index[among(snapshot.items["key"], keys)]
        return Evidence.of_audit(snapshot.items, drawn, size, in_frame)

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
        seed, drawn, frame_size, frame = self._resume(settings)
        keys, size = drawn.items["key"], drawn.size
        if self._unsent(keys).empty:
            if size == frame_size:
                raise AlloopError(
                    "An audit has nothing left to draw: people have been asked about every item. "
                    "`alloop withdraw` takes back those that are unanswered."
                )
            size = min(frame_size, size + size_for(frame_size))
            new = self._next(seed, drawn, frame_size, frame, size - drawn.size)
            self._add_to_project(new, settings)
            keys = pd.concat([keys, new])

        items, number = self._unsent(keys), len(store.state.rounds) + 1
        sent_in = number if len(items) else None
        draw = Draw(kind=DrawKind.AUDIT, round=sent_in, seed=seed, file=self._digest, frame=frame_size)
        rows = keys.to_frame().assign(chance=size / frame_size)
        if self.of_pool:
            pool = store.snapshot.items[["key"]]
            rows = pd.concat([rows, pool.drop(frame.index).assign(chance=0.0)])

        def stage(change: Change) -> None:
            stage_draw(change, store.state, draw, rows, erased=size - len(keys))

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
        return acquired(store.task, items, None, sent_to)

    def _sample(self, draw: Draw) -> Sample:
        return self._store.snapshot.draws.sample(draw, self._keys)

    def _frame(self, draw: Draw) -> tuple[int, "pd.Series[str]"]:
        """How many items the draw was from, and the keys of those that have not been removed."""
        if self._keys is not None:
            return len(self._keys), self._keys
        assert draw.frame is not None
        return draw.frame, self._store.snapshot.items["key"][self._store.snapshot.draws.frame(draw)]

    def _has_sent(self, draw: Draw, states: list[ItemState]) -> bool:
        return bool(self._store.snapshot.draws.sent(draw)["state"].isin(states).any())

    def _last_begun(self) -> Draw | None:
        begun = (draw for draw in reversed(self._made) if not draw.round or self._has_sent(draw, SETTLED))
        return next(begun, None)

    def _resume(self, settings: Settings) -> tuple[int, Sample, int, "pd.Series[str]"]:
        """The seed, sample and frame of the last audit, or of a new one if that lacks items of the pool."""
        snapshot = self._store.snapshot
        free = snapshot.having(ItemState.UNLABELED)["key"]
        if last := self._made[-1] if self._digest and self._made else self._last_begun():
            size, frame = self._frame(last)
            if self._digest or (len(free) and free.index.isin(frame.index).all()):
                return last.seed, self._sample(last), size, frame
        seed = derive_seed(settings.seed, "audit", len(snapshot.draws.of(DrawKind.AUDIT)))
        frame = free if self._keys is None else self._keys
        return seed, Sample(snapshot.items[:0], 0), len(frame), frame

    def _next(
        self, seed: int, drawn: Sample, frame_size: int, frame: "pd.Series[str]", count: int
    ) -> "pd.Series[str]":
        """The keys of the `count` items that follow those `drawn`, without any that have been removed."""
        ordered = frame.iloc[np.argsort(uniform(seed, "audit", frame))]
        if not self.of_pool:  # a file keeps the items that were removed from the project
            return ordered.iloc[drawn.size : drawn.size + count]
        rest = ordered.drop(drawn.items.index)
        # Removed items are as likely to be drawn as the others, or removing could improve the promise.
        # Their places in the order were erased with them, so only their number among the next is drawn.
        generator = np.random.default_rng(derive_seed(seed, "removed", drawn.size))
        return rest.head(generator.hypergeometric(len(rest), frame_size - drawn.size - len(rest), count))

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

"""Draws and sends the audits of `route` and `shares`: random samples on which no model trains."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.evaluation.routing.evidence import Evidence
from alloop.frames import Items, among
from alloop.hashing import derive_seed, digest, uniform
from alloop.loop.intake.outside import add_outside_pool
from alloop.loop.intake.user_files import UserFile
from alloop.loop.rounds import sending
from alloop.loop.store import Store
from alloop.notes.delivery import DeliveryNote
from alloop.results import Acquired
from alloop.settings import Settings
from alloop.store.draws import Sample, stage_draw
from alloop.store.folder import Change
from alloop.store.names import SETTLED, Arm, DrawKind, ItemState, Lane, PickedBy
from alloop.store.schema import Draw
from alloop.store.snapshot import key_and_round


class Audits:
    """The audits of one set of items: either those of a file, in any order and with any ids, or the pool's.

    An audit's seed puts the items in a random order, and the audit takes the first of them. A further draw
    with the same seed takes the next ones. An item that was drawn stays in the sample, whatever happens to
    it. The items that a draw was made from are its sampling frame.
    """

    def __init__(self, store: Store, file: UserFile | None) -> None:
        self._store, self._file = store, file
        self._rows = file.rows[~file.blank].drop_duplicates("key") if file else None
        self._keys = None if self._rows is None else self._rows["key"]
        self._digest = None if self._keys is None else digest(*sorted(self._keys.tolist()))
        self.draws = [draw for draw in store.snapshot.draws.of(DrawKind.AUDIT) if draw.file == self._digest]

    @property
    def drawable(self) -> int:
        """How many items an audit could still ask about."""
        if self._keys is None:
            return len(self._store.snapshot.having(ItemState.UNLABELED))
        return len(self._keys) - (self.sample(self.draws[-1]).size if self.draws else 0)

    @property
    def rounds(self) -> list[int]:
        return [draw.round for draw in self.draws if draw.round]

    @property
    def open_round(self) -> int | None:
        return next((draw.round for draw in self.draws if self._has_sent(draw, [ItemState.OUT])), None)

    def evidence(self) -> Evidence | None:
        """Return the evidence of the latest audit that someone has begun to answer."""
        snapshot, draw = self._store.snapshot, self._last_begun()
        if draw is None:
            return None
        drawn, (size, keys) = self.sample(draw), self._frame(draw)
        # An item that was withdrawn and then picked for training is no test of the model that saw it.
        items = drawn.items
        trained = (items["lane"] == Lane.TRAIN) & self._was_sent(items)
        # A label that is not blind is no evidence, so its item counts as one that is still to be sent.
        not_blind = among(items["key"], snapshot.not_blind)
        state = items["state"].mask(not_blind & ~self._was_picked_since(items), ItemState.UNLABELED)
        drawn = replace(
            drawn, items=items.assign(value=items["value"].mask(trained | not_blind), state=state)
        )
        in_frame = snapshot.items.index[among(snapshot.items["key"], keys)]
        return Evidence.of_audit(snapshot.items, drawn, size, in_frame)

    def send(self, settings: Settings, channel: Channel, size_for: Callable[[int], int]) -> Acquired | None:
        """Send the last audit's items that need asking again, or else draw and send `size_for(frame)` more.

        Returns None if all the drawn items have been sent before.
        """
        store = self._store
        if round_ := sending.cut_off_round(store.snapshot):
            return sending.summary(store.task, *sending.finish(store, channel, round_))
        if number := self.open_round:
            raise AlloopError(
                f"The audit of round {number} has answers of excluded annotators. `alloop acquire` sends "
                "those items again. Pull the new answers, and leave out `--audit`."
                if number not in store.snapshot.waiting["round"].to_numpy()
                else f"The audit of round {number} is still open. Pull its answers and leave out "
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
            self._add_to_project(new)
            keys = pd.concat([keys, new])

        items, number = self._unsent(keys), len(store.state.rounds) + 1
        sent_in = number if len(items) else None
        draw = Draw(kind=DrawKind.AUDIT, round=sent_in, seed=seed, file=self._digest, frame=frame_size)
        rows = keys.to_frame().assign(chance=size / frame_size)
        if self._file is None:
            pool = store.snapshot.items[["key"]]
            rows = pd.concat([rows, pool.drop(frame.index).assign(chance=0.0)])

        def stage(change: Change) -> None:
            stage_draw(change, store.state, draw, rows, erased=size - len(keys))

        if items.empty:
            with store.change() as change:
                stage(change)
            return None
        DeliveryNote.ASKED_AGAIN_BLIND.tell_if_any((items["state"] != ItemState.UNLABELED).sum())
        # The items get no suggestion, since one that is accepted without thought would flatter the model.
        items = sending.shuffled(items[["key", "id"]], seed)
        items = sending.new_batch(store.snapshot, items, Arm.AUDIT, PickedBy.AUDIT)
        sent_to = sending.send_new(store, channel, items, settings.model_dump(), stage=stage)
        return sending.summary(store.task, items, sent_to)

    def sample(self, draw: Draw) -> Sample:
        """Return the items that one of the `draws` took, with those of the draws that it extends."""
        return self._store.snapshot.draws.sample(draw, self._keys)

    def _frame(self, draw: Draw) -> tuple[int, "pd.Series[str]"]:
        """Return the size of the draw's frame, and the keys of its items that have not been removed."""
        if self._keys is not None:
            return len(self._keys), self._keys
        assert draw.frame is not None
        return draw.frame, self._store.snapshot.items["key"][self._store.snapshot.draws.frame(draw)]

    def _has_sent(self, draw: Draw, states: list[ItemState]) -> bool:
        snapshot = self._store.snapshot
        sent = snapshot.draws.sent(draw)
        return bool((sent["state"].isin(states) & ~among(sent["key"], snapshot.not_blind)).any())

    def _was_sent(self, items: Items) -> NDArray[np.bool_]:
        batches = self._store.snapshot.batches
        return among(items["key"], batches.loc[batches["arm"] == Arm.AUDIT, "key"])

    def _was_picked_since(self, items: Items) -> "pd.Series[bool]":
        """Mark the items that were withdrawn from an audit, and that a batch of another kind then picked."""
        return (items["picked_by"] != PickedBy.AUDIT) & self._was_sent(items)

    def _last_begun(self) -> Draw | None:
        begun = (draw for draw in reversed(self.draws) if not draw.round or self._has_sent(draw, SETTLED))
        return next(begun, None)

    def _resume(self, settings: Settings) -> tuple[int, Sample, int, "pd.Series[str]"]:
        """Return the seed, sample, frame size and frame of the audit that the next draw belongs to.

        That is the last audit, or a new one if the pool has unlabeled items outside the last one's frame.
        """
        snapshot = self._store.snapshot
        free = snapshot.having(ItemState.UNLABELED)["key"]
        if last := self.draws[-1] if self._digest and self.draws else self._last_begun():
            size, frame = self._frame(last)
            if self._digest or (len(free) and free.index.isin(frame.index).all()):
                return last.seed, self.sample(last), size, frame
        seed = derive_seed(settings.seed, "audit", len(snapshot.draws.of(DrawKind.AUDIT)))
        frame = free if self._keys is None else self._keys
        return seed, Sample(snapshot.items[:0], 0), len(frame), frame

    def _next(
        self, seed: int, drawn: Sample, frame_size: int, frame: "pd.Series[str]", count: int
    ) -> "pd.Series[str]":
        """Return the keys of the `count` items that follow those `drawn`, without any removed ones."""
        ordered = frame.iloc[np.argsort(uniform(seed, "audit", frame))]
        if self._file:  # A file still has the items that were removed from the project.
            return ordered.iloc[drawn.size : drawn.size + count]
        rest = ordered.drop(drawn.items.index)
        # Removed items must be as likely to be drawn as the others, or removing items could improve the
        # promise. Their places in the order were erased with them, so we draw how many of the next items they
        # are.
        generator = np.random.default_rng(derive_seed(seed, "removed", drawn.size))
        return rest.head(generator.hypergeometric(len(rest), frame_size - drawn.size - len(rest), count))

    def _unsent(self, keys: "pd.Series[str]") -> Items:
        """Return the drawn items to send: the unlabeled ones, and those with no blind answer to come.

        The latter are out with a suggestion, or were answered beside one. Leaving them out would bias the
        sample, since batches pick the hard items.
        """
        snapshot = self._store.snapshot
        items = snapshot.items[among(snapshot.items["key"], keys)]
        offers = key_and_round(snapshot.batches.dropna(subset="suggestion"))
        waiting = snapshot.waiting
        # An item that waits for an answer without a suggestion, as in a review, needs no further one.
        is_offered = key_and_round(waiting).isin(offers)
        offered = among(items["key"], [*snapshot.not_blind, *waiting.loc[is_offered, "key"]])
        again = (
            offered & ~among(items["key"], waiting.loc[~is_offered, "key"]) & ~self._was_picked_since(items)
        )
        return items[(items["state"] == ItemState.UNLABELED) | again]

    def _add_to_project(self, keys: "pd.Series[str]") -> None:
        """Add a file's drawn rows to the project. An audit draws single items, so each is its own group."""
        if self._file and self._rows is not None:
            rows = self._rows[among(self._rows["key"], keys)]
            add_outside_pool(self._store, self._file, rows.assign(own_group=rows["key"], tie=rows["key"]))

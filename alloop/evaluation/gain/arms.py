"""Decides which labels each arm of the curve trains on."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alloop.frames import Items
from alloop.hashing import uniform
from alloop.store.names import ItemState, Lane, PickedBy

SMALLEST_BUDGET = 10
# The active arm's points are at least this factor apart, since each is refitted when one of its labels
# changes.
LEAST_GROWTH = 1.1
ALL_USED = 1000  # Up to this many random labels, `in_steps` does not round.


def in_steps(labels: int) -> int:
    """Round a large number of random labels down to a step, so that most rounds can reuse stored fits."""
    if labels <= ALL_USED:
        return labels
    return int(ALL_USED * LEAST_GROWTH ** math.floor(math.log(labels / ALL_USED, LEAST_GROWTH)))


@dataclass(frozen=True)
class Arms:
    """The labelled items of both arms. At n labels, an arm has `start` and then its own first items."""

    start: Items
    active: Items
    random: Items

    @classmethod
    def of(cls, items: Items, first_round: int, seed: int) -> "Arms":
        """Find the arms of the segment that began with `first_round`. Older labels make up the `start`."""
        items = items[items["lane"] == Lane.TRAIN]
        labeled = items["state"] == ItemState.LABELED
        waiting = items["state"].isin([ItemState.UNLABELED, ItemState.OUT])
        # An item that a person searched for was neither picked nor drawn at random, so both arms have it.
        sought = items["picked_by"].isin([PickedBy.SEARCH, PickedBy.UNLIKE])
        earlier = labeled & ((items["round"] < first_round) | sought)

        active = items[labeled & ~earlier]
        shuffle = uniform(seed, "active", active["key"])
        active = active.assign(shuffle=shuffle).sort_values(["round", "shuffle"])
        # A skipped item is passed over. An unanswered one ends the arm, since leaving out items that may be
        # hard would bias it.
        end = items.loc[waiting, "order"].min() if waiting.any() else np.inf
        return cls(items[earlier], active, active[active["order"] < end].sort_values("order"))

    def active_at(self, labels: int) -> Items:
        return pd.concat([self.start, self.active]).head(labels)

    def random_at(self, labels: int) -> Items:
        return pd.concat([self.start, self.random]).head(labels)

    def overlap(self, labels: int) -> float:
        """Return the share of the active arm's own labels that the random arm has too."""
        own = self.active_at(labels)["key"].iloc[len(self.start) :]
        return float(own.isin(self.random_at(labels)["key"]).mean()) if len(own) else 0.0

    @property
    def random_end(self) -> int:
        return len(self.start) + len(self.random)

    def compared_at(self, labels: int) -> bool:
        return len(self.start) + SMALLEST_BUDGET <= labels <= self.random_end

    def budgets(self) -> list[int]:
        """List the numbers of labels at which the curve has points: the start, and the ends of rounds."""
        rounds = self.active["round"].unique()
        active_ends = [0]
        for end in self.active["round"].searchsorted(rounds, "right").tolist():
            if end >= LEAST_GROWTH * active_ends[-1] or end == len(self.active):
                active_ends.append(end)
        random_ends = self.random["round"].cummax().searchsorted(rounds, "right").tolist()
        # Both arms are compared at each of the random arm's points, so those are kept well apart.
        compared: list[int] = []
        for end in random_ends:
            if end >= max(SMALLEST_BUDGET, 1.5 * max(compared, default=0)):
                compared.append(end)
        if compared and compared[0] >= 200:  # A single large batch should still give a curve.
            compared += [compared[0] // 2, compared[0] // 4]
        if len(self.random) >= SMALLEST_BUDGET:
            compared.append(in_steps(len(self.random)))
        return sorted({len(self.start) + size for size in {0, *active_ends, *compared}} - {0})

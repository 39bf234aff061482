"""Which items a promise of `route` may rest on, and which items they speak for. See docs/routing.md."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.reach import SETTLED, within_reach
from alloop.evaluation.routing.decision import Population, independent
from alloop.evaluation.routing.guarantee import Calibration
from alloop.frames import Items
from alloop.store.names import Arm, Lane, PickedBy
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.metric import Scores

_NEVER_LABELED = [ItemState.SKIPPED, ItemState.NO_CLASS]


class Basis(StrEnum):
    DRAW = "draw"  # the test lane, which alloop drew from the pool that is routed
    WORD = "word"  # the test set, on the user's word that what is routed is like it
    AUDIT = "audit"  # a draw from what was left to route


@dataclass(frozen=True)
class Evidence:
    basis: Basis
    asked: Items  # rows of the project's items. One with no `value` counts as a mistake
    counted: NDArray[np.bool_]  # those of them that are independent draws
    removed: int  # drawn and erased since. These count as mistakes too
    unspoken_for: pd.Index  # items of the pool that had no chance to be drawn
    population: Population

    @classmethod
    def of_lane(cls, items: Items, removed: int, seed: int) -> "Evidence":
        """The start of each segment's test lane in the random order, answered or not.

        A label that came in a file counts only there, among the unlabeled items that it was drawn with.
        """
        lane = items[items["lane"] == Lane.TEST]
        whole = lane["state"].isin(SETTLED).groupby(lane["segment"]).transform("all")
        asked = lane[whole | within_reach(lane)]
        # A held-out item had no chance to be drawn. Counting one that has a label only widens the bound.
        apart = (items["lane"] == Lane.AUDIT) | ((items["lane"] == Lane.HELD_OUT) & items["value"].isna())
        drawable = items[~apart & items["segment"].isin(asked["segment"])]

        in_lane, segments = lane["segment"].value_counts(), asked["segment"]
        lane_rate = segments.map(in_lane / drawable["segment"].value_counts())
        reach = segments.map(segments.value_counts() / in_lane)
        # Each item of a group is a chance for that group to be reached, so large ones are thinned.
        tries = lane["group"].value_counts()[asked["group"]].to_numpy()
        chance = lane_rate * (1 - (1 - reach) ** tries)
        counted = independent(asked, 1 / chance.to_numpy(np.float64), seed)
        return cls._by_group(Basis.DRAW, items, asked, counted, removed, drawable.index)

    @classmethod
    def of_test_set(cls, items: Items, test: Items, removed: int, seed: int, *, own: bool) -> "Evidence":
        """The labeled `test` items, and those that were asked for in vain. The user's `own` is one sample."""
        lane = items[items["lane"] == Lane.TEST]
        waiting = (lane["picked_by"] != PickedBy.IMPORT) & within_reach(lane)
        passed_over = lane["state"].isin(SETTLED) & (lane["picked_by"] != PickedBy.ROUTE)
        asked = lane[lane.index.isin(test.index) | (lane["value"].isna() & (waiting | passed_over))]
        sizes = items["segment"].value_counts() / asked["segment"].value_counts()
        weights = np.ones(len(asked)) if own else np.asarray(asked["segment"].map(sizes), np.float64)
        counted = independent(asked, weights, seed)
        return cls._by_group(Basis.WORD, items, asked, counted, removed, items.index)

    @classmethod
    def of_audit(cls, items: Items, asked: Items, size: int, frame: int, among: pd.Index) -> "Evidence":
        """`size` items were drawn from `frame`. Of those, the project still has `asked` and `among`.

        Items were drawn one by one, and not by group, so each counts whatever its group.
        """
        finished = max(1, round(len(items) * _answerable(items, asked)))
        population = Population(finished, frame - size, finished, finished < len(items), audited=True)
        counted = np.ones(len(asked), bool)
        return cls(Basis.AUDIT, asked, counted, size - len(asked), items.index.difference(among), population)

    @classmethod
    def _by_group(
        cls,
        basis: Basis,
        items: Items,
        asked: Items,
        counted: NDArray[np.bool_],
        removed: int,
        among: pd.Index,
    ) -> "Evidence":
        sizes, others = items["group"].value_counts(), items["group"].loc[among].drop(asked.index)
        groups, finished = (max(1, round(len(every) * _answerable(items, asked))) for every in (sizes, items))
        even = sizes.nunique() == 1
        population = Population(groups, others.nunique(), finished if even else None, finished < len(items))
        return cls(
            basis, asked, counted, removed if len(asked) else 0, items.index.difference(among), population
        )

    @property
    def sample(self) -> Items:
        return self.asked[self.counted]

    @property
    def unanswered(self) -> Items:
        return self.asked[self.asked["value"].isna()]

    @property
    def noun(self) -> str:
        return "audit item" if self.basis == Basis.AUDIT else "test item"

    @property
    def verb(self) -> str:
        """What a target is called when this evidence supports it."""
        return "assumed" if self.basis == Basis.WORD else "certified"

    def calibration(self, scores: Scores, right: NDArray[np.bool_]) -> Calibration:
        """Takes a score for each item of `sample`, and a verdict for each of those that has a `value`."""
        verdicts = np.zeros(len(scores), bool)
        verdicts[np.flatnonzero(self.sample["value"].notna())] = right
        return Calibration.of(scores, verdicts, self.removed)


def _answerable(items: Items, asked: Items) -> float:
    """The share of the pool that can be finished, if people go on skipping as they did in the draw."""
    skipping = asked["state"].isin(_NEVER_LABELED).sum() / max(1, len(asked))
    skipped, settled = items["state"].isin(_NEVER_LABELED).mean(), items["state"].isin(SETTLED).mean()
    return float(1 - skipped - skipping * (1 - settled))


def removed_tests(snapshot: Snapshot) -> int:
    """How many drawn test items `remove` has erased. Without a stored count, gaps in the ranks show them."""
    if snapshot.state.removed_tests is not None:
        return snapshot.state.removed_tests
    ranks = snapshot.batches.loc[snapshot.batches["arm"] == Arm.TEST].groupby("round")["rank"]
    return int((ranks.max() - ranks.size()).sum())

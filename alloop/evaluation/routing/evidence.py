"""Selects the sample that a promise of `route` rests on, and the items it covers. See docs/routing.md."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.routing.decision import Population, independent
from alloop.evaluation.routing.guarantee import Calibration
from alloop.frames import Items
from alloop.store.draws import Sample
from alloop.store.names import SETTLED, ItemState, Lane
from alloop.tasks.metric import Scores

_NEVER_LABELED = [ItemState.SKIPPED, ItemState.NO_CLASS]


class Basis(StrEnum):
    """The kind of evidence that a promise rests on."""

    DRAW = "draw"  # the test lane, which alloop drew from the pool that is routed
    WORD = "word"  # the test set, on the user's word that what is routed is like it
    AUDIT = "audit"  # a draw from what was left to route


@dataclass(frozen=True)
class Evidence:
    """A random sample of items, and the population that it represents."""

    basis: Basis
    asked: Items  # the drawn rows of the project's items. A row with no `value` counts as a mistake
    counted: NDArray[np.bool_]  # which of those rows are independent draws
    removed: int  # the number of drawn items that were erased since, which also count as mistakes
    uncovered: pd.Index  # the items of the pool that had no chance to be drawn
    population: Population

    @classmethod
    def of_lane(cls, items: Items, drawn: Sample, seed: int) -> "Evidence":
        """Use the start of each segment's test lane in the random order, from `Holdout.plain_sample`."""
        lane, asked = items[items["lane"] == Lane.TEST], drawn.items
        # A held-out item had no chance to be drawn. Counting one that has a label only widens the bound.
        apart = (items["lane"] == Lane.AUDIT) | ((items["lane"] == Lane.HELD_OUT) & items["value"].isna())
        drawable = items[~apart & items["segment"].isin(asked["segment"])]

        lane_rate = asked["segment"].map(lane["segment"].value_counts() / drawable["segment"].value_counts())
        # A group is drawn if any of its items is, so large groups are overrepresented and must be thinned.
        tries = lane["group"].value_counts()[asked["group"]].to_numpy()
        chance = lane_rate * (1 - (1 - asked["chance"]) ** tries)
        counted = independent(asked, 1 / chance.to_numpy(np.float64), seed)
        return cls._by_group(Basis.DRAW, items, drawn, counted, drawable.index)

    @classmethod
    def of_test_set(cls, items: Items, drawn: Sample, seed: int, *, own: bool) -> "Evidence":
        """Use the test set on trust, from `Holdout.trusted_sample`.

        The user's `own` test set is treated as one sample, whatever its segments.
        """
        asked = drawn.items
        sizes = items["segment"].value_counts() / asked["segment"].value_counts()
        weights = np.ones(len(asked)) if own else np.asarray(asked["segment"].map(sizes), np.float64)
        counted = independent(asked, weights, seed)
        return cls._by_group(Basis.WORD, items, drawn, counted, items.index)

    @classmethod
    def of_audit(cls, items: Items, drawn: Sample, frame: int, among: pd.Index) -> "Evidence":
        """Use an audit that was drawn from `frame` items, of which the project still has those in `among`.

        An audit draws single items and not groups, so every drawn item counts.
        """
        finished = max(1, round(len(items) * _answerable(items, drawn.items)))
        population = Population(finished, frame - drawn.size, finished, finished < len(items))
        counted = np.ones(len(drawn.items), bool)
        return cls(Basis.AUDIT, drawn.items, counted, drawn.erased, items.index.difference(among), population)

    @classmethod
    def _by_group(
        cls, basis: Basis, items: Items, drawn: Sample, counted: NDArray[np.bool_], among: pd.Index
    ) -> "Evidence":
        asked, removed = drawn.items, drawn.erased if len(drawn.items) else 0
        sizes, others = items["group"].value_counts(), items["group"].loc[among].drop(asked.index)
        groups, finished = (max(1, round(len(every) * _answerable(items, asked))) for every in (sizes, items))
        even = sizes.nunique() == 1
        population = Population(
            groups, others.nunique(), finished if even else None, finished < len(items), basis == Basis.WORD
        )
        return cls(basis, asked, counted, removed, items.index.difference(among), population)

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
        """Combine each `sample` item's score with whether the model is `right` on the answered ones."""
        verdicts = np.zeros(len(scores), bool)
        verdicts[np.flatnonzero(self.sample["value"].notna())] = right
        return Calibration.of(scores, verdicts, self.removed)


def _answerable(items: Items, asked: Items) -> float:
    """Estimate the share of the pool that can get a label, if people keep skipping as in the sample."""
    skipping = asked["state"].isin(_NEVER_LABELED).sum() / max(1, len(asked))
    skipped, settled = items["state"].isin(_NEVER_LABELED).mean(), items["state"].isin(SETTLED).mean()
    return float(1 - skipped - skipping * (1 - settled))

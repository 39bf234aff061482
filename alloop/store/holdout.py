"""Derives the test set from the record of draws. See docs/curve.md and docs/routing.md.

A plain test draw takes the next items of the test lane in the pool's random order. So the random sample is a
prefix of that order. It includes any item in the prefix that a file labelled, or that was added later.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from alloop.frames import Items
from alloop.store.draws import Draws, Sample
from alloop.store.names import OUT_OF_TURN, SETTLED, UNANSWERED, DrawKind, ItemState, Lane, PickedBy

LEAST_ANSWERED = 0.8  # the share of a weighted draw that must be answered before scores use it


@dataclass(frozen=True)
class Holdout:
    """The test lane, and the parts of it that serve as random samples."""

    lane: Items  # all items of the test lane
    erased: int = 0  # how many test items `remove` has erased
    # For each weighted draw, the cumulative inclusion probabilities of all the items drawn until then.
    weighted: Sequence["pd.Series[float]"] = ()

    @classmethod
    def of(cls, items: Items, draws: Draws) -> "Holdout":
        lane = items[items["lane"] == Lane.TEST]
        erased = sum(draws.sample(draw).erased for draw in draws.of(DrawKind.TEST_LANE))
        weighted = map(draws.chances, draws.of(DrawKind.WEIGHTED_TEST))
        return cls(lane, erased, [chances[chances.index.isin(lane.index)] for chances in weighted])

    @property
    def is_unused(self) -> bool:
        """Whether no test item has been drawn."""
        return not (self.weighted or self.lane["drawn"].any())

    @cached_property
    def reached(self) -> "pd.Series[bool]":
        """Which items of the lane lie in the prefix of the random order that people have been asked about.

        A batch with no answer yet does not extend the prefix, since nobody has passed over any of its items.
        """
        sent = self.lane[self.lane["drawn"]]
        begun = sent[sent["state"].isin(SETTLED).groupby(sent["round"]).transform("any")]
        return self.lane["order"] <= self._furthest(begun)

    @cached_property
    def plain_sample(self) -> Sample:
        """The uniform random sample, with its unanswered items.

        It holds the `reached` prefix of each segment, or a segment's whole lane once all of that is answered.
        """
        segments = self.lane["segment"]
        asked = self.reached | self.lane["state"].isin(SETTLED).groupby(segments).transform("all")
        return Sample(self.lane.assign(chance=asked.groupby(segments).transform("mean"))[asked], self.erased)

    @cached_property
    def trusted_sample(self) -> Sample:
        """The sample for an assumed promise: the scored items, and requested items that got no label."""
        lane = self.lane
        scored = lane.index.isin(self.scored.index)
        if self.weighted:  # Of a weighted draw, only the prefix of the random order is a uniform sample.
            scored &= self.reached.to_numpy()
        waiting = (lane["picked_by"] != PickedBy.IMPORT) & self.reached
        passed_over = lane["state"].isin(SETTLED) & ~lane["picked_by"].isin(OUT_OF_TURN)
        return Sample(lane[scored | (lane["value"].isna() & (waiting | passed_over))], self.erased)

    @cached_property
    def in_turn(self) -> Items:
        """The lane, without the hard items that were sent ahead of their turn in the random order."""
        lane = self.lane
        ahead = lane["picked_by"].isin(OUT_OF_TURN) & (lane["state"] != ItemState.UNLABELED)
        return lane[~ahead | (lane["order"] < self._furthest(lane[lane["drawn"]]))]

    @cached_property
    def scored(self) -> Items:
        """The labeled items that a model is scored on."""
        if self.weighted:
            chosen = self.lane.loc[self.scored_chances.index]
            return chosen[chosen["state"] == ItemState.LABELED]
        # While such a hard item is unanswered, scoring the easier items after it would bias scores.
        hard = self.lane[self.lane["picked_by"].isin(OUT_OF_TURN) & self.lane["state"].isin(UNANSWERED)]
        test = self.in_turn[self.in_turn["state"] == ItemState.LABELED]
        behind = test["order"] > test["segment"].map(hard.groupby("segment")["order"].min())
        return test.drop(test.index[behind & (test["round"] >= hard["round"].min())])

    @cached_property
    def scored_chances(self) -> "pd.Series[float]":
        """The inclusion probabilities of the latest weighted draw that is at least 80% answered."""
        answered = ~self.lane["state"].isin(UNANSWERED)
        # A draw lowers the weights of the earlier items, which is unbiased only once its new items count too.
        for number, chances in reversed(list(enumerate(self.weighted))):
            own = chances.index.difference(self.weighted[number - 1].index if number else [])
            if all(answered[part].sum() >= LEAST_ANSWERED * len(part) for part in (own, chances.index)):
                return chances
        return self.weighted[0][:0]

    def chances_so_far(self) -> "pd.Series[float]":
        """Return each test lane item's inclusion probability if it has been drawn, and otherwise 0."""
        lane = self.lane
        if self.weighted:
            return self.weighted[-1].reindex(lane.index, fill_value=0.0)
        # Places in the order are uniform from 0 to 1, so a prefix's end is also the chance of lying in it.
        chances = self._furthest(lane[lane["drawn"]]).astype(float)
        imported = (lane["picked_by"] == PickedBy.IMPORT) & (lane["state"] == ItemState.LABELED)
        return chances.where(lane["order"] <= chances, 0.0).mask(imported, 1.0)

    def _furthest(self, drawn: Items) -> "pd.Series[float]":
        """Return, for each item of the lane, the last place in the order that is `drawn` in its segment."""
        return self.lane["segment"].map(drawn.groupby("segment")["order"].max())

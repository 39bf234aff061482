"""Collects the labels that were drawn at random, and plans the cross-fitted models that represent random.

Those labels are the control share and the test lane. None of these models is ever given to the user.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.folds import split_groups
from alloop.evaluation.gain.arms import Arms, in_steps
from alloop.frames import Items
from alloop.store.names import UNANSWERED, ItemState, Lane
from alloop.tasks.metric import Scores

FOLDS = 4
FIRST_LABELS = 10
MOST_UNANSWERED = 0.2  # With a larger share unanswered, a stretch of the random order is too biased.
MOST_TAKEN = 0.2  # If the start holds a larger share of a segment, the rest does not represent that segment.


@dataclass(frozen=True)
class Fit:
    """One model to train on random labels."""

    drawn: Items  # what the model trains on, besides the start
    scored: NDArray[np.bool_]  # the evaluation items that it may be scored on


@dataclass(frozen=True)
class RandomSample:
    """The models to train on random labels, and the items to score them on."""

    evaluation: Items  # the test items, and after them any control items that are like them
    test_weights: Scores  # 0 for the control items
    weights: Scores
    large: list[Fit]  # between them, these score each evaluation item once
    small: list[Fit]  # no two of these share a label

    @property
    def first(self) -> Fit:
        """A model on a handful of labels, which shows how well a model starts."""
        drawn = self.small[0].drawn.head(FIRST_LABELS)
        return Fit(drawn, ~self.evaluation["group"].isin(drawn["group"]).to_numpy())

    @classmethod
    def of_own_test(cls, items: Items, arms: Arms, test: Items, seed: int) -> "RandomSample":
        """Plan the fits for a project with its own test file.

        That file may be unlike the pool, so it is never trained on or mixed with the pool's items.
        """
        control, every, weights = _control(items, arms), np.ones(len(test), bool), np.ones(len(test))
        # The small models get halves, since quarters of so few labels would say little about the trend.
        half = split_groups(control["key"], 2, seed, "estimate")
        small = [Fit(control[half == number], every) for number in range(2)]
        return cls(test, weights, weights, [Fit(control, every)], small)

    @classmethod
    def of_lane(
        cls, items: Items, arms: Arms, test: Items, test_weights: Scores, seed: int
    ) -> "RandomSample":
        """Plan the fits for a project whose test set was drawn from the pool, and so can be trained on."""
        control = _control(items, arms)
        # The large models need no more labels than the active arm has.
        most = len(arms.active) * FOLDS // (FOLDS - 1)
        drawn = pd.concat([control, _trainable_tests(items, arms, test)]).head(most)
        evaluation = pd.concat([test, _like_the_test(control, items, arms, test)])
        folds = split_groups(pd.concat([drawn["group"], evaluation["group"]]), FOLDS, seed, "estimate")
        drawn_in, scored_in = folds[: len(drawn)], folds[len(drawn) :]
        evaluated = drawn["group"].isin(evaluation["group"]).to_numpy()
        # Each segment keeps the weight that it has in the test score.
        totals = pd.Series(test_weights).groupby(test["segment"].to_numpy()).sum()
        weights = evaluation["segment"].map(totals / evaluation["segment"].value_counts())
        return cls(
            evaluation,
            np.pad(test_weights, (0, len(evaluation) - len(test))),
            np.array(weights, np.float64),
            [Fit(drawn[(drawn_in != fold) | ~evaluated], scored_in == fold) for fold in range(FOLDS)],
            [Fit(drawn[drawn_in == fold], scored_in != fold) for fold in range(FOLDS)],
        )


def mean_size(fits: list[Fit]) -> float:
    return float(np.mean([len(fit.drawn) for fit in fits]))


def answered_prefix(items: Items) -> Items:
    """Return the labelled items at the start of the random order.

    The prefix runs to the first unanswered item. If few items are missing, it runs on to the last answered
    one that was drawn at random, because a random campaign would leave some items unanswered too.
    """
    items = items.sort_values("order")
    labeled = (items["state"] == ItemState.LABELED).to_numpy()
    missing = items["state"].isin(UNANSWERED).to_numpy().cumsum()
    nearly_whole = missing <= MOST_UNANSWERED * np.arange(1, len(items) + 1)
    ends = np.flatnonzero((missing == 0) | (nearly_whole & labeled & items["drawn"]))
    size = ends[-1] + 1 if len(ends) else 0
    return items[:size][labeled[:size]]


def _control(items: Items, arms: Arms) -> Items:
    control = answered_prefix(_drawable(items, arms))
    return control.head(in_steps(len(control)))


def _drawable(items: Items, arms: Arms) -> Items:
    """Return the items that a random campaign with the same start would draw from."""
    return items[items["lane"] == Lane.TRAIN].drop(arms.start.index)


def _trainable_tests(items: Items, arms: Arms, test: Items) -> Items:
    """Return as many test items as still resemble a random campaign's sample, in the random order."""
    lane, left = items[items["lane"] == Lane.TEST], _drawable(items, arms)["segment"].value_counts()
    parts = {number: answered_prefix(lane[lane["segment"] == number]) for number in left.index}
    parts = {number: part[part.index.isin(test.index)] for number, part in parts.items()}
    # Each segment contributes in proportion to its size. A small one does not limit the others.
    shares = left / left.sum()
    size = min(
        len(part) / shares[number] for number, part in parts.items() if shares[number] >= 0.5 / len(left)
    )
    tests = pd.concat([part.head(round(size * shares[number])) for number, part in parts.items()])
    tests = tests.iloc[np.argsort(tests.groupby("segment")["order"].rank(pct=True), kind="stable")]
    # The lane holds whole groups, and labels from one group teach less than labels from many. So each group
    # is cut to about as many items as a random campaign would draw from it.
    group_sizes = lane["group"].value_counts().loc[tests["group"]].to_numpy()
    usual = group_sizes * len(arms.active) / left.sum()
    return tests[tests.groupby("group").cumcount() < usual + 1]


def _like_the_test(control: Items, items: Items, arms: Arms, test: Items) -> Items:
    """Return the control items that are distributed like the test items, and so can be scored with them."""
    taken = arms.start["segment"].value_counts() / items["segment"].value_counts()
    whole = ~control["segment"].isin(taken.index[taken > MOST_TAKEN])
    unseen = ~control["group"].isin(arms.start["group"])
    return control[whole & unseen & control["segment"].isin(test["segment"])]

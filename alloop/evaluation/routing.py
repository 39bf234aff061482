"""Which items the model may label, and what that promises, in figures and in words."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.errors import UsageError
from alloop.evaluation.deferral import surest_first
from alloop.evaluation.guarantee import EVERYTHING, NOTHING, Calibration
from alloop.evaluation.intervals import Scores
from alloop.hashing import uniform
from alloop.wording import count, percent


@dataclass(frozen=True)
class Goal:
    target: float | None
    human_share: float | None
    confidence: float

    def __post_init__(self) -> None:
        if (self.target is None) == (self.human_share is None):
            raise UsageError(
                "Give either `--target-accuracy`, such as 0.95, or `--human-share`, such as 0.3."
            )
        if self.target is not None and not 0 < self.target < 1:
            raise UsageError("`--target-accuracy` is a share above 0 and below 1, such as 0.95 for 95%.")
        if self.human_share is not None and not 0 <= self.human_share <= 1:
            raise UsageError("`--human-share` is a share from 0 to 1, such as 0.3 for 30%.")
        if not 0.5 <= self.confidence < 1:
            raise UsageError("`--confidence` is a share from 0.5 to below 1, such as 0.95 for 95%.")


@dataclass(frozen=True)
class Population:
    """The whole pool, which the test set was drawn from, before it lost its hard items."""

    groups: int
    untested_groups: int  # labelled or not, that the test set speaks for and is no part of
    items: int | None  # None where groups differ in size, so that a share of groups is no count of items


@dataclass(frozen=True)
class Decision:
    auto: NDArray[np.bool_]
    threshold: float
    sentences: list[str]
    promises: bool = False
    certified: bool | None = None
    most_errors: int | None = None
    certifiable: float | None = None
    more_test_labels: int | None = None


def independent(test: pd.DataFrame, weights: Scores, seed: int) -> NDArray[np.bool_]:
    """One item of each group, thinned so that each part of the pool counts by its size."""
    luck = pd.Series(uniform(seed, "calibration", test["key"]), index=test.index)
    first = (luck == luck.groupby(test["group"]).transform("min")).to_numpy()
    return np.asarray(first & (uniform(seed, "thinning", test["group"]) * weights.max(initial=0) < weights))


def decide(
    items: pd.DataFrame, calibration: Calibration, test_labels: int, goal: Goal, pool: Population | None
) -> Decision:
    """`items` has a `key` and a `score` each. With a `pool`, they are what is left of it."""
    if items.empty:
        return Decision(np.zeros(0, bool), NOTHING, [])
    if goal.target is None:
        return _by_share(items, calibration, goal, pool)
    threshold = calibration.threshold(goal.target, goal.confidence)
    if pool:
        allowed = (1 - goal.target) * pool.groups
        threshold = min(
            threshold, calibration.finishing_threshold(allowed, pool.untested_groups, goal.confidence)
        )
    decision = Decision(items["score"].to_numpy() <= threshold, threshold, [], certified=threshold != NOTHING)
    if not decision.certified:
        return _failure(decision, calibration, test_labels, goal.target, goal)
    return _promise(decision, goal.target, calibration, goal, pool)


def _by_share(items: pd.DataFrame, calibration: Calibration, goal: Goal, pool: Population | None) -> Decision:
    kept = len(items) - round((goal.human_share or 0) * len(items))
    auto = np.zeros(len(items), bool)
    auto[surest_first(items)[:kept]] = True
    if not kept:
        return Decision(auto, NOTHING, [])
    threshold = EVERYTHING if auto.all() else float(items["score"][auto].max())
    tested, wrong = calibration.tally(threshold)
    if not tested:
        reason = "is as sure as the automatic ones" if len(calibration) else "has a label"
        return Decision(auto, threshold, [f"No test item {reason}, so the accuracy is not known."])
    if pool:
        right = 1 - calibration.most_errors(wrong, pool.untested_groups, goal.confidence) / pool.groups
    else:
        right = calibration.lowest_accuracy(threshold, goal.confidence)
    return _promise(Decision(auto, threshold, []), right, calibration, goal, pool)


def _promise(
    decision: Decision, right: float, calibration: Calibration, goal: Goal, pool: Population | None
) -> Decision:
    """`right` is the share that is promised: of the automatic items, or with a `pool`, of all of it."""
    errors = None
    if pool and pool.items:
        errors = min(int(decision.auto.sum()), math.floor((1 - right) * pool.items + 1e-6))
        right = 1 - errors / pool.items
    least = percent(right if right == goal.target else math.floor(1000 * right + 1e-6) / 1000)
    claim = f"an automatic item is right at least {least} of the time."
    if pool:
        claim = f"at least {least} of the finished data set is right, with people's labels counted right"
        claim += (
            f": the model mislabels at most {errors:,} of its {count(pool.items, 'distinct item')}."
            if pool.items
            else " and each group counted alike."
        )
        claim += " The pool has lost its hard items, so nothing is promised of the automatic ones alone."
    kept, wrong = calibration.tally(decision.threshold)
    sentences = [
        f"With {percent(goal.confidence)} confidence, {claim}",
        f"Of {count(len(calibration), 'test item')}, {kept:,} would be automatic, {wrong:,} of them wrong.",
    ]
    return replace(decision, sentences=sentences, most_errors=errors, promises=True)


def _failure(
    decision: Decision, calibration: Calibration, test_labels: int, target: float, goal: Goal
) -> Decision:
    sentences = [
        f"{percent(target)} cannot be certified with {percent(goal.confidence)} confidence from "
        f"{count(len(calibration), 'test item')}, so everything goes to people."
    ]
    best = calibration.best_target(target, goal.confidence)
    sentences.append(
        f"A target of {percent(best[0])} can be, for about {best[1]:.0%} of the items."
        if best
        else "Nor can any lower target down to 50%."
    )
    needed = calibration.items_needed(target, goal.confidence)
    more = None
    if needed:
        # Groups and thinning make an independent item cost more than one label.
        labels = max(1, needed - len(calibration)) * max(1.0, test_labels / max(1, len(calibration)))
        more = int(float(f"{math.ceil(labels):.2g}"))
        sentences.append(
            f"About {count(more, 'more test label')} would give {percent(target)} a fair chance."
        )
    else:
        sentences.append(
            f"More test labels would not help, as even the surest test items are under {percent(target)}. "
            "More training labels may."
        )
    return replace(
        decision, sentences=sentences, certifiable=best[0] if best else None, more_test_labels=more
    )

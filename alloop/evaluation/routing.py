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

    items: int
    untested: int  # items, labelled or not, that are not in the test set
    untested_groups: int

    @property
    def group_size(self) -> float:
        return self.untested / max(1, self.untested_groups)


@dataclass(frozen=True)
class Decision:
    auto: NDArray[np.bool_]
    threshold: float
    sentences: list[str]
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
    if goal.target is None:
        return _by_share(items, calibration, goal, pool)
    threshold = calibration.threshold(goal.target, goal.confidence)
    if pool:
        allowed = (1 - goal.target) * pool.items / max(1, pool.group_size)
        threshold = min(
            threshold, calibration.finishing_threshold(allowed, pool.untested_groups, goal.confidence)
        )
    auto = items["score"].to_numpy() <= threshold
    if threshold == NOTHING:
        return _failure(
            Decision(auto, threshold, [], certified=False), calibration, test_labels, goal.target, goal
        )
    sure = f"With {percent(goal.confidence)} confidence,"
    if pool is None:
        promise = f"{sure} at least {percent(goal.target)} of the automatic items are right."
        return Decision(auto, threshold, [promise, _seen(calibration, threshold)], certified=True)
    errors = min(int(auto.sum()), math.floor((1 - goal.target) * pool.items + 1e-9))
    sentences = [f"{sure} {_finished(errors, pool)}", _seen(calibration, threshold), _POOL_CAUTION]
    return Decision(auto, threshold, sentences, certified=True, most_errors=errors)


_POOL_CAUTION = (
    "The pool has lost the items that people labelled, so the promise is about the finished data set, "
    "and not about the automatic items alone."
)


def _by_share(items: pd.DataFrame, calibration: Calibration, goal: Goal, pool: Population | None) -> Decision:
    kept = len(items) - round((goal.human_share or 0) * len(items))
    auto = np.zeros(len(items), bool)
    auto[surest_first(items)[:kept]] = True
    if not kept:
        return Decision(auto, NOTHING, [])
    threshold = EVERYTHING if auto.all() else float(items["score"][auto].max())
    tested, wrong = calibration.tally(threshold)
    if not tested:
        return Decision(
            auto, threshold, ["No test item is as sure as these, so their accuracy is not known."]
        )
    sure, seen = f"With {percent(goal.confidence)} confidence,", _seen(calibration, threshold)
    if pool is None:
        lowest = math.floor(1000 * calibration.lowest_accuracy(threshold, goal.confidence)) / 1000
        return Decision(
            auto, threshold, [f"{sure} at least {percent(lowest)} of the automatic items are right.", seen]
        )
    groups = calibration.most_errors(wrong, pool.untested_groups, goal.confidence)
    errors = min(kept, math.ceil(groups * pool.group_size))
    return Decision(
        auto, threshold, [f"{sure} {_finished(errors, pool)}", seen, _POOL_CAUTION], most_errors=errors
    )


def _finished(errors: int, pool: Population) -> str:
    right = math.floor(1000 * (1 - errors / pool.items) + 1e-6) / 1000
    return (
        f"at most {errors:,} of the finished data set's {count(pool.items, 'item')} get a wrong label "
        f"from the model. With people's labels counted right, that is at least {percent(right)} right."
    )


def _seen(calibration: Calibration, threshold: float) -> str:
    kept, wrong = calibration.tally(threshold)
    return f"Of {count(len(calibration), 'test item')}, {kept:,} would be automatic, {wrong:,} of them wrong."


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

"""Which items the model may label, and what that promises, in figures and in words."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.routing.deferral import surest_first
from alloop.evaluation.routing.guarantee import EVERYTHING, NOTHING, Calibration
from alloop.frames import Keyed, Scored
from alloop.hashing import uniform
from alloop.tasks.metric import Scores
from alloop.wording import count, percent

AUDITED_MISTAKES = 25  # an audit is large enough for the target to allow this many


@dataclass(frozen=True)
class Population:
    """The finished data set, and the part of it that the evidence was drawn from."""

    groups: int
    untested_groups: int  # labelled or not, that the evidence speaks for and is no part of
    items: int | None  # None where groups differ in size, so that a share of groups is no count of items
    has_skips: bool = False  # then `groups` and `items` leave out those that may never have a label
    audited: bool = False  # whether the evidence was drawn from what was left to route


@dataclass(frozen=True)
class Decision:
    auto: NDArray[np.bool_]
    threshold: float
    sentences: list[str]
    promises: bool = False
    met: bool | None = None  # whether the evidence supports the target. None where no target was set
    most_errors: int | None = None
    certifiable: float | None = None
    more_test_labels: int | None = None

    @classmethod
    def all_to_people(cls, items: int, sentences: list[str], met: bool | None) -> "Decision":
        return cls(np.zeros(items, bool), NOTHING, sentences, met=met)


def audit_size(items: int, target: float) -> int:
    """How many of these items to draw for a target accuracy. Not over half, unless so few certify little."""
    wanted = round(AUDITED_MISTAKES / (1 - target))
    return min(wanted, max(items // 2, wanted // 4), items)


def independent(test: Keyed, weights: Scores, seed: int) -> NDArray[np.bool_]:
    """One item of each group, thinned so that each part of the pool counts by its size."""
    luck = pd.Series(uniform(seed, "calibration", test["key"]), index=test.index)
    first = (luck == luck.groupby(test["group"]).transform("min")).to_numpy()
    return np.asarray(first & (uniform(seed, "thinning", test["group"]) * weights.max(initial=0) < weights))


def decide_accuracy(
    items: Scored,
    calibration: Calibration,
    test_labels: int,
    target: float,
    confidence: float,
    pool: Population | None,
    noun: str = "test item",
    verb: str = "certified",
) -> Decision:
    """With a `pool`, the items are what is left of it. `verb` says what a target that is met would be."""
    threshold = calibration.threshold(target, confidence)
    if pool:
        allowed = (1 - target) * pool.groups
        finishing = calibration.finishing_threshold(allowed, pool.untested_groups, confidence)
        # That bound is exact only for an audit. Elsewhere the lower of the two thresholds gives it room.
        # Alone, it would spend the mistakes that are allowed even on items that are nearly all wrong.
        threshold = calibration.useful_threshold(finishing) if pool.audited else min(threshold, finishing)
    decision = Decision(items["score"].to_numpy() <= threshold, threshold, [], met=threshold != NOTHING)
    if not decision.met:
        return _failure(decision, calibration, test_labels, target, confidence, noun, verb)
    return _promise(decision, target, calibration, confidence, pool, noun, target)


def keep_share(items: Scored, human_share: float) -> Decision:
    """Gives that share of the items to people, the least sure ones, and promises nothing."""
    kept = len(items) - round(human_share * len(items))
    auto = np.zeros(len(items), bool)
    auto[surest_first(items)[:kept]] = True
    if not kept:
        return Decision(auto, NOTHING, [])
    return Decision(auto, EVERYTHING if auto.all() else float(items["score"][auto].max()), [])


def decide_share(
    items: Scored,
    calibration: Calibration,
    human_share: float,
    confidence: float,
    pool: Population | None,
    noun: str = "test item",
) -> Decision:
    """Keeps the share, and says how accurate that leaves the result."""
    decision = keep_share(items, human_share)
    if not decision.auto.any():
        return decision
    tested, wrong = calibration.tally(decision.threshold)
    if not tested:
        why = f"The model is less sure of every {noun} than of the automatic items"
        return replace(decision, sentences=[f"{why}, so their accuracy is not known."])
    if pool:
        right = 1 - calibration.most_errors(wrong, pool.untested_groups, confidence) / pool.groups
    else:
        right = calibration.lowest_accuracy(decision.threshold, confidence)
    return _promise(decision, right, calibration, confidence, pool, noun)


def _promise(
    decision: Decision,
    right: float,
    calibration: Calibration,
    confidence: float,
    pool: Population | None,
    noun: str,
    target: float | None = None,
) -> Decision:
    """`right` is the share that is promised: of the automatic items, or with a `pool`, of all of it."""
    errors = None
    if pool and pool.items:
        errors = min(int(decision.auto.sum()), math.floor((1 - right) * pool.items + 1e-6))
        right = 1 - errors / pool.items
    right = max(0.0, right)
    least = percent(right if right == target else math.floor(1000 * right + 1e-6) / 1000)
    claim = f"the model's label for an automatic item is right at least {least} of the time."
    if pool:
        claim = f"at least {least} of the finished data set is right"
        claim += (
            f": the model mislabels at most {errors:,} of its {count(pool.items, 'distinct item')}."
            if pool.items
            else ", if every group of items counts equally."
        )
        claim += " People's labels are counted as right."
        if pool.has_skips:
            claim += " Skipped items are left out, assuming that people go on skipping at the same rate."
        claim += " The automatic items alone may be less accurate, and nothing is promised about them."
    kept, wrong = calibration.tally(decision.threshold)
    sentences = [
        f"With {percent(confidence)} confidence, {claim}",
        f"The evidence is {count(len(calibration), noun)}: the model would label {kept:,} of them, and get "
        f"{wrong:,} wrong.",
    ]
    return replace(decision, sentences=sentences, most_errors=errors, promises=True)


def _failure(
    decision: Decision,
    calibration: Calibration,
    test_labels: int,
    target: float,
    confidence: float,
    noun: str,
    verb: str,
) -> Decision:
    sentences = [
        f"An accuracy of {percent(target)} cannot be {verb} with {percent(confidence)} confidence from "
        f"{count(len(calibration), noun)}, so everything goes to people."
    ]
    best = calibration.best_target(target, confidence)
    sentences.append(
        f"A target of {percent(best[0])} can be {verb}, with about {best[1]:.0%} of the items automatic."
        if best
        else f"No lower target, down to 50%, can be {verb} either."
    )
    needed = calibration.items_needed(target, confidence)
    more = None
    if needed:
        # Groups and thinning make an independent item cost more than one label.
        labels = max(1, needed - len(calibration)) * max(1.0, test_labels / max(1, len(calibration)))
        more = int(float(f"{math.ceil(labels):.2g}"))
        sentences.append(
            f"With about {count(more, f'more {noun}')}, there is a fair chance that {percent(target)} can be "
            f"{verb}."
        )
    else:
        sentences.append(
            f"More {noun}s would not help, since even the model's surest predictions are less than "
            f"{percent(target)} right. More training labels may help."
        )
    return replace(
        decision, sentences=sentences, certifiable=best[0] if best else None, more_test_labels=more
    )

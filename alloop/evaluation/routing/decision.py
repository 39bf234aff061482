"""Decides which items the model may label for a promise of accuracy, and words that promise."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.routing.deferral import surest_first
from alloop.evaluation.routing.guarantee import EVERYTHING, NOTHING, Calibration, level_of
from alloop.frames import Keyed, Scored
from alloop.hashing import uniform
from alloop.tasks.metric import Scores
from alloop.wording import count, percent

AUDITED_MISTAKES = 25  # An audit is large enough for the target to allow this many mistakes.


@dataclass(frozen=True)
class Population:
    """The finished data set, and the part of it that the evidence was drawn from."""

    groups: int
    untested_groups: int  # the groups that could have been drawn but were not, with or without a label
    items: int | None  # None if groups differ in size, since a share of the groups then gives no item count
    has_skips: bool = False  # If true, `groups` and `items` leave out those that may never get a label.
    apart: bool = False  # whether the evidence is the user's own test set, and so was not drawn from the pool


@dataclass(frozen=True)
class Decision:
    """Which items are automatic, and what that promises. `results.Routed` explains the last three fields."""

    auto: NDArray[np.bool_]
    threshold: float
    sentences: list[str]
    promises: bool = False
    met: bool | None = None  # whether the evidence supports the target. None if no target was set
    least: float = 0.0  # the accuracy or recall that is promised
    most_errors: int | None = None
    certifiable: float | None = None
    more_test_labels: int | None = None

    @classmethod
    def all_to_people(cls, items: int, sentences: list[str], met: bool | None) -> "Decision":
        return cls(np.zeros(items, bool), NOTHING, sentences, met=met)


def audit_size(items: int, target: float, growth: float = 1.0) -> int:
    """Return how many of so many `items` an audit draws for a target accuracy, made larger by any `growth`.

    It draws at most half of them, unless that would be too few to certify much.
    """
    wanted = round(growth * AUDITED_MISTAKES / (1 - target))
    return min(wanted, max(items // 2, wanted // 4), items)


def independent(test: Keyed, weights: Scores, seed: int) -> NDArray[np.bool_]:
    """Mark one random item of each group, thinned so that each part of the pool counts by its size."""
    keys = pd.Series(uniform(seed, "calibration", test["key"]), index=test.index)
    first = (keys == keys.groupby(test["group"]).transform("min")).to_numpy()
    return np.asarray(first & (uniform(seed, "thinning", test["group"]) * weights.max(initial=0) < weights))


def keep_share(items: Scored, human_share: float) -> Decision:
    """Give the least sure share of the items to people, and promise nothing."""
    kept = len(items) - round(human_share * len(items))
    auto = np.zeros(len(items), bool)
    auto[surest_first(items)[:kept]] = True
    if not kept:
        return Decision(auto, NOTHING, [])
    return Decision(auto, EVERYTHING if auto.all() else float(items["score"][auto].max()), [])


@dataclass(frozen=True)
class Certifier:
    """Routes items with a promise about their accuracy, which rests on one labelled sample."""

    calibration: Calibration
    confidence: float
    pool: Population | None  # If the items are the rest of a pool, the promise is about that whole pool.
    noun: str = "test item"  # what the sentences call an item of the sample
    verb: str = "certified"  # what the sentences call a target that is met
    share: float = 1.0  # the share of the promise's risk that may be used. See `store/tries.py`

    @property
    def _level(self) -> float:
        return level_of(self.confidence, self.share)

    def for_target(self, items: Scored, target: float) -> Decision:
        """Automate as many items as the target allows."""
        calibration, pool = self.calibration, self.pool
        if pool:
            limit = calibration.finishing_threshold(
                (1 - target) * pool.groups, pool.untested_groups, self._level
            )
            # The threshold is lowered, or it could automate items that are nearly all wrong.
            threshold = calibration.useful_threshold(limit)
        else:
            threshold = calibration.threshold(target, self._level)
        decision = Decision(items["score"].to_numpy() <= threshold, threshold, [], met=threshold != NOTHING)
        if decision.met:
            return self._promise(decision, target, target)
        sentence = (
            f"An accuracy of {percent(target)} cannot be {self.verb} with {percent(self.confidence)} "
            f"confidence from {count(len(calibration), self.noun)}, so everything goes to people."
        )
        return replace(decision, sentences=[sentence])

    def for_share(self, items: Scored, human_share: float) -> Decision:
        """Give this share of the items to people, and say how accurate the result is."""
        decision, calibration, pool = keep_share(items, human_share), self.calibration, self.pool
        if not decision.auto.any():
            return decision
        tested, wrong = calibration.tally(decision.threshold)
        if not tested:
            why = f"The model is less sure of every {self.noun} than of the automatic items"
            return replace(decision, sentences=[f"{why}, so their accuracy is not known."])
        if pool:
            right = 1 - calibration.most_errors(wrong, pool.untested_groups, self._level) / pool.groups
        else:
            right = calibration.lowest_accuracy(decision.threshold, self._level)
        return self._promise(decision, right)

    def _promise(self, decision: Decision, right: float, target: float | None = None) -> Decision:
        """Promise that the share `right` of the automatic items is right, or that share of a whole pool."""
        pool, errors = self.pool, None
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
        kept, wrong = self.calibration.tally(decision.threshold)
        sample = count(len(self.calibration), self.noun)
        sentences = [
            f"With {percent(self.confidence)} confidence, {claim}",
            f"The evidence is {sample}: the model would label {kept:,} of them, and get {wrong:,} wrong.",
        ]
        return replace(decision, sentences=sentences, least=right, most_errors=errors, promises=True)

    def with_labels_needed(self, failure: Decision, target: float, labels: int, awaited: int) -> Decision:
        """Add to a failure what would help.

        `labels` is the sample's size before thinning. `awaited` of its items count as wrong only because
        nobody has answered them yet.
        """
        calibration, pool, sentences = self.calibration, self.pool, [*failure.sentences]
        noun, verb, size, wanted = self.noun, self.verb, len(calibration), percent(target)
        if awaited:
            unanswered = count(awaited, f"unanswered {noun}")
            sentences.append(f"That counts {unanswered} as wrong, so try again once all are answered.")
        if pool:
            allowed = (1 - target) * pool.groups
            needed = calibration.items_to_finish(allowed, pool.untested_groups, self._level, apart=pool.apart)
        else:
            needed = calibration.items_needed(target, self._level)
        more = None
        if needed:
            # Because of groups and thinning, an independent item costs more than one label.
            lacking = max(1, needed - size) * max(1.0, labels / max(1, size))
            more = int(float(f"{math.ceil(lacking):.2g}"))
            further = count(more, f"more {noun}")
            sentences.append(f"With about {further}, there is a fair chance that {wanted} can be {verb}.")
        elif not awaited:
            sentences.append(
                f"More {noun}s would not help, since even the model's surest predictions are less than "
                f"{wanted} right. More training labels may help."
            )
        return replace(failure, sentences=sentences, more_test_labels=more)

"""Decides which items the model may call negative, so that enough of the positives are still found.

An item's `score` is its probability of being positive. An item that the model predicts to be positive always
goes to people, since calling everything positive would meet any target of recall.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.guarantee import NOTHING, SUREST, Calibration, level_of
from alloop.frames import Scored
from alloop.tasks.metric import Scores
from alloop.wording import count, percent

# This share of the significance level goes to the bound on all positives, and the rest to that on the misses.
SHARE_FOR_TOTAL = 0.2
AUDITED_MISSES = 5  # An audit is large enough to expect this many misses if the target is only just met.


@dataclass(frozen=True)
class Positives:
    """The positives in a random sample, and those that are known besides."""

    scores: Scores  # each drawn item's probability of being positive
    positive: NDArray[np.bool_]
    unknown: NDArray[np.bool_]  # unanswered, and so perhaps positive
    removed: int  # the number of drawn items that were erased since
    # The remaining fields are set only when a pool is routed.
    others: int | None = None  # the number of items that could have been drawn but were not
    found_among_others: int = 0  # the known positives among those
    found_elsewhere: int = 0  # the known positives that are in neither the sample nor the `others`

    @property
    def _misses(self) -> Calibration:
        return Calibration.of(self.scores, ~(self.positive | self.unknown), self.removed)

    def least_total(self, confidence: float) -> int:
        """Return a lower bound on the number of positives in the pool."""
        drawn, others = int(self.positive.sum()), self.others or 0
        negatives = len(self._misses) - drawn
        level = 1 - SHARE_FOR_TOTAL * (1 - confidence)
        inferred = others - self._misses.most_errors(negatives, others, level)
        return self.found_elsewhere + drawn + max(inferred, self.found_among_others)

    def threshold(self, target: float, confidence: float) -> float:
        """Return the highest threshold at which the target of recall is met.

        Recall only falls as the threshold rises, so trying many thresholds needs no correction.
        """
        misses = self._misses
        if self.others is not None:
            allowed = (1 - target) * self.least_total(confidence) + 1e-9
            level = 1 - (1 - SHARE_FOR_TOTAL) * (1 - confidence)
            limit = misses.finishing_threshold(allowed, self.others, level)
        else:
            # An unanswered item counts as a positive only at the thresholds that would miss it.
            maybe = self.positive | self.unknown
            unknown = np.append(np.ones(self.removed, bool), self.unknown[maybe])
            order = np.argsort(np.append(np.full(self.removed, SUREST), self.scores[maybe]))
            totals = self.positive.sum() + np.cumsum([0, *unknown[order]])
            p_values = bdtr(np.arange(len(totals)), totals.clip(1), 1 - target)
            allowed = int(np.append((totals > 0) & (p_values <= 1 - confidence), False).argmin()) - 1
            if allowed < 0:
                return NOTHING
            limit = float(np.nextafter(misses.scores[misses.wrong][allowed], NOTHING))
        return limit if limit >= 0 else NOTHING


def decide_recall(
    items: Scored,
    positives: Positives,
    target: float,
    confidence: float,
    share: float,
    name: str,
    noun: str,
    verb: str,
) -> Decision:
    """Automate as many items as a target of recall for the class `name` allows, and word that promise.

    Only this `share` of the promise's risk is used. The sentences call a drawn item `noun`, and a target
    that is met `verb`.
    """
    sure, drawn = f"{percent(confidence)} confidence", int(positives.positive.sum())
    level = level_of(confidence, share)
    threshold = min(positives.threshold(target, level), 1)
    decision = Decision(items["score"].to_numpy() <= threshold, threshold, [], met=threshold != NOTHING)
    are = "is" if drawn == 1 else "are"
    sample = f"{count(len(positives.scores), noun)}, of which {drawn:,} {are} {name!r}"
    if not decision.met:
        why = f"A recall of {percent(target)} cannot be {verb} with {sure} from {sample}."
        return replace(decision, sentences=[why, "So everything goes to people."])
    claim, total = f"an item that is {name!r} goes to people at least {percent(target)} of the time.", ""
    if positives.others is not None:
        claim = (
            f"at least {percent(target)} of the pool's {name!r} items end up with that label, once people "
            "have labelled every item that goes to them."
        )
        least = positives.least_total(level)
        total = f" The pool has at least {least:,} {name!r} items, including those found so far."
    missed = int((positives.scores[positives.positive] <= threshold).sum())
    sentences = [
        f"With {sure}, {claim} The model labels no automatic item as {name!r}.",
        f"The evidence is {sample}. The model would miss {missed:,} of those.{total}",
    ]
    return replace(decision, sentences=sentences, least=target, promises=True)


def audit_size(items: int, positives: float, target: float, growth: float = 1.0, *, finite: bool) -> int:
    """Return how many of so many `items` an audit draws, given about how many `positives` there are.

    The rarer the class, the larger the share. A `finite` promise is about exactly these items, which needs a
    smaller audit because the drawn items' labels become known. Any `growth` makes the audit larger.
    """
    allowed, misses = (1 - target) * positives, growth * AUDITED_MISSES
    share = 1 - math.exp(-misses / (allowed + 1)) if finite else misses / max(allowed, 1)
    return min(items, math.ceil(float(f"{1.1 * share * items:.2g}")))

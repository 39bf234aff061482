"""Which items the model may call negative, for enough of the positives to end up labelled so.

An item's `score` is its probability of being positive. One that the model takes for positive goes to people:
calling everything positive would meet any target of recall.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.guarantee import LOWEST_TARGET, NOTHING, SUREST, Calibration
from alloop.frames import Scored
from alloop.tasks.metric import Scores
from alloop.wording import count, percent

SHARE_FOR_TOTAL = 0.2  # of the chance of error, for the count of all positives. The rest is for those missed
AUDITED_MISSES = 5  # an audit is large enough to expect this many, were the target just met


@dataclass(frozen=True)
class Positives:
    """What a draw shows of the positives, and what else is known of them."""

    scores: Scores  # of each drawn item
    positive: NDArray[np.bool_]
    unknown: NDArray[np.bool_]  # unanswered, and so perhaps positive
    removed: int
    # For a pool:
    others: int | None = None  # that the draw speaks for, and is no part of
    found_among_others: int = 0
    found_elsewhere: int = 0

    @property
    def _misses(self) -> Calibration:
        return Calibration.of(self.scores, ~(self.positive | self.unknown), self.removed)

    def least_total(self, confidence: float) -> int:
        """Of the pool's positives."""
        drawn, others = int(self.positive.sum()), self.others or 0
        negatives = len(self._misses) - drawn
        inferred = others - self._misses.most_errors(
            negatives, others, 1 - SHARE_FOR_TOTAL * (1 - confidence)
        )
        return self.found_elsewhere + drawn + max(inferred, self.found_among_others)

    def threshold(self, target: float, confidence: float) -> float:
        """Recall only falls as the threshold rises, so trying many costs no confidence."""
        misses = self._misses
        if self.others is not None:
            allowed = (1 - target) * self.least_total(confidence) + 1e-9
            limit = misses.finishing_threshold(
                allowed, self.others, 1 - (1 - SHARE_FOR_TOTAL) * (1 - confidence)
            )
        else:
            # An unanswered item counts as a positive only once it would be missed.
            unknown = np.append(np.ones(self.removed, bool), self.unknown[self.positive | self.unknown])
            order = np.argsort(
                np.append(np.full(self.removed, SUREST), self.scores[self.positive | self.unknown])
            )
            totals = self.positive.sum() + np.cumsum([0, *unknown[order]])
            passes = (totals > 0) & (
                bdtr(np.arange(len(totals)), totals.clip(1), 1 - target) <= 1 - confidence
            )
            allowed = int(np.append(passes, False).argmin()) - 1
            limit = (
                float(np.nextafter(misses.scores[misses.wrong][allowed], NOTHING))
                if allowed >= 0
                else NOTHING
            )
        return limit if limit >= 0 else NOTHING


def decide_recall(
    items: Scored,
    positives: Positives,
    target: float,
    confidence: float,
    name: str,
    noun: str,
    verb: str = "certified",
) -> Decision:
    sure = f"{percent(confidence)} confidence"
    threshold, drawn = positives.threshold(target, confidence), int(positives.positive.sum())
    threshold = min(threshold, 1)
    decision = Decision(items["score"].to_numpy() <= threshold, threshold, [], met=threshold != NOTHING)
    sample = (
        f"{count(len(positives.scores), noun)}, of which {drawn:,} {'is' if drawn == 1 else 'are'} {name!r}"
    )
    if not decision.met:
        lower = (
            each / 100
            for each in range(math.ceil(100 * target - 1e-9) - 1, round(100 * LOWEST_TARGET) - 1, -1)
        )
        best = next((each for each in lower if positives.threshold(each, confidence) != NOTHING), None)
        sentences = [
            f"A recall of {percent(target)} cannot be {verb} with {sure} from {sample}. So everything "
            "goes to people.",
            f"A target of {percent(best)} can be {verb}."
            if best
            else f"No lower target, down to 50%, can be {verb} either.",
        ]
        return replace(decision, sentences=sentences, certifiable=best)
    claim = f"an item that is {name!r} goes to people at least {percent(target)} of the time."
    if positives.others is not None:
        claim = (
            f"at least {percent(target)} of the pool's {name!r} items end up with that label, once people "
            "have labelled every item that goes to them."
        )
    missed = int((positives.scores[positives.positive] <= threshold).sum())
    total = (
        ""
        if positives.others is None
        else f" The pool has at least {positives.least_total(confidence):,}, including those found so far."
    )
    sentences = [
        f"With {sure}, {claim} The model labels no automatic item as {name!r}.",
        f"The evidence is {sample}. The model would miss {missed:,} of those.{total}",
    ]
    return replace(decision, sentences=sentences, promises=True)


def audit_size(items: int, positives: float, target: float, *, finite: bool) -> int:
    """Of `items`, for about this many `positives` in all. A rare class takes a large share.

    A `finite` promise is about these very items, so that those which are drawn need no vouching for.
    """
    allowed = (1 - target) * positives
    share = 1 - math.exp(-AUDITED_MISSES / (allowed + 1)) if finite else AUDITED_MISSES / max(allowed, 1)
    return min(items, math.ceil(float(f"{1.1 * share * items:.2g}")))

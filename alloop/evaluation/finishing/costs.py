"""Forecasts how many labels are left, and so when to audit and how much.

A forecast rests on the model's own doubts. It only decides what is sent, and no promise depends on it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from alloop.evaluation.finishing.bound import Floats, audit_chances, likely_bound

BINS = 100
# The true number of mistakes is taken to be one of these multiples of what the model expects. An audit that
# comes too late wastes labels, and one that is too small leaves a wide bound, so a plan must suit all three.
MISJUDGED = (0.7, 1.0, 1.42)
# A model with few labels tends to expect too few mistakes. One that was calibrated on many hard labels
# expects too many. So the multiples are scaled by the first of these factors, which fades to the second.
WITH_FEW_LABELS, WITH_MANY_LABELS, FEW_LABELS = 1.1, 0.75, 400
# An audit's bound is taken to be off by so many standard deviations. The last mistakes are the hardest to
# find, so bad luck costs more than good luck saves, and a larger audit pays.
LUCK = np.array([-1.22, 0, 1.22])
DELAYS = (0, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
AUDIT_SIZES = 14


@dataclass(frozen=True)
class Doubts:
    """The probabilities that some labels are wrong, in bins, with the highest first."""

    doubts: Floats
    items: Floats  # how many labels each bin stands for

    @classmethod
    def of(cls, sample: Floats, items: int) -> "Doubts":
        """Describe so many `items` by the doubts of a random `sample` of them."""
        if not (items and len(sample)):
            return cls.none()
        bins = np.array_split(np.sort(sample)[::-1], min(BINS, len(sample)))
        sizes = np.array([*map(len, bins)]) * items / len(sample)
        return cls(np.array([*map(np.mean, bins)]).clip(1e-6, 1 - 1e-6), sizes)

    @classmethod
    def none(cls) -> "Doubts":
        return cls(np.empty(0), np.empty(0))

    @property
    def size(self) -> float:
        return float(self.items.sum())

    @property
    def mistakes(self) -> float:
        return float(self.doubts @ self.items)

    def __add__(self, other: "Doubts") -> "Doubts":
        doubts, items = np.append(self.doubts, other.doubts), np.append(self.items, other.items)
        order = np.argsort(-doubts)
        return Doubts(doubts[order], items[order])

    def with_odds(self, factor: float) -> "Doubts":
        return Doubts(factor * self.doubts / (1 + (factor - 1) * self.doubts), self.items)

    def __pow__(self, power: float) -> "Doubts":
        return Doubts(self.doubts**power, self.items)

    def power_for(self, mistakes: float) -> float:
        """Return the power of these doubts at which so many `mistakes` are expected."""
        log_power = 0.0
        for step in 2 / 2 ** np.arange(14):
            log_power += step if (self ** math.exp(log_power)).mistakes > mistakes else -step
        return math.exp(log_power)

    def without_highest(self, items: float) -> "Doubts":
        left = (self.items.cumsum() - items).clip(0, self.items)
        return Doubts(self.doubts[left > 0], left[left > 0])

    def labels_to_find(self, mistakes: ArrayLike) -> Floats:
        """Return how many labels people must check to find so many mistakes, or all if there are too few."""
        found, checked = (np.append(0, each).cumsum() for each in (self.doubts * self.items, self.items))
        return np.asarray(np.interp(np.asarray(mistakes), found, checked))


def labels_to_certify(drafted: Doubts, bound: float | Floats, allowed: float) -> float:
    """Return how many `drafted` labels people must check, to bring the `bound` on their mistakes down.

    At the latest, that is so when no more labels are left than may be wrong. For several equally likely
    bounds, the result is the mean.
    """
    return float(drafted.labels_to_find(bound - allowed).clip(max=max(0, drafted.size - allowed)).mean())


class Course(NamedTuple):
    """A way to finish with one further audit."""

    labels: float  # all that it needs
    before: int  # the labels before the audit
    audit: int


@dataclass(frozen=True)
class Prospect:
    """All that the cost of a further audit depends on."""

    to_draft: Doubts  # of the current model's labels, for the items that the new draft would have
    drafted: Doubts  # of the labels in earlier drafts that would stay in force
    bound: float  # on the mistakes among those
    allowed: float  # the mistakes that the target allows
    risk: float  # that the new audit may run
    skipping: float  # the share of items that people skip, which an audit has to count as wrong
    labels: int  # the training labels so far
    learning: float  # the exponent of the power law by which more labels lower the odds of a mistake

    def cheapest(self) -> Course:
        """Choose how many doubtful items to hand over before the audit, and the audit's size."""
        size = self.to_draft.size
        delays = {*(round(share * size) for share in DELAYS), max(0, math.floor(size - self.allowed - 1))}
        courses = [course for delay in delays if delay < size for course in self._courses(delay)]
        # Among courses of about equal cost, a later audit has the better model and can spend less risk.
        return min(courses, key=lambda course: course.labels - course.before / 100)

    @cached_property
    def _powers(self) -> list[float]:
        """The powers of the model's doubts that stand for the ways in which it may misjudge."""
        few = min(1, FEW_LABELS / max(1, self.labels))
        usual = self.to_draft.mistakes * (few * WITH_FEW_LABELS + (1 - few) * WITH_MANY_LABELS)
        return [self.to_draft.power_for(multiple * usual) for multiple in MISJUDGED]

    def _courses(self, delay: int) -> list[Course]:
        # The exponent itself falls in proportion to the labels, as learning curves flatten.
        learnt = math.exp(-self.learning * delay / (self.labels + delay + 1))
        left = self.to_draft.without_highest(delay).with_odds(learnt)
        truths = [left**power for power in self._powers]
        sizes = {1, *np.geomspace(min(20, left.size), max(1, 0.7 * left.size), AUDIT_SIZES).round()} - {0}
        courses = []
        for size in sorted(sizes):
            chances = audit_chances(left.doubts, left.items, size)
            after = sum(self._after_audit(truth, chances) for truth in truths) / len(truths)
            courses.append(Course(delay + size + after, delay, int(size)))
        return courses

    def _after_audit(self, truth: Doubts, chances: Floats) -> float:
        found = truth.items * chances * (truth.doubts + self.skipping * (1 - truth.doubts))
        rest = Doubts(truth.doubts, truth.items * (1 - chances))
        spread = float(found @ ((1 - chances) / chances**2)) ** 0.5
        bounds = likely_bound(found, chances, float(chances.min()), self.risk) + spread * LUCK
        return labels_to_certify(rest + self.drafted, bounds.clip(0, rest.size) + self.bound, self.allowed)

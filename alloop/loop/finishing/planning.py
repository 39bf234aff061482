"""Decides what is cheapest next: to teach the model, to audit its labels, or to hand its doubts to people."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from alloop.defaults import USUAL_CONFIDENCE
from alloop.evaluation.finishing.bound import likely_bound
from alloop.evaluation.finishing.costs import Course, Doubts, Prospect, labels_to_certify
from alloop.frames import Items, Keyed
from alloop.loop.finishing.standing import Audited, Standing
from alloop.results import FinishStep
from alloop.store.names import UNANSWERED, ItemState, Lane
from alloop.store.schema import Try
from alloop.store.snapshot import Snapshot
from alloop.store.tries import next_try

FIRST_SHARE_OF_RISK = 0.8  # The rest is kept for later audits, such as those of additions.
# The first labels are drawn at random, since they calibrate the model's doubts and show the classes' shares.
RANDOM_START, RANDOM_START_SHARE = 100, 0.1
# Picks that teach hold fewer mistakes than the most doubtful items do. They are the better choice while each
# new label also puts right at least this many other items.
TEACHING_PAYS = 0.6
# Before the audit, a batch may be twice as large as all labels so far, or this share of the pool.
EARLY_SHARE = 0.02
FEWEST = 20  # A round with fewer items than this is not worth the wait.
CLEARLY_CHEAPER = 0.8  # A further audit uses up risk, so it must bring the labels down to this share.


@dataclass(frozen=True)
class Plan:
    """The next step. With no `step`, the set is certified, or the items that are out should be enough."""

    step: FinishStep | None
    size: int = 0  # the most items that the next batch needs
    labels_left: int | None = None
    at_random: int = 0  # how many of the items are still to be drawn for the random start
    # The items to hand over are chosen among these. A new audit's draft has the same items.
    among: Items | None = None
    by_draft: bool = False  # whether the labels to check are those of the drafts, and not the latest model's
    new_audit: int = 0  # the expected size of an audit to draw now


def audit_try(snapshot: Snapshot) -> Try:
    """Return the try that a new draft's audit would be."""
    return next_try(snapshot.state, None, f"round {len(snapshot.state.rounds) + 1}", FIRST_SHARE_OF_RISK)


def doubts_about(labels: "pd.Series[str]", guesses: Keyed) -> "pd.Series[float]":
    """Return the probability that each label is wrong, going by a later model's `guesses` for its item."""
    sure, is_same = guesses["confidence"], guesses["value"] == labels.loc[guesses.index]
    return (1 - sure).where(is_same, np.maximum(sure, 1 - sure))


@dataclass(frozen=True)
class Planner:
    """Plans from the latest model's `guesses` for a sample of the items. Without a model there are none.

    With `at_random`, the model's doubts choose no item, which is what its picks are compared with.
    """

    snapshot: Snapshot
    standing: Standing
    guesses: Keyed
    at_random: bool = False

    def plan(self) -> Plan:
        standing, out = self.standing, len(self.standing.unanswered) - len(self._free)
        if standing.certified:
            return Plan(None, labels_left=0)
        if self._free.empty:
            return Plan(None, labels_left=out)
        plan = self._with_audit() or self._without_audit()
        if not standing.audits and (short := self._random_start_lacks) and plan.step:
            size = plan.size if plan.step == FinishStep.TEACH else short
            plan = Plan(FinishStep.TEACH, size, plan.labels_left and max(size, plan.labels_left), short)
        left = None if plan.labels_left is None else max(1, plan.labels_left + out)
        return replace(plan, labels_left=left)

    # What is known

    @cached_property
    def _free(self) -> Items:
        return self.standing.unanswered[self.standing.unanswered["state"] == ItemState.UNLABELED]

    @cached_property
    def _undrafted(self) -> Items:
        return self._free[self._free.index.isin(self.standing.undrafted.index)]

    @cached_property
    def _teachable(self) -> int:
        return int((self._undrafted["lane"] == Lane.TRAIN).sum())

    @property
    def _random_start_lacks(self) -> int:
        pool = self.standing.pool
        drawn = pool["drawn"] & (pool["lane"] == Lane.TRAIN) & (pool["state"] != ItemState.UNLABELED)
        wanted = min(RANDOM_START, int(RANDOM_START_SHARE * len(pool)))
        return max(0, min(wanted - int(drawn.sum()), self._teachable))

    @cached_property
    def _allowed(self) -> int:
        return self.standing.allowed(self.standing.finished + len(self.standing.undrafted))

    def _binned(self, doubts: "pd.Series[float]", items: int) -> Doubts:
        values = np.asarray(doubts, np.float64)
        return Doubts.of(values.mean(keepdims=True) if self.at_random and len(values) else values, items)

    def _model_doubts(self, items: Items) -> Doubts:
        sure = self.guesses.loc[self.guesses.index.isin(items.index), "confidence"]
        return self._binned(1 - sure, len(items))

    def _draft_doubts(self, rows: pd.Index) -> Doubts:
        labels, guesses = self.standing.automatic.loc[rows], self.guesses[self.guesses.index.isin(rows)]
        doubts = doubts_about(labels["value"], guesses) if len(guesses) else 1 - labels["confidence"]
        return self._binned(doubts, len(rows))

    @cached_property
    def _pending(self) -> Items:
        """The audits' items that are out or still to be sent."""
        rows = [audit.pending.index.intersection(own) for audit, own in self.standing.shares]
        return self.standing.pool.loc[[row for each in rows for row in each]]

    @cached_property
    def _unaudited(self) -> pd.Index:
        return self.standing.automatic.index.difference(self._pending.index)

    @cached_property
    def _expected(self) -> tuple[float, float]:
        """The bound on the drafts' mistakes once their audits are answered, and the likely number of them."""
        figures = [_once_answered(audit, len(own)) for audit, own in self.standing.shares]
        return sum(bound for bound, _ in figures), sum(likely for _, likely in figures)

    @cached_property
    def _power(self) -> float:
        """The power of the model's doubts at which they agree with the audits."""
        return self._draft_doubts(self._unaudited).power_for(self._expected[1]) if len(self._unaudited) else 1

    @cached_property
    def _to_check(self) -> tuple[Doubts, float]:
        """The drafts' labels that can be handed over, and the bound once all that is out is answered."""
        is_free = self._unaudited.isin(self._free.index)
        free, out = (self._draft_doubts(self._unaudited[n]) ** self._power for n in (is_free, ~is_free))
        return free, self._expected[0] - out.mistakes

    @cached_property
    def mistakes(self) -> float | None:
        """The likely number of wrong labels, if the model labelled every unanswered item now."""
        undrafted = self._model_doubts(self.standing.undrafted)
        if round(undrafted.size) < len(self.standing.undrafted):
            return None
        pending = 1 - self.standing.automatic.loc[self._pending.index, "confidence"]
        return min(undrafted.mistakes + self._expected[1] + pending.sum(), len(self.standing.unanswered))

    # The ways to finish

    @cached_property
    def _left_without_audit(self) -> float:
        unsent = int((self._pending["state"] == ItemState.UNLABELED).sum())
        return unsent + len(self._undrafted) + labels_to_certify(*self._to_check, self._allowed)

    def _without_audit(self) -> Plan:
        """Go on with the audits that there are. People then label every item that is in no draft."""
        (doubts, bound), left = self._to_check, math.ceil(self._left_without_audit)
        if len(self._undrafted) and not len(self._pending):
            if not self._model_doubts(self._undrafted).size and (left > FEWEST or not self.standing.audits):
                return self._before_audit(self._undrafted, len(self._undrafted), None, teach=True)
            if not self.standing.audits:
                return self._before_audit(self._undrafted, left, left, teach=False)
            return Plan(FinishStep.HAND_OVER, len(self._undrafted), left, among=self._undrafted)

        among = self._free[self._free.index.isin(self._unaudited)]
        if len(self._pending):
            # The audit may turn out better than expected, so only what is surely needed goes out beside it.
            size = int(
                labels_to_certify(
                    doubts, (self._expected[1] + bound) / 2 - doubts.mistakes / 4, self._allowed
                )
            )
            if unsent := int((self._pending["state"] == ItemState.UNLABELED).sum()):
                return Plan(FinishStep.AUDIT, unsent + size, left, among=among, by_draft=True)
        else:
            # A few items too many cost less than a further round.
            excess, is_last = (
                max(0.0, bound - self._allowed),
                len(self._free) == len(self.standing.unanswered),
            )
            size = math.ceil(labels_to_certify(doubts, bound + 0.8 * excess**0.5, self._allowed))
            if is_last:
                return Plan(
                    FinishStep.HAND_OVER,
                    max(size, min(FEWEST, len(among) - self._allowed), 1),
                    left,
                    among=among,
                    by_draft=True,
                )
        if size < FEWEST:
            return Plan(None, labels_left=left)
        return Plan(FinishStep.HAND_OVER, size, left, among=among, by_draft=True)

    def _with_audit(self) -> Plan | None:
        """Plan for a further audit, if that is the cheaper way."""
        dearest = self._left_without_audit
        most = CLEARLY_CHEAPER * dearest - FEWEST if self.standing.audits else dearest
        if len(self._pending) or most < 1:
            return None
        nothing, courses = Doubts.of(np.empty(0), 0), []
        if (doubts := self._model_doubts(self._undrafted)).size:
            courses.append((self._course(doubts, *self._to_check), self._undrafted, doubts))
        elif len(self._undrafted):
            return None  # No model has seen these items, so there is no forecast.
        # One new draft for all items pays if the model has become much better, or an audit has gone badly.
        if len(self._unaudited) and (doubts := self._model_doubts(self._free) ** self._power).size:
            courses.append((self._course(doubts, nothing, 0), self._free, doubts))
        if not courses:
            return None
        course, items, doubts = min(courses, key=lambda each: each[0].labels)
        if course.labels >= most:
            return None
        left = math.ceil(course.labels)
        if course.before < FEWEST:
            return Plan(FinishStep.AUDIT, course.audit, left, among=items, new_audit=course.audit)
        teach = self._learning * doubts.mistakes > TEACHING_PAYS * len(self.snapshot.training_items)
        return self._before_audit(items, course.before, left, teach=teach)

    def _before_audit(self, items: Items, size: int, left: int | None, *, teach: bool) -> Plan:
        """Plan a batch that is small enough for the model to learn from it before the rest is chosen."""
        pool = self.standing.pool
        so_far = int((pool["state"] != ItemState.UNLABELED).sum())
        size = min(size, max(2 * so_far, RANDOM_START, int(EARLY_SHARE * len(pool))))
        if (teach or self.at_random) and self._teachable:
            return Plan(FinishStep.TEACH, min(size, self._teachable), left, among=items)
        return Plan(FinishStep.HAND_OVER, size, left, among=items)

    @property
    def _learning(self) -> float:
        return self.snapshot.state.model.learning if self.snapshot.state.model else 0.0

    def _course(self, to_draft: Doubts, drafted: Doubts, bound: float) -> Course:
        states, risk = self.standing.pool["state"], audit_try(self.snapshot).share * (1 - USUAL_CONFIDENCE)
        skipping = (states == ItemState.SKIPPED).sum() / max(1, (~states.isin(UNANSWERED)).sum())
        labels = len(self.snapshot.training_items)
        prospect = Prospect(to_draft, drafted, bound, self._allowed, risk, skipping, labels, self._learning)
        return prospect.cheapest()


def _once_answered(audit: Audited, items: int) -> tuple[float, float]:
    """Return the audit's bound and its estimate, if its pending items are wrong as often as it was thought.

    `items` is the number of automatic items that the audit answers for.
    """
    drawn, unconfirmed, least = audit.drawn, audit.unconfirmed, audit.draft.least_chance
    doubts = 1 - audit.labels.loc[audit.pending.index, "confidence"]
    bound: float = audit.unfound
    if len(doubts):
        found = np.asarray(unconfirmed.index.map(lambda row: doubts.get(row, 1.0)), np.float64)
        bound = (
            likely_bound(found, np.asarray(unconfirmed, np.float64), least, audit.draft.risk) - audit.found
        )
    # Half a mistake is added, so that an audit which found none is not taken for proof that there are none.
    weights = 1 / drawn["chance"] - 1
    likely = weights[drawn["wrong"]].sum() + (doubts * weights[doubts.index]).sum() + (1 / least - 1) / 2
    bound = min(max(bound, 0.0), items)
    return bound, min(max(likely - audit.found, bound / 5), bound)

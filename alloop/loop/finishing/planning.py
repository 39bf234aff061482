"""Decides what is cheapest next: to teach the model, to audit its labels, or to hand its doubts to people."""

import math
from dataclasses import dataclass, replace

from alloop.defaults import USUAL_CONFIDENCE
from alloop.evaluation.finishing.costs import Course, Doubts, Prospect
from alloop.frames import Items
from alloop.loop.finishing.expecting import Expectation
from alloop.loop.finishing.standing import Standing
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
CLEARLY_CHEAPER = 0.9  # A further audit uses up risk, so it must bring the labels down to this share.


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


@dataclass(frozen=True)
class Planner:
    snapshot: Snapshot
    expected: Expectation

    @property
    def standing(self) -> Standing:
        return self.expected.standing

    def plan(self) -> Plan:
        standing = self.standing
        if standing.needs_review:
            return Plan(FinishStep.REVIEW, standing.incomplete, standing.incomplete)
        # Besides the items that are out, a table's incomplete texts are yet to be answered.
        out = len(standing.unanswered) - len(standing.free) + standing.incomplete - standing.passed_over
        if standing.certified or standing.free.empty:
            return Plan(None, labels_left=0 if standing.certified else out or None)
        plan = self._with_audit() or self._without_audit()
        if not standing.audits and (short := self._random_start_lacks()):
            size = plan.size if plan.step == FinishStep.TEACH else short
            plan = Plan(FinishStep.TEACH, size, plan.labels_left and max(size, plan.labels_left), short)
        return replace(plan, labels_left=None if plan.labels_left is None else max(1, plan.labels_left + out))

    @property
    def _undrafted(self) -> Items:
        """The items that are in no draft, and not out."""
        return _unsent(self.standing.undrafted)

    @property
    def _teachable(self) -> int:
        return int((self._undrafted["lane"] == Lane.TRAIN).sum())

    def _random_start_lacks(self) -> int:
        pool = self.standing.pool
        drawn = pool["drawn"] & (pool["lane"] == Lane.TRAIN) & (pool["state"] != ItemState.UNLABELED)
        # A pool that came nearly labelled may need fewer labels in all.
        needed = len(self.standing.unanswered) - self.standing.allowed_in_all
        wanted = min(RANDOM_START, int(RANDOM_START_SHARE * len(pool)), needed // 2)
        return max(0, min(wanted - int(drawn.sum()), self._teachable))

    def _left_without_audit(self) -> float:
        return len(_unsent(self.standing.pending)) + len(self._undrafted) + self.expected.checks_left

    def _without_audit(self) -> Plan:
        """Go on with the audits that there are. People then label every item that is in no draft."""
        standing, undrafted, left = self.standing, self._undrafted, math.ceil(self._left_without_audit())
        among, size = _unsent(standing.unaudited), math.ceil(self.expected.checks_for_a_batch())
        if unsent := len(_unsent(standing.pending)):
            return Plan(FinishStep.AUDIT, unsent + size, left, among=among, by_draft=True)
        if len(undrafted):
            if not self.expected.model_doubts(undrafted).size and (left > FEWEST or not standing.audits):
                return self._before_audit(undrafted, len(undrafted), None, teach=True)
            if not standing.audits:
                return self._before_audit(undrafted, left, left, teach=False)
            return Plan(FinishStep.HAND_OVER, len(undrafted), left, among=undrafted)
        if len(standing.free) == len(standing.unanswered):  # Nothing is out, so something has to be sent.
            size = max(size, min(FEWEST, len(among) - standing.allowed_in_all), 1)
        elif size < FEWEST:
            return Plan(None, labels_left=left)
        return Plan(FinishStep.HAND_OVER, size, left, among=among, by_draft=True)

    def _with_audit(self) -> Plan | None:
        """Plan for a further audit, if that is the cheaper way."""
        standing, expected, most = self.standing, self.expected, self._left_without_audit()
        most = CLEARLY_CHEAPER * most - FEWEST if standing.audits else most
        if len(_unsent(standing.pending)) or most < 1:
            return None
        courses = []
        if (doubts := expected.model_doubts(self._undrafted)).size:
            courses.append((self._course(doubts, *expected.to_check), self._undrafted, doubts))
        elif len(self._undrafted):
            return None  # No model has seen these items, so there is no forecast.
        # One new draft for all items pays if the model has become much better, or an audit has gone badly.
        is_known = len(standing.unaudited) and standing.pending.empty
        if is_known and (doubts := expected.model_doubts(standing.free) ** expected.power).size:
            courses.append((self._course(doubts, Doubts.none(), 0), standing.free, doubts))
        if not courses:
            return None
        course, items, doubts = min(courses, key=lambda each: each[0].labels)
        if course.labels >= most:
            return None
        left = math.ceil(course.labels)
        if course.before < FEWEST:
            # The number of items drawn varies by chance, and a few left over would cost a further round.
            size = min(len(items), round(1.05 * course.audit + 3 * course.audit**0.5))
            return Plan(FinishStep.AUDIT, size, left, among=items, new_audit=course.audit)
        teach = self._learning * doubts.mistakes > TEACHING_PAYS * len(self.snapshot.training_items)
        return self._before_audit(items, course.before, left, teach=teach)

    def _before_audit(self, items: Items, size: int, left: int | None, *, teach: bool) -> Plan:
        """Plan a batch that is small enough for the model to learn from it before the rest is chosen."""
        pool = self.standing.pool
        so_far = int((pool["state"] != ItemState.UNLABELED).sum())
        size = min(size, max(2 * so_far, RANDOM_START, int(EARLY_SHARE * len(pool))))
        if (teach or self.expected.at_random) and self._teachable:
            return Plan(FinishStep.TEACH, min(size, self._teachable), left, among=items)
        return Plan(FinishStep.HAND_OVER, size, left, among=items)

    @property
    def _learning(self) -> float:
        return self.snapshot.state.model.learning if self.snapshot.state.model else 0.0

    def _course(self, to_draft: Doubts, drafted: Doubts, bound: float) -> Course:
        states, risk = self.standing.pool["state"], audit_try(self.snapshot).share * (1 - USUAL_CONFIDENCE)
        skipping = (states == ItemState.SKIPPED).sum() / max(1, (~states.isin(UNANSWERED)).sum())
        labels = len(self.snapshot.training_items)
        prospect = Prospect(
            to_draft, drafted, bound, self.standing.allowed_in_all, risk, skipping, labels, self._learning
        )
        return prospect.cheapest()


def _unsent(items: Items) -> Items:
    return items[items["state"] == ItemState.UNLABELED]

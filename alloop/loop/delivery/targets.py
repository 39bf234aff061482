"""What `route` aims at: an accuracy, or a share for people. A recall is in recall.py."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from alloop.errors import AlloopError, UsageError
from alloop.evaluation.rare_classes import tell_rare_classes
from alloop.evaluation.routing.decision import (
    Decision,
    Population,
    audit_size,
    decide_accuracy,
    decide_share,
    keep_share,
)
from alloop.evaluation.routing.evidence import Basis, Evidence
from alloop.frames import Scored
from alloop.loop.delivery.grounds import Grounds
from alloop.loop.intake.user_files import UserFile
from alloop.loop.scoring import Scorer, scorer
from alloop.models.base import Model
from alloop.notes.delivery import DeliveryNote
from alloop.results import Routed
from alloop.serving.rule import UNCERTAINTY
from alloop.store.names import Route
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.base import Task
from alloop.wording import count

HOW_TO_AUDIT = "add `--audit`, with `--to FILE` or `--send`"
USUAL_TARGET = 0.95


class Ranking(NamedTuple):
    name: str  # as the routing's rule records it
    score: Scorer
    columns: list[str]  # that it adds to the output


@dataclass(frozen=True)
class Routing:
    """The items that are being routed: a file's, or else the pool's."""

    snapshot: Snapshot
    task: Task
    file: UserFile | None
    answers: Scored  # the model's, with each item's `route`

    def population(self, evidence: Evidence) -> Population | None:
        """The finished data set that a promise is about. A file has none: its promise is a rate."""
        return None if self.file else evidence.population


@dataclass(frozen=True)
class Target(ABC):
    """The methods that are not abstract suit a target whose promise is about accuracy."""

    value: float
    confidence: float
    trust: bool  # whether to take the user's word that the items are like the test set
    option: ClassVar[str]  # that gives the `value` on the command line
    unmet: ClassVar[bool | None] = False  # the decision's `met` while there is no evidence

    def __post_init__(self) -> None:
        if not 0 < self.value < 1:
            raise UsageError(f"`{self.option}` is a share above 0 and below 1, such as 0.95 for 95%.")

    def ranking(self, model: Model, task: Task, strategy: str | None) -> Ranking:
        """Items are left to the model from the lowest score up."""
        return Ranking(strategy or UNCERTAINTY, scorer(model, task, strategy), ["score"] if strategy else [])

    def vetted(self, grounds: Grounds, snapshot: Snapshot, file: UserFile | None) -> Grounds:
        """The grounds, with an obstacle if they cannot support this kind of target."""
        return grounds

    @abstractmethod
    def decide(self, routing: Routing, candidates: Scored, grounds: Grounds) -> Decision:
        """Which `candidates` are automatic, and what that promises. There is at least one."""

    def without_promise(self, candidates: Scored, obstacle: str) -> Decision:
        return Decision.all_to_people(
            len(candidates), [obstacle, "So everything goes to people."], self.unmet
        )

    def audit_size(self, routing: Routing, items: int) -> int:
        """How many of these items an audit draws."""
        return audit_size(items, USUAL_TARGET)

    def audit_offer(self, routing: Routing, decision: Decision, evidence: Evidence, size: int) -> str | None:
        """Offers an audit after the `evidence` has promised nothing, unless it would only say so again."""
        missing = evidence.unanswered
        if evidence.basis == Basis.AUDIT:  # People would skip as many items of a further audit.
            missing = missing[missing["state"] == ItemState.UNLABELED]
        if not (decision.more_test_labels or len(missing) or evidence.removed):
            return None
        if routing.file:
            return may_certify(size)
        # Only an audit gives an exact bound on the mistakes that are left, which lets those be spent.
        return (
            "People's labels count towards the finished data set, so a random audit of about "
            f"{count(size, 'item')} of the rest may still let the model label a part: {HOW_TO_AUDIT}."
        )

    def tell_caveats(self, routing: Routing, decision: Decision, grounds: Grounds) -> None:
        """Says what the promise hides about rare classes, and how items that fit no class were counted."""
        answers, evidence = routing.answers, grounds.evidence
        if decision.auto.any():
            automatic = answers.loc[answers["route"] == Route.AUTO, "predicted"]
            tell_rare_classes(routing.task, grounds.answered, decision.threshold, automatic, evidence.noun)
        misfits = (evidence.unanswered["state"] == ItemState.NO_CLASS).sum()
        DeliveryNote.MISFITS_AS_WRONG.tell_if_any(misfits, noun=evidence.noun)

    def stated_in(self, routed: Routed) -> Routed:
        """The result, with the fields that describe this target."""
        return routed


class Accuracy(Target):
    option = "--target-accuracy"

    def vetted(self, grounds: Grounds, snapshot: Snapshot, file: UserFile | None) -> Grounds:
        # A file, or a project that gave up its test lane for screening, is offered an audit instead.
        needs_tests = (self.trust or not file) and not snapshot.state.screening
        if needs_tests and grounds.evidence.asked.empty and snapshot.test_items.empty:
            raise AlloopError(
                "No test item has a label, and a guarantee rests on those or on an audit. `alloop acquire` "
                f"sends test items with each batch. For an audit, {HOW_TO_AUDIT}. `--human-share` needs "
                "neither."
            )
        return grounds

    def decide(self, routing: Routing, candidates: Scored, grounds: Grounds) -> Decision:
        evidence = grounds.evidence
        return decide_accuracy(
            candidates,
            grounds.calibration,
            len(evidence.asked),
            self.value,
            self.confidence,
            routing.population(evidence),
            evidence.noun,
            evidence.verb,
        )

    def audit_size(self, routing: Routing, items: int) -> int:
        return audit_size(items, self.value)

    def stated_in(self, routed: Routed) -> Routed:
        return replace(routed, target=self.value)


class HumanShare(Target):
    option = "--human-share"
    unmet = None  # A share can always be kept, so it is never said to be met or missed.

    def __post_init__(self) -> None:
        if not 0 <= self.value <= 1:
            raise UsageError(f"`{self.option}` is a share from 0 to 1, such as 0.3 for 30%.")

    def decide(self, routing: Routing, candidates: Scored, grounds: Grounds) -> Decision:
        pool, noun = routing.population(grounds.evidence), grounds.evidence.noun
        return decide_share(candidates, grounds.calibration, self.value, self.confidence, pool, noun)

    def without_promise(self, candidates: Scored, obstacle: str) -> Decision:
        return replace(
            keep_share(candidates, self.value), sentences=[obstacle, "So the accuracy is not known."]
        )


def may_certify(size: int) -> str:
    return f"A random audit of about {count(size, 'item')} may certify it: {HOW_TO_AUDIT}."

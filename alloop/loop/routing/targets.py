"""The targets that `route` can aim at: an accuracy, or a share for people. See also recall.py."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

from alloop.errors import AlloopError, UsageError
from alloop.evaluation.rare_classes import tell_rare_classes
from alloop.evaluation.routing.decision import Certifier, Decision, audit_size, keep_share
from alloop.evaluation.routing.evidence import Basis
from alloop.frames import Scored
from alloop.loop.routing.basis import Routing
from alloop.loop.scoring import Scorer, scorer
from alloop.models.base import Model
from alloop.notes.delivery import DeliveryNote
from alloop.results import Routed
from alloop.serving.rule import UNCERTAINTY
from alloop.store.names import ItemState, Route
from alloop.tasks.base import Task
from alloop.wording import count

HOW_TO_AUDIT = "add `--audit`, with `--to FILE` or `--send`"
USUAL_TARGET = 0.95  # the accuracy that an audit's size is chosen for, if the user names none


@dataclass(frozen=True)
class Target(ABC):
    """What one call of `route` aims at. The default methods suit a target whose promise is about accuracy."""

    value: float
    confidence: float
    option: ClassVar[str]  # the command-line option that gives the `value`
    unmet: ClassVar[bool | None] = False  # the value of `Decision.met` while there is no evidence

    def __post_init__(self) -> None:
        if not 0 < self.value < 1:
            raise UsageError(f"`{self.option}` is a share above 0 and below 1, such as 0.95 for 95%.")

    def ranking(self, model: Model, task: Task, strategy: str | None) -> tuple[str, Scorer]:
        """Return the score's name and its function. The items with the lowest scores become automatic."""
        return strategy or UNCERTAINTY, scorer(model, task, strategy)

    def obstacle(self, routing: Routing) -> str | None:
        """Return the reason why the evidence cannot support a promise of this kind, if there is one."""
        return routing.obstacle

    @abstractmethod
    def decide(self, routing: Routing, candidates: Scored) -> Decision:
        """Decide which `candidates` are automatic, and what that promises. There is at least one."""

    def decide_without_evidence(self, candidates: Scored, obstacle: str) -> Decision:
        sentences = [obstacle, "So everything goes to people."]
        return Decision.all_to_people(len(candidates), sentences, self.unmet)

    def audit_size(self, routing: Routing, items: int) -> int:
        """Return how many items an audit should draw, out of so many `items`."""
        return audit_size(items, USUAL_TARGET)

    def audit_offer(self, routing: Routing, decision: Decision, size: int) -> str | None:
        """Word the offer of an audit after the evidence has fallen short, unless that would fail as well."""
        evidence, missing = routing.evidence, routing.evidence.unanswered
        if evidence.basis == Basis.AUDIT:  # People would skip as many items of a further audit.
            missing = missing[missing["state"] == ItemState.UNLABELED]
        if not (decision.more_test_labels or len(missing) or evidence.removed):
            return None
        if routing.file:
            return may_certify(size)
        # Only an audit bounds the remaining mistakes exactly, so that all that the target allows can be used.
        return (
            "People's labels count towards the finished data set, so a random audit of about "
            f"{count(size, 'item')} of the rest may still let the model label some of it: {HOW_TO_AUDIT}."
        )

    def tell_caveats(self, routing: Routing, decision: Decision) -> None:
        """Tell what the promise hides about rare classes, and how items that fit no class were counted."""
        predictions, evidence = routing.predictions, routing.evidence
        if decision.auto.any():
            automatic = predictions.loc[predictions["route"] == Route.AUTO, "predicted"]
            tell_rare_classes(routing.task, routing.labeled, decision.threshold, automatic, evidence.noun)
        no_class = (evidence.unanswered["state"] == ItemState.NO_CLASS).sum()
        DeliveryNote.NO_CLASS_AS_WRONG.tell_if_any(no_class, noun=evidence.noun)

    def recorded_in(self, routed: Routed) -> Routed:
        """Fill in the fields of the result that describe this target."""
        return routed


class Accuracy(Target):
    option = "--target-accuracy"

    def obstacle(self, routing: Routing) -> str | None:
        # A file, or a project that gave up its test lane for screening, is offered an audit instead.
        needs_tests = (routing.trust or not routing.file) and not routing.snapshot.state.screening
        if needs_tests and routing.evidence.asked.empty and routing.snapshot.test_items.empty:
            raise AlloopError(
                "No test item has a label, and a promise of accuracy needs test labels or an audit. `alloop "
                f"acquire` sends test items with each batch. For an audit, {HOW_TO_AUDIT}. `--human-share` "
                "needs neither."
            )
        return routing.obstacle

    def decide(self, routing: Routing, candidates: Scored) -> Decision:
        evidence = routing.evidence
        awaited = int(evidence.unanswered["state"].isin([ItemState.UNLABELED, ItemState.OUT]).sum())
        certifier = Certifier(
            routing.calibration, self.confidence, routing.population, evidence.noun, evidence.verb, awaited
        )
        return certifier.for_target(candidates, self.value, len(evidence.asked))

    def audit_size(self, routing: Routing, items: int) -> int:
        return audit_size(items, self.value)

    def recorded_in(self, routed: Routed) -> Routed:
        return replace(routed, target=self.value)


class HumanShare(Target):
    option = "--human-share"
    unmet = None  # A share can always be kept, so it is never said to be met or missed.

    def __post_init__(self) -> None:
        if not 0 <= self.value <= 1:
            raise UsageError(f"`{self.option}` is a share from 0 to 1, such as 0.3 for 30%.")

    def decide(self, routing: Routing, candidates: Scored) -> Decision:
        pool, noun = routing.population, routing.evidence.noun
        return Certifier(routing.calibration, self.confidence, pool, noun).for_share(candidates, self.value)

    def decide_without_evidence(self, candidates: Scored, obstacle: str) -> Decision:
        sentences = [obstacle, "So the accuracy is not known."]
        return replace(keep_share(candidates, self.value), sentences=sentences)


def may_certify(size: int) -> str:
    return f"A random audit of about {count(size, 'item')} may certify the result: {HOW_TO_AUDIT}."

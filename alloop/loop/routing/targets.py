"""The targets that `route` can aim at: an accuracy, or a share for people. See also recall.py."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from alloop.errors import AlloopError, UsageError
from alloop.evaluation.rare_classes import tell_rare_classes
from alloop.evaluation.routing.decision import Certifier, Decision, audit_size, keep_share
from alloop.evaluation.routing.evidence import Basis
from alloop.evaluation.routing.guarantee import Calibration
from alloop.frames import Scored
from alloop.loop.open_cells import incomplete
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
    measure: ClassVar[str] = "accuracy"  # what its promise is about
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
    def decide(self, routing: Routing, candidates: Scored, share: float) -> Decision:
        """Decide which `candidates` are automatic, and what that promises with this `share` of the risk.

        There is at least one candidate.
        """

    def aimed_at(self, candidates: Scored) -> str:
        """Return what tells a try at this target from other tries of its kind with the same evidence."""
        return str(self.value)

    def could_promise(self, routing: Routing, candidates: Scored, share: float) -> bool:
        """Say whether a call that promised nothing might have, had the model done better on the evidence."""
        return True

    def with_labels_needed(self, routing: Routing, failure: Decision, share: float) -> Decision:
        """Add to a failure how many more labels a try with this `share` of the risk would need, if known."""
        return failure

    def decide_without_evidence(self, candidates: Scored, obstacle: str) -> Decision:
        sentences = [obstacle, "So everything goes to people."]
        return Decision.all_to_people(len(candidates), sentences, self.unmet)

    def audit_size(self, routing: Routing, growth: float, items: int) -> int:
        """Return how many of so many `items` an audit should draw. `growth` is from `tries.audit_growth`."""
        return audit_size(items, USUAL_TARGET, growth)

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

    def is_left_to_goal(self, routing: Routing) -> bool:
        """Say whether the project's own target accuracy does this job, so that no audit should be offered."""
        return False

    def with_goal(self, routing: Routing, ways: list[str]) -> list[str]:
        """Return these `ways` to a promise, together with what a project's target accuracy can do."""
        return ways

    def tell_caveats(self, routing: Routing, decision: Decision) -> None:
        """Tell what the promise hides about rare classes, and how items that fit no class were counted."""
        predictions, evidence = routing.predictions, routing.evidence
        if decision.auto.any() and not routing.task.questions:  # A table's summary has each question.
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
            ways = [
                f"`alloop acquire` sends test items with each batch. For an audit, {HOW_TO_AUDIT}.",
                "`--human-share` needs neither.",
            ]
            why = "No test item has a label, and a promise of accuracy needs test labels or an audit."
            raise AlloopError(" ".join([why, *self.with_goal(routing, ways)]))
        return routing.obstacle

    def decide(self, routing: Routing, candidates: Scored, share: float) -> Decision:
        return _certifier(routing, self.confidence, share).for_target(candidates, self.value)

    def could_promise(self, routing: Routing, candidates: Scored, share: float) -> bool:
        flawless = replace(routing.calibration, wrong=np.zeros(len(routing.calibration), bool))
        if len(texts := incomplete(routing.task, sample := routing.sample)):  # No model has those right.
            flawless = Calibration.of(sample["score"].to_numpy(), ~sample.index.isin(texts.index))
        certifier = replace(_certifier(routing, self.confidence, share), calibration=flawless)
        return certifier.for_target(candidates, self.value).promises

    def with_labels_needed(self, routing: Routing, failure: Decision, share: float) -> Decision:
        evidence, certifier = routing.evidence, _certifier(routing, self.confidence, share)
        if len(incomplete(routing.task, evidence.sample)):
            return failure  # A forecast would blame the model for the open cells.
        awaited = int(evidence.unanswered["state"].isin([ItemState.UNLABELED, ItemState.OUT]).sum())
        return certifier.with_labels_needed(failure, self.value, len(evidence.asked), awaited)

    def is_left_to_goal(self, routing: Routing) -> bool:
        return not routing.file and routing.task.settings.target_accuracy is not None

    def with_goal(self, routing: Routing, ways: list[str]) -> list[str]:
        if self.is_left_to_goal(routing):
            return [
                "This project has a target accuracy, so `alloop status` says what is left to do. Once the "
                "data set is certified, `export --finished` needs no `route`."
            ]
        goal = (
            f"With `target_accuracy = {self.value}` in alloop.toml, `acquire` and `retrain` finish the pool "
            "by themselves."
        )
        return ways if routing.file else [*ways, goal]

    def audit_size(self, routing: Routing, growth: float, items: int) -> int:
        return audit_size(items, self.value, growth)

    def recorded_in(self, routed: Routed) -> Routed:
        return replace(routed, target=self.value)


class HumanShare(Target):
    option = "--human-share"
    unmet = None  # A share can always be kept, so it is never said to be met or missed.

    def __post_init__(self) -> None:
        if not 0 <= self.value <= 1:
            raise UsageError(f"`{self.option}` is a share from 0 to 1, such as 0.3 for 30%.")

    def decide(self, routing: Routing, candidates: Scored, share: float) -> Decision:
        return _certifier(routing, self.confidence, share).for_share(candidates, self.value)

    def aimed_at(self, candidates: Scored) -> str:
        """Return the threshold, since the same share gives another one once people have labelled more."""
        kept = len(candidates) - round(self.value * len(candidates))
        if kept in (0, len(candidates)):
            return "all" if kept else "none"
        return f"{np.partition(candidates['score'].to_numpy(), kept - 1)[kept - 1]:.4g}"

    def could_promise(self, routing: Routing, candidates: Scored, share: float) -> bool:
        return False  # Whether a share gets a promise does not depend on which predictions are right.

    def decide_without_evidence(self, candidates: Scored, obstacle: str) -> Decision:
        sentences = [obstacle, "So the accuracy is not known."]
        return replace(keep_share(candidates, self.value), sentences=sentences)


def may_certify(size: int) -> str:
    return f"A random audit of about {count(size, 'item')} may certify the result: {HOW_TO_AUDIT}."


def _certifier(routing: Routing, confidence: float, share: float) -> Certifier:
    evidence = routing.evidence
    return Certifier(routing.calibration, confidence, routing.population, evidence.noun, evidence.verb, share)

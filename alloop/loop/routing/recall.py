"""The target of `route --target-recall`: the model may call items negative, if it misses few positives."""

from dataclasses import replace

from alloop.errors import UsageError
from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.evidence import Basis
from alloop.evaluation.routing.recall import Positives, audit_size, decide_recall
from alloop.frames import Content, Scored
from alloop.loop.goals import goal_of
from alloop.loop.routing.basis import Routing
from alloop.loop.routing.targets import Target, may_certify
from alloop.loop.scoring import Scorer, scorer
from alloop.models.base import Model
from alloop.results import Routed
from alloop.serving.rule import POSITIVE, positive_scores
from alloop.store.names import ItemState
from alloop.tasks.base import Task


class Recall(Target):
    option = "--target-recall"
    measure = "recall"

    def ranking(self, model: Model, task: Task, strategy: str | None) -> tuple[str, Scorer]:
        """Rank items by their probability of being positive, whatever score the settings name."""
        if task.positive is None:
            raise UsageError(
                "`--target-recall` needs a positive class, in a task where each item has one class. Set "
                "`positive` in alloop.toml, and run `alloop retrain`."
            )
        goal_of(task).check_classes(model)
        by_uncertainty = scorer(model, task, None)

        def score(items: Content) -> Scored:
            scored = by_uncertainty(items)
            return scored.assign(score=positive_scores(model, items, scored["predicted"]))

        return POSITIVE, score

    def obstacle(self, routing: Routing) -> str | None:
        by_item = routing.file or routing.evidence.basis == Basis.AUDIT
        if routing.obstacle or by_item or routing.snapshot.items["group"].is_unique:
            return routing.obstacle
        return "Recall counts single items, but the test set was drawn as whole groups."

    def decide(self, routing: Routing, candidates: Scored, share: float) -> Decision:
        positive, evidence = routing.task.positive or "", routing.evidence
        found, name = _positives(routing, positive), routing.task.classes.names[positive]
        return decide_recall(
            candidates, found, self.value, self.confidence, share, name, evidence.noun, evidence.verb
        )

    def audit_size(self, routing: Routing, growth: float, items: int) -> int:
        positive = routing.task.positive
        found = 0 if routing.file else int((routing.snapshot.pooled["value"] == positive).sum())
        # The sum of the model's probabilities overestimates the positives that are left, and would make the
        # audit too small. So its predictions are counted instead.
        expected = found + int((routing.predictions["predicted"] == positive).sum())
        return audit_size(items, expected, self.value, growth, finite=not routing.file)

    def audit_offer(self, routing: Routing, decision: Decision, size: int) -> str:
        return may_certify(size)

    def tell_caveats(self, routing: Routing, decision: Decision) -> None:
        """Tell nothing. The usual notes are about mistakes in other classes, which do not lower recall."""

    def recorded_in(self, routed: Routed) -> Routed:
        return replace(routed, target_recall=self.value, threshold=None)


def _positives(routing: Routing, positive: str) -> Positives:
    """Gather the positives of the sample and, when the pool is routed, count those found outside it."""
    evidence, sample, pooled = routing.evidence, routing.sample, routing.snapshot.pooled
    hits = (sample["value"] == positive).to_numpy()
    unknown = (sample["value"].isna() & (sample["state"] != ItemState.NO_CLASS)).to_numpy()
    drawn = Positives(sample["score"].to_numpy(), hits, unknown, evidence.removed)
    if routing.file:
        return drawn
    found = pooled.index[pooled["value"] == positive]
    outside = found.isin(evidence.uncovered) | found.isin(evidence.asked.index)
    return replace(
        drawn,
        others=evidence.population.untested_groups,
        found_among_others=int((~outside).sum()),
        # The bound adds the sample's positives to this count. Subtracting them here also leaves out those of
        # the user's own test file, which are not in the pool.
        found_elsewhere=int(outside.sum() - hits.sum()),
    )

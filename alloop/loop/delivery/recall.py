"""`route --target-recall`: the model may call items negative, as long as it misses few enough positives."""

from dataclasses import replace

from alloop.errors import UsageError
from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.evidence import Basis, Evidence
from alloop.evaluation.routing.recall import Positives, audit_size, decide_recall
from alloop.frames import Content, Scored
from alloop.loop.delivery.grounds import Grounds
from alloop.loop.delivery.targets import Ranking, Routing, Target, may_certify
from alloop.loop.goals import goal_of
from alloop.loop.intake.user_files import UserFile
from alloop.loop.scoring import scorer
from alloop.models.base import Model
from alloop.results import Routed
from alloop.serving.rule import POSITIVE, positive_scores
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.base import Task


class Recall(Target):
    option = "--target-recall"

    def ranking(self, model: Model, task: Task, strategy: str | None) -> Ranking:
        """Ranks items by how likely they are to be of the positive class, whatever the settings say."""
        if task.positive is None:
            raise UsageError(
                "`--target-recall` is for a positive class, where each item has one class. Set `positive` in "
                "alloop.toml, and run `alloop retrain`."
            )
        goal_of(task).check_model(model)
        plain = scorer(model, task, None)

        def score(items: Content) -> Scored:
            scored = plain(items)
            return scored.assign(score=positive_scores(model, items, scored["predicted"]))

        return Ranking(POSITIVE, score, [])

    def vetted(self, grounds: Grounds, snapshot: Snapshot, file: UserFile | None) -> Grounds:
        if (
            file
            or grounds.evidence.basis == Basis.AUDIT
            or snapshot.items["group"].is_unique
            or grounds.obstacle
        ):
            return grounds
        return replace(grounds, obstacle="Recall counts items, and the test set was drawn group by group.")

    def decide(self, routing: Routing, candidates: Scored, grounds: Grounds) -> Decision:
        positive, evidence = routing.task.positive or "", grounds.evidence
        shown = _shown_positives(routing.snapshot, grounds, positive, of_pool=not routing.file)
        name = routing.task.classes.names[positive]
        return decide_recall(
            candidates, shown, self.value, self.confidence, name, evidence.noun, evidence.verb
        )

    def audit_size(self, routing: Routing, items: int) -> int:
        positive = routing.task.positive
        found = 0 if routing.file else int((routing.snapshot.pooled["value"] == positive).sum())
        # The model's own count of those that are left runs high, and would make the audit too small.
        expected = found + int((routing.answers["predicted"] == positive).sum())
        return audit_size(items, expected, self.value, finite=not routing.file)

    def audit_offer(self, routing: Routing, decision: Decision, evidence: Evidence, size: int) -> str:
        return may_certify(size)

    def tell_caveats(self, routing: Routing, decision: Decision, grounds: Grounds) -> None:
        """The usual notes are about mistakes in other classes, which do not lower recall."""

    def stated_in(self, routed: Routed) -> Routed:
        return replace(routed, target_recall=self.value, threshold=None)


def _shown_positives(snapshot: Snapshot, grounds: Grounds, positive: str, *, of_pool: bool) -> Positives:
    evidence, sample = grounds.evidence, grounds.sample
    unknown = sample["value"].isna() & (sample["state"] != ItemState.NO_CLASS)
    drawn = Positives(
        sample["score"].to_numpy(),
        (sample["value"] == positive).to_numpy(),
        unknown.to_numpy(),
        evidence.removed,
    )
    if not of_pool:
        return drawn
    found = snapshot.pooled.index[snapshot.pooled["value"] == positive]
    outside = found.isin(evidence.unspoken_for) | found.isin(evidence.asked.index)
    # The positives of the user's own test file are none of the pool's.
    elsewhere = int(outside.sum()) - int(drawn.positive.sum())
    return replace(
        drawn,
        others=evidence.population.untested_groups,
        found_among_others=int((~outside).sum()),
        found_elsewhere=elsewhere,
    )

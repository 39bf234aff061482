"""`route --target-recall`: its score, and what its evidence shows of the positives."""

from dataclasses import replace

from alloop.errors import UsageError
from alloop.evaluation.routing.recall import Positives
from alloop.frames import Content, Scored
from alloop.loop.delivery.grounds import Grounds
from alloop.loop.goals import goal_of
from alloop.loop.scoring import Scorer, scorer
from alloop.models.base import Model
from alloop.serving.rule import positive_scores
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.base import Task


def positive_scorer(model: Model, task: Task) -> Scorer:
    """Ranks items by how likely they are to be of the positive class."""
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

    return score


def shown_positives(snapshot: Snapshot, grounds: Grounds, positive: str, *, of_pool: bool) -> Positives:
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

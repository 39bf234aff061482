"""Trains a model with the help of suggestions, so that no learner needs to know what a source is.

A self-training classifier gets its own guesses revised by what the sources say. That needs a probability for
each class, and a leave-one-out prediction for each label. Every other model gets the useful suggestions as
further training examples.
"""

from collections.abc import Callable
from functools import partial

import pandas as pd

from alloop.evaluation.sources import answered, rates
from alloop.frames import Examples, among
from alloop.hashing import uniform
from alloop.models.base import Evidence, Model
from alloop.store.names import PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

FEWEST_LABELS, FEWEST_CHECKED = 20, 10
HELD_OUT = 1 / 3
MOST_TAUGHT = 1000


def fit_with_suggestions(
    snapshot: Snapshot,
    task: Task,
    labeled: Examples,
    fit: Callable[[Examples, Evidence], Model],
    takes_evidence: Callable[[int], bool],
) -> Model:
    """Train on the `labeled` items and the suggestions. `fit` and `takes_evidence` are the learner's."""
    from alloop.loop.training.dawid_skene import revised  # loads torch

    evidence = Evidence(snapshot.suggested_sample, partial(revised, snapshot.suggestions))
    if not takes_evidence(len(labeled)):
        labeled = pd.concat([labeled, taught(snapshot, task, labeled, lambda items: fit(items, evidence))])
    return fit(labeled, evidence)


def taught(snapshot: Snapshot, task: Task, labeled: Examples, fit: Callable[[Examples], Model]) -> Examples:
    """Return suggestions to use as examples.

    A source's suggestions are used for the classes on which it is right more often than a model trained on
    the labels alone.
    """
    pool = snapshot.suggested_sample(MOST_TAUGHT + len(labeled))
    pool = pool[~among(pool["key"], labeled["key"])].head(MOST_TAUGHT)
    held = uniform(task.settings.seed, "teaching", labeled["group"]) < HELD_OUT
    if len(labeled) < FEWEST_LABELS or pool.empty or held.all() or not held.any():
        return pool[:0]
    said = fit(labeled[~held]).predict_all(labeled[held])["value"].tolist()
    to_beat, lessons = rates(task.metric.by_class(said, labeled[held])), [pool[:0].assign(lead=0.0)]
    for _, own in snapshot.suggestions.groupby("source"):
        if len(checked := answered(labeled, own)) >= FEWEST_CHECKED:
            own_rates = rates(task.metric.by_class(checked["predicted"].tolist(), checked))
            leads = {each: rate - to_beat[each] for each, rate in own_rates.items() if rate > to_beat[each]}
            items = answered(pool, own)
            values = [task.labels.only(value, leads, task.classes.names) for value in items["predicted"]]
            lessons.append(
                items.assign(value=pd.array(values, "str"), lead=sum(leads.values())).dropna(subset="value")
            )
    best = pd.concat(lessons).sort_values("lead", ascending=False, kind="stable").drop_duplicates("key")
    return best[pool.columns].assign(picked_by=PickedBy.RANDOM)

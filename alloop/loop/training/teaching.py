"""Suggestions as further examples, for a learner that cannot weigh them itself."""

from collections.abc import Callable

import pandas as pd

from alloop.evaluation.sources import answered, rates
from alloop.frames import Examples, among
from alloop.hashing import uniform
from alloop.models.base import Model
from alloop.store.names import PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

FEWEST_LABELS, FEWEST_CHECKED = 20, 10
HELD_OUT = 1 / 3
MOST_TAUGHT = 1000


def taught(snapshot: Snapshot, task: Task, labeled: Examples, fit: Callable[[Examples], Model]) -> Examples:
    """A source teaches the classes on which it is more often right than a model on people's labels alone."""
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

"""Which labels deserve a second look. Only training labels are ever judged by a model."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.folds import folds_of
from alloop.frames import Items, Keyed, Log
from alloop.loop.rounds.likeness import scored_by_likeness
from alloop.loop.trials import Trials
from alloop.models.base import Resources
from alloop.progress import progress
from alloop.store.log import Event, latest_entries, votes
from alloop.store.names import PickedBy
from alloop.store.schema import Mark
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.hints import name_hints
from alloop.tasks.set_values import unknown_of

FOLDS = 5
FEWEST_LABELS = 20
USUAL_SHARE = 0.05


def find_doubts(trials: Trials, resources: Resources, k: int | None, marks: list[Mark]) -> Keyed:
    """Rows of `items` with their `reason` and the model's `prediction`, the most pressing first.

    With a `k`, the list goes on into labels that the model agrees with, unless there are k without a model.
    """
    snapshot = trials.snapshot
    items = _reviewable(snapshot)
    entries = latest_entries(snapshot.log)
    unusable = items["key"].isin(entries.loc[entries["event"].isin([Event.INVALID, Event.REJECT]), "key"])
    found = [
        items[items["state"] == ItemState.TIED].assign(reason=PickedBy.DISPUTED),
        items[unusable & (items["state"] == ItemState.SKIPPED)].assign(reason=PickedBy.UNUSABLE),
        items[items["disputed"] & (items["state"] != ItemState.TIED)].assign(reason=PickedBy.DISPUTED),
    ]
    # All of them, so that no model chooses among test items.
    for mark in [mark for mark in snapshot.state.marks if mark.added][-1:]:
        misfits = (items["state"] == ItemState.NO_CLASS) & items["key"].isin(labeled_before(snapshot, mark))
        found.append(items[misfits].assign(reason=PickedBy.NO_CLASS))
    training = snapshot.training_items
    if len(training) >= FEWEST_LABELS and (k is None or sum(map(len, found)) < k):
        added = [class_id for mark in marks for class_id in mark.added]
        names = _names_without_examples(trials, added)
        judged = out_of_fold(trials, training, [each for each in added if each not in names])
        judged = judged[judged.index.isin(items.index) & ~judged["disputed"]]
        if marks:
            old = judged[judged["key"].isin(labeled_before(snapshot, marks[-1]))]
            found.append(
                _likeliest_of_new_classes(trials, resources, old, names).assign(reason=PickedBy.NEW_CLASS)
            )
        doubtful = judged.sort_values(["support", "key"]).assign(reason=PickedBy.DOUBTFUL)
        found.append(
            doubtful if k else doubtful[doubtful["missed"]].head(round(USUAL_SHARE * len(training)) or 1)
        )
    doubts = pd.concat(found).drop_duplicates("key")
    # A skipped review is offered again, but last, so that it keeps no other item waiting.
    skipped = entries.loc[entries["review"].eq(True) & (entries["event"] == Event.SKIP), "key"]
    doubts = doubts.iloc[np.argsort(doubts["key"].isin(skipped).to_numpy(), kind="stable")]
    return doubts.reindex(columns=["key", "id", "reason", "prediction"])


def _names_without_examples(trials: Trials, class_ids: list[str]) -> dict[str, str]:
    """The name in words, with any description, of each of these classes that no training label has yet."""
    task, values = trials.task, trials.snapshot.training_items["value"].unique()
    taught = {class_id for value in values for class_id in task.labels.classes_of(value)}
    names = {each: name for each, name in task.classes.names.items() if each in set(class_ids) - taught}
    described = task.classes.described(task.settings.annotation.descriptions)
    return name_hints(
        {each: f"{name} {described.get(task.classes.stored_name(each), '')}" for each, name in names.items()}
    )


def _likeliest_of_new_classes(
    trials: Trials, resources: Resources, old: Items, names: dict[str, str]
) -> Items:
    """As many of the `old` labels as a class of the usual size would hold.

    A model cannot find a class that has no example, since it has learned that such items belong to other
    classes. So those are searched for by their `names`.
    """
    searches = (
        scored_by_likeness(trials.snapshot, trials.task, resources, old, words)["score"]
        for words in names.values()
    )
    scores = [old.loc[old["new_class"] > 0, "new_class"], *searches]
    ranks = pd.concat([each.rank(ascending=False) for each in scores], axis=1).min(axis=1)
    return old.loc[ranks.nsmallest(math.ceil(len(old) / len(trials.snapshot.state.classes))).index]


def older_test_labels(snapshot: Snapshot, mark: Mark) -> Keyed:
    """All of them, since any choice among them by a model would flatter that model."""
    test = snapshot.test_items
    test = test[test["key"].isin(labeled_before(snapshot, mark)) & ~test.index.isin(snapshot.waiting.index)]
    return test.assign(reason=PickedBy.OLDER_TEST).reindex(columns=["key", "id", "reason", "prediction"])


def labeled_before(snapshot: Snapshot, mark: Mark) -> pd.Index:
    """The keys of the items on which nobody has answered with the mark's classes on offer."""
    cast = votes(snapshot.log)
    informed = ((cast["at"] >= mark.at) & ~_silent_on(snapshot, cast, mark)).groupby(cast["key"]).any()
    return informed.index[~informed]


def _silent_on(snapshot: Snapshot, entries: Log, mark: Mark) -> NDArray[np.bool_]:
    """Which entries say nothing about the mark's classes, as those from an older form or sheet do."""
    if "unknown" not in entries:
        return np.zeros(len(entries), bool)
    new = {snapshot.state.class_history.merged.get(each, each) for each in mark.added}
    values = entries["value"].fillna("") + entries["unknown"]
    return np.array([bool(new & unknown_of(value)) for value in values], bool)


def _reviewable(snapshot: Snapshot) -> Items:
    """The items that are not under review, and have had no decision since the latest new class."""
    done = votes(snapshot.log).loc[lambda cast: cast["final"]]
    if added := [mark for mark in snapshot.state.marks if mark.added]:
        done = done[(done["recorded_at"] > added[-1].at) & ~_silent_on(snapshot, done, added[-1])]
    return snapshot.items[~snapshot.items["key"].isin([*done["key"], *snapshot.waiting["key"]])]


def out_of_fold(trials: Trials, training: Items, new_classes: list[str]) -> Items:
    """Each label as judged by a model that saw neither it nor its group."""
    folds = folds_of(training, FOLDS, trials.seed)
    parts, classes_of = [], trials.task.labels.classes_of
    with progress("Judging each label by the others", FOLDS) as advance:
        for fold in np.unique(folds):
            model, held = (
                trials.fit(training[folds != fold]),
                trials.snapshot.with_content(training[folds == fold]),
            )
            predicted = model.predict_all(held)
            matches = trials.task.metric.matches(predicted["value"].tolist(), held)
            if (support := model.probabilities(held)) is None:
                support = 0.5 + predicted["confidence"].to_numpy() * (matches - 0.5)
            new_class = np.zeros(len(held))  # the probability of the likeliest one that the label is not
            for value in new_classes:
                if (probs := model.class_probabilities(held, value)) is not None:
                    new_class = np.maximum(
                        new_class, probs * [value not in classes_of(each) for each in held["value"]]
                    )
            parts.append(
                held.assign(
                    prediction=predicted["value"], missed=matches < 0.5, support=support, new_class=new_class
                )
            )
            advance(1)
    return pd.concat(parts)

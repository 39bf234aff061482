"""Finds the labels that deserve a review. A model only ever judges training labels, never test labels."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Items, Keyed, Log
from alloop.loop.open_cells import is_evidence, is_passed_over, to_complete
from alloop.loop.rounds.sending import shuffled
from alloop.loop.rounds.similarity import scored_by_similarity
from alloop.loop.trials import Trials
from alloop.store.log import Event, latest_entries, votes
from alloop.store.names import ItemState, PickedBy
from alloop.store.schema import Mark
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.hints import name_hints
from alloop.tasks.set_values import unknown_of

FOLDS = 5
FEWEST_LABELS = 20
USUAL_SHARE = 0.05


def find_suspects(trials: Trials, k: int | None, marks: list[Mark]) -> Keyed:
    """Return the items to review, the most pressing first, with a `reason` and the model's `prediction`.

    `marks` are the additions of classes that no review has covered yet. With a `k`, the list goes on into
    labels that the model agrees with, and no model is trained if k items are found without one. Nor is
    one trained while a table has open cells to ask about, since those surely need an answer.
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
    # After a new class, all the items that fitted no class are sent, so that no model chooses test items.
    for mark in [mark for mark in snapshot.state.marks if mark.added][-1:]:
        no_class = (items["state"] == ItemState.NO_CLASS) & items["key"].isin(labeled_before(snapshot, mark))
        found.append(items[no_class].assign(reason=PickedBy.NO_CLASS))
    training = snapshot.training_items
    found.append(incomplete := with_open_cells(snapshot, trials.task, evidence=False))
    has_room = is_passed_over(snapshot, incomplete).all() and (k is None or sum(map(len, found)) < k)
    if len(training) >= FEWEST_LABELS and has_room:
        added = [class_id for mark in marks for class_id in mark.added]
        names = _names_without_examples(trials, added)
        judged = out_of_fold(trials, [each for each in added if each not in names])
        judged = judged[judged.index.isin(items.index) & ~judged["disputed"]]
        if marks:
            old = judged[judged["key"].isin(labeled_before(snapshot, marks[-1]))]
            found.append(_likeliest_of_new_classes(trials, old, names).assign(reason=PickedBy.NEW_CLASS))
        suspect = judged.sort_values(["support", "key"]).assign(reason=PickedBy.DOUBTFUL)
        usual = round(USUAL_SHARE * len(training)) or 1
        found.append(suspect if k else suspect[suspect["missed"]].head(usual))
    suspects = pd.concat(found).drop_duplicates("key")
    # A skipped review is offered again, but last, so that it keeps no other item waiting.
    skipped = entries.loc[entries["review"].eq(True) & (entries["event"] == Event.SKIP), "key"]
    suspects = suspects.iloc[np.argsort(suspects["key"].isin(skipped).to_numpy(), kind="stable")]
    return suspects.reindex(columns=["key", "id", "reason", "prediction"])


def with_open_cells(snapshot: Snapshot, task: Task, *, evidence: bool) -> Keyed:
    """Return a table's texts that have open cells, in a random order: those that are `evidence`, or the rest.

    The order is not the pool's own, whose start is the random arm of the curve. Texts that an earlier
    review left incomplete come last.
    """
    texts = to_complete(snapshot, task)
    texts = shuffled(texts[is_evidence(texts) == evidence], task.settings.seed, "open cells")
    texts = texts.iloc[np.argsort(is_passed_over(snapshot, texts).to_numpy(), kind="stable")]
    return texts.assign(reason=PickedBy.OPEN_CELLS).reindex(columns=["key", "id", "reason", "prediction"])


def _names_without_examples(trials: Trials, class_ids: list[str]) -> dict[str, str]:
    """Return the name and description, as words, of each of these classes that has no training label."""
    task, values = trials.task, trials.snapshot.training_items["value"].unique()
    taught = {class_id for value in values for class_id in task.labels.classes_of(value)}
    names = {each: name for each, name in task.classes.names.items() if each in set(class_ids) - taught}
    described = task.classes.described(task.settings.annotation.descriptions)
    return name_hints(
        {each: f"{name} {described.get(task.classes.stored_name(each), '')}" for each, name in names.items()}
    )


def _likeliest_of_new_classes(trials: Trials, old: Items, names: dict[str, str]) -> Items:
    """Return the `old` labels that likeliest belong to a new class, as many as an average class holds.

    A model cannot find a class that has no example, since it has learned that such items belong to other
    classes. So those classes are searched for by their `names`.
    """
    searches = (
        scored_by_similarity(trials.snapshot, trials.task, trials.resources, old, words)["score"]
        for words in names.values()
    )
    scores = [old.loc[old["new_class"] > 0, "new_class"], *searches]
    ranks = pd.concat([each.rank(ascending=False) for each in scores], axis=1).min(axis=1)
    return old.loc[ranks.nsmallest(math.ceil(len(old) / len(trials.snapshot.state.classes))).index]


def older_test_labels(snapshot: Snapshot, mark: Mark) -> Keyed:
    """Return all test items that predate the mark, since a model's choice among them would bias its score."""
    test = snapshot.test_items
    test = test[test["key"].isin(labeled_before(snapshot, mark)) & ~test.index.isin(snapshot.waiting.index)]
    return test.assign(reason=PickedBy.OLDER_TEST).reindex(columns=["key", "id", "reason", "prediction"])


def labeled_before(snapshot: Snapshot, mark: Mark) -> pd.Index:
    """Return the keys of the items that nobody has answered with the mark's classes on offer."""
    cast = votes(snapshot.log)
    informed = ((cast["at"] >= mark.at) & ~_silent_on(snapshot, cast, mark)).groupby(cast["key"]).any()
    return informed.index[~informed]


def _silent_on(snapshot: Snapshot, entries: Log, mark: Mark) -> NDArray[np.bool_]:
    """Say which entries came from an older form or sheet, which did not offer the mark's classes."""
    if "unknown" not in entries:
        return np.zeros(len(entries), bool)
    new = {snapshot.state.class_history.merged.get(each, each) for each in mark.added}
    values = entries["value"].fillna("") + entries["unknown"]
    return np.array([bool(new & unknown_of(value)) for value in values], bool)


def _reviewable(snapshot: Snapshot) -> Items:
    """Return the items that are not under review, and have not been reviewed since the latest new class."""
    done = votes(snapshot.log).loc[lambda cast: cast["final"]]
    if added := [mark for mark in snapshot.state.marks if mark.added]:
        done = done[(done["recorded_at"] > added[-1].at) & ~_silent_on(snapshot, done, added[-1])]
    return snapshot.items[~snapshot.items["key"].isin([*done["key"], *snapshot.waiting["key"]])]


def out_of_fold(trials: Trials, new_classes: list[str]) -> Items:
    """Judge each training label with a model that saw neither it nor its group.

    This adds the model's `prediction`, whether that `missed` the label, and the model's `support` for the
    label. `new_class` is the probability of the likeliest of the `new_classes` that the label does not have.
    """
    parts, task, training = [], trials.task, trials.snapshot.training_items
    for model, held in trials.cross_validate(training, FOLDS, "Judging each label by the others"):
        predicted = model.predict_all(held)
        matches = task.metric.matches(predicted["value"].tolist(), held)
        if (support := model.probabilities(held)) is None:
            support = 0.5 + predicted["confidence"].to_numpy() * (matches - 0.5)
        new_class = np.zeros(len(held))
        for value in new_classes:
            if (probs := model.class_probabilities(held, value)) is not None:
                lacks = [value not in task.labels.classes_of(each) for each in held["value"]]
                new_class = np.maximum(new_class, probs * lacks)
        held = held.assign(prediction=predicted["value"], missed=matches < 0.5)
        parts.append(held.assign(support=support, new_class=new_class))
    return pd.concat(parts)

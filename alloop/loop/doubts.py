"""Which labels deserve a second look. Only training labels are ever judged by a model."""

import numpy as np
import pandas as pd

from alloop.hashing import uniform
from alloop.loop.trials import Trials
from alloop.loop.workspace import Workspace
from alloop.progress import progress
from alloop.store.log import Event, standing, votes
from alloop.store.schema import DISPUTED, DOUBTFUL, NEW_CLASS, OLDER_TEST, UNUSABLE, Mark
from alloop.store.snapshot import ItemState

FOLDS = 5
FEWEST_LABELS = 20
USUAL_SHARE = 0.05


def find_doubts(workspace: Workspace, k: int | None, marks: list[Mark]) -> pd.DataFrame:
    """Rows of `items` with their `reason` and the model's `prediction`, the most pressing first.

    With a `k`, the list goes on into labels that the model agrees with, unless there are k without a model.
    """
    items = _reviewable(workspace)
    entries = standing(workspace.snapshot.log)
    unusable = items["key"].isin(entries.loc[entries["event"] == Event.INVALID, "key"])
    found = [
        items[items["state"] == ItemState.TIED].assign(reason=DISPUTED),
        items[unusable & (items["state"] == ItemState.SKIPPED)].assign(reason=UNUSABLE),
        items[items["disputed"] & (items["state"] != ItemState.TIED)].assign(reason=DISPUTED),
    ]
    training = workspace.training_items()
    if len(training) >= FEWEST_LABELS and (k is None or sum(map(len, found)) < k):
        judged = _out_of_fold(workspace, training, [c for mark in marks for c in mark.added])
        judged = judged[judged.index.isin(items.index) & ~judged["disputed"]]
        if marks:
            # As many as a class of the usual size would hold.
            old = judged[judged["key"].isin(labeled_before(workspace, marks[-1]))]
            size = -(-len(old) // len(workspace.state.classes))
            found.append(old[old["lure"] > 0].nlargest(size, "lure").assign(reason=NEW_CLASS))
        doubtful = judged.sort_values(["support", "key"]).assign(reason=DOUBTFUL)
        found.append(
            doubtful if k else doubtful[doubtful["missed"]].head(round(USUAL_SHARE * len(training)) or 1)
        )
    doubts = pd.concat(found).drop_duplicates("key")
    return doubts.reindex(columns=["key", "id", "reason", "prediction"])


def older_test_labels(workspace: Workspace, mark: Mark) -> pd.DataFrame:
    """All of them, since any choice among them by a model would flatter that model."""
    test = workspace.snapshot.test_items
    test = test[
        test["key"].isin(labeled_before(workspace, mark)) & ~test.index.isin(workspace.snapshot.waiting.index)
    ]
    return test.assign(reason=OLDER_TEST).reindex(columns=["key", "id", "reason", "prediction"])


def labeled_before(workspace: Workspace, mark: Mark) -> pd.Index:
    latest = votes(workspace.snapshot.log).groupby("key")["at"].max()
    return latest.index[latest < mark.at]


def _reviewable(workspace: Workspace) -> pd.DataFrame:
    """The items that are not under review, and have had none since the latest new class."""
    snapshot = workspace.snapshot
    entries = standing(snapshot.log)
    done = pd.concat(
        [
            votes(snapshot.log).loc[lambda cast: cast["final"]],
            entries[entries["review"].eq(True) & (entries["event"] == Event.SKIP)],
        ]
    )
    if added := [mark.at for mark in workspace.state.marks if mark.added]:
        done = done[done["recorded_at"] > added[-1]]
    return snapshot.items[~snapshot.items["key"].isin([*done["key"], *snapshot.waiting["key"]])]


def _out_of_fold(workspace: Workspace, training: pd.DataFrame, new_classes: list[str]) -> pd.DataFrame:
    """Each label as judged by a model that saw neither it nor its group."""
    task, trials = workspace.task, Trials(workspace)
    units = training["group"] if training["group"].nunique() >= FOLDS else training["key"]
    folds = pd.Series(uniform(workspace.settings.seed, "fold", units)).rank(method="dense").to_numpy() % FOLDS
    parts = []
    with progress("Judging each label by the others", FOLDS) as advance:
        for fold in np.unique(folds):
            model, held = trials.fit(training[folds != fold]), workspace.with_content(training[folds == fold])
            predicted = model.predict_all(held)["value"]
            lures = [
                task.support(model, held.assign(value=value)) * (held["value"] != value)
                for value in new_classes
            ]
            parts.append(
                held.assign(
                    prediction=predicted,
                    missed=task.item_scores(predicted.tolist(), held)[task.metric] < 0.5,
                    support=task.support(model, held),
                    lure=np.max(lures, axis=0) if lures else 0.0,
                )
            )
            advance(1)
    return pd.concat(parts)

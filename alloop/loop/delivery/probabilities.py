"""How far the test labels bear out each class's probability."""

import numpy as np

from alloop.evaluation.calibration import calibration_error
from alloop.evaluation.stopping import FEW_TEST_ITEMS
from alloop.loop.goals import goal_of
from alloop.loop.holdout import weights_of_tests
from alloop.models.base import Model
from alloop.serving.probabilities import class_columns
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.set_values import unknown_of
from alloop.wording import count

LEAST_LIKELY = 0.05  # most labels of a set are plainly absent, and would hide any error in the rest


def calibration_note(snapshot: Snapshot, model: Model, task: Task) -> str:
    test = snapshot.with_content(snapshot.test_items)
    if len(test) < FEW_TEST_ITEMS:
        return f"With under {FEW_TEST_ITEMS} test labels, how true the probabilities are is not measured."
    found, weights = class_columns(model, task, test).to_numpy(), weights_of_tests(snapshot)
    had = np.array(
        [[each in task.labels.classes_of(value) for each in task.classes.names] for value in test["value"]]
    )
    judged, what = found == found.max(1, keepdims=True), "the likeliest class's probability is"
    if classes := goal_of(task).yes_or_no_classes():
        columns = np.array([each in classes for each in task.classes.names])
        judged, what = (found >= LEAST_LIKELY) & columns, f"probabilities from {LEAST_LIKELY:.0%} are"
        # An answer from before a class was added does not deny that class.
        judged &= [[each not in unknown_of(value) for each in task.classes.names] for value in test["value"]]
    if not judged.any():
        return "No test item is likely enough to have a class, so the probabilities are not measured."
    error = calibration_error(
        found[judged], had[judged], np.broadcast_to(weights[:, None], found.shape)[judged]
    )
    return (
        f"On {count(len(test), 'test label')}, {what} off by {100 * error:.1f} points on average (the "
        "expected calibration error). Part of that is sampling error."
    )

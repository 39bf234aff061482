"""Measures how well the class probabilities are calibrated on the test labels."""

import numpy as np

from alloop.evaluation.by_class import occurrences
from alloop.evaluation.calibration import calibration_error
from alloop.evaluation.stopping import FEW_TEST_ITEMS
from alloop.loop.goals import goal_of
from alloop.loop.holdout import weights_of_tests
from alloop.models.base import Model
from alloop.notes.delivery import DeliveryNote
from alloop.serving.probabilities import class_columns
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

# Most classes of a set are clearly absent, and counting them would hide the errors in the rest.
LEAST_LIKELY = 0.05


def tell_calibration(snapshot: Snapshot, model: Model, task: Task) -> None:
    test = snapshot.with_content(snapshot.test_items)
    if len(test) < FEW_TEST_ITEMS:
        DeliveryNote.TOO_FEW_TO_CALIBRATE.tell(fewest=FEW_TEST_ITEMS)
        return
    found, weights = class_columns(model, task, test).to_numpy(), weights_of_tests(snapshot)
    had = occurrences(task.classes, test["value"])
    judged, kind = found == found.max(1, keepdims=True), DeliveryNote.TOP_CALIBRATION
    columns = np.isin(list(task.classes.names), goal_of(task).classes)
    if task.labels.is_set or not columns.all():  # Each of these classes is then a question of yes or no.
        judged, kind = (found >= LEAST_LIKELY) & columns, DeliveryNote.CLASS_CALIBRATION
        # An answer from before a class was added says nothing about that class.
        judged &= ~np.isnan(had)
    if not judged.any():
        DeliveryNote.NO_LIKELY_CLASS.tell()
        return
    weights = np.broadcast_to(weights[:, None], found.shape)
    error = calibration_error(found[judged], had[judged] > 0, weights[judged])
    kind.tell(n=len(test), points=100 * error, least=LEAST_LIKELY)

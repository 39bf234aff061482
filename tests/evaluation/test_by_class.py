"""The scores of each class, against a count by hand."""

from dataclasses import astuple

import pandas as pd

from alloop.evaluation.by_class import class_results
from alloop.settings import Settings
from alloop.tasks.classification.task import Classification


def test_class_results_by_hand():
    task = Classification(Settings(), {"1": "a", "2": "b", "3": "c", "4": "d"})
    scored = pd.DataFrame({"value": [*"111111222224"], "predicted": [*"111113211121"], "text": "x"})
    assert [astuple(each)[:6] for each in class_results(task.classes, scored)] == [
        ("b", 5, 1.0, 0.4, 4 / 7, "a"),
        ("a", 6, 5 / 9, 5 / 6, 2 / 3, "c"),
        ("d", 1, None, 0.0, 0.0, "a"),
        ("c", 0, 0.0, None, None, None),
    ]
    assert task.metric.breakdown(scored["predicted"], scored)[0].rows[0] == ["b", "a", 3, "x"]

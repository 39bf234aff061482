"""Trains on a set of labels and predicts the test set, once for each set."""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from alloop.atomic import replacing
from alloop.evaluation.intervals import Scores
from alloop.hashing import derive_seed, digest
from alloop.loop.workspace import Workspace, labels_digest
from alloop.models.base import Model


class Trials:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.test = workspace.with_content(workspace.snapshot.test_items)
        self._conditions = digest(
            version("alloop"), workspace.learner.recipe, workspace.settings.seed, *self.test["key"]
        )

    def weights(self) -> Scores:
        """How much of the pool each test item stands for, since each segment brings its own test share."""
        if self._workspace.state.own_test:
            return np.ones(len(self.test))
        segments, answered = self.test["segment"], self.test["segment"].value_counts()
        sizes = self._workspace.snapshot.items["segment"].value_counts()
        # A segment has its full weight only once its share is answered, or one label could carry the score.
        quotas = enumerate((segment.test_quota for segment in self._workspace.state.segments), 1)
        weights = {n: sizes[n] / max(quota, answered[n]) for n, quota in quotas if n in answered}
        return np.array([weights[segment] for segment in segments], np.float64)

    def fit(self, items: pd.DataFrame) -> Model:
        # In the order of their keys, so that a model depends on which labels it has and on nothing else.
        items = self._workspace.with_content(items.sort_values("key"))
        seed = derive_seed(self._workspace.settings.seed, "train")
        return self._workspace.learner.fit(items, items["value"].tolist(), seed)

    def predictions(self, items: pd.DataFrame, model: Model | None = None) -> list[str]:
        """The test set as a model trained on these items answers it. Pass that model if it is at hand."""
        if model is None:
            with suppress(OSError, ValueError, KeyError, TypeError):
                stored = json.loads(self._path(items).read_bytes())
                if stored["checksum"] == digest(*stored["values"]):
                    return list(stored["values"])
        values: list[str] = (model or self.fit(items)).predict_all(self.test)["value"].tolist()
        self.remember(items, values)
        return values

    def _path(self, items: pd.DataFrame) -> Path:
        return self._workspace.cache / "trials" / f"{digest(self._conditions, labels_digest(items))}.json"

    def remember(self, items: pd.DataFrame, values: list[str]) -> None:
        path = self._path(items)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_text(json.dumps({"checksum": digest(*values), "values": values}))

    def scores(self, items: pd.DataFrame) -> Scores:
        task = self._workspace.task
        return task.item_scores(self.predictions(items), self.test)[task.metric]

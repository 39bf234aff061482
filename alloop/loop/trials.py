"""Trains on a set of labels and scores the model, once for each set."""

import json
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alloop.atomic import replacing
from alloop.evaluation.intervals import Scores
from alloop.evaluation.near_ties import Outcomes
from alloop.hashing import derive_seed, digest
from alloop.loop.holdout import due_and_reserve
from alloop.loop.workspace import Workspace, labels_digest
from alloop.models.base import Model
from alloop.store.schema import GIVEN, TEST
from alloop.store.snapshot import ItemState

MOST_AHEAD = 500
LEAST_PROBABILITY = 1e-12


class Trials:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.test = workspace.with_content(workspace.snapshot.test_items)
        self._conditions = digest(version("alloop"), workspace.learner.recipe, workspace.settings.seed)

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
        known = {} if model else _read(self._path(items))
        if not all(key in known for key in self.test["key"]):
            model = model or self.fit(items)
            known = self.remember(items, model, model.predict_all(self.test)["value"].tolist())
        return [known[key] for key in self.test["key"]]

    def remember(self, items: pd.DataFrame, model: Model, values: list[str]) -> dict[str, str]:
        """Keep its `values` for the test set, and those for the test items to come, which spares a refit."""
        ahead = model.predict_all(self._ahead)["value"]
        known = dict(zip([*self.test["key"], *self._ahead["key"]], [*values, *ahead], strict=True))
        _write(self._path(items), known)
        return known

    @cached_property
    def _ahead(self) -> pd.DataFrame:
        out, (due, _) = self._workspace.snapshot.having(ItemState.OUT, TEST), due_and_reserve(self._workspace)
        return self._workspace.with_content(pd.concat([out, due]).head(MOST_AHEAD))

    def scores(self, items: pd.DataFrame) -> Scores:
        task = self._workspace.task
        return task.item_scores(self.predictions(items), self.test)[task.metric]

    def outcomes(self, items: pd.DataFrame, scored: pd.DataFrame) -> Outcomes:
        """How a model trained on `items` does on the labeled items `scored`."""
        path = self._path(items, *(scored["key"] + scored["value"]))
        if stored := _read(path):
            return Outcomes(**{name: np.array(values, np.float64) for name, values in stored.items()})
        model = self.fit(items)
        outcomes = self.outcomes_of(model, scored, model.predict_all(scored))
        _write(path, {name: values.tolist() for name, values in vars(outcomes).items() if values is not None})
        return outcomes

    def outcomes_of(self, model: Model, scored: pd.DataFrame, predicted: pd.DataFrame) -> Outcomes:
        """`predicted` is what the model's `predict` gives for `scored`."""
        task = self._workspace.task
        scores = task.item_scores(predicted["value"].tolist(), scored)[task.metric]
        if task.class_table is None:  # only a class has a runner-up, and a probability when it is missed
            return Outcomes(scores)
        best = predicted["confidence"].to_numpy()
        runner_up = predicted["uncertainty"].to_numpy() - (1 - best)
        leads = np.log(best / np.clip(runner_up, LEAST_PROBABILITY, best))
        margins, wrong = leads.copy(), scores < 1
        if wrong.any():
            label = np.clip(task.support(model, scored[wrong]), LEAST_PROBABILITY, best[wrong])
            margins[wrong] = np.log(label / best[wrong])
        return Outcomes(scores, leads, margins)

    def _path(self, items: pd.DataFrame, *scored: str) -> Path:
        given = int(items["picked_by"].eq(GIVEN).sum())  # a learner may treat labels from files otherwise
        name = digest(self._conditions, labels_digest(items), given, *scored)
        return self._workspace.cache / "trials" / f"{name}.json"


def _read(path: Path) -> dict[str, Any]:
    """Empty, if it is missing or damaged."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored["checksum"] == digest(json.dumps(stored["values"])):
            return dict(stored["values"])
    return {}


def _write(path: Path, values: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(json.dumps({"checksum": digest(json.dumps(values)), "values": values}))

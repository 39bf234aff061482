"""Trains on a set of labels and scores the model, once for each set."""

import json
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alloop.evaluation.gain.near_ties import Outcomes
from alloop.evaluation.intervals import Resampler
from alloop.frames import Examples, Items, Scored
from alloop.hashing import derive_seed, digest
from alloop.loop.goals import goal_of
from alloop.loop.holdout import due_and_reserve, weights_of_tests
from alloop.loop.training.teaching import fit_with_suggestions
from alloop.models.base import Evidence, Learner, Model
from alloop.models.cache.files import entry_name
from alloop.models.cache.layout import Cache
from alloop.store.names import Lane, PickedBy
from alloop.store.snapshot import ItemState, Snapshot, labels_digest
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

MOST_AHEAD = 500


class Trials:
    def __init__(self, snapshot: Snapshot, task: Task, learner: Learner, cache: Path) -> None:
        self.snapshot, self.task, self.learner = snapshot, task, learner
        self._files = Cache(cache).trials(snapshot.state.uid)
        self.test, self.seed = snapshot.with_content(snapshot.test_items), task.settings.seed
        self._latest: dict[str, Model] = {}  # the curve's last random model is often the estimate's first
        self.before_fit: Callable[[], None] = lambda: None

    @cached_property
    def conditions(self) -> str:
        """All that a fit depends on, besides its labels."""
        return digest(version("alloop"), self.learner.recipe, self.seed, self.snapshot.state.suggested)

    @cached_property
    def weights(self) -> Scores:
        return weights_of_tests(self.snapshot)

    def fit(self, items: Items) -> Model:
        # In the order of their keys, so that a model depends on which labels it has and on nothing else.
        items = self.snapshot.with_content(items.sort_values("key"))
        if self.snapshot.state.suggested:
            return fit_with_suggestions(
                self.snapshot, self.task, items, self._fit, self.learner.takes_evidence
            )
        return self._fit(items)

    def _trial(self, items: Items) -> Model:
        if (name := self._name(items)) not in self._latest:
            self._latest.clear()
            self._latest[name] = self.fit(items)
        return self._latest[name]

    def _fit(self, items: Examples, evidence: Evidence | None = None) -> Model:
        self.before_fit()
        values, seed = items["value"].tolist(), derive_seed(self.seed, "train")
        if evidence:
            return self.learner.fit_with_evidence(items, values, seed, evidence)
        return self.learner.fit(items, values, seed)

    def predictions(self, items: Items, model: Model | None = None) -> list[str]:
        """The test set as a model trained on these items answers it. Pass that model if it is at hand."""
        known = {} if model else self._read(self._name(items))
        keys = self.test["key"].tolist()
        if not all(key in known for key in keys):
            model = model or self._trial(items)
            known = self.remember(items, model, model.predict_all(self.test)["value"].tolist())
        return [known[key] for key in keys]

    def remember(self, items: Items, model: Model, values: list[str]) -> dict[str, str]:
        """Keep its `values` for the test set, and those for the test items to come, which spares a refit."""
        ahead = model.predict_all(self._ahead)["value"]
        known = dict(zip([*self.test["key"], *self._ahead["key"]], [*values, *ahead], strict=True))
        self._write(self._name(items), known)
        return known

    @cached_property
    def _ahead(self) -> Items:
        out, (due, _) = (
            self.snapshot.having(ItemState.OUT, Lane.TEST),
            due_and_reserve(self.snapshot, self.task.settings.data.test_size),
        )
        return self.snapshot.with_content(pd.concat([out, due]).head(MOST_AHEAD))

    def scores(self, items: Items) -> Scores:
        return self.task.metric.counts(self.predictions(items), self.test).contributions(self.weights)

    @property
    def can_score(self) -> bool:
        return self.task.metric.support(self.test) > 0

    def resampler(self, model: Model, test: Scored) -> Resampler:
        """For intervals on the `test` items, which have the model's answers as `predicted`."""
        unseen = goal_of(self.task).unseen_variance(model, test, self.weights)
        seed, support = derive_seed(self.seed, "resample"), self.task.metric.support(test)
        return Resampler(test["group"], self.weights, seed, support, unseen)

    def outcomes(self, items: Items, scored: Examples) -> Outcomes:
        """How a model trained on `items` does on the labeled items `scored`."""
        name = self._name(items, "outcomes", *(scored["key"] + scored["value"]))
        if stored := self._read(name):
            return Outcomes(**{field: np.array(values, np.float64) for field, values in stored.items()})
        outcomes = Outcomes.of(self.task.metric, scored, self._trial(items).likeliest(scored))
        self._write(name, {field: values.tolist() for field, values in vars(outcomes).items()})
        return outcomes

    def _name(self, items: Items, *scored: str) -> str:
        imported = (items["picked_by"] == PickedBy.IMPORT).sum()  # a learner may treat those otherwise
        return entry_name(self.conditions, labels_digest(items), imported, *scored) + ".trial"

    def _read(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self._files.read(name) or "{}"))

    def _write(self, name: str, values: dict[str, Any]) -> None:
        self._files.write(name, json.dumps(values).encode())

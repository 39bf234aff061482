"""Trains on a set of labels and scores the model, once for each set."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alloop.atomic import replacing
from alloop.evaluation.gain.near_ties import Outcomes
from alloop.evaluation.intervals import Resampler
from alloop.frames import Examples, Items, Scored
from alloop.hashing import derive_seed, digest
from alloop.loop.goals import goal_of
from alloop.loop.holdout import due_and_reserve, weights_of_tests
from alloop.loop.leftovers import trials_folder
from alloop.loop.training.teaching import fit_with_suggestions
from alloop.models.base import Evidence, Learner, Model
from alloop.store.names import Lane, PickedBy
from alloop.store.snapshot import ItemState, Snapshot, labels_digest
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

MOST_AHEAD = 500


class Trials:
    def __init__(self, snapshot: Snapshot, task: Task, learner: Learner, cache: Path) -> None:
        self.snapshot, self.task, self.learner, self._cache = snapshot, task, learner, cache
        self.test, self.seed = snapshot.with_content(snapshot.test_items), task.settings.seed
        self._latest: dict[Path, Model] = {}  # the curve's last random model is often the estimate's first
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
        if (path := self._path(items)) not in self._latest:
            self._latest.clear()
            self._latest[path] = self.fit(items)
        return self._latest[path]

    def _fit(self, items: Examples, evidence: Evidence | None = None) -> Model:
        self.before_fit()
        values, seed = items["value"].tolist(), derive_seed(self.seed, "train")
        if evidence:
            return self.learner.fit_with_evidence(items, values, seed, evidence)
        return self.learner.fit(items, values, seed)

    def predictions(self, items: Items, model: Model | None = None) -> list[str]:
        """The test set as a model trained on these items answers it. Pass that model if it is at hand."""
        known = {} if model else _read(self._path(items))
        keys = self.test["key"].tolist()
        if not all(key in known for key in keys):
            model = model or self._trial(items)
            known = self.remember(items, model, model.predict_all(self.test)["value"].tolist())
        return [known[key] for key in keys]

    def remember(self, items: Items, model: Model, values: list[str]) -> dict[str, str]:
        """Keep its `values` for the test set, and those for the test items to come, which spares a refit."""
        ahead = model.predict_all(self._ahead)["value"]
        known = dict(zip([*self.test["key"], *self._ahead["key"]], [*values, *ahead], strict=True))
        _write(self._path(items), known)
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
        path = self._path(items, "outcomes", *(scored["key"] + scored["value"]))
        if stored := _read(path):
            return Outcomes(**{name: np.array(values, np.float64) for name, values in stored.items()})
        outcomes = Outcomes.of(self.task.metric, scored, self._trial(items).likeliest(scored))
        _write(path, {name: values.tolist() for name, values in vars(outcomes).items()})
        return outcomes

    def _path(self, items: Items, *scored: str) -> Path:
        imported = (items["picked_by"] == PickedBy.IMPORT).sum()  # a learner may treat those otherwise
        name = digest(self.conditions, labels_digest(items), imported, *scored)
        return trials_folder(self._cache, self.snapshot.state) / f"{name}.json"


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

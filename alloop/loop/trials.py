"""Runs trials. A trial trains a model on a subset of the labels, and its predictions are cached."""

import json
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alloop.evaluation.folds import folds_of
from alloop.evaluation.gain.near_ties import Outcomes
from alloop.evaluation.intervals import Resampler
from alloop.frames import Examples, Items, Scored
from alloop.hashing import derive_seed, digest
from alloop.loop.goals import goal_of
from alloop.loop.holdout import due_and_reserve, weights_of_tests
from alloop.loop.sources.coverage import ordinary_suggestions, teachable_items, thinned, uneven_sources
from alloop.loop.sources.lookup import Suggestions
from alloop.models.base import Evidence, Learner, Model, Resources
from alloop.models.cache.files import entry_name
from alloop.models.cache.layout import Cache
from alloop.progress import progress
from alloop.store.names import ItemState, Lane, PickedBy
from alloop.store.snapshot import Snapshot, labels_digest
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

if TYPE_CHECKING:
    from alloop.loop.sources.teaching import Teacher

MOST_AHEAD = 500


class Trials:
    """Trains and scores models on the labels of one snapshot of a project."""

    def __init__(self, snapshot: Snapshot, task: Task, learner: Learner, resources: Resources) -> None:
        self.snapshot, self.task, self.learner, self.resources = snapshot, task, learner, resources
        self._files = Cache(resources.cache).trials(snapshot.state.uid)
        self.test, self.seed = snapshot.with_content(snapshot.test_items), task.settings.seed
        # The latest model is kept, since the curve's last random model is often the gain estimate's first.
        self._latest: dict[str, Model] = {}
        self.before_fit: Callable[[], None] = lambda: None

    @cached_property
    def conditions(self) -> str:
        """A digest of all that a fit depends on, besides its labels."""
        suggested = self.snapshot.state.suggested
        return digest(version("alloop"), self.learner.recipe, self.seed, suggested, *self._uneven.items())

    @cached_property
    def _uneven(self) -> dict[str, float]:
        return uneven_sources(self.snapshot, self.test, self.weights)

    def as_scored(self, model: Model) -> Model:
        """Return the model with only those suggestions that the test items have as often as the pool does."""
        if not self._uneven:
            return model
        from alloop.loop.sources.together import using  # This loads torch.

        return using(model, self._thinned)

    @cached_property
    def _thinned(self) -> Suggestions:
        return Suggestions.of(thinned(self.snapshot, self.suggestions, self._uneven, self.seed))

    @cached_property
    def weights(self) -> Scores:
        return weights_of_tests(self.snapshot)

    @cached_property
    def suggestions(self) -> pd.DataFrame:
        """What the models learn from besides the labels. To train with others, set it before any fit."""
        return ordinary_suggestions(self.snapshot)

    def fit(self, items: Items, withheld: Items | None = None) -> Model:
        """Train a new model on these labeled items, and on any suggestions but those for the `withheld`."""
        # The items are sorted by key, so that a model depends on which labels it has and not on their order.
        items = self.snapshot.with_content(items.sort_values("key"))
        if self.suggestions.empty:
            return self._fit(items)
        return self.teacher(withheld).train(items, takes_evidence=self.learner.takes_evidence(len(items)))

    def teacher(self, withheld: Items | None = None) -> "Teacher":
        from alloop.loop.sources.teaching import Teacher  # This loads torch.

        suggestions, items = self._to_teach
        items = items if withheld is None else items[~items.index.isin(withheld.index)]
        return Teacher(self.task, suggestions, items, self.snapshot.with_content, self._fit)

    @cached_property
    def _to_teach(self) -> tuple[Suggestions, Items]:
        """All that the fits share of the suggestions, which is slow to make in a large pool."""
        return Suggestions.of(self.suggestions), teachable_items(self.snapshot, self.suggestions)[["key"]]

    def cross_validate(self, items: Items, folds: int, description: str) -> Iterator[tuple[Model, Examples]]:
        """Split these training items into folds. Yield each fold with a model trained on all other labels."""
        assigned = folds_of(items, folds, self.seed)
        with progress(description, folds) as advance:
            for fold in np.unique(assigned):
                held = self.snapshot.with_content(items[assigned == fold])
                yield self.fit(self.snapshot.training_items.drop(held.index), held), held
                advance(1)

    def _trial(self, items: Items) -> Model:
        if (name := self._name(items)) not in self._latest:
            self._latest.clear()
            self._latest[name] = self.as_scored(self.fit(items))
        return self._latest[name]

    def _fit(self, items: Examples, evidence: Evidence | None = None) -> Model:
        self.before_fit()
        return self.learner.fit(items, items["value"].tolist(), derive_seed(self.seed, "train"), evidence)

    def predictions(self, items: Items) -> list[str]:
        """Return the test predictions of a model trained on these items."""
        known, keys = self._read(self._name(items)), self.test["key"].tolist()
        if not all(key in known for key in keys):
            model = self._trial(items)
            known = self.remember(items, model, model.predict_all(self.test)["value"].tolist())
        return [known[key] for key in keys]

    def remember(self, items: Items, model: Model, values: list[str]) -> dict[str, str]:
        """Cache the model's `values` for the test set, and its predictions for the next test items to come.

        The model then need not be trained again when those items have labels.
        """
        ahead = model.predict_all(self._ahead)["value"]
        known = dict(zip([*self.test["key"], *self._ahead["key"]], [*values, *ahead], strict=True))
        self._write(self._name(items), known)
        return known

    @cached_property
    def _ahead(self) -> Items:
        """The test items that are out or due to be sent."""
        out = self.snapshot.having(ItemState.OUT, Lane.TEST)
        due, _ = due_and_reserve(self.snapshot, self.task.settings.data.test_size)
        return self.snapshot.with_content(pd.concat([out, due]).head(MOST_AHEAD))

    def scores(self, items: Items) -> Scores:
        """Return each test item's contribution to the score of a model trained on these items."""
        return self.task.metric.counts(self.predictions(items), self.test).contributions(self.weights)

    @property
    def can_score(self) -> bool:
        return self.task.metric.support(self.test) > 0

    def resampler(self, model: Model, test: Scored) -> Resampler:
        """Prepare bootstrap intervals on the `test` items, which have the model's answers as `predicted`."""
        unseen = goal_of(self.task).unseen_variance(model, test, self.weights)
        seed, support = derive_seed(self.seed, "resample"), self.task.metric.support(test)
        return Resampler(test["group"], self.weights, seed, support, unseen)

    def outcomes(self, items: Items, scored: Examples) -> Outcomes:
        """Return how a model trained on the `items` does on the labeled items `scored`."""
        name = self._name(items, "outcomes", *(scored["key"] + scored["value"]))
        if stored := self._read(name):
            return Outcomes(**{field: np.array(values, np.float64) for field, values in stored.items()})
        outcomes = Outcomes.of(self.task.metric, scored, self._trial(items).likeliest(scored))
        self._write(name, {field: values.tolist() for field, values in vars(outcomes).items()})
        return outcomes

    def _name(self, items: Items, *scored: str) -> str:
        # A learner may treat imported labels differently.
        imported = (items["picked_by"] == PickedBy.IMPORT).sum()
        return entry_name(self.conditions, labels_digest(items), imported, *scored) + ".trial"

    def _read(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self._files.read(name) or "{}"))

    def _write(self, name: str, values: dict[str, Any]) -> None:
        self._files.write(name, json.dumps(values).encode())

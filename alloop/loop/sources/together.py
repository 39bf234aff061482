"""The model together with the sources. An item without a suggestion is left to the model alone."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Final, TypeVar, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.frames import Content, Examples, Predictions, confidence_columns
from alloop.loop.sources.decisions import Choices, Decisions, table_predictions
from alloop.loop.sources.lookup import Suggestions
from alloop.loop.sources.weights import Weights
from alloop.models.base import Likeliest, Model, Sampler, Samples, sliced
from alloop.models.confidence import ConfidenceMap
from alloop.models.saved import damaged
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores
from alloop.tasks.set_values import unknown_of

# These are in a trained model's folder.
WEIGHTS = "sources.json"
UNTAUGHT: Final = "untaught"

Rows = TypeVar("Rows", Predictions, Scores)


class Weighed(Model):
    """Predicts items that have a suggestion. Without a `base` model, the sources decide among themselves."""

    def __init__(self, task: Task, base: Model | None, weights: Weights, suggestions: Suggestions) -> None:
        self.task, self.base, self.weights = task, base, weights
        self.positive = base.positive if base else task.positive
        self.has_one_class = not task.labels.is_set
        self.suggestions = suggestions.only(weights.sources)
        self.chunk_size = base.chunk_size if base else self.chunk_size

    def _weighed(self, items: Content) -> tuple[Decisions, Scores]:
        answers, confidences = self.suggestions.about(items)
        decisions = Decisions.of(self.task, self.base, items, answers)
        return decisions, self.weights.probabilities(decisions, confidences)

    def predict(self, items: Content) -> Predictions:
        decisions, probs_DK = self._weighed(items)
        return decisions.predictions(probs_DK, self.weights.threshold)

    def likeliest(self, items: Content) -> Likeliest:
        if self.task.labels.is_set:
            return super().likeliest(items)
        decisions, probs_DK = self._weighed(items)
        return cast("Choices", decisions).ranked(probs_DK, self.weights.threshold)

    def probabilities(self, items: Examples) -> Scores:
        decisions, probs_DK = self._weighed(items)
        return decisions.probabilities(probs_DK, items["value"])

    def class_probabilities(self, items: Content, class_id: str) -> Scores:
        return self.every_probability(items, [class_id])[:, 0]

    def every_probability(self, items: Content, classes: Sequence[str]) -> Scores:
        chunks = map(self._weighed, sliced(items, self.chunk_size, "Predicting"))
        return np.concatenate([decisions.by_class(probs_DK, classes) for decisions, probs_DK in chunks])

    def sampler(self, samples: int, seed: int) -> Sampler:
        raise NotImplementedError("A source has no samples. `Together` samples the model.")

    def save(self, folder: Path) -> None:
        (folder / WEIGHTS).write_text(self.weights.model_dump_json() + "\n", encoding="utf-8")


class Together(Model):
    """Sends each item to the `weighed` model if it has a suggestion, and otherwise to the model alone."""

    def __init__(self, weighed: Weighed, alone: Callable[[], Model]) -> None:
        """`alone` is called only when that model is needed, since it may take a further fit."""
        self.weighed, self._alone, base = weighed, alone, weighed.base
        self.chunk_size, self.positive = weighed.chunk_size, weighed.positive
        # Before there are labels, a spread of items is the better first batch, unless a class is sought.
        self.can_pick = base.can_pick if base else bool(self.positive) and self.alone.can_pick
        self.passage_classes = base.passage_classes if base else ()

    @classmethod
    def load(
        cls, folder: Path, load: Callable[[Path], Model], task: Task, suggestions: pd.DataFrame
    ) -> Model:
        """Load what `save` wrote. `load` is the learner's."""
        alone = load(folder)
        try:
            weights = Weights.model_validate_json((folder / WEIGHTS).read_bytes())
        except (OSError, ValueError):
            raise damaged(folder) from None
        base = load(folder / UNTAUGHT) if weights.base == UNTAUGHT else alone if weights.base else None
        return cls(Weighed(task, base, weights, Suggestions.of(suggestions)), lambda: alone)

    def save(self, folder: Path) -> None:
        self.alone.save(folder)
        base = self.weighed.base
        self.weighed.weights.base = "alone" if base is self.alone else UNTAUGHT if base else None
        self.weighed.save(folder)
        if base and base is not self.alone:
            base.save(folder / UNTAUGHT)

    @property
    def alone(self) -> Model:
        return self._alone()

    @property
    def confidence_map(self) -> ConfidenceMap:
        """The map for the items that have a suggestion. The model `alone` has its own."""
        return self.weighed.confidence_map

    @confidence_map.setter
    def confidence_map(self, value: ConfidenceMap) -> None:
        self.weighed.confidence_map = value

    def _each(self, items: Content, work: Callable[[Model, Content], Rows]) -> Rows:
        """Let each model work on its own items, and return the rows in the items' order."""
        covered = self.weighed.suggestions.cover(items)
        if not covered.any():
            return work(self.alone, items)
        if covered.all():
            return work(self.weighed, items)
        first, second = work(self.weighed, items[covered]), work(self.alone, items[~covered])
        order = np.argsort(np.argsort(~covered, kind="stable"))
        if isinstance(first, pd.DataFrame):
            return pd.concat([first, second]).iloc[order]
        return np.concatenate([first, second])[order]

    def _if_offered(self, items: Content, work: Callable[[Model, Content], Scores | None]) -> Scores | None:
        """Work like `_each`, but return None if the task's model has no such probabilities.

        They mean nothing for that task, and whether an item has a suggestion must not change that.
        """
        if work(self.weighed.base or self.alone, items[:1]) is None:
            return None
        return self._each(items, cast("Callable[[Model, Content], Scores]", work))

    def predict(self, items: Content) -> Predictions:
        return self._whole(items, lambda model, own: model.predict(own))

    def predict_all(self, items: Content) -> Predictions:
        return self._whole(items, lambda model, own: model.predict_all(own))

    def _whole(self, items: Content, predict: Callable[[Model, Content], Predictions]) -> Predictions:
        """Predict the items. Where the sources decide alone, the model answers their open cells."""
        predicted = self._each(items, predict)
        if self.weighed.base or not self.weighed.task.questions:
            return predicted
        if not (is_open := predicted["value"].map(unknown_of).to_numpy(bool)).any():
            return predicted
        own, values = predict(self.alone, items[is_open]), predicted["value"].to_numpy(object, copy=True)
        values[is_open] = [*map(self.weighed.task.labels.completed, values[is_open], own["value"])]
        by_cell = predicted[confidence_columns(predicted)].copy()
        by_cell[is_open] = by_cell[is_open].fillna(own)
        return table_predictions(values.tolist(), by_cell)

    def likeliest(self, items: Content) -> Likeliest:
        def ranks(model: Model, own: Content) -> Predictions:
            return pd.concat([*map(pd.DataFrame, model.likeliest(own))], axis=1, keys=Likeliest._fields)

        # One model may list fewer answers than the other. Its list is filled up with its prediction.
        both = self._each(items, ranks)
        values, probs = (pd.DataFrame(both[name]).to_numpy() for name in Likeliest._fields)
        return Likeliest(np.where(pd.isna(values), values[:, :1], values), np.nan_to_num(probs.astype(float)))

    def probabilities(self, items: Examples) -> Scores | None:
        return self._if_offered(items, lambda model, own: model.probabilities(own))

    def class_probabilities(self, items: Content, class_id: str) -> Scores | None:
        return self._if_offered(items, lambda model, own: model.class_probabilities(own, class_id))

    def every_probability(self, items: Content, classes: Sequence[str]) -> Scores | None:
        return self._if_offered(items, lambda model, own: model.every_probability(own, classes))

    def calibrated_probabilities(self, items: Content, classes: Sequence[str]) -> Scores | None:
        return self._if_offered(items, lambda model, own: model.calibrated_probabilities(own, classes))

    def deciding_passages(self, items: Content, values: Sequence[str]) -> list[list[tuple[int, int]]]:
        return (self.weighed.base or self.alone).deciding_passages(items, values)

    def merge_classes(self, merged: Mapping[str, str]) -> None:
        for model in {self.alone, self.weighed.base or self.alone}:
            model.merge_classes(merged)
        self.positive = self.weighed.positive = self.alone.positive

    def sampler(self, samples: int, seed: int) -> Sampler:
        """Sample the model. The sources have a say only in the probability of the positive class."""
        sample, positive = (self.weighed.base or self.alone).sampler(samples, seed), self.positive
        if not positive:
            return sample

        def with_sources(items: Content) -> Samples:
            found = sample(items)
            probs, relevance = found.positive().clone(), found.relevance().clone()
            if (covered := self.weighed.suggestions.cover(items)).any():
                weighed = torch.from_numpy(self.weighed.class_probabilities(items[covered], positive))
                probs[torch.from_numpy(covered)] = relevance[torch.from_numpy(covered)] = weighed
            return replace(
                found, extras={**found.extras, "positive": lambda: probs, "relevance": lambda: relevance}
            )

        return with_sources

    def mean_logits(self) -> Callable[[Content], Tensor] | None:
        return self.weighed.base.mean_logits() if self.weighed.base else None


def using(model: Model, suggestions: Suggestions) -> Model:
    """Return the same model, with these suggestions to go by in place of its own."""
    if not isinstance(model, Together):
        return model
    weighed = copy(model.weighed)
    weighed.suggestions = suggestions.only(weighed.weights.sources)
    return Together(weighed, lambda: model.alone)


def without(model: Model, sources: Sequence[str]) -> Model:
    """Return the same model, which then ignores these sources."""
    if not (sources and isinstance(model, Together)):
        return model
    own = model.weighed.suggestions
    return using(model, own.only(name for name in own.by_source if name not in sources))

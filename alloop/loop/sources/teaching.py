"""Trains a model with suggestions: it weighs the sources, and then teaches the model their joint answers.

Weighing needs each label's prediction by a model that has not seen it. A self-training classifier has those
for free, and is taught within the same fit. Any other model is cross-validated, and then fitted again with
the joint answers as further examples.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.evaluation.folds import folds_of
from alloop.evaluation.sources import DRAWN, OWN_CHOICE, misjudged_by_own_labels
from alloop.frames import Content, Examples, Keyed, among
from alloop.loop.sources.decisions import Choices, Decisions
from alloop.loop.sources.lookup import Suggestions
from alloop.loop.sources.together import Together, Weighed
from alloop.loop.sources.weights import Checked, Weights, fit_weights
from alloop.models.base import Evidence, Guesses, Likeliest, Model
from alloop.store.names import PickedBy
from alloop.tasks.base import Task

FOLDS = 3
FEWEST_LABELS = 2 * FOLDS  # With fewer, no model has a say about an item that has a suggestion.
ENOUGH_CHECKED, MOST_CHECKED = 200, 3000  # No further fold is fitted once enough labels have been predicted.
MOST_TAUGHT = 1000
LEAST_LEAD = 0.02  # The joint answers are taught only if they beat the model's own by this much.

Fit = Callable[[Examples, Evidence | None], Model]


@dataclass
class Teacher:
    """Trains one model. It sees only training labels."""

    task: Task
    suggestions: Suggestions
    teachable: Keyed  # the items whose joint answers may be taught, in the random order
    with_content: Callable[[Keyed], Content]
    fit: Fit  # the learner's

    def train(self, labeled: Examples, *, takes_evidence: bool) -> Model:
        """Return the model together with the sources, or alone if the labels show that none of them helps."""
        if self._can_teach_a_model(labeled):
            return self._self_trained(labeled) if takes_evidence else self._cross_validated(labeled)
        if not (weighed := self.without_model(labeled)).weights.sources:
            return self.fit(labeled, None)
        return Together(weighed, cache(lambda: self._taught(labeled, weighed)))

    def _can_teach_a_model(self, labeled: Examples) -> bool:
        """Return whether a model of these labels alone could tell one answer from another.

        If all labels are alike, such a model is right about each, and no source could be seen to beat it.
        """
        values, positive = {*labeled["value"].unique()}, self.task.positive
        return len(labeled) >= FEWEST_LABELS and len(values) > 1 and (not positive or positive in values)

    def without_model(self, labeled: Examples) -> Weighed:
        """Weigh the sources against each other alone."""
        checked = self._checked(
            None, labeled[self._to_weigh(labeled) & self.suggestions.cover(labeled)].head(MOST_CHECKED)
        )
        return Weighed(self.task, None, self._weights([checked]), self.suggestions)

    def _to_weigh(self, labeled: Examples) -> NDArray[np.bool_]:
        """Mark the labels that the sources are weighed by.

        Those without a suggestion count too. They show what is usual, which a rule for one class must beat.
        """
        # If the labels are all alike, such as some known positives, the user's were chosen for their answer.
        all_alike = labeled["value"].nunique() == 1
        is_biased = all_alike or misjudged_by_own_labels(
            self.task, self.suggestions.table_for(labeled), labeled
        )
        return ~labeled["picked_by"].isin(OWN_CHOICE if is_biased else []).to_numpy()

    def _weights(self, checked: list[Checked], unlabeled: Callable[[], Decisions] | None = None) -> Weights:
        return fit_weights(
            checked, [*self.task.classes.names], self.suggestions.scales, unlabeled and cache(unlabeled)
        )

    def _decisions(self, own: Model | Likeliest | None, items: Content) -> Decisions:
        answers = self.suggestions.about(items)[0]
        if isinstance(own, Likeliest):
            return Choices(self.task, own, items, answers)
        return Decisions.of(self.task, own if len(items) else None, items, answers)

    def _checked(self, own: Model | Likeliest | None, items: Examples) -> Checked:
        picked = ~items["picked_by"].isin([*OWN_CHOICE, *DRAWN]).to_numpy()
        return Checked(self._decisions(own, items), self.suggestions.about(items)[1], picked)

    def _self_trained(self, labeled: Examples) -> Model:
        found: list[Weights] = []

        def revise(guesses: Guesses) -> Tensor:
            items = guesses.labeled[kept := self._to_weigh(guesses.labeled)]
            left_out = _listed(guesses.classes, guesses.left_out[torch.from_numpy(kept)])
            unlabeled = partial(self._decisions, _listed(guesses.classes, guesses.logits), guesses.unlabeled)
            found.append(weights := self._weights([self._checked(left_out, items)], unlabeled))
            return self._revised(guesses, weights)

        model = self.fit(labeled, Evidence(lambda size: self.with_content(self.teachable.head(size)), revise))
        [weights] = found
        if not weights.sources:
            return model
        return Together(Weighed(self.task, model, weights, self.suggestions), lambda: model)

    def _revised(self, guesses: Guesses, weights: Weights) -> Tensor:
        """Return the logits of the unlabeled items, given what the sources say about them."""
        suggestions, logits = self.suggestions.only(weights.sources), guesses.logits.clone()
        may_be_taught = guesses.unlabeled.index.isin(self.teachable.index)
        if (covered := suggestions.cover(guesses.unlabeled) & may_be_taught).any():
            items, rows = guesses.unlabeled[covered], torch.from_numpy(covered)
            answers, confidences = suggestions.about(items)
            decisions = Choices(self.task, _listed(guesses.classes, logits[rows]), items, answers)
            probs = weights.probabilities(decisions, confidences)[:, : len(guesses.classes)]
            logits[rows] = torch.from_numpy(probs).log().to(logits)
        return logits

    def _cross_validated(self, labeled: Examples) -> Model:
        base, kept, covered = (
            self.fit(labeled, None),
            self._to_weigh(labeled),
            self.suggestions.cover(labeled),
        )
        folds, checked, enough = (
            folds_of(labeled, FOLDS, self.task.settings.seed),
            list[Checked](),
            ENOUGH_CHECKED,
        )
        for fold in np.unique(folds[kept & covered]):
            model, held = (
                self.fit(labeled[folds != fold], None),
                labeled[(folds == fold) & kept].head(MOST_CHECKED),
            )
            checked.append(self._checked(model, held))
            if (enough := enough - self.suggestions.cover(held).sum()) <= 0:
                break

        def unlabeled() -> Decisions:
            return self._decisions(base, self.with_content(self._to_teach(labeled, self.suggestions)))

        weights = self._weights(checked or [self._checked(None, labeled[:0])], unlabeled)
        if not weights.sources:
            return base
        weighed = Weighed(self.task, base, weights, self.suggestions)
        if (
            not checked
            or self._lead(weights, checked) < LEAST_LEAD
            or self._to_teach(labeled, weighed.suggestions).empty
        ):
            return Together(weighed, lambda: base)
        # The taught model has memorised its examples, and would be far too sure of them. So the items that
        # have a suggestion stay with the untaught model.
        return Together(weighed, cache(lambda: self._taught(labeled, weighed)))

    def _lead(self, weights: Weights, checked: list[Checked]) -> float:
        """Return how much higher the held-out labels score with the sources than without any."""
        alone = [each.unprompted() for each in checked]
        without = fit_weights(alone, [*self.task.classes.names], {})
        leads = [each.score(weights) - own.score(without) for each, own in zip(checked, alone, strict=True)]
        return float(np.mean(leads))

    def _to_teach(self, labeled: Examples, suggestions: Suggestions) -> Keyed:
        pool = self.teachable.head(MOST_TAUGHT + len(labeled))
        return pool[~among(pool["key"], labeled["key"]) & suggestions.cover(pool)].head(MOST_TAUGHT)

    def _taught(self, labeled: Examples, weighed: Weighed) -> Model:
        """Fit the labels together with the joint answers for some other items."""
        pool = self.with_content(self._to_teach(labeled, weighed.suggestions))
        lessons = pool.assign(value=weighed.predict_all(pool)["value"], picked_by=PickedBy.RANDOM)
        return self.fit(pd.concat([labeled, lessons]), None)


def _listed(classes: list[str], logits: Tensor) -> Likeliest:
    return Likeliest(np.tile(np.array(classes, object), (len(logits), 1)), logits.double().softmax(1).numpy())

"""Trains the multi-label model, and sets its threshold and calibration."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from alloop.frames import Content, Examples, Items
from alloop.models.base import Evidence
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from alloop.models.neural.recipe import fixed_schedule
from alloop.models.neural.word_learner import WordLearner
from alloop.models.neural.word_model import WordDescription
from alloop.models.neural.word_states import Words
from alloop.notes.training import TrainingNote
from alloop.tasks.hints import name_hints
from alloop.tasks.multilabel.model import LabelModel
from alloop.tasks.set_values import parts_of, unknown_of

# Chosen on validation splits: see docs/results-sets.md.
RECIPE = fixed_schedule(epochs=10, batch_size=32, feature_rate=1e-4, head_rate=2e-3, fewest_steps=150)
USUAL_THRESHOLD = -0.6  # on a class's logit, until there are enough labels to tune it
HELD_OUT, FEWEST_HELD_OUT, MOST_FITTED = 0.25, 25, 2000
FEWEST_LABELS = 20  # if this many labels all have a class, the model always predicts at least one


class LabelLearner(WordLearner):
    default_encoder, usual_recipe = DEFAULT_TRANSFORMER, RECIPE
    model_class = LabelModel

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> LabelModel:
        labeled = pd.DataFrame({"text": items["text"].tolist(), "value": list(values)})
        model = self._fit(labeled, seed)
        shuffled = labeled.sample(frac=1, random_state=seed).head(MOST_FITTED)
        if (held := round(HELD_OUT * len(shuffled))) >= FEWEST_HELD_OUT:
            _calibrate(model.description, self._fit(shuffled[held:], seed), shuffled[:held])
        return model

    def _fit(self, labeled: Examples, seed: int) -> LabelModel:
        """Train on the labels, with each class's name as one more example of that class."""
        hints, values = name_hints(self.classes), labeled["value"].tolist()
        texts = pd.DataFrame({"text": [*labeled["text"], *hints.values()]})
        model = super().fit(texts, [*values, *hints], seed)
        assert isinstance(model, LabelModel)
        description = model.description
        description.unseen = sorted(
            set.intersection(*({*parts_of(v), *unknown_of(v)} for v in values))
            & set().union(*map(unknown_of, values))
        )
        description.always_answers = len(values) >= FEWEST_LABELS and all(map(parts_of, values))
        description.threshold = USUAL_THRESHOLD
        return model

    def embed(self, items: Content) -> Tensor:
        """Embed each text as the mean of its words' states, since the classes are about its meaning."""
        reader = self.encoder
        if reader.encoder is None or not reader.encoder.depth:  # There is no frozen layer to read.
            return super().embed(items)

        def means(texts: list[Words]) -> list[Tensor]:
            return [own.mean(0) for own in reader.states(texts, None).split([*map(len, texts)])]

        means_NF = torch.stack(reader.each(items["text"].tolist(), means)).cpu()
        return normalize(means_NF - means_NF.mean(0))

    def tell_about_labels(self, training: Items) -> None:
        unknown = Counter(each for value in training["value"] for each in unknown_of(value))
        for each, labels in unknown.items():
            TrainingNote.LABELS_BEFORE_CLASS.tell(n=labels, name=self.classes[each])


def _calibrate(description: WordDescription, model: LabelModel, held: Examples) -> None:
    """Set the threshold with the best micro F1 and fit Platt scaling, on labels that `model` never saw."""
    from sklearn.linear_model import LogisticRegression

    logits_NC = torch.stack(model.each(held, lambda texts: model.network.logits(texts).unbind())).cpu()
    targets_NC = torch.stack([model.target(model.network.reader.read(""), value) for value in held["value"]])
    gold, known_NC = float(targets_NC.nansum()), ~targets_NC.isnan()

    def penalised_f1(threshold: float) -> float:
        chosen_NC = model.chosen(logits_NC, threshold) & known_NC
        f1 = 2 * float(targets_NC[chosen_NC].sum()) / max(1.0, float(chosen_NC.sum()) + gold)
        return f1 - 5 * (threshold - USUAL_THRESHOLD) ** 2 / max(1.0, gold)

    description.threshold = float(max(np.linspace(-3, 2, 51).tolist(), key=penalised_f1))
    if 0 < gold < known_NC.sum():
        scaling = LogisticRegression().fit(logits_NC[known_NC][:, None], targets_NC[known_NC])
        description.calibration = max(0.1, float(scaling.coef_[0, 0])), float(scaling.intercept_[0])

"""Trains the multi-label model, and sets its threshold and calibration."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from alloop.frames import Content, Examples, Items
from alloop.models.base import Evidence
from alloop.models.device import seeding
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from alloop.models.neural.recipe import fixed_schedule
from alloop.models.neural.word_learner import WordLearner
from alloop.models.neural.word_model import WordDescription
from alloop.models.neural.word_states import Words
from alloop.models.passages.learning import has_long_texts, learn_passages
from alloop.models.passages.model import PassageModel
from alloop.notes.training import TrainingNote
from alloop.tasks.hints import name_hints
from alloop.tasks.multilabel.model import LabelModel, labels_of
from alloop.tasks.multilabel.passage_model import PassageLabelModel, load_label_model, passage_encoder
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
        passages = self._learn_passages(labeled)
        on_passages = passages.head.columns.tolist() if passages else []
        if passages and len(on_passages) == len(self.classes):
            # The words would have nothing to decide, and they take minutes to train on long texts.
            return PassageLabelModel(self._untrained(labeled), passages, self.settings.model)
        model = self._fit(labeled, seed)
        shuffled = labeled.sample(frac=1, random_state=seed).head(MOST_FITTED)
        if (held := round(HELD_OUT * len(shuffled))) >= FEWEST_HELD_OUT:
            _calibrate(model.description, self._fit(shuffled[held:], seed), shuffled[:held], on_passages)
        if not passages:
            return model
        # The words see only some of the classes, so they cannot tell whether a text has none at all.
        model.description.always_answers = False
        slope, intercept = model.description.calibration
        rescaled = replace(passages, head=passages.head.scaled(1 / slope, -intercept / slope))
        return PassageLabelModel(model, rescaled, self.settings.model)

    def load(self, folder: Path) -> LabelModel:
        return load_label_model(folder, self.encoders, self.settings.model)

    def _learn_passages(self, labeled: Examples) -> PassageModel | None:
        texts, values = labeled["text"].tolist(), labeled["value"].tolist()
        if len(set(values)) < 2 or not has_long_texts(texts):
            return None
        encoder, labels = (
            passage_encoder(self.encoder.spec, self.encoders),
            labels_of(values, [*self.classes]),
        )
        learned = learn_passages(encoder, texts, labels.numpy(), exclusive=False)
        return learned.model if learned else None

    def _untrained(self, labeled: Examples) -> LabelModel:
        with seeding(0):
            model = LabelModel(self.encoder, self.description(), self.settings.model)
        _describe(model.description, labeled["value"].tolist())
        return model

    def _fit(self, labeled: Examples, seed: int) -> LabelModel:
        """Train on the labels, with each class's name as one more example of that class."""
        hints, values = name_hints(self.classes), labeled["value"].tolist()
        texts = pd.DataFrame({"text": [*labeled["text"], *hints.values()]})
        model = super().fit(texts, [*values, *hints], seed)
        assert isinstance(model, LabelModel)
        _describe(model.description, values)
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


def _describe(description: WordDescription, values: list[str]) -> None:
    """Record what the labels say about the answers that a model may give."""
    description.unseen = sorted(
        set.intersection(*({*parts_of(v), *unknown_of(v)} for v in values))
        & set().union(*map(unknown_of, values))
    )
    description.always_answers = len(values) >= FEWEST_LABELS and all(map(parts_of, values))
    description.threshold = USUAL_THRESHOLD


def _calibrate(description: WordDescription, model: LabelModel, held: Examples, ignored: list[int]) -> None:
    """Set the threshold with the best micro F1 and fit Platt scaling, on labels that `model` never saw.

    The `ignored` columns are those of the classes that a passage head predicts.
    """
    from sklearn.linear_model import LogisticRegression

    logits_NC, targets_NC = model.logits(held), labels_of(held["value"].tolist(), model.classes)
    targets_NC[:, ignored] = torch.nan
    gold, known_NC = float(targets_NC.nansum()), ~targets_NC.isnan()

    def penalised_f1(threshold: float) -> float:
        chosen_NC = model.chosen(logits_NC, threshold) & known_NC
        f1 = 2 * float(targets_NC[chosen_NC].sum()) / max(1.0, float(chosen_NC.sum()) + gold)
        return f1 - 5 * (threshold - USUAL_THRESHOLD) ** 2 / max(1.0, gold)

    description.threshold = float(max(np.linspace(-3, 2, 51).tolist(), key=penalised_f1))
    if 0 < gold < known_NC.sum():
        scaling = LogisticRegression().fit(logits_NC[known_NC][:, None], targets_NC[known_NC])
        description.calibration = max(0.1, float(scaling.coef_[0, 0])), float(scaling.intercept_[0])

"""Trains the default classifier: a frozen encoder under a Bayesian linear head."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from alloop.errors import AlloopError
from alloop.frames import Content, Examples, Items
from alloop.hashing import digest
from alloop.models.base import Evidence, Guesses, Labeled, Model
from alloop.models.by_name import from_papers
from alloop.models.encoders.paired import SECOND
from alloop.models.linear import ridge
from alloop.models.linear.distillation import distilled, shared_ngrams
from alloop.models.linear.expansion import Expansion
from alloop.models.passages.learning import Learned, has_long_texts, learn_passages
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.base import ClassLearner
from alloop.tasks.classification.learner.frozen_model import Description, FrozenClassifier
from alloop.tasks.classification.learner.frozen_weights import Picking, SelfInfluence, Weights
from alloop.tasks.classification.learner.heads import (
    POOL_SAMPLE,
    Fit,
    Head,
    PoolSample,
    RidgeHead,
    TrainingRows,
)
from alloop.tasks.classification.learner.passage_model import PassageClassifier, combined, needs_whole_texts
from alloop.tasks.classification.learner.positive_head import PositiveHead
from alloop.tasks.classification.learner.positive_model import PositiveClassifier
from alloop.tasks.classification.learner.self_training import self_trained, with_items_to_guess
from alloop.tasks.combinations import CLASSIFIER_TRAINING, refuse

KEPT_LABELED = 5000  # how many labelled items are kept for the strategies that compare an item with them


class FrozenLearner(ClassLearner):
    @cached_property
    def _head(self) -> Head:
        refuse(CLASSIFIER_TRAINING, self.settings, AlloopError)
        pool = PoolSample(self.resources.pool_sample(POOL_SAMPLE), self._frozen_encoder)
        kind = _head_class(self.settings.model, self.positive)
        return kind(self.settings.model, self.classes, self.positive, pool)

    @property
    def fits_in_seconds(self) -> bool:
        return self.settings.model.head != "dropout" and self.settings.model.bayes == "dropout"

    @property
    def recipe(self) -> str:
        head, pool = self._head, self._head.pool
        method = type(head).__name__, head.dropout, head.positive
        return digest(method, pool.encoder.spec, self.classes, *pool.items["key"])

    def takes_evidence(self, labels: int) -> bool:
        return self._head.leaves_one_out and labels + len(self.classes) <= ridge.EXACT_ROWS

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> Model:
        head, encoder = self._head, self._frozen_encoder
        evidence = evidence if self.takes_evidence(len(items)) else None
        shuffled = items.assign(value=list(values)).iloc[np.random.default_rng(seed).permutation(len(items))]
        rows = head.rows(shuffled)
        passages = self._learn_passages(shuffled, rows.classes)
        if passages and evidence:
            evidence = replace(evidence, revise=partial(_revise_with_passages, passages, evidence))
        # Self-training reads thousands of whole texts, which is wasted where passages decide everything.
        if evidence or not passages or needs_whole_texts(len(rows.classes), passages.model.head.columns):
            rows = with_items_to_guess(rows, head, evidence)

        encoded = encoder.encode(rows.texts)
        expansion = Expansion.fit(encoded, head.pool.idf, rows.landmarks).with_ngrams(rows.pool_ngrams)
        features = expansion(encoded)

        fit = self_trained(head.fit(rows, expansion, features, seed), rows, evidence)

        description = Description(
            encoder=encoder.spec,
            values=rows.classes,
            labeled_classes=rows.labeled_classes,
            dropout=head.dropout,
            positive=head.positive,
            threshold=0.5 if passages else fit.threshold or 0.5,
        )
        kept = slice(len(rows.hints), min(len(rows.targets), len(rows.hints) + KEPT_LABELED))
        vectors, sparse = None if encoded.vectors is None else encoded.vectors[kept], features.sparse[kept]

        def labeled() -> Labeled:  # This is lazy, because the many fits for a curve never need it.
            return Labeled(expansion.compact(vectors, sparse), rows.targets[kept].cpu())

        weights = _weights(fit, rows, expansion, encoded.vectors)
        kind = PositiveClassifier if self.positive else FrozenClassifier
        whole = kind(encoder, weights, description, self.settings.model, labeled)
        return PassageClassifier(whole, passages.model, self.settings.model) if passages else whole

    def _learn_passages(self, labeled: Examples, classes: list[str]) -> Learned | None:
        """Look for classes that rest on a passage. A pair's class rests on how its two texts relate."""
        texts = labeled["text"].tolist()
        if SECOND in labeled or labeled["value"].nunique() < 2 or not has_long_texts(texts):
            return None
        labels = labeled[["value"]].to_numpy(object) == np.array(classes, object)
        return learn_passages(self._frozen_encoder, texts, labels.astype(np.float32), exclusive=True)

    def tell_about_labels(self, training: Items) -> None:
        if self.positive:
            self._head.tell_about_labels(training)
        else:
            super().tell_about_labels(training)


def _head_class(settings: ModelSettings, positive: str | None) -> type[Head]:
    if positive:
        return PositiveHead
    if settings.bayes == "backprop":
        return cast("type[Head]", from_papers("bayes=backprop, head"))
    return cast("type[Head]", from_papers("head=dropout")) if settings.head == "dropout" else RidgeHead


def _revise_with_passages(passages: Learned, evidence: Evidence, guesses: Guesses) -> Tensor:
    """Weigh the evidence against the model that will predict, and not against its part for whole texts."""
    model, columns = passages.model, passages.model.head.columns
    held_out = torch.stack([passages.held_out[text] for text in guesses.labeled["text"]])
    left_out = combined(guesses.left_out, held_out, columns)
    logits = combined(guesses.logits, model.logits(guesses.unlabeled["text"].tolist()), columns)
    return evidence.revise(replace(guesses, left_out=left_out, logits=logits))


def _weights(fit: Fit, rows: TrainingRows, expansion: Expansion, vectors: Tensor | None) -> Weights:
    """Distil the head that predicts, and record what the unlabeled rows added to their own logits."""
    hints, labeled = len(rows.hints), len(rows.targets)
    kept = shared_ngrams(fit.features.sparse, hints) | np.isin(expansion.ngrams.numpy(), rows.pool_ngrams)
    predicting, exported, fitted = distilled(fit.predicting, expansion, vectors, fit.features, hints, kept)
    picking = Picking(
        expansion.with_first(len(fit.picking.dense)), fit.picking, fit.sigma, ranking=fit.ranking
    )
    if fit.predicting_influence is None or rows.unlabeled.empty:
        return Weights(predicting, None, picking)
    texts, exported, corrected = rows.texts[labeled:], exported[labeled:], fitted[labeled:]
    corrected[: len(fit.predicting_influence)] -= fit.predicting_influence
    if fit.threshold is None:  # so the highest logit decides the class
        corrected = _agreeing_with_export(exported, corrected)
    if fit.picking_influence is not None:
        picking = replace(picking, influence=SelfInfluence.of(texts, fit.picking_influence))
    if fit.ranking_influence is not None:
        picking = replace(picking, ranking_influence=SelfInfluence.of(texts, fit.ranking_influence))
    return Weights(predicting, SelfInfluence.of(texts, exported - corrected), picking)


def _agreeing_with_export(exported: Tensor, corrected: Tensor) -> Tensor:
    """Raise the class that an exported model would predict to just above the top `corrected` logit.

    The project and its export then predict the same class for every item. Where the correction would have
    changed the class, the project's confidence is low.
    """
    return corrected.scatter(1, exported.argmax(1, keepdim=True), corrected.amax(1, keepdim=True) + 1e-3)

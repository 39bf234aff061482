"""Trains the classifier for a `positive` class, on the default's frozen features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from alloop.frames import Content, Items, among
from alloop.hashing import digest
from alloop.models.base import Labeled, Model, Resources
from alloop.models.device import current_device
from alloop.models.encoders.paired import SECOND, texts_of
from alloop.models.linear import ridge
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.head import Features, LinearHead
from alloop.models.linear.one_vs_rest import Kernel, Topics, fit_one_vs_rest
from alloop.models.linear.predicting import distilled, shared_ngrams
from alloop.models.text.ngrams import tf_idf
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from alloop.tasks.classification.learner.frozen_model import Description
from alloop.tasks.classification.learner.frozen_weights import Picking, SelfInfluence, Weights
from alloop.tasks.classification.learner.positive_model import PositiveClassifier
from alloop.tasks.hints import name_hints

PRESUMED_NEGATIVE = 100  # unlabeled items, which stand for the many that look nothing like a positive
TOPIC_SAMPLE = 3000
MOST_POSITIVES, MOST_NEGATIVES = 2000, 2500  # that an exact solution has time for


class PositiveLearner(FrozenLearner):
    def __init__(
        self, settings: ModelSettings, resources: Resources, classes: Mapping[str, str], positive: str
    ) -> None:
        super().__init__(settings, resources, classes)
        self._positive = positive

    @property
    def recipe(self) -> str:
        return digest(super().recipe, self._positive)

    @cached_property
    def _topics(self) -> Topics:
        if self._idf is None:
            return Topics(np.zeros(0, np.int64), torch.zeros(0, 1))
        texts = texts_of(self._pool_sample).head(TOPIC_SAMPLE).tolist()
        return Topics.of(tf_idf(self._encoder().count_ngrams(texts), self._idf))

    def weighs_suggestions(self, labels: int) -> bool:
        return False

    def fit(self, items: Content, values: Sequence[str], seed: int) -> Model:
        rows = pd.DataFrame({"text": texts_of(items).tolist(), "value": list(values)}, dtype="str")
        rows = rows.iloc[np.random.default_rng(seed).permutation(len(rows))]
        own = rows["value"] == self._positive
        rest, found = rows[~own].head(MOST_NEGATIVES), rows[own].head(MOST_POSITIVES)
        others = [each for each in self._classes if each != self._positive]
        # A name such as "relevant" would mislead, so names only tell the other classes apart.
        hints = (
            name_hints({each: self._classes[each] for each in others})
            if len(others) > 1 and SECOND not in items
            else {}
        )
        pool = texts_of(self._pool_sample)
        presumed = pool[~among(pool, rows["text"])].head(PRESUMED_NEGATIVE).tolist()
        texts = [*hints.values(), *rest["text"], *found["text"], *presumed]

        encoder = self._encoder()
        encoded = encoder.encode(texts)
        expansion = Expansion.fit(encoded, self._idf, len(texts))
        buckets = np.union1d(expansion.ngrams.numpy(), self._topics.buckets)
        expansion = replace(expansion, ngrams=torch.from_numpy(buckets))
        features, device = expansion(encoded), current_device()
        columns = {value: column for column, value in enumerate([self._positive, *others])}
        targets = torch.tensor([columns[value] for value in [*hints, *rest["value"], *found["value"]]])
        dense, sparse = (
            torch.zeros(part.shape[1], len(columns), device=device) for part in vars(features).values()
        )
        head, threshold = LinearHead(dense, sparse, torch.zeros(len(columns), device=device)), 0.5
        own_odds = torch.zeros(len(presumed), len(columns), device=device)
        can_tell = 0 < len(found) < len(texts) - len(hints)
        if can_tell:
            kernel = Kernel(_part(features, slice(len(hints), None)), buckets, self._topics)
            fitted = fit_one_vs_rest(kernel.matrix, (targets[len(hints) :] == 0).to(device))
            _place(kernel.head(fitted), head, len(hints), slice(0, 1))
            threshold, own_odds[:, 0] = fitted.threshold, fitted.influence
        else:
            head.bias[0] = 5 if len(found) else -5
        if len(others) > 1 and (negatives := len(hints) + len(rest)):
            problem = (_part(features, slice(negatives)), targets[:negatives].to(device) - 1)
            _place(ridge.Ridge(*problem, len(others), len(hints)).supervised(), head, 0, slice(1, None))

        description = Description(
            encoder=encoder.spec,
            fingerprint=encoder.fingerprint,
            values=list(columns),
            labeled_classes=max(2, len(set(values))) if can_tell else 1,
            positive=self._positive,
            threshold=threshold,
        )
        kept = slice(len(hints), len(targets))
        vectors = None if encoded.vectors is None else encoded.vectors[kept]

        def labeled() -> Labeled:
            return Labeled(expansion.compact(vectors, features.sparse[kept]), targets[kept])

        # The log odds are fitted on all rows and the pool's topics, and the other classes on their own rows.
        shared = shared_ngrams(features.sparse, len(hints)) | np.isin(buckets, self._topics.buckets)
        among_others = shared_ngrams(features.sparse[: len(hints) + len(rest)], len(hints))
        teacher = replace(head, sparse=head.sparse.clone())
        teacher.sparse[torch.from_numpy(~among_others), 1:] = 0
        predicting, exported, fair = distilled(
            teacher, expansion, encoded.vectors, features, len(hints), shared
        )
        on_predicting, on_picking = (
            SelfInfluence.of(presumed, logits) if presumed else None
            for logits in (own_odds + (exported - fair)[len(targets) :], own_odds)
        )
        weights = Weights(predicting, on_predicting, Picking(expansion, head, influence=on_picking))
        return PositiveClassifier(encoder, weights, description, self._settings, labeled)

    def training_notes(self, training: Items) -> list[str]:
        name, found = self._classes[self._positive], int((training["value"] == self._positive).sum())
        if not found:
            return [
                f"No training label is {name!r} yet, so the model cannot look for it. `alloop search` can."
            ]
        if found > MOST_POSITIVES or len(training) - found > MOST_NEGATIVES:
            return [
                f"With a `positive` class, the model learns from a random {MOST_POSITIVES:,} labels of it "
                "and "
                f"{MOST_NEGATIVES:,} others at most. Without that setting it learns from all."
            ]
        return []


def _part(features: Features, rows: slice) -> Features:
    """Some rows, with only those as landmarks."""
    return Features(features.dense[rows, rows], features.sparse[rows])


def _place(part: LinearHead, whole: LinearHead, first_landmark: int, columns: slice) -> None:
    whole.dense[first_landmark : first_landmark + len(part.dense), columns] = part.dense
    whole.sparse[:, columns], whole.bias[columns] = part.sparse, part.bias

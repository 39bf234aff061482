"""Fits the head for a `positive` class.

The first column holds that class's log odds, and the other columns distinguish the remaining classes.
Beside it, a head of one column ranks the items for screening.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from alloop.frames import Examples, Items
from alloop.models.encoders.paired import SECOND, texts_of
from alloop.models.linear.distillation import shared_ngrams
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.head import Features, LinearHead
from alloop.models.linear.one_vs_rest import Kernel, Topics, fit_one_vs_rest
from alloop.models.linear.ridge import Ridge
from alloop.models.text.ngrams import tf_idf
from alloop.notes.training import TrainingNote
from alloop.tasks.classification.learner.heads import Fit, Head, TrainingRows
from alloop.tasks.hints import name_hints

# How many unlabeled items are trained on as negatives. They represent the many items that look nothing like a
# positive.
PRESUMED_NEGATIVE = 100
TOPIC_SAMPLE = 3000
MOST_POSITIVES, MOST_NEGATIVES = 2000, 2500  # these limits keep the exact solution fast


class PositiveHead(Head):
    positive: str

    @cached_property
    def _topics(self) -> Topics:
        if self.pool.idf is None:
            return Topics(np.zeros(0, np.int64), torch.zeros(0, 1))
        texts = texts_of(self.pool.items).head(TOPIC_SAMPLE).tolist()
        return Topics.of(tf_idf(self.pool.encoder.count_ngrams(texts), self.pool.idf))

    def rows(self, labeled: Examples) -> TrainingRows:
        """Put the negatives before the positives, and add unlabeled rows that are presumed negative."""
        is_positive = labeled["value"] == self.positive
        rest, found = labeled[~is_positive].head(MOST_NEGATIVES), labeled[is_positive].head(MOST_POSITIVES)
        presumed = self.pool.without(texts_of(labeled).tolist()).head(PRESUMED_NEGATIVE)
        others = {class_id: name for class_id, name in self.classes.items() if class_id != self.positive}
        # A name such as "relevant" would mislead, so hints are used only among the other classes.
        hints = name_hints(others) if len(others) > 1 and SECOND not in labeled else {}
        has_both_sides = len(found) > 0 and len(rest) + len(presumed) > 0
        return TrainingRows(
            classes=[self.positive, *others],
            hints=hints,
            labeled=pd.concat([rest, found]),
            unlabeled=presumed,
            landmarks=len(hints) + len(rest) + len(found) + len(presumed),
            labeled_classes=max(2, labeled["value"].nunique()) if has_both_sides else 1,
            pool_ngrams=self._topics.buckets,
        )

    def fit(self, rows: TrainingRows, expansion: Expansion, features: Features, seed: int) -> Fit:
        hints, columns, is_positive = len(rows.hints), len(rows.classes), rows.targets == 0
        zeros = features.dense.new_zeros
        head = LinearHead(
            zeros(features.dense.shape[1], columns), zeros(features.sparse.shape[1], columns), zeros(columns)
        )
        threshold, influence = 0.5, zeros(len(rows.unlabeled), columns)
        ranking, ranking_influence = None, None
        if rows.labeled_classes > 1:
            kernel = Kernel(_part(features, slice(hints, None)), expansion.ngrams.numpy(), self._topics)
            fitted = fit_one_vs_rest(kernel.matrix, is_positive[hints:])
            _place(kernel.head(fitted.predicting), head, hints, slice(0, 1))
            threshold, influence[:, 0] = fitted.threshold, fitted.predicting.influence
            ranking = LinearHead(zeros(len(head.dense), 1), zeros(len(head.sparse), 1), zeros(1))
            _place(kernel.head(fitted.ranking), ranking, hints, slice(0, 1))
            ranking_influence = fitted.ranking.influence[:, None]
        else:
            head.bias[0] = 5 if is_positive.any() else -5
        negatives = int((~is_positive).sum())
        if columns > 2 and negatives:
            others = Ridge(
                _part(features, slice(negatives)), rows.targets[:negatives] - 1, columns - 1, hints
            )
            _place(others.supervised(), head, 0, slice(1, None))

        # The other classes are fitted on the negatives alone, so an export has only their shared n-grams.
        predicting = replace(head, sparse=head.sparse.clone())
        predicting.sparse[torch.from_numpy(~shared_ngrams(features.sparse[:negatives], hints)), 1:] = 0
        return Fit(
            head,
            predicting,
            features,
            threshold=threshold,
            picking_influence=influence,
            predicting_influence=influence,
            ranking=ranking,
            ranking_influence=ranking_influence,
        )

    def tell_about_labels(self, training: Items) -> None:
        if not (found := int((training["value"] == self.positive).sum())):
            TrainingNote.NO_POSITIVE_LABEL.tell(name=self.classes[self.positive])
        elif found > MOST_POSITIVES or len(training) - found > MOST_NEGATIVES:
            TrainingNote.LABELS_SAMPLED.tell(positives=MOST_POSITIVES, negatives=MOST_NEGATIVES)


def _part(features: Features, rows: slice) -> Features:
    """Return the features of some rows, with only those rows as landmarks."""
    return Features(features.dense[rows, rows], features.sparse[rows])


def _place(part: LinearHead, whole: LinearHead, first_landmark: int, columns: slice) -> None:
    """Copy the weights of `part` into some columns of `whole`."""
    whole.dense[first_landmark : first_landmark + len(part.dense), columns] = part.dense
    whole.sparse[:, columns], whole.bias[columns] = part.sparse, part.bias

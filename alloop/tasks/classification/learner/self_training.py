"""Self-training: a head guesses the classes of unlabeled items, and is fitted again with its guesses.

The guesses move the decision boundaries into the gaps between the pool's clusters.
"""

from dataclasses import replace

import pandas as pd

from alloop.frames import among
from alloop.models.base import Evidence, Guesses
from alloop.models.encoders.paired import texts_of
from alloop.models.linear import ridge
from alloop.models.linear.distillation import lone_ngrams
from alloop.tasks.classification.learner.heads import POOL_SAMPLE, Fit, Head, TrainingRows

GUESSED_ITEMS = 2000
FEWEST_GUESSED = 50


def with_items_to_guess(rows: TrainingRows, head: Head, evidence: Evidence | None) -> TrainingRows:
    """Add the unlabeled rows: a random sample of the pool, and then items that the `evidence` covers."""
    if not head.self_trains or len(rows.texts) > ridge.EXACT_ROWS:
        return rows
    items = head.pool.without(rows.texts).head(GUESSED_ITEMS)
    if evidence:
        more = evidence.sample(POOL_SAMPLE)
        more = more[~among(texts_of(more), rows.texts) & ~among(more["key"], items["key"])]
        items = pd.concat([items, more.head(GUESSED_ITEMS)])
    if len(items) < FEWEST_GUESSED:
        return rows
    return replace(rows, unlabeled=items, landmarks=rows.landmarks + len(items[: head.guessed_landmarks]))


def self_trained(fit: Fit, rows: TrainingRows, evidence: Evidence | None) -> Fit:
    """Fit the predicting head again, with guesses for the unlabeled rows.

    The picking head stays fitted on the labels alone, so that its own guesses do not lower its uncertainty.
    """
    if fit.refit is None:
        return fit
    features, hints, labeled = fit.features, len(rows.hints), len(rows.targets)
    logits = fit.picking.logits(features)[labeled:]
    if evidence and fit.left_out is not None:
        guesses = Guesses(
            rows.classes, rows.labeled, fit.left_out[hints:].cpu(), rows.unlabeled, logits.cpu()
        )
        logits = evidence.revise(guesses).to(logits.device)
    if rows.unlabeled.empty:
        return fit
    lone = lone_ngrams(features.sparse, hints, labeled)
    predicting, influence = fit.refit(logits, lone)
    return Fit(
        replace(fit.picking, dense=fit.picking.dense[:labeled]),  # Unlabeled landmarks have no weight in it.
        predicting,
        replace(features, sparse=features.sparse - lone),
        predicting_influence=influence,
    )

"""Learns from people's labels how much the model and each source count.

This is stacking (Wolpert, 1992) with a conditional logit. A candidate's logit is the model's log probability
times a slope, plus a weight for each source that agrees with it, plus a term for what that source tends to
confuse. All the weights are fitted at once, so sources that repeat each other's mistakes share one say. Each
weight has a Gaussian prior, which decides while the labels are few.

In a table, the slope and each source's weight are the sum of one that all questions share and one for each
question. So a question with few labels is weighed like the others. In shapes, D counts decisions, K
candidates and F features.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, FiniteFloat, NonNegativeInt, model_validator
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logit, softmax

from alloop.loop.sources.decisions import NOTHING, OTHER, SPAN, Decisions, Vote
from alloop.loop.sources.lookup import Confidences, Scales
from alloop.tasks.metric import Scores


class Prior(NamedTuple):
    mean: float
    spread: float

    def times(self, factor: float) -> "Prior":
        return Prior(self.mean * factor, self.spread * factor)


class Standing(NamedTuple):
    """What a source's accuracy says about its weights, before those are fitted."""

    worth: float  # the weight of agreeing with it, if it were the only source and erred at random
    say: float  # the factor on all its priors, which is 1 for an only source


# These were chosen on several sets. See docs/results-suggestions.md.
MODEL = Prior(0.8, 0.3)
MODEL_ON_PICKS = Prior(0, 0.3)  # A picked item was hard for an earlier model, and may mislead this one too.
BIAS, ANY_ANSWER, CONFUSION = Prior(0, 0.3), Prior(0, 0.7), Prior(0, 0.7)
OVERLAP, SURENESS = Prior(0.5, 1), Prior(1, 1.5)
AGREEMENT_SPREAD = 0.7
MODEL_BY_QUESTION, AGREEMENT_BY_QUESTION = Prior(0, 0.2), Prior(0, 1)  # how far a table's questions differ
LEAST_MERIT = 0.1  # Beside the best source, any other keeps this much say, so that labels can still raise it.
UNTRIED, UNTRIED_LABELS = 0.7, 4  # A source starts with this accuracy, as if from so many labels.
FEWEST_CHECKED = 20  # A source that fewer labels have checked is given the benefit of the doubt.
CLEAR_Z = 2.3  # A useless source gets this many standard errors ahead once in a hundred times.
USUAL_KINDS = [NOTHING, SPAN, OTHER]  # These come before the classes.


class Weights(BaseModel):
    """The fitted weights, as they are saved beside a model."""

    kinds: list[str]
    # For each source that counts, the quantiles of its stated confidences. Their scale is free.
    sources: dict[str, list[float]]
    questions: list[str] = []  # the ids of a table's questions, which have weights of their own
    positions: list[NonNegativeInt] = []  # the features whose weight was fitted. The others' is 0
    values: list[FiniteFloat] = []
    threshold: float = 0.5  # the probability from which a positive class, or a piece of a set, is predicted
    base: Literal["alone", "untaught"] | None = None  # which saved model is weighed with the sources

    @property
    def size(self) -> int:
        """The number of features that `_features` makes."""
        shared = 3 + len(self.kinds) + len(self.sources) * (4 + len(self.kinds) ** 2)
        return shared + len(self.questions) * (1 + len(self.sources))

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        fits = len(self.positions) == len(self.values) and max(self.positions, default=0) < self.size
        if not fits or self.kinds[: len(USUAL_KINDS)] != USUAL_KINDS:
            raise ValueError("The weights do not fit their features.")
        return self

    def probabilities(self, decisions: Decisions, confidences: Confidences) -> Scores:
        """Return each candidate's probability as (D, K), given the model and every source."""
        features = _features(self, decisions, confidences, np.zeros(len(decisions.items), bool))
        weights_F = np.zeros(self.size)
        weights_F[self.positions] = self.values
        return _softmax(features.matrix @ weights_F, decisions.probs_DK > 0)


@dataclass(frozen=True)
class Checked:
    """Decisions that people have settled, with the probabilities of a model that never saw those labels."""

    decisions: Decisions
    confidences: Confidences
    picked_N: NDArray[np.bool_]  # which items a model chose for being hard

    @cached_property
    def truth(self) -> Vote:
        return self.decisions.vote(self.decisions.items["value"])

    def unprompted(self) -> "Checked":
        """Return the same labels, for judging the model without any source."""
        decisions = self.decisions.unprompted()
        return self if decisions is self.decisions else replace(self, decisions=decisions)

    def score(self, weights: Weights) -> float:
        """Return the task's score for the answers that these weights give."""
        decisions = self.decisions
        predicted = decisions.predictions(
            weights.probabilities(decisions, self.confidences), weights.threshold
        )
        return decisions.task.metric.counts(predicted["value"].tolist(), decisions.items).value()


def fit_weights(
    checked: list[Checked],
    classes: list[str],
    scales: Scales,
    unlabeled: Callable[[], Decisions] | None = None,
) -> Weights:
    """Weigh the sources that the labels do not show to be useless. With no labels, the priors decide.

    `unlabeled` gives the model's decisions on other items. It is called only if the labels leave a doubt.
    """
    kinds, questions = [*USUAL_KINDS, *classes], [*checked[0].decisions.questions]
    alone = [each.unprompted() for each in checked]
    without = _fitted(Weights(kinds=kinds, sources={}, questions=questions), alone)
    expected = [
        each.decisions.from_unprompted(without.probabilities(own.decisions, {}))
        for each, own in zip(checked, alone, strict=True)
    ]
    useful = {}
    # A useless source is left out, so that it costs nothing at all. A few labels cannot tell a weak source
    # from a lucky one, but only the first agrees with the model on the many unlabeled items.
    for source, scale in scales.items():
        lead = _lead(source, checked, expected)
        if lead > CLEAR_Z or (lead > 0 and unlabeled and _agreement(source, unlabeled()) > CLEAR_Z):
            useful[source] = scale
    weights = _fitted(Weights(kinds=kinds, sources=useful, questions=questions), checked)
    weights.threshold = _best_threshold(weights, checked)
    return weights


def _lead(source: str, checked: list[Checked], expected: list[Scores]) -> float:
    """Return by how many standard errors the source is right more often than the model expects it to be."""
    excess = variance = 0.0
    items = 0
    for each, probs_DK in zip(checked, expected, strict=True):
        vote, truth = each.decisions.votes[source], each.truth
        both_D = vote.cast_D & truth.cast_D
        chance_D = (probs_DK * vote.agrees_DK).sum(1)[both_D]
        excess += (vote.agrees_DK & truth.agrees_DK).any(1).sum() - chance_D.sum()
        variance += (chance_D * (1 - chance_D)).sum()
        items += len(np.unique(each.decisions.rows_D[both_D]))
    return np.inf if items < FEWEST_CHECKED else float(excess / (variance**0.5 + 1e-9))


def _agreement(source: str, decisions: Decisions) -> float:
    """Return by how many standard errors the source agrees with the model more than if it were shuffled."""
    vote, kinds = decisions.votes[source], pd.unique(decisions.kinds_DK.ravel()).tolist()
    if not vote.cast_D.any():
        return 0.0
    both = (
        decisions.by_class(decisions.probs_DK, kinds),
        decisions.by_class(vote.agrees_DK.astype(float), kinds),
    )
    own_NC, said_NC = (each[np.unique(decisions.rows_D[vote.cast_D])] for each in both)
    terms_N = ((own_NC - own_NC.mean(0)) * (said_NC - said_NC.mean(0))).sum(1)
    return float(terms_N.sum() / (np.linalg.norm(terms_N) + 1e-9))


def _fitted(weights: Weights, checked: list[Checked]) -> Weights:
    """Return the weights with the values that are likeliest, given the priors and the labels."""
    standing = _standing([*weights.sources], checked)
    parts = [
        _features(weights, each.decisions, each.confidences, each.picked_N, standing) for each in checked
    ]
    means_F, spreads_F = parts[0].priors.T
    used = np.union1d(np.concatenate([part.matrix.indices for part in parts]), np.flatnonzero(means_F))
    means_F, spreads_F = means_F[used], spreads_F[used]
    problems = [
        (part.matrix[:, used], each.decisions.probs_DK > 0, each.truth)
        for part, each in zip(parts, checked, strict=True)
    ]

    def loss(standardised_F: Scores) -> tuple[float, Scores]:
        total, gradient_F = standardised_F @ standardised_F / 2, standardised_F.copy()
        for matrix, listed_DK, truth in problems:
            probs_DK = _softmax(matrix @ (means_F + spreads_F * standardised_F), listed_DK)
            # Several candidates can be right, such as the same words at two places. All are, without a label.
            right_DK = probs_DK * (truth.agrees_DK | ~truth.cast_D[:, None])
            right_D1 = right_DK.sum(1, keepdims=True) + 1e-300
            total -= np.log(right_D1).sum()
            gradient_F += spreads_F * (matrix.T @ (probs_DK - right_DK / right_D1).ravel())
        return float(total), gradient_F

    best_F = minimize(loss, np.zeros(len(used)), jac=True, method="L-BFGS-B").x
    values = (means_F + spreads_F * best_F).round(4)
    return weights.model_copy(update={"positions": used.tolist(), "values": values.tolist()})


def _standing(sources: list[str], checked: list[Checked]) -> dict[str, Standing]:
    """Share the say among the sources, since they tend to make the same mistakes. Better ones get more."""
    worths = logit([_accuracy(source, checked) for source in sources]) + np.log(checked[0].decisions.rivals)
    merits = np.square(worths.clip(1e-3) / worths.max(initial=1e-3)).clip(LEAST_MERIT)
    return dict(zip(sources, map(Standing, worths, merits / merits.sum() ** 0.5), strict=True))


def _accuracy(source: str, checked: list[Checked]) -> float:
    right, cast = UNTRIED * UNTRIED_LABELS, UNTRIED_LABELS
    for each in checked:
        vote, truth = each.decisions.votes[source], each.truth
        right += (vote.agrees_DK & truth.agrees_DK).any(1).sum()
        cast += (vote.cast_D & truth.cast_D).sum()
    return right / cast


def _best_threshold(weights: Weights, checked: list[Checked]) -> float:
    """Return the threshold with the highest expected F1, which is half of that F1 (Lipton et al., 2014).

    A few labels, or labels with nothing to find, may all have low probabilities. Their best threshold would
    be lower still, and would let every item through, so they get the usual one.
    """
    found = [
        each.decisions.to_find(weights.probabilities(each.decisions, each.confidences)) for each in checked
    ]
    probs = np.sort(np.concatenate(found))[::-1]
    has_any = any(each.decisions.to_find(each.truth.agrees_DK.astype(float)).any() for each in checked)
    if len(probs) < FEWEST_CHECKED or not has_any:
        return weights.threshold
    return float((probs.cumsum() / (np.arange(1, len(probs) + 1) + probs.sum())).max())


def _softmax(logits: Scores, listed_DK: NDArray[np.bool_]) -> Scores:
    return np.asarray(softmax(np.where(listed_DK, logits.reshape(listed_DK.shape), -np.inf), axis=1))


class _Features(NamedTuple):
    matrix: sparse.csr_array  # (D × K, F)
    priors: Scores  # (F, 2): each feature's mean and spread


def _features(
    weights: Weights,
    decisions: Decisions,
    confidences: Confidences,
    picked_N: NDArray[np.bool_],
    standing: Mapping[str, Standing] | None = None,
) -> _Features:
    """Describe every candidate. The order of the features is part of the stored format."""
    shape, kinds = decisions.probs_DK.shape, len(weights.kinds)
    # A class that was added after the weights were fitted counts as `OTHER`.
    codes = pd.Index(weights.kinds).get_indexer(pd.Index(decisions.kinds_DK.ravel(), dtype=object))
    kinds_DK = np.where(codes < 0, weights.kinds.index(OTHER), codes).reshape(shape)
    is_answer_DK = kinds_DK != weights.kinds.index(NOTHING)
    blocks, priors = list[sparse.csr_array](), list[Prior]()

    def add(
        prior: Prior, values: NDArray[np.generic], size: int = 1, columns: NDArray[np.intp] | int = 0
    ) -> None:
        """Add `size` features. Each candidate has its value in one of those `columns`."""
        cells, places = (np.broadcast_to(each, shape).ravel() for each in (values, columns))
        rows = np.flatnonzero(cells)
        blocks.append(sparse.csr_array((cells[rows].astype(float), (rows, places[rows])), (len(cells), size)))
        priors.append(prior)

    log_probs_DK = np.log(decisions.probs_DK, out=np.zeros(shape), where=decisions.probs_DK > 0)
    add(MODEL, log_probs_DK)
    add(MODEL_ON_PICKS, log_probs_DK * picked_N[decisions.rows_D, None])
    add(ANY_ANSWER, is_answer_DK)
    add(BIAS, np.ones(shape), kinds, kinds_DK)
    for source, scale in weights.sources.items():
        vote, sureness_D1 = decisions.votes[source], _rank(confidences[source], scale)[decisions.rows_D, None]
        said_D1 = np.take_along_axis(kinds_DK, vote.agrees_DK.argmax(1, keepdims=True), 1)
        worth, say = standing[source] if standing else Standing(0, 1)
        add(Prior(worth, AGREEMENT_SPREAD).times(say), vote.agrees_DK)
        add(SURENESS.times(say), vote.agrees_DK * sureness_D1)
        add(OVERLAP.times(say), vote.overlaps_DK)
        add(ANY_ANSWER.times(say), vote.cast_D[:, None] & is_answer_DK)
        add(CONFUSION.times(say), vote.cast_D[:, None], kinds**2, said_D1 * kinds + kinds_DK)
    if questions := len(weights.questions):
        # A question that was added after the weights were fitted has only the shared ones.
        own_Q = pd.Index(weights.questions).get_indexer(pd.Index(decisions.questions))
        own_D1 = np.tile(own_Q, len(decisions.items))[:, None]
        add(MODEL_BY_QUESTION, log_probs_DK * (own_D1 >= 0), questions, own_D1)
        for source in weights.sources:
            add(AGREEMENT_BY_QUESTION, decisions.votes[source].agrees_DK & (own_D1 >= 0), questions, own_D1)
    sizes = [block.shape[1] for block in blocks]
    return _Features(sparse.csr_array(sparse.hstack(blocks, format="csr")), np.repeat(priors, sizes, 0))


def _rank(confidences: Scores, scale: list[float]) -> Scores:
    """Return each confidence's rank among the source's own, from -0.5 to 0.5. It is 0 where there is none."""
    if not scale:
        return np.zeros(len(confidences))
    places = np.searchsorted(scale, confidences, "left") + np.searchsorted(scale, confidences, "right")
    return np.where(np.isnan(confidences), 0, places / (2 * len(scale)) - 0.5)

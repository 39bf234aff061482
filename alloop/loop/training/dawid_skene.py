"""Revises a model's guesses with the sources' suggestions, trusting each source class by class.

As in Dawid and Skene (1979), a source has a confusion matrix of what it says for each true class. The matrix
is learnt from people's labels and, for the rest of the pool, from the model's probabilities. In the names of
tensors, N counts items, C classes and E pieces of evidence.
"""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from alloop.frames import places
from alloop.models.base import Guesses

# The prior of a class's row is worth this many items, and follows the source's overall answers.
PRIOR_ITEMS = 4.0
STEPS = 8
USUAL_WEIGHT, WEIGHT_SPREAD = 0.8, 0.5


@dataclass(frozen=True)
class Said:
    """What one source says about the labelled rows, followed by the unlabeled ones."""

    classes_N: Tensor  # -1 where the source has no suggestion
    sureness_N: Tensor  # its confidence as a rank from -0.5 to 0.5, or 0


def revised(suggestions: pd.DataFrame, guesses: Guesses) -> Tensor:
    """Return the logits of the unlabeled items among the `guesses`, given what every source says of them."""
    sources = []
    for _, own in suggestions.groupby("source"):
        own = own.set_index("key").reindex(guesses.keys)
        sureness = (own["confidence"].rank(pct=True) - 0.5).fillna(0)
        columns = torch.tensor(places(own["value"], guesses.classes), dtype=torch.int64)
        sources.append(Said(columns, torch.tensor(sureness.to_numpy(), dtype=torch.float32)))
    return with_sources(guesses.logits, guesses.targets, sources, guesses.unbiased)


def with_sources(logits_NC: Tensor, targets: Tensor, sources: list[Said], random_rows: int) -> Tensor:
    """Return the unlabeled rows' logits, given what the `sources` said.

    The labelled rows come first, and their logits must be from fits that left them out. Only the first
    `random_rows` were chosen regardless of whether a source has a suggestion for them.
    """
    labeled, known = len(targets), one_hot(targets, logits_NC.shape[1]).float()
    evidence = []
    for said in sources:
        # Each source is fitted alone, or sources with the same mistakes would confirm each other.
        own_NC = torch.zeros_like(logits_NC)
        for _ in range(STEPS):
            truth_NC = torch.cat([known, (logits_NC + own_NC)[labeled:].softmax(1)])
            own_NC = _evidence(truth_NC, said, random_rows)
        evidence += [own_NC, own_NC * said.sureness_N[:, None]]
    evidence_NCE = torch.stack(evidence, 2)
    weights_E = _weights(logits_NC[:labeled], evidence_NCE[:labeled], targets)
    return (logits_NC + evidence_NCE @ weights_E)[labeled:]


def _evidence(truth_NC: Tensor, said: Said, random_rows: int) -> Tensor:
    """Return the log likelihood of each suggestion under each class, leaving the item out of the matrix."""
    spoke_N, classes = said.classes_N >= 0, truth_NC.shape[1]
    said_NC = one_hot(said.classes_N.clamp(min=0), classes) * spoke_N[:, None].float()
    counts_CC, habits_C = truth_NC.T @ said_NC, (said_NC.sum(0) + 0.1) / (spoke_N.sum() + 0.1 * classes)
    chance = truth_NC[spoke_N].sum(0) @ habits_C
    skill = ((counts_CC.trace() - chance) / (spoke_N.sum() - chance + 1)).clamp(0, 0.98)
    prior_CC = PRIOR_ITEMS * (skill * torch.eye(classes) + (1 - skill) * habits_C)
    own_NC = truth_NC * spoke_N[:, None]
    what_NC = (said_NC @ (counts_CC + prior_CC).T - own_NC) / (counts_CC.sum(1) + PRIOR_ITEMS - own_NC)
    # For a rule, most of the information lies in whether it fires at all.
    fair_NC = truth_NC * (torch.arange(len(truth_NC)) < random_rows)[:, None]
    fired_NC, rate = fair_NC * spoke_N[:, None], spoke_N[:random_rows].float().mean().clamp(1e-3, 1 - 1e-3)
    fires_NC = (fired_NC.sum(0) - fired_NC + PRIOR_ITEMS * rate) / (fair_NC.sum(0) - fair_NC + PRIOR_ITEMS)
    return torch.where(spoke_N[:, None], what_NC * fires_NC, 1 - fires_NC).clamp(min=1e-6).log()


def _weights(logits_NC: Tensor, evidence_NCE: Tensor, targets: Tensor) -> Tensor:
    """Fit a weight for each piece of evidence, so that a source counts less if it repeats others' errors."""
    usual_E = torch.tensor([USUAL_WEIGHT, 0.0]).repeat(evidence_NCE.shape[2] // 2)
    weights_E = usual_E.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights_E], line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = cross_entropy(logits_NC + evidence_NCE @ weights_E, targets, reduction="sum")
        total = total + ((weights_E - usual_E) / WEIGHT_SPREAD).square().sum() / 2
        total.backward()
        return total

    with torch.enable_grad():
        optimiser.step(loss)
    return weights_E.detach().clamp(min=0)

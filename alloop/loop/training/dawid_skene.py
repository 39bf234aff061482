"""How far to trust each source of suggestions, class by class, and what that makes of a model's guesses.

As in Dawid and Skene (1979), a source has a table of what it says for each true class. It is learnt from
people's labels and, for the rest of the pool, from the model's probabilities. N counts items and C classes.
"""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from alloop.frames import places
from alloop.models.base import Guesses

PRIOR_ITEMS = 4.0  # a class's row starts as so many items of the source's overall habits
STEPS = 8
USUAL_WEIGHT, WEIGHT_SPREAD = 0.8, 0.5


@dataclass(frozen=True)
class Said:
    """One source, for the labelled rows and then the unlabeled ones."""

    classes_N: Tensor  # -1 where it is silent
    sureness_N: Tensor  # its confidence as a rank from -0.5 to 0.5, or 0


def revised(suggestions: pd.DataFrame, guesses: Guesses) -> Tensor:
    """The logits of the unlabeled items among the `guesses`, given what every source says of them."""
    sources = []
    for _, own in suggestions.groupby("source"):
        own = own.set_index("key").reindex(guesses.keys)
        sureness = (own["confidence"].rank(pct=True) - 0.5).fillna(0)
        columns = torch.tensor(places(own["value"], guesses.classes), dtype=torch.int64)
        sources.append(Said(columns, torch.tensor(sureness.to_numpy(), dtype=torch.float32)))
    return with_sources(guesses.logits, guesses.targets, sources, guesses.unbiased)


def with_sources(logits_NC: Tensor, targets: Tensor, sources: list[Said], random_rows: int) -> Tensor:
    """The unlabeled rows' logits, given what was said. The labelled rows' must be from fits without them.

    Only the first `random_rows` were chosen without regard to whether any source spoke.
    """
    labeled, known = len(targets), one_hot(targets, logits_NC.shape[1]).float()
    evidence = []
    for said in sources:
        # Alone, or sources that share their mistakes would vouch for each other.
        own_NC = torch.zeros_like(logits_NC)
        for _ in range(STEPS):
            own_NC = _evidence(
                torch.cat([known, (logits_NC + own_NC)[labeled:].softmax(1)]), said, random_rows
            )
        evidence += [own_NC, own_NC * said.sureness_N[:, None]]
    evidence_NCE = torch.stack(evidence, 2)
    return (logits_NC + evidence_NCE @ _weights(logits_NC[:labeled], evidence_NCE[:labeled], targets))[
        labeled:
    ]


def _evidence(truth_NC: Tensor, said: Said, random_rows: int) -> Tensor:
    """The log likelihood of what was said under each class, by a table that leaves the item itself out."""
    spoke_N, classes = said.classes_N >= 0, truth_NC.shape[1]
    said_NC = one_hot(said.classes_N.clamp(min=0), classes) * spoke_N[:, None].float()
    counts_CC, habits_C = truth_NC.T @ said_NC, (said_NC.sum(0) + 0.1) / (spoke_N.sum() + 0.1 * classes)
    chance = truth_NC[spoke_N].sum(0) @ habits_C
    skill = ((counts_CC.trace() - chance) / (spoke_N.sum() - chance + 1)).clamp(0, 0.98)
    prior_CC = PRIOR_ITEMS * (skill * torch.eye(classes) + (1 - skill) * habits_C)
    own_NC = truth_NC * spoke_N[:, None]
    what_NC = (said_NC @ (counts_CC + prior_CC).T - own_NC) / (counts_CC.sum(1) + PRIOR_ITEMS - own_NC)
    # That a rule fires at all is most of what it says.
    fair_NC = truth_NC * (torch.arange(len(truth_NC)) < random_rows)[:, None]
    fired_NC, rate = fair_NC * spoke_N[:, None], spoke_N[:random_rows].float().mean().clamp(1e-3, 1 - 1e-3)
    fires_NC = (fired_NC.sum(0) - fired_NC + PRIOR_ITEMS * rate) / (fair_NC.sum(0) - fair_NC + PRIOR_ITEMS)
    return torch.where(spoke_N[:, None], what_NC * fires_NC, 1 - fires_NC).clamp(min=1e-6).log()


def _weights(logits_NC: Tensor, evidence_NCE: Tensor, targets: Tensor) -> Tensor:
    """A source that errs where the model does, or as another source does, counts for less than its table."""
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

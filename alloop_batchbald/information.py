"""Mutual information between labels and weights. N counts items, T samples, C outcomes and M labellings."""

import torch
from torch import Tensor

MAX_LABELLINGS = 1000
BLOCK_NUMBERS = 2**20


def entropy(probs: Tensor) -> Tensor:
    return -(probs * probs.clamp(min=1e-30).log()).sum(-1)


def bald(probs_NTC: Tensor) -> Tensor:
    return entropy(probs_NTC.mean(1)) - entropy(probs_NTC).mean(1)


class Joint:
    """The labellings that the picks so far could get, each with its posterior over the sampled weights.

    All labellings are enumerated while there are few. After that a fixed number are drawn, equally many from
    each sample (Kirsch et al., 2019).
    """

    def __init__(self, samples: int, generator: torch.Generator, limit: int = MAX_LABELLINGS) -> None:
        self._generator, self._limit = generator, limit
        self._probs_M = torch.ones(1)
        self._posterior_MT = torch.full((1, samples), 1 / samples)
        self._picked: list[Tensor] = []

    def gains(self, probs_NTC: Tensor) -> Tensor:
        """Return what each item adds to the batch's mutual information: its BALD score given the picks."""
        size = max(1, BLOCK_NUMBERS // (len(self._probs_M) * probs_NTC.shape[2]))
        expected_N = [entropy(self._posterior_MT @ block) @ self._probs_M for block in probs_NTC.split(size)]
        return torch.cat(expected_N) - entropy(probs_NTC).mean(1)

    def add(self, probs_TC: Tensor) -> None:
        self._picked.append(probs_TC)
        samples, outcomes = probs_TC.shape
        if outcomes ** len(self._picked) <= self._limit:
            joint_MT = ((self._probs_M[:, None] * self._posterior_MT)[:, None, :] * probs_TC.T).flatten(0, 1)
            self._probs_M = joint_MT.sum(1)
            self._posterior_MT = joint_MT / self._probs_M[:, None].clamp(min=1e-30)
            return
        draws = max(1, self._limit // samples)
        likelihood_MT = torch.zeros(samples * draws, samples)
        for picked_TC in self._picked:
            labels_M = torch.multinomial(picked_TC, draws, replacement=True, generator=self._generator)
            likelihood_MT += picked_TC.T.clamp(min=1e-30).log()[labels_M.flatten()]
        self._posterior_MT = likelihood_MT.softmax(1)
        self._probs_M = torch.full((samples * draws,), 1 / (samples * draws))

"""The built-in strategies. They load through the same entry point as anyone else's."""

from torch import Tensor

from alloop.acquisition import Samples, Strategy, scores

# Votes are whole numbers, so every unanimous item scores 0. This orders equal votes and no others.
TIE_BREAK = 1e-9


class McVariance(Strategy):
    def score(self, samples: Samples) -> Tensor:
        return scores.mc_variance(samples.parts)


class DropoutEntropy(Strategy):
    def score(self, samples: Samples) -> Tensor:
        return scores.dropout_entropy(samples.probs) + TIE_BREAK * scores.closeness(samples.probs)

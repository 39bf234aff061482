"""The multi-label model, which uses multiple-instance learning.

Each word gives a logit for each class, and a text's logit is the log-sum-exp of its words' logits. In shapes,
N counts texts, L words, C classes, F features, D decisions and T samples.
"""

import math
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid
from torch.nn.utils.rnn import pad_sequence

from alloop.frames import Content
from alloop.models.base import PieceChances
from alloop.models.neural.bayes import BayesianLinear
from alloop.models.neural.decisions import DECISIONS
from alloop.models.neural.word_model import (
    PLAUSIBLE,
    SPELLING_WIDTH,
    Example,
    WordDescription,
    WordModel,
    WordNetwork,
)
from alloop.models.neural.word_states import WordReader, Words
from alloop.tasks.set_values import joined, parts_of, unknown_of

# Chosen on validation splits: see docs/results-sets.md.
SPELLING_ALONE = 5.0  # how much faster spellings learn where there is no encoder
MOST_EMPHASIS = 10  # the largest weight of a class's loss


def labels_of(values: Sequence[str], classes: Sequence[str]) -> Tensor:
    """Return (N, C): 1 where a value has a class, 0 where it has not, and NaN where it does not say."""
    said = ((set(parts_of(value)), unknown_of(value)) for value in values)
    rows = [
        [math.nan if each in unknown else float(each in own) for each in classes] for own, unknown in said
    ]
    return torch.tensor(rows).view(len(values), len(classes))


class LabelNetwork(WordNetwork):
    def __init__(self, reader: WordReader, description: WordDescription) -> None:
        super().__init__(reader)
        sampling, width = description.sampling, reader.width + SPELLING_WIDTH
        self.head = BayesianLinear(width, len(description.classes), sampling.method, sampling.dropout)
        self.head.weight.data[:, : reader.width] = 0
        self.emphasis_C = torch.ones(len(description.classes))

    @torch.no_grad()
    def adapt(self, examples: Sequence[Example]) -> None:
        super().adapt(examples)
        targets_NC = torch.stack([target for _, target in examples])
        known_C = (~targets_NC.isnan()).sum(0)
        # A class that was added late has fewer labels, so each of them gets more weight.
        self.emphasis_C = (len(examples) / known_C).clamp(max=MOST_EMPHASIS)
        shares_C = (targets_NC.nansum(0) + 0.5) / (known_C + 1)
        self.head.bias.copy_(shares_C.logit() - np.log(np.mean([len(words) for words, _ in examples])))

    def forward(self, texts: Sequence[Words]) -> tuple[Tensor, Tensor]:
        """Return the words' features, and their logits with shape (N, L, C)."""
        states, spelling = self.inputs(texts)
        features = torch.cat([states, spelling], 1) if self.reader.width else SPELLING_ALONE * spelling
        sizes = list(map(len, texts))
        logits = self.head(features, sizes)
        # `pad_sequence` would be slower, because its gradient is copied whole for each text.
        present_NL = (torch.arange(max(sizes)) < torch.tensor(sizes)[:, None]).to(logits.device)
        empty_NLC = logits.new_full((*present_NL.shape, logits.shape[1]), -torch.inf)
        return features, empty_NLC.index_put_((present_NL,), logits)

    def logits(self, texts: Sequence[Words]) -> Tensor:
        return self.forward(texts)[1].logsumexp(1)

    def losses(self, examples: list[Example]) -> Tensor:
        logits_NC = self.logits([words for words, _ in examples])
        targets_NC = torch.stack([target for _, target in examples]).to(logits_NC)
        known_NC = ~targets_NC.isnan() * (self.emphasis_C.to(logits_NC) if self.training else 1.0)
        return binary_cross_entropy_with_logits(
            logits_NC, targets_NC.nan_to_num(), known_NC, reduction="none"
        ).sum(1)


class LabelModel(WordModel[LabelNetwork]):
    network_class = LabelNetwork
    answer_columns = ("value", "confidence", "ceiling")

    def target(self, words: Words, value: str) -> Tensor:
        return labels_of([value], self.classes)[0]

    def logits(self, items: Content) -> Tensor:
        """Return (N, C), on the CPU."""
        return torch.stack(self.each(items, lambda texts: self.network.logits(texts).unbind())).cpu()

    def chosen(self, logits_NC: Tensor, threshold: float) -> Tensor:
        """Return which classes are predicted for each text, as booleans of shape (N, C)."""
        unseen_C = self._unseen(logits_NC)
        logits_NC = logits_NC.masked_fill(unseen_C, -torch.inf)
        best_NC = (logits_NC == logits_NC.amax(1, keepdim=True)) & ~unseen_C
        return (logits_NC > threshold) | (best_NC & self.description.always_answers)

    def answers(self, texts: list[Words]) -> list[tuple[str, float, float]]:
        return self.answers_from(self.network.logits(texts))

    def answers_from(self, logits_NC: Tensor) -> list[tuple[str, float, float]]:
        """Return each text's value, its probability, and a ceiling for its confidence.

        The ceiling is the calibrated probability of the least certain class's decision, as in `p_CLASS`.
        """
        logits_NC = logits_NC.double()
        chosen_NC = self.chosen(logits_NC, self.description.threshold)
        confidence_N = logsigmoid(logits_NC.where(chosen_NC, -logits_NC)).sum(1).exp()
        values = (joined(compress(self.classes, row)) for row in chosen_NC.tolist())
        probs_NC = self._probabilities(logits_NC)
        ceilings_N = probs_NC.where(chosen_NC, 1 - probs_NC).nan_to_num(1).amin(1)
        return list(zip(values, confidence_N.tolist(), ceilings_N.tolist(), strict=True))

    def _probabilities(self, logits_NC: Tensor) -> Tensor:
        """Return each class's calibrated probability. A class that the model never learned gets NaN."""
        slope, intercept = self.description.calibration
        return (
            (slope * logits_NC.double() + intercept).sigmoid().masked_fill(self._unseen(logits_NC), math.nan)
        )

    def _unseen(self, like: Tensor) -> Tensor:
        description = self.description
        return torch.tensor([each in description.unseen for each in description.classes], device=like.device)

    def decisions(self, texts: list[Words], drawn: Tensor) -> Sequence[Tensor]:
        """Return the sampled probabilities of the decisions that are closest to the threshold.

        The words' pooling weights are computed once from the mean weights, so a sample costs one product.
        """
        features, logits_NLC = self.network.forward(texts)
        logits_NC, threshold = logits_NLC.logsumexp(1), self.description.threshold
        signs_NC = 2.0 * self.chosen(logits_NC, threshold) - 1
        closest_ND = (signs_NC * (logits_NC - threshold)).argsort(dim=1, stable=True)[:, :DECISIONS]
        shares_NLD = logits_NLC.take_along_dim(closest_ND[:, None], 2).softmax(1)
        pooled_NDF = shares_NLD.mT @ pad_sequence(list(features.split(list(map(len, texts)))), True)
        sampled_NDT = (logits_NC.gather(1, closest_ND) - threshold)[..., None].repeat(1, 1, len(drawn))
        for column in closest_ND.unique():
            here = closest_ND == column
            sampled_NDT[here] += pooled_NDF[here] @ (drawn[:, column] - self.network.head.weight[column]).T
        return (signs_NC.gather(1, closest_ND)[..., None] * sampled_NDT).sigmoid().mT.unbind()

    def presence(self, texts: list[Words], column: int) -> list[float]:
        return self.network.logits(texts)[:, column].double().sigmoid().tolist()

    def every_probability(self, items: Content, classes: Sequence[str]) -> NDArray[np.float64]:
        probs_NC = self._probabilities(self.logits(items)).numpy()
        # A merged class takes the highest probability of its parts. A class added since training gets NaN.
        parts = (probs_NC[:, [own == each for own in self.classes]] for each in classes)
        return np.column_stack([np.fmax.reduce(part, 1, initial=np.nan) for part in parts])

    def piece_probabilities(self, items: Content, wanted: Sequence[Collection[str]]) -> list[PieceChances]:
        classes, found = [*dict.fromkeys(self.classes)], []
        for own, row in zip(wanted, self.every_probability(items, classes).tolist(), strict=True):
            probs = {each: prob for each, prob in zip(classes, row, strict=True) if not math.isnan(prob)}
            likely = [each for each, prob in probs.items() if prob >= PLAUSIBLE]
            listed = {each: probs.pop(each, PLAUSIBLE) for each in {*own, *likely}}
            found.append(PieceChances(listed, 1 - math.prod(1 - prob for prob in probs.values())))
        return found

"""The entity tagger: a small convolution over the words' features, then a Bayesian layer and a CRF.

In shapes, N counts texts, L words, K tags and T samples.
"""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, linear, pad

from alloop.files.offsets import whole_characters, without_overlaps
from alloop.frames import Content
from alloop.models.base import PieceChances
from alloop.models.neural.bayes import BayesianLinear
from alloop.models.neural.word_model import (
    PLAUSIBLE,
    SPELLING_WIDTH,
    Example,
    WordDescription,
    WordModel,
    WordNetwork,
)
from alloop.models.neural.word_states import WordReader, Words
from alloop.tasks.ner import chains
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.set_values import joined, parts_of, unknown_of

# Chosen on validation splits: see docs/results-sets.md.
HIDDEN, STATE_DROPOUT, SPELLING_GAIN = 128, 0.3, 5.0
CHAIN = 64  # in training, a text is cut into chains of at most this many words, which run in parallel


class Tagger(WordNetwork):
    def __init__(self, reader: WordReader, description: WordDescription) -> None:
        super().__init__(reader)
        self.words = nn.Linear(reader.width + SPELLING_WIDTH, HIDDEN)
        self.neighbours = nn.Linear(3 * HIDDEN, HIDDEN)
        sampling, tags = description.sampling, 1 + 2 * len(description.classes)
        self.head = BayesianLinear(2 * HIDDEN, tags, sampling.method, sampling.dropout)
        self.head.bias.data[0] = 3  # most words are in no entity

    def forward(self, texts: Sequence[Words]) -> Tensor:
        """Return the features of all the texts' words, one text after another, as (words, features)."""
        states, spelling = self.inputs(texts)
        owners = (
            torch.arange(len(texts)).repeat_interleave(torch.tensor([*map(len, texts)])).to(states.device)
        )
        if self.training:  # All the words of a text share one dropout mask.
            states = states * dropout(states.new_ones(len(texts), states.shape[1]), STATE_DROPOUT)[owners]
        # The two inputs are multiplied separately, so that no gradient is computed for frozen states.
        for_states, for_spelling = self.words.weight.split([states.shape[1], SPELLING_WIDTH], 1)
        own = gelu(
            linear(states, for_states) + linear(SPELLING_GAIN * spelling, for_spelling, self.words.bias)
        )
        joins = (owners[1:] == owners[:-1])[:, None]
        around = [pad(own[:-1] * joins, (0, 0, 1, 0)), own, pad(own[1:] * joins, (0, 0, 0, 1))]
        return torch.cat([own, gelu(self.neighbours(torch.cat(around, 1)))], 1)

    def losses(self, examples: list[Example]) -> Tensor:
        probs = self.head(self([words for words, _ in examples])).softmax(1)
        both = torch.stack([probs, probs * torch.cat([allowed for _, allowed in examples]).to(probs)], 1)
        pieces = [
            (row, start, min(CHAIN, len(words) - start))
            for row, (words, _) in enumerate(examples)
            for start in range(0, len(words), CHAIN)
        ]
        rows, starts, sizes = torch.tensor(pieces, device=probs.device).T
        opening = chains.transitions(probs.shape[1], probs)[0].where(starts[:, None, None] == 0, 1)
        every, allowed = chains.log_total(_side_by_side(both, sizes.tolist()), opening).T
        return torch.index_add(probs.new_zeros(len(examples)), 0, rows, every - allowed)


def _side_by_side(probs: Tensor, sizes: list[int]) -> Tensor:
    """Reshape (words, ..., K) to (L, N, ..., K), padding the shorter texts with the tag O."""
    lengths = torch.tensor(sizes, device=probs.device)
    steps = torch.arange(max(sizes), device=probs.device)[:, None]
    outside = torch.zeros_like(probs[:1])
    outside[..., 0] = 1
    return torch.cat([probs, outside])[
        (lengths.cumsum(0) - lengths + steps).where(steps < lengths, len(probs))
    ]


class EntityModel(WordModel[Tagger]):
    network_class = Tagger

    def target(self, words: Words, value: str) -> Tensor:
        """Return which tags the label allows for each word, as (words, K).

        An entity covers every word that it touches. Any other word may be O, or of an unknown class.
        """
        allowed = np.zeros((len(words), 1 + 2 * len(self.classes)), np.float32)
        taken = np.zeros(len(words), bool)
        allowed[:, 0], allowed[:, 1:] = 1, np.repeat([each in unknown_of(value) for each in self.classes], 2)
        for start, end, class_id in without_overlaps(entities_of(value)):
            rows = np.flatnonzero((words.spans[:, 1] > start) & (words.spans[:, 0] < end))
            if len(rows) and not taken[rows].any():
                allowed[rows], taken[rows] = 0, True
                allowed[rows, 1 + 2 * self.classes.index(class_id) + (rows > rows[0])] = 1
        return torch.from_numpy(allowed)

    def _probs(self, texts: list[Words], features: Tensor) -> Tensor:
        probs: Tensor = self.network.head(features).double().softmax(1)
        return _side_by_side(probs, [*map(len, texts)])

    def answers(self, texts: list[Words]) -> list[tuple[str, float]]:
        probs_LNK = self._probs(texts, self.network(texts))
        tags_LN, scores_N = chains.best_paths(probs_LNK)
        confidence_N = (scores_N - chains.forward(probs_LNK)[1]).exp().clamp(max=1)
        return list(zip(map(self._value, texts, tags_LN.T.tolist()), confidence_N.tolist(), strict=True))

    def _value(self, words: Words, tags: list[int]) -> str:
        """Decode a text's BIO tags into a value."""
        found: list[list[int]] = []
        for (start, end), tag in zip(words.spans.tolist(), tags, strict=False):
            if tag % 2:
                found.append([start, end, tag // 2])
            elif tag:
                found[-1][1] = end
        # An emoji can be several words. Entities that share an emoji are joined, with the first one's class.
        whole: list[list[int]] = []
        for start, end, column in (each for each in found if each[0] < each[1]):
            start, end = whole_characters((start, end), words.text)
            if whole and start < whole[-1][1]:
                whole[-1][1] = end
            else:
                whole.append([start, end, column])
        return joined(f"{start}:{end}:{self.classes[column]}" for start, end, column in whole)

    def decisions(self, texts: list[Words], drawn: Tensor) -> Sequence[Tensor]:
        features, sizes = self.network(texts), [*map(len, texts)]
        tags_LN = chains.best_paths(self._probs(texts, features))[0]
        logits = (features @ drawn.flatten(0, 1).T).view(
            len(features), len(drawn), -1
        ) + self.network.head.bias
        marginals_LNTK = chains.marginals(_side_by_side(logits.softmax(2), sizes))
        own_NTL = marginals_LNTK.take_along_dim(tags_LN[..., None, None], 3)[..., 0].permute(1, 2, 0)
        return [own_TL[:, :size] for own_TL, size in zip(own_NTL, sizes, strict=True)]

    def presence(self, texts: list[Words], column: int) -> list[float]:
        return chains.marginals(self._probs(texts, self.network(texts)))[..., 1 + 2 * column].amax(0).tolist()

    def piece_probabilities(self, items: Content, wanted: Sequence[Collection[str]]) -> list[PieceChances]:
        proposed: dict[str, set[str]] = {}
        for text, own in zip(items["text"].tolist(), wanted, strict=True):
            proposed.setdefault(text, set()).update(own)

        def judge(texts: list[Words]) -> list[PieceChances]:
            probs_LNK = self._probs(texts, self.network(texts))
            best = map(self._value, texts, chains.best_paths(probs_LNK)[0].T.tolist())
            marginals_NLK = chains.marginals(probs_LNK).transpose(0, 1).cpu().numpy()
            return [
                self._chances(words, marginals_LK[: len(words)], {*parts_of(value), *proposed[words.text]})
                for words, marginals_LK, value in zip(texts, marginals_NLK, best, strict=True)
            ]

        return self.each(items, judge)

    def _chances(self, words: Words, marginals_LK: NDArray[np.float64], pieces: set[str]) -> PieceChances:
        """Give each entity the probability of its least likely tag, counting the one after its end."""
        listed, free_L = {}, np.ones(len(words), bool)
        for piece in pieces:
            [(start, end, class_id)] = entities_of(piece)
            rows = np.flatnonzero((words.spans[:, 1] > start) & (words.spans[:, 0] < end))
            free_L[rows], listed[piece] = False, PLAUSIBLE
            # A class has several tags if others were merged into it after training.
            begins = 1 + 2 * np.flatnonzero([each == class_id for each in self.classes])
            if len(rows) and len(begins):
                ends = 1 - marginals_LK[rows[-1] + 1 : rows[-1] + 2, begins + 1].sum()
                tagged = marginals_LK[rows[:, None], begins + (rows > rows[0])[:, None]].sum(1)
                listed[piece] = float(min(ends, tagged.min()))
        return PieceChances(listed, float(1 - marginals_LK[free_L, 0].prod()))

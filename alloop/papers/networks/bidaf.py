"""Bi-directional attention flow (Seo et al., 2017) up to its output layer, on word vectors alone.

As published, the network does not learn from a thousand labels which part of a context a question is about.
So unless it is `plain`, it has three additions. Context words that are in the question are marked, the upper
LSTMs start with long memories, and every LSTM's output is normalised.

B counts windows, C context tokens and Q question tokens. D is twice the hidden size.
"""

import math
import zlib
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from alloop.models.batching import padded
from alloop.models.text.passages import Layout, Window
from alloop.models.text.tokens import Tokenise, Tokens
from alloop.papers.networks import recurrent
from alloop.papers.networks.word_vectors import PADDING, SEPARATOR, UNKNOWN, WordVectors

# The separator between question and context is read with the context, and represents "no answer".
LAYOUT = Layout([], [SEPARATOR], [])
LONGEST_MEMORY = 30  # the longest initial memory of an LSTM cell, in tokens, which is a few sentences
MARK_STRENGTH = 4  # so that a marked word stands out from the first step


def telling_unknowns_apart(vectors: WordVectors) -> Tokenise:
    """Give each word without a vector an id beyond the table, so that a rare name still matches itself."""

    def tokenise(text: str) -> Tokens:
        tokens = vectors.tokenise(text)
        ids = [
            vectors.size + zlib.crc32(text[start:end].casefold().encode()) if token == UNKNOWN else token
            for token, (start, end) in zip(tokens.ids, tokens.offsets.tolist(), strict=True)
        ]
        return Tokens(ids, tokens.offsets)

    return tokenise


def match_strengths(context_BC: Tensor, question_BQ: Tensor) -> Tensor:
    """Return (B, C): 1 for a word that is in the question, less if the context repeats it, or else 0."""
    asked_BC = (context_BC[:, :, None] == question_BQ[:, None]).any(2) & (context_BC != PADDING)
    repeats_BC = (context_BC[:, :, None] == context_BC[:, None]).sum(2)
    return asked_BC / repeats_BC.sqrt()


class BiLstm(recurrent.BiLstm):
    def __init__(self, inputs: int, hidden: int, dropout: float, normalised: bool) -> None:
        super().__init__(inputs, hidden, dropout)
        # An untrained LSTM's outputs are about 0.1, so attention's products of two would be only about 0.01.
        self.norm = nn.LayerNorm(2 * hidden, elementwise_affine=False) if normalised else nn.Identity()

    @torch.no_grad()
    def lengthen_memory(self) -> None:
        """Set the gates' biases so that the cells remember for up to `LONGEST_MEMORY` tokens.

        With torch's own initialisation, a cell's memory halves at every token.
        """
        for lstm in (self.onward, self.backward):
            input_gate, forget_gate, _, _ = lstm.get_parameter("bias_ih_l0").chunk(4)
            forget_gate.copy_(torch.linspace(0, math.log(LONGEST_MEMORY), lstm.hidden_size))
            input_gate.copy_(-forget_gate)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        both: Tensor = self.norm(super().forward(states, mask))
        return both


class Highway(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.both = nn.Linear(width, 2 * width)

    def forward(self, states: Tensor) -> Tensor:
        gate, changed = self.both(states).chunk(2, -1)
        return states.lerp(changed.relu(), (gate - 1).sigmoid())


class Bidaf(nn.Module):
    def __init__(self, embedding: nn.Embedding, hidden: int, dropout: float, plain: bool) -> None:
        super().__init__()
        self.embedding = embedding
        self.words = nn.Sequential(
            nn.Linear(embedding.embedding_dim, hidden), Highway(hidden), Highway(hidden)
        )
        self.marked = None if plain else nn.Linear(hidden, hidden)
        layer = partial(BiLstm, hidden=hidden, dropout=dropout, normalised=not plain)
        self.contextual = layer(hidden)
        self.context_weight = nn.Linear(2 * hidden, 1, bias=False)
        self.question_weight = nn.Linear(2 * hidden, 1, bias=False)
        # Attention starts as a dot product, so that it matches a word with itself before it has learned
        # anything. Normalised states are about ten times as large, and so need a hundredth of the weight.
        self.product_weight = nn.Parameter(torch.full((2 * hidden,), (16 if plain else 0.16) / hidden**0.5))
        first, second, self.ending = layer(8 * hidden), layer(2 * hidden), layer(2 * hidden)
        self.modelling = nn.ModuleList([first, second])
        if not plain:
            for lstm in (first, second, self.ending):
                lstm.lengthen_memory()

    def forward(self, windows: Sequence[Window]) -> Tensor:
        """Return (tokens, 12 × hidden) at each window's `positions`. These are the paper's M, G and M2."""
        question_BQ, asked_BQ = self._padded([w.tokens[: w.context_start - 1] or [PADDING] for w in windows])
        context_BC, present_BC = self._padded([w.tokens[w.context_start - 1 :] for w in windows])
        words = self._embed(context_BC)
        if self.marked:
            strengths_BC = MARK_STRENGTH * match_strengths(context_BC, question_BQ)
            words = words + strengths_BC[..., None] * self.marked(words)
        context_BCD = self.contextual(words, present_BC)
        question_BQD = self.contextual(self._embed(question_BQ), asked_BQ)
        modelled = aware = self._attend(context_BCD, present_BC, question_BQD, asked_BQ)
        for layer in self.modelling:
            modelled = layer(modelled, present_BC)
        features = torch.cat([modelled, aware, self.ending(modelled, present_BC)], 2)
        rows = [
            torch.from_numpy((window.positions - window.context_start + 1).clip(0)) + at * features.shape[1]
            for at, window in enumerate(windows)
        ]
        return features.flatten(0, 1).index_select(0, torch.cat(rows).to(features.device))

    def _padded(self, sequences: list[list[int]]) -> tuple[Tensor, Tensor]:
        tokens, mask = (part.to(self.product_weight.device) for part in padded(sequences, PADDING))
        return tokens, mask.bool()

    def _embed(self, tokens: Tensor) -> Tensor:
        known = tokens.where(tokens < self.embedding.num_embeddings, UNKNOWN)
        distinct, places = known.unique(return_inverse=True)  # these layers see one word at a time
        return nn.functional.embedding(places, self.words(self.embedding(distinct)))

    def _attend(
        self, context_BCD: Tensor, present_BC: Tensor, question_BQD: Tensor, asked_BQ: Tensor
    ) -> Tensor:
        similarity_BCQ = (
            context_BCD @ (question_BQD * self.product_weight).mT
            + self.context_weight(context_BCD)
            + self.question_weight(question_BQD).mT
        ).masked_fill(~asked_BQ[:, None], -torch.inf)
        attended_BCD = similarity_BCQ.softmax(2) @ question_BQD
        salience_BC = similarity_BCQ.amax(2).masked_fill(~present_BC, -torch.inf).softmax(1)
        summary_B1D = salience_BC[:, None] @ context_BCD
        return torch.cat(
            [context_BCD, attended_BCD, context_BCD * attended_BCD, context_BCD * summary_B1D], 2
        )

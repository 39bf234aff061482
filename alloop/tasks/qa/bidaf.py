"""Bi-directional attention flow (Seo et al., 2017) up to its output layer, on word vectors alone.

B counts windows, C context tokens and Q question tokens; D is twice the hidden size.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from alloop.models.batching import padded
from alloop.models.word_vectors import PADDING, SEPARATOR
from alloop.tasks.qa.windows import Layout, Window

# The separator between question and context is read with the context, and stands for "no answer".
LAYOUT = Layout([], [SEPARATOR], [])


class BiLstm(nn.Module):
    """Turns each sequence round within its own length, which on a CPU is far faster than packing."""

    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout1d(dropout)  # one mask for a whole sequence
        self.onward = nn.LSTM(inputs, hidden, batch_first=True)
        self.backward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states = self.dropout(states.mT).mT
        batch, length = mask.shape
        steps = torch.arange(length, device=mask.device)
        turned = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps)
        rows = (turned + length * torch.arange(batch, device=mask.device)[:, None]).flatten()

        def turn(sequences: Tensor) -> Tensor:
            return sequences.flatten(0, 1).index_select(0, rows).view(batch, length, -1)

        return torch.cat([self.onward(states)[0], turn(self.backward(turn(states))[0])], 2)


class Highway(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.both = nn.Linear(width, 2 * width)

    def forward(self, states: Tensor) -> Tensor:
        gate, changed = self.both(states).chunk(2, -1)
        return states.lerp(changed.relu(), (gate - 1).sigmoid())


class Bidaf(nn.Module):
    def __init__(self, embedding: nn.Embedding, hidden: int, dropout: float) -> None:
        super().__init__()
        self.embedding = embedding
        self.words = nn.Sequential(
            nn.Linear(embedding.embedding_dim, hidden), Highway(hidden), Highway(hidden)
        )
        self.contextual = BiLstm(hidden, hidden, dropout)
        self.context_weight = nn.Linear(2 * hidden, 1, bias=False)
        self.question_weight = nn.Linear(2 * hidden, 1, bias=False)
        # Starting as a dot product, attention matches a word with itself before it has learned anything.
        self.product_weight = nn.Parameter(torch.full((2 * hidden,), 16 / hidden**0.5))
        self.modelling = nn.ModuleList(
            [BiLstm(8 * hidden, hidden, dropout), BiLstm(2 * hidden, hidden, dropout)]
        )
        self.ending = BiLstm(2 * hidden, hidden, dropout)

    def forward(self, windows: Sequence[Window]) -> Tensor:
        """(tokens, 12 × hidden) at each window's `positions`: the paper's M, G and M2."""
        question_BQD, asked_BQ = self._encode([w.tokens[: w.context_start - 1] or [PADDING] for w in windows])
        context_BCD, present_BC = self._encode([w.tokens[w.context_start - 1 :] for w in windows])
        modelled = aware = self._attend(context_BCD, present_BC, question_BQD, asked_BQ)
        for layer in self.modelling:
            modelled = layer(modelled, present_BC)
        features = torch.cat([modelled, aware, self.ending(modelled, present_BC)], 2)
        rows = [
            torch.from_numpy((window.positions - window.context_start + 1).clip(0)) + at * features.shape[1]
            for at, window in enumerate(windows)
        ]
        return features.flatten(0, 1).index_select(0, torch.cat(rows).to(features.device))

    def _encode(self, sequences: list[list[int]]) -> tuple[Tensor, Tensor]:
        tokens, mask = (part.to(self.product_weight.device) for part in padded(sequences, PADDING))
        distinct, places = tokens.unique(return_inverse=True)  # these layers see one word at a time
        words = nn.functional.embedding(places, self.words(self.embedding(distinct)))
        return self.contextual(words, mask.bool()), mask.bool()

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

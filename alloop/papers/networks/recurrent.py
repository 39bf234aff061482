"""A bidirectional LSTM over padded sequences, for BiDAF (Seo et al., 2017) and the BiLSTM classifier."""

import torch
from torch import Tensor, nn


class BiLstm(nn.Module):
    """Reverses each sequence within its own length, which on a CPU is far faster than packing sequences."""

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

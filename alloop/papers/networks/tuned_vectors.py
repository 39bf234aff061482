"""Word vectors that are fine-tuned, as in Kim (2014), at a cost that depends only on the words in use."""

from torch import Tensor, nn

# The changes are scaled up, because Adam moves every weight at one pace, and a word's vector is updated far
# less often than a filter's weights.
PACE = 10.0


class TunedVectors(nn.Module):
    """A fixed table, plus a learned change to some of its rows. Only the changes are trained and saved."""

    table: Tensor
    places: Tensor

    def __init__(self, table: Tensor, rows: list[int], spread: float = 0.0) -> None:
        """The changes start at random, with `spread` as their standard deviation."""
        super().__init__()
        places = table.new_zeros(len(table)).long()  # place 0 holds no change
        places[rows] = places.new_tensor(range(1, len(rows) + 1))
        self.register_buffer("table", table, persistent=False)
        self.register_buffer("places", places, persistent=False)
        self.changes = nn.Embedding(1 + len(rows), table.shape[1], padding_idx=0)
        self.changes.weight.data.mul_(spread / PACE)
        self.width = table.shape[1]

    def forward(self, tokens: Tensor) -> Tensor:
        fixed = nn.functional.embedding(tokens, self.table)
        return fixed.add(self.changes(self.places[tokens]), alpha=PACE)

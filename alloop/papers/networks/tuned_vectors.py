"""Word vectors that go on learning, at the cost of the words that training uses and not of the table."""

from torch import Tensor, nn

# Adam moves every weight at one pace, and a word's vector is met far less often than a filter's weights.
PACE = 10.0


class TunedVectors(nn.Module):
    """A fixed table, and a change to each of some rows. Only the changes train, and only they are saved."""

    table: Tensor
    places: Tensor

    def __init__(self, table: Tensor, rows: list[int], spread: float = 0.0) -> None:
        """The changes start at random, with this standard deviation."""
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

"""The head that predicts, which is the only part of a frozen classifier that is exported."""

from dataclasses import dataclass

from torch import Tensor

from alloop.models.encoders.frozen import Encoded
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.head import LinearHead


@dataclass(frozen=True)
class PredictingHead:
    expansion: Expansion
    head: LinearHead
    linear: Tensor | None = None  # (a vector's dimensions, classes)

    def logits(self, encoded: Encoded) -> Tensor:
        logits = self.head.logits(self.expansion(encoded))
        if self.linear is None or encoded.vectors is None:
            return logits
        return logits + self.expansion.directions(encoded.vectors).to(self.linear) @ self.linear

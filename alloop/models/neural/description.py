"""The description that every stored network has, so that it loads as it was trained."""

from typing import Self

from pydantic import BaseModel
from torch import nn

from alloop.models.by_name import from_papers
from alloop.models.encoders.spec import EncoderDescription
from alloop.models.neural.bayes import PURE_DROPOUT, Method
from alloop.settings import ModelSettings


class Sampling(BaseModel, frozen=True):
    """Which of a network's weights are sampled, and how."""

    method: Method
    dropout: float  # the head's dropout rate
    pure: bool  # whether the feature component is sampled as well as the head
    feature_dropout: float = PURE_DROPOUT

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        return cls(method=settings.bayes, dropout=settings.dropout, pure=settings.pure)

    def applied_to(self, features: nn.Module) -> nn.Module:
        """Return the feature component. In a pure model, it is wrapped so that its weights are sampled."""
        return from_papers("pure")(features, self.method, self.feature_dropout) if self.pure else features


class NetworkDescription(EncoderDescription):
    sampling: Sampling

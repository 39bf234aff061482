"""A feature component and a Bayesian linear head as one network, and its loss."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from alloop.models.by_name import from_papers
from alloop.models.neural.bayes import BayesianLinear
from alloop.models.neural.description import Sampling
from alloop.models.neural.model import Network
from alloop.models.neural.text_features import Document, TextFeatures, tokens_in
from alloop.settings import TrainingSettings


class Example(NamedTuple):
    document: Document
    target: int

    def tokens(self) -> int:
        return tokens_in(self.document)


class ClassNetwork(Network):
    def __init__(self, features: TextFeatures, classes: int, sampling: Sampling) -> None:
        super().__init__()
        self.features = sampling.applied_to(features)
        self.head = BayesianLinear(features.width, classes, sampling.method, sampling.dropout)

    def losses(self, examples: list[Example], settings: TrainingSettings) -> Tensor:
        """Return each example's loss.

        In training that is the cross-entropy plus the batch's metric loss. In validation it is the Brier
        score.
        """
        logits, features = self.head.with_input(self.features([example.document for example in examples]))
        targets = torch.tensor([example.target for example in examples], device=logits.device)
        if not self.training:
            # A few confident mistakes raise cross-entropy, and would stop training while accuracy still
            # rises.
            return (logits.softmax(1) - one_hot(targets, logits.shape[1])).square().sum(1)
        losses = cross_entropy(logits, targets, reduction="none")
        if settings.metric_weight:
            metric = from_papers("metric_weight")(features, targets, settings.metric_margin)
            losses = losses + settings.metric_weight * metric
        return losses

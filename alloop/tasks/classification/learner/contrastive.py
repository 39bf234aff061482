"""Contrastive tuning, after SetFit (Tunstall et al., 2022). The encoder is tuned first, and then a head.

All the pairs within a batch are compared, so each label needs a few passes where SetFit needs dozens.
"""

from collections import defaultdict
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from alloop.models.linear.calibration import calibrate
from alloop.models.neural.recipe import Recipe
from alloop.models.neural.training import train
from alloop.tasks.classification.learner.network import ClassNetwork, Example

TEMPERATURE = 0.1
INVERSE_PENALTY = 30


def tune_contrastively(
    network: ClassNetwork, training: list[Example], held: list[Example], recipe: Recipe
) -> None:
    """Tune the encoder on `training`, and fit the head on its features.

    The `held` examples only calibrate the head, because tuning makes the training examples look too easy.
    """
    by_class = defaultdict(list)
    for example in training:
        by_class[example.target].append(example)

    def losses(batch: list[Example]) -> Tensor:
        alike = [by_class[example.target] for example in batch]
        both = batch + [each[int(torch.randint(len(each), ()))] for each in alike]
        vectors = normalize(network.features([example.document for example in both]))
        targets = torch.tensor([example.target for example in both], device=vectors.device)
        others = ~torch.eye(len(both), dtype=torch.bool, device=vectors.device)
        log_probs = (vectors @ vectors.T / TEMPERATURE).masked_fill(~others, -1e4).log_softmax(1)
        same = (targets[:, None] == targets) & others
        return -(log_probs * same).sum(1) / same.sum(1)

    recipe = replace(recipe, patience=None, decays=True)
    train(network, network.head, losses, training, [], recipe, Example.tokens)
    _fit_head(network, training, held)


@torch.no_grad()
def _fit_head(network: ClassNetwork, training: list[Example], held: list[Example]) -> None:
    from sklearn.linear_model import LogisticRegression

    head, targets = network.head, [example.target for example in training]
    head.weight.zero_()
    head.bias.zero_()
    if len(set(targets)) < 2:
        return
    features = network.features([example.document for example in training]).cpu()
    length = float(features.norm(dim=1).mean())
    fitted = LogisticRegression(C=INVERSE_PENALTY, max_iter=300).fit(features / length, targets)
    # With two classes, scikit-learn gives only the second one's weights.
    rows = slice(len(head.bias) - len(fitted.coef_), None)
    head.weight[rows], head.bias[rows] = torch.tensor(fitted.coef_ / length), torch.tensor(fitted.intercept_)
    if held:
        logits = head(network.features([example.document for example in held])).cpu()
        scale = calibrate(logits / 3, torch.tensor([example.target for example in held]), 3)[1] / 3
        head.weight.mul_(scale)
        head.bias.mul_(scale)

"""The weights of a classifier on frozen features: the part that predicts, and the part that picks."""

from collections import defaultdict
from dataclasses import dataclass, fields

import torch
from torch import Tensor

from alloop.hashing import digests
from alloop.models.device import current_device
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.head import LinearHead
from alloop.models.linear.predicting import PredictingHead

LINEAR = "predicting.linear"


@dataclass(frozen=True)
class SelfInfluence:
    """What training on an unlabeled pool item added to that item's own logits.

    It is subtracted when predicting. Otherwise the model would be more confident on those items than on test
    items, without being right more often.
    """

    texts: Tensor  # the texts' hashes, sorted
    logits: Tensor

    @classmethod
    def of(cls, texts: list[str], logits: Tensor) -> "SelfInfluence":
        hashes, order = _hashes(texts).sort()
        return cls(hashes, logits.cpu()[order])

    def __call__(self, texts: list[str]) -> Tensor:
        """Return the influence for each text, which is zero for a text that was not trained on."""
        hashes = _hashes(texts)
        rows = torch.searchsorted(self.texts, hashes).clamp(max=len(self.texts) - 1)
        return self.logits[rows] * (self.texts[rows] == hashes)[:, None]


def _hashes(texts: list[str]) -> Tensor:
    # A copy with other spacing has the same features, and so the same influence.
    return torch.from_numpy((digests(" ".join(text.split()) for text in texts) >> 1).view("int64"))


@dataclass(frozen=True)
class Picking:
    """The head that is sampled to pick items. It holds labelled items' features, so it is never exported."""

    expansion: Expansion
    # Fitted on the labels alone, so that the model's own guesses do not lower its uncertainty.
    head: LinearHead
    sigma: LinearHead | None = None  # the weights' standard deviations, under Bayes-by-Backprop
    # The influence of the items that a `positive` class's head presumed to be negative.
    influence: SelfInfluence | None = None
    # In screening, this head's one column takes the place of the positive class's column in `head`.
    ranking: LinearHead | None = None
    ranking_influence: SelfInfluence | None = None


@dataclass(frozen=True)
class Weights:
    predicting: PredictingHead
    influence: SelfInfluence | None = None  # the influence on the logits of `predicting`
    picking: Picking | None = None  # an exported model has neither `influence` nor `picking`

    def tensors(self) -> dict[str, Tensor]:
        """Return the tensors to save, by name."""
        predicting, picking = self.predicting, self.picking
        parts: dict[str, Expansion | LinearHead | SelfInfluence | None] = {
            "predicting.expansion": predicting.expansion,
            "predicting.head": predicting.head,
            "influence": self.influence,
        }
        if picking:
            parts |= {
                "expansion": picking.expansion,
                "supervised": picking.head,
                "sigma": picking.sigma,
                "echoes": picking.influence,
                "ranking": picking.ranking,
                "ranking_influence": picking.ranking_influence,
            }
        # The tensors are cloned because the parts share some, which safetensors refuses.
        return ({} if predicting.linear is None else {LINEAR: predicting.linear}) | {
            f"{name}.{field.name}": getattr(part, field.name).clone()
            for name, part in parts.items()
            if part
            for field in fields(part)
        }

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> "Weights":
        """Rebuild the weights from saved tensors."""
        parts = defaultdict[str, dict[str, Tensor]](dict)
        for name, tensor in tensors.items():
            part, _, field = name.rpartition(".")
            parts[part][field] = tensor

        def head(name: str) -> LinearHead:
            return LinearHead(**{field: each.to(current_device()) for field, each in parts[name].items()})

        def influence(name: str) -> SelfInfluence | None:
            return SelfInfluence(**parts[name]) if name in parts else None

        picking = None
        if "supervised" in parts:
            sigma, ranking = (head(name) if name in parts else None for name in ("sigma", "ranking"))
            picking = Picking(
                Expansion(**parts["expansion"]),
                head("supervised"),
                sigma,
                influence("echoes"),
                ranking,
                influence("ranking_influence"),
            )
        linear = tensors[LINEAR].to(current_device()) if LINEAR in tensors else None
        expansion = Expansion(**parts["predicting.expansion"])
        predicting = PredictingHead(expansion, head("predicting.head"), linear)
        return cls(predicting, influence("influence"), picking)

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
    """What self-training's guess for a pool item adds to that item's own logits.

    Left in, it would make the model surer of those items than of test items, and no more often right.
    """

    texts: Tensor  # hashes, in order
    logits: Tensor

    @classmethod
    def of(cls, texts: list[str], logits: Tensor) -> "SelfInfluence":
        hashes, order = _hashes(texts).sort()
        return cls(hashes, logits.cpu()[order])

    def __call__(self, texts: list[str]) -> Tensor:
        hashes = _hashes(texts)
        rows = torch.searchsorted(self.texts, hashes).clamp(max=len(self.texts) - 1)
        return self.logits[rows] * (self.texts[rows] == hashes)[:, None]


def _hashes(texts: list[str]) -> Tensor:
    # A copy with other spacing has the same features, and so the same influence.
    return torch.from_numpy((digests(" ".join(text.split()) for text in texts) >> 1).view("int64"))


@dataclass(frozen=True)
class Picking:
    """The head that is sampled. It lists the labelled items, and so never leaves the project."""

    expansion: Expansion
    head: LinearHead  # from the labels alone: the model's own guesses must settle no doubt
    sigma: LinearHead | None = None  # under Bayes-by-Backprop
    influence: SelfInfluence | None = None  # of the items that a `positive` class's head presumed negative


@dataclass(frozen=True)
class Weights:
    predicting: PredictingHead
    influence: SelfInfluence | None = None  # on `predicting`
    picking: Picking | None = None  # an exported model has neither of these two

    def tensors(self) -> dict[str, Tensor]:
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
            }
        # Copies, since the parts share some tensors and safetensors refuses that.
        return ({} if predicting.linear is None else {LINEAR: predicting.linear}) | {
            f"{name}.{field.name}": getattr(part, field.name).clone()
            for name, part in parts.items()
            if part
            for field in fields(part)
        }

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> "Weights":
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
            sigma = head("sigma") if "sigma" in parts else None
            picking = Picking(Expansion(**parts["expansion"]), head("supervised"), sigma, influence("echoes"))
        linear = tensors[LINEAR].to(current_device()) if LINEAR in tensors else None
        expansion = Expansion(**parts["predicting.expansion"])
        predicting = PredictingHead(expansion, head("predicting.head"), linear)
        return cls(predicting, influence("influence"), picking)

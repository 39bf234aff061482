"""The base of every model that is a trained network, which saves and loads it."""

from pathlib import Path
from typing import Generic, Self, TypeVar

import torch
from torch import Tensor, nn

from alloop.models.base import Model
from alloop.models.device import seeding
from alloop.models.encoders.opening import Opened, OpenEncoders, Opener
from alloop.models.neural.description import NetworkDescription
from alloop.models.saved import damaged, save_model
from alloop.settings import ModelSettings

Described = TypeVar("Described", bound=NetworkDescription)


def trainable(network: nn.Module) -> dict[str, Tensor]:
    return {name: weights for name, weights in network.named_parameters() if weights.requires_grad}


class Network(nn.Module):
    def weights(self) -> dict[str, Tensor]:
        """Return every tensor that training changes, which are the ones to save."""
        return trainable(self)


class NetworkModel(Model, Generic[Opened, Described]):
    """A subclass's constructor builds `network` with fresh weights, which training or `load` then sets."""

    encoder_class: Opener[Opened]
    description_class: type[Described]
    network: Network

    def __init__(self, encoder: Opened, description: Described, settings: ModelSettings) -> None:
        self.description, self.encoder_spec, self.samples = description, description.encoder, settings.samples

    @classmethod
    def load(cls, folder: Path, encoders: OpenEncoders, settings: ModelSettings) -> Self:
        """Load a saved model. This imports none of the code that trains."""
        description, tensors, encoder = encoders.load(cls.encoder_class, folder, cls.description_class)
        return cls.restored(encoder, description, tensors, settings, folder)

    @classmethod
    def restored(
        cls,
        encoder: Opened,
        description: Described,
        tensors: dict[str, Tensor],
        settings: ModelSettings,
        folder: Path,
    ) -> Self:
        """Build the model from the `tensors` that were saved in `folder`."""
        try:
            with seeding(0):
                model = cls(encoder, description, settings)
        except IndexError:  # The saved vocabulary names a row that the word vectors lack.
            raise damaged(folder) from None
        model._restore(tensors, folder)
        return model

    @torch.no_grad()
    def _restore(self, stored: dict[str, Tensor], folder: Path) -> None:
        """Overwrite the network's weights with those that were `stored` in `folder`."""
        weights = self.network.weights()
        wanted, found = ({name: each.shape for name, each in part.items()} for part in (weights, stored))
        if wanted != found:
            raise damaged(folder)
        for name, own in weights.items():
            own.copy_(stored[name])

    def export(self, folder: Path) -> None:
        save_model(folder, self.description, self.network.weights())

    save = export  # Most networks need nothing more to pick items than to predict.

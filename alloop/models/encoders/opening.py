"""Opens the encoders that a learner needs: the one that the settings ask for, and those of stored models."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from torch import Tensor

from alloop.migration.models import upgrade_description
from alloop.models.base import Resources
from alloop.models.cache.layout import Cache
from alloop.models.encoders.hub import changed_since_training, locate
from alloop.models.encoders.pinning import pinned
from alloop.models.encoders.spec import EncoderDescription, EncoderSpec
from alloop.models.saved import load_model
from alloop.wording import count


class Encoder:
    """An encoder that is ready for use. Its `spec` says how it runs here, which is what a model stores."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec
        self.cut: set[int] = set()  # a hash of each text that was too long to be read whole

    def notes(self) -> list[str]:
        """What the user should know about the texts read since the last call."""
        spec, cut = self.spec, len(self.cut)
        self.cut.clear()
        note = (
            f"The encoder cut {count(cut, 'text')} after {count(spec.max_windows, 'window')} of up to "
            f"{spec.readout.within(spec.window).longest or spec.window} tokens. "
            "Raise `max_windows` in alloop.toml to read more."
        )
        return [note] if cut else []


Opened = TypeVar("Opened", bound=Encoder)
Stored = TypeVar("Stored", bound=EncoderDescription)
Opener = Callable[[EncoderSpec, Path, Cache], Opened]  # the path is the project's folder


class OpenEncoders(Generic[Opened]):
    """Each encoder is opened once, so that all the models that read through it share it."""

    def __init__(self, resources: Resources, opener: Opener[Opened], cache_gb: float = 0) -> None:
        self._resources, self._opener, self._cache = resources, opener, Cache(resources.cache, cache_gb)
        self._opened: dict[EncoderSpec, Opened] = {}

    def latest(self, spec: EncoderSpec, *, tokens_only: bool = False) -> Opened:
        """The encoder as it is now, for a model that is about to be trained."""
        return self._open(pinned(spec, self._resources.project, self._cache, tokens_only=tokens_only))

    def load(self, folder: Path, kind: type[Stored]) -> tuple[Stored, dict[str, Tensor], Opened]:
        """A stored model's description and weights, and its encoder as it was in training."""
        find = partial(locate, project=self._resources.project)
        upgrade = partial(upgrade_description, locate=find, cache=self._resources.cache)
        description, tensors = load_model(folder, kind, upgrade)
        encoder = self._open(description.encoder)
        if encoder.spec != description.encoder:  # it was trained in int8, which does not work here
            raise changed_since_training(f"The encoder {encoder.spec.pretrained!r}")
        return description, tensors, encoder

    def notes(self) -> list[str]:
        return [note for encoder in self._opened.values() for note in encoder.notes()] + self._cache.notes()

    def _open(self, spec: EncoderSpec) -> Opened:
        if spec not in self._opened:
            self._opened[spec] = self._opener(spec, self._resources.project, self._cache)
        return self._opened[spec]

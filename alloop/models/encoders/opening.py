"""Opens the encoders that a learner needs: the one that the settings ask for, and those of stored models."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from torch import Tensor

from alloop.migration.models import upgrade_description
from alloop.models.base import Resources
from alloop.models.by_name import from_papers
from alloop.models.cache.layout import Cache
from alloop.models.encoders.hub import changed_since_training, locate
from alloop.models.encoders.pinning import pinned
from alloop.models.encoders.spec import EncoderDescription, EncoderSpec
from alloop.models.saved import load_model
from alloop.notes.training import TrainingNote


class Encoder:
    """An encoder that is ready for use. Its `spec` says how it runs here, and is what a model stores."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec

    def tell_cut(self, hashes: Iterable[object]) -> None:
        """Count the texts that were too long to be read whole, for a note. Each encoder has its own count."""
        spec = self.spec
        tokens = spec.readout.within(spec.window).longest or spec.window
        is_frozen = spec.kind == "transformer" and not spec.train_layers
        note = TrainingNote.TEXTS_CUT if is_frozen else TrainingNote.TEXTS_CUT_TO_TRAIN
        note.tally(hashes, windows=spec.max_windows, tokens=tokens, encoder=spec)


Opened = TypeVar("Opened", bound=Encoder)
Stored = TypeVar("Stored", bound=EncoderDescription)
Opener = Callable[[EncoderSpec, Path, Cache], Opened]  # the path is the project's folder


class OpenEncoders:
    """Opens each encoder once, so that all the models that use it share it.

    An `opener` says how a kind of model uses a transformer or n-grams. The networks on word vectors have
    encoders of their own, which are found by name.
    """

    def __init__(self, resources: Resources, cache_gb: float = 0) -> None:
        self._resources, self._cache = resources, Cache(resources.cache, cache_gb)
        self._opened: dict[tuple[Opener[Any], EncoderSpec], Encoder] = {}

    def latest(self, opener: Opener[Opened], spec: EncoderSpec, *, tokens_only: bool = False) -> Opened:
        """Open the encoder at its latest revision, for a model that is about to be trained."""
        return self.open(opener, pinned(spec, self._resources.project, self._cache, tokens_only=tokens_only))

    def load(
        self, opener: Opener[Opened], folder: Path, kind: type[Stored]
    ) -> tuple[Stored, dict[str, Tensor], Opened]:
        """Load a stored model's description and weights, and open its encoder as it was in training."""
        # A pass over the pool may follow. The cache must not count that as a second reading of the items,
        # which would admit them all.
        self._cache.states.turned_away.clear()
        find = partial(locate, project=self._resources.project)
        upgrade = partial(upgrade_description, locate=find, cache=self._resources.cache)
        description, tensors = load_model(folder, kind, upgrade)
        encoder = self.open(opener, description.encoder)
        if encoder.spec != description.encoder:  # the model was trained in int8, which does not work here
            raise changed_since_training(f"The encoder {encoder.spec.pretrained!r}")
        return description, tensors, encoder

    def open(self, opener: Opener[Opened], spec: EncoderSpec) -> Opened:
        """Open the encoder of a spec that is pinned already."""
        if spec.kind not in ("transformer", "ngram"):
            opener = from_papers(f"encoder={spec.kind}")
        if (opener, spec) not in self._opened:
            self._opened[opener, spec] = opener(spec, self._resources.project, self._cache)
        return cast("Opened", self._opened[opener, spec])

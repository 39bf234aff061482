"""The pretrained part of a network, loaded once for all the fits of a design."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import nn

from alloop.models.cache.token_cache import TokenCache
from alloop.models.encoders.hub import Pretrained, locate
from alloop.models.encoders.layers import SplitEncoder
from alloop.models.encoders.pin import PLAIN, readout_of, revision_of
from alloop.models.encoders.pooling import Pooler
from alloop.models.encoders.vetting import vet
from alloop.models.neural.design import Design
from alloop.models.text.windows import Splitter, load_splitter
from alloop.models.text.word_vectors import learned_vectors, load_vectors

Load = Callable[[Pretrained], tuple[Any, nn.Linear | None]]  # an encoder, and its output layer


class WordBackbone:
    def __init__(self, design: Design, project: Path) -> None:
        self.design, source = design, design.vectors
        self.vectors = (
            load_vectors(source, project, revision_of(design.pin)) if source else learned_vectors([])
        )
        self.fingerprint = self.vectors.fingerprint


class TransformerBackbone:
    def __init__(self, design: Design, project: Path, cache: TokenCache, load: Load) -> None:
        self.pretrained = pretrained = locate(design.encoder, project, revision_of(design.pin))
        self.readout, self.cache = readout_of(design.pin).within(design.window), cache
        network, self.output = load(pretrained)
        vet(pretrained, cache.root, loaded=True)  # before the splitter replaces the sign of a spoiled cache
        self.encoder = SplitEncoder(pretrained, network, design.train_layers, design.precision, cache)
        self.design = design.model_copy(update={"precision": self.encoder.precision})  # as it can run here
        self.fingerprint = self.encoder.fingerprint + (
            "" if self.readout == PLAIN else f"-{self.readout.name}"
        )

    @cached_property
    def splitter(self) -> Splitter:
        return load_splitter(self.pretrained, self.cache.root, self.readout)

    @cached_property
    def pooler(self) -> Pooler:
        return Pooler(self.pretrained, self.readout)


Backbone = WordBackbone | TransformerBackbone

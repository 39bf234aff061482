"""The interface of the encoders that a reader uses, and its transformer version."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from alloop.errors import AlloopError
from alloop.models.batching import Sequences, length_batches
from alloop.models.encoders.layers import SplitEncoder
from alloop.models.encoders.networks import load_encoder, load_whole
from alloop.models.encoders.opening import Encoder
from alloop.models.memo import STATES_BYTES, Memo
from alloop.models.neural.recipe import Recipe
from alloop.models.text.passages import GROUP_TOKENS, Cutter, Layout, Window
from alloop.models.text.tokens import load_tokenizer, subwords
from alloop.models.text.windows import longest_window
from alloop.progress import progress
from alloop.tasks.qa.learner import recipes
from alloop.tasks.qa.learner.heads import Head, TwoLayerHead
from alloop.tasks.qa.learner.question_head import QuestionHead
from alloop.tasks.qa.learner.recipes import ReaderDescription


class SpanEncoder(Encoder, ABC):
    output: nn.Linear | None = None
    """The encoder's own output layer, if it has already been trained to answer questions."""

    def vocabulary(self, texts: Iterable[str]) -> list[str]:
        """Return the words of the training texts for which this encoder learns vectors."""
        return []

    @property
    @abstractmethod
    def feature_width(self) -> int:
        """The number of features that the feature component gives each token."""

    @abstractmethod
    def reading(self, description: ReaderDescription) -> tuple[Cutter, nn.Module]:
        """Return the cutter that splits passages into windows, and a fresh feature component."""

    @abstractmethod
    def head(self, description: ReaderDescription) -> Head:
        """Return a fresh head, which points at one span."""

    @abstractmethod
    def recipe(self, description: ReaderDescription) -> Recipe:
        """Return the hyperparameters that this encoder trains with, unless the settings override them."""

    def prepare(self, windows: Sequence[Window]) -> None:
        """Do, once and in advance, the work on these training windows that every epoch would repeat."""


class SpanTransformer(SplitEncoder, SpanEncoder):
    def _load_network(self) -> Any:
        pretrained, config = self.pretrained, self.pretrained.config
        if config.is_encoder_decoder or not Layout.of(load_tokenizer(pretrained)).opening:
            raise AlloopError(
                f"{pretrained.name!r} is not an encoder like BERT, which question answering needs. "
                'Set `encoder` in alloop.toml to one, or to "auto".'
            )
        if not any(name.endswith("ForQuestionAnswering") for name in config.architectures or []):
            return load_encoder(pretrained)
        whole = load_whole(pretrained, "AutoModelForQuestionAnswering")
        self.output = getattr(whole, "qa_outputs", None)
        return whole.base_model

    @cached_property
    def _cutter(self) -> Cutter:
        """The cutter that all fits share, because it remembers the passages that it has cut."""
        tokenizer = load_tokenizer(self.pretrained, self.spec.readout.lower_case)
        window = min(self.spec.window, longest_window(tokenizer, self.pretrained.config))
        return Cutter(subwords(tokenizer), Layout.of(tokenizer), window)

    @property
    def feature_width(self) -> int:
        return int(self.width)

    def reading(self, description: ReaderDescription) -> tuple[Cutter, nn.Module]:
        return self._cutter, TokenStates(self, self._cutter.layout.context_type)

    def head(self, description: ReaderDescription) -> Head:
        method, rate = description.sampling.method, description.sampling.dropout
        if self.output is None or description.as_published:
            return TwoLayerHead(self.width, self.layer_width, method, rate, self.output)
        return QuestionHead(self.width, method, rate, self.output)

    def recipe(self, description: ReaderDescription) -> Recipe:
        if self.spec.train_layers:
            return recipes.TOP_LAYERS if self.depth else recipes.WHOLE_ENCODER
        return recipes.HEAD_ONLY if self.output is None or description.as_published else recipes.CORRECTIONS

    def prepare(self, windows: Sequence[Window]) -> None:
        """Fill the cache. If the first epoch did that, its estimate of the time left would be too long."""
        if not self.depth:
            return
        sequences = _sequences(windows, self._cutter.layout.context_type)
        with progress("Encoding", sum(sequences.lengths)) as advance:
            for batch in length_batches(sequences.lengths, GROUP_TOKENS):
                if self.cache.states.turned_away or not self.cache.states.budget:
                    return  # The cache has no room, so each epoch has to encode the rest anyway.
                advance(sum(map(len, self.states(None, sequences.take(batch)))))


class TokenStates(nn.Module):
    """A transformer's last states. Only the layers that train are a part of this module."""

    def __init__(self, encoder: SplitEncoder, context_type: int) -> None:
        super().__init__()
        self._encoder, self._context_type = encoder, context_type
        self.top = encoder.top()
        self._memo = Memo[Window, Tensor](STATES_BYTES, WeakKeyDictionary())

    def forward(self, windows: Sequence[Window]) -> Tensor:
        if self.top is not None or not self.training:
            return self._read(windows).float()
        # Frozen states are the same in every epoch.
        return torch.cat(self._memo.fetch(windows, self._states_and_size)).float()

    def _states_and_size(self, windows: list[Window]) -> tuple[Sequence[Tensor], int]:
        states = self._read(windows)
        return states.split([len(window.positions) for window in windows]), states.nbytes

    def _read(self, windows: Sequence[Window]) -> Tensor:
        states = self._encoder.states(self.top, _sequences(windows, self._context_type))
        starts = np.cumsum([0, *(len(window.tokens) for window in windows[:-1])])
        places = np.concatenate([start + each.positions for start, each in zip(starts, windows, strict=True)])
        return torch.cat(states).index_select(0, torch.from_numpy(places).to(states[0].device))


def _sequences(windows: Sequence[Window], context_type: int) -> Sequences:
    types = [
        [0] * window.context_start + [context_type] * (len(window.tokens) - window.context_start)
        for window in windows
    ]
    return Sequences([window.tokens for window in windows], types, [window.source for window in windows])

"""How a span reader reads passages through a backbone, and the head that goes with each."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from alloop.errors import AlloopError
from alloop.models.batching import Sequences, length_batches
from alloop.models.encoders.hub import Pretrained
from alloop.models.encoders.layers import SplitEncoder
from alloop.models.encoders.networks import load_encoder, load_whole
from alloop.models.neural.backbone import TransformerBackbone, WordBackbone
from alloop.models.neural.word_states import REMEMBERED_BYTES
from alloop.models.text.passages import GROUP_TOKENS, Cutter, Layout, Window
from alloop.models.text.tokens import load_tokenizer, subwords
from alloop.models.text.windows import longest_window
from alloop.models.text.word_vectors import learned_vectors
from alloop.progress import progress
from alloop.tasks.qa.learner import bidaf
from alloop.tasks.qa.learner.heads import Head, PointerHead, TwoLayerHead
from alloop.tasks.qa.learner.question_head import QuestionHead


def load_reader(pretrained: Pretrained) -> tuple[Any, nn.Linear | None]:
    """The encoder and, if it has been trained to answer, its output layer."""
    config = pretrained.config
    if config.is_encoder_decoder or not Layout.of(load_tokenizer(pretrained)).opening:
        raise AlloopError(
            f"{pretrained.name!r} is not an encoder like BERT, which question answering needs. "
            'Set `encoder` in alloop.toml to one, or to "auto".'
        )
    if any(name.endswith("ForQuestionAnswering") for name in config.architectures or []):
        whole = load_whole(pretrained, "AutoModelForQuestionAnswering")
        return whole.base_model, getattr(whole, "qa_outputs", None)
    return load_encoder(pretrained), None


def subword_cutter(backbone: TransformerBackbone) -> Cutter:
    tokenizer = load_tokenizer(backbone.pretrained, backbone.readout.lower_case)
    window = min(backbone.design.window, longest_window(tokenizer, backbone.pretrained.config))
    return Cutter(subwords(tokenizer), Layout.of(tokenizer), window)


def on_words(backbone: WordBackbone, words: list[str]) -> tuple[Cutter, nn.Module, Head]:
    design = backbone.design
    vectors = backbone.vectors if design.vectors else learned_vectors(words)
    return (
        Cutter(bidaf.telling_unknowns_apart(vectors), bidaf.LAYOUT, design.window),
        bidaf.Bidaf(vectors.embedding(), design.hidden_size, design.feature_dropout, design.plain_bidaf),
        PointerHead(design.hidden_size, design.bayes, design.dropout),
    )


def on_transformer(backbone: TransformerBackbone, cutter: Cutter) -> tuple[Cutter, nn.Module, Head]:
    design, encoder, output = backbone.design, backbone.encoder, backbone.output
    head = (
        TwoLayerHead(encoder.width, encoder.layer_width, design.bayes, design.dropout, output)
        if output is None or design.paper_head
        else QuestionHead(encoder.width, design.bayes, design.dropout, output)
    )
    return cutter, TokenStates(encoder, cutter.layout.context_type), head


def fill_cache(backbone: TransformerBackbone, cutter: Cutter, windows: Sequence[Window]) -> None:
    """Left to the first epoch, this would make the time left many times too long."""
    sequences = _sequences(windows, cutter.layout.context_type)
    with progress("Encoding", sum(sequences.lengths)) as advance:
        for batch in length_batches(sequences.lengths, GROUP_TOKENS):
            if backbone.cache.turned_away:  # it is full, so each epoch has to encode the rest anyway
                return
            advance(sum(map(len, backbone.encoder.states(None, sequences.take(batch)))))


class TokenStates(nn.Module):
    """A transformer's last states. Only the layers that train are a part of this module."""

    def __init__(self, encoder: SplitEncoder, context_type: int) -> None:
        super().__init__()
        self._encoder, self._context_type = encoder, context_type
        self.top = encoder.top()
        self._known: WeakKeyDictionary[Window, Tensor] = WeakKeyDictionary()
        self._room = REMEMBERED_BYTES

    def forward(self, windows: Sequence[Window]) -> Tensor:
        if self.top is not None or not self.training:
            return self._read(windows).float()
        # Frozen states are the same in every epoch.
        new = [window for window in windows if window not in self._known]
        parts = self._read(new).split([len(window.positions) for window in new]) if new else []
        fresh = dict(zip(new, parts, strict=True))
        self._room -= sum(part.nbytes for part in parts)
        self._known.update(fresh if self._room > 0 else {})
        return torch.cat([fresh[each] if each in fresh else self._known[each] for each in windows]).float()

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

"""The two kinds of feature component, each with its way of reading text and its head."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from alloop.errors import AlloopError
from alloop.models.batching import Sequences, length_batches
from alloop.models.hub import locate
from alloop.models.layers import SplitEncoder
from alloop.models.token_cache import TokenCache
from alloop.models.tokens import load_tokenizer, subwords
from alloop.models.training import Recipe
from alloop.models.windows import longest_window
from alloop.models.word_vectors import learned_vectors, load_vectors, vocabulary
from alloop.progress import progress
from alloop.tasks.qa import bidaf
from alloop.tasks.qa.design import CORRECTIONS, FROM_SCRATCH, HEAD_ONLY, TOP_LAYERS, WHOLE_ENCODER, Design
from alloop.tasks.qa.heads import Head, PointerHead, TwoLayerHead
from alloop.tasks.qa.question_head import QuestionHead
from alloop.tasks.qa.windows import GROUP_TOKENS, Cutter, Layout, Window


class Backbone(ABC):
    design: Design  # as it can run here
    fingerprint: str
    recipe: Recipe
    answers_untrained = False

    def words(self, texts: Iterable[str]) -> list[str]:
        """The vocabulary to learn from these training texts, if it does not come with one."""
        return []

    def prepare(self, windows: Sequence[Window]) -> None:  # noqa: B027
        """Do now whatever only the first epoch over these windows would have to do."""

    def notes(self) -> list[str]:
        return []

    @abstractmethod
    def build(self, words: list[str]) -> tuple[Cutter, nn.Module, Head]:
        """Fresh weights for all that trains."""


class BidafBackbone(Backbone):
    recipe = FROM_SCRATCH

    def __init__(self, design: Design, project: Path) -> None:
        self.design = design
        self._vectors = load_vectors(design.vectors, project) if design.vectors else None
        self.fingerprint = self._vectors.fingerprint if self._vectors else ""

    def words(self, texts: Iterable[str]) -> list[str]:
        return [] if self._vectors else vocabulary(texts)

    def build(self, words: list[str]) -> tuple[Cutter, nn.Module, Head]:
        design, vectors = self.design, self._vectors or learned_vectors(words)
        return (
            Cutter(bidaf.telling_unknowns_apart(vectors), bidaf.LAYOUT, design.window),
            bidaf.Bidaf(vectors.embedding(), design.hidden_size, design.feature_dropout, design.plain_bidaf),
            PointerHead(design.hidden_size, design.bayes, design.dropout),
        )


class TransformerBackbone(Backbone):
    def __init__(self, design: Design, project: Path, cache: TokenCache) -> None:
        self._cache = cache
        pretrained = locate(design.encoder, project)
        config, tokenizer = pretrained.load("AutoConfig"), load_tokenizer(pretrained)
        self._layout = Layout.of(tokenizer)
        if config.is_encoder_decoder or not self._layout.opening:
            raise AlloopError(
                f"{design.encoder!r} is not an encoder like BERT, which question answering needs. "
                'Set `encoder` in alloop.toml to one, or to "auto".'
            )
        trained_on_qa = any(name.endswith("ForQuestionAnswering") for name in config.architectures or [])
        kind = "AutoModelForQuestionAnswering" if trained_on_qa else "AutoModel"
        network = pretrained.load(kind, dtype=torch.float32)
        self._output = getattr(network, "qa_outputs", None)
        self.answers_untrained = self._output is not None
        self._encoder = SplitEncoder(
            pretrained, network.base_model, design.train_layers, design.precision, cache
        )
        self.design = design.model_copy(update={"precision": self._encoder.precision})
        self.fingerprint = self._encoder.fingerprint
        if design.train_layers:
            self.recipe = TOP_LAYERS if self._encoder.depth else WHOLE_ENCODER
        else:
            self.recipe = CORRECTIONS if self.answers_untrained and not design.paper_head else HEAD_ONLY
        window = min(design.window, longest_window(tokenizer, config))
        self._cutter = Cutter(subwords(tokenizer), self._layout, window)

    def prepare(self, windows: Sequence[Window]) -> None:
        """Fills the cache. Left to the first epoch, that would make the time left many times too long."""
        if not self._encoder.depth:
            return
        sequences = _sequences(windows, self._layout.context_type)
        with progress("Encoding", sum(sequences.lengths)) as advance:
            for batch in length_batches(sequences.lengths, GROUP_TOKENS):
                if self._cache.turned_away:  # it is full, so each epoch has to encode the rest anyway
                    return
                advance(sum(map(len, self._encoder.states(None, sequences.take(batch)))))

    def build(self, words: list[str]) -> tuple[Cutter, nn.Module, Head]:
        design, encoder = self.design, self._encoder
        head: Head
        if self._output is not None and not design.paper_head:
            head = QuestionHead(encoder.width, design.bayes, design.dropout, self._output)
        else:
            head = TwoLayerHead(
                encoder.width, encoder.layer_width, design.bayes, design.dropout, self._output
            )
        return self._cutter, TokenStates(encoder, self._layout.context_type), head

    def notes(self) -> list[str]:
        return self._encoder.notes()


class TokenStates(nn.Module):
    """A transformer's last states. Only the layers that train are a part of this module."""

    def __init__(self, encoder: SplitEncoder, context_type: int) -> None:
        super().__init__()
        self._encoder, self._context_type = encoder, context_type
        self.top = encoder.top()

    def forward(self, windows: Sequence[Window]) -> Tensor:
        states = self._encoder.states(self.top, _sequences(windows, self._context_type))
        starts = np.cumsum([0, *(len(window.tokens) for window in windows[:-1])])
        places = np.concatenate([start + each.positions for start, each in zip(starts, windows, strict=True)])
        return torch.cat(states).index_select(0, torch.from_numpy(places).to(states[0].device)).float()


def _sequences(windows: Sequence[Window], context_type: int) -> Sequences:
    types = [
        [0] * window.context_start + [context_type] * (len(window.tokens) - window.context_start)
        for window in windows
    ]
    return Sequences([window.tokens for window in windows], types)

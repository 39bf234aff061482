"""Networks over a text's words that make many decisions for each text: one for each label, or for each word.

N counts texts, T samples and D decisions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from alloop.frames import Content, Examples, Predictions
from alloop.models.base import Sampler
from alloop.models.device import current_device, seeded
from alloop.models.neural.bayes import BayesianLinear
from alloop.models.neural.decisions import decision_samples
from alloop.models.neural.description import NetworkDescription
from alloop.models.neural.model import Network, NetworkModel, trainable
from alloop.models.neural.word_states import SPELLING_BUCKETS, WordReader, Words
from alloop.models.sharing import shared
from alloop.settings import ModelSettings

SPELLING_WIDTH, SPELLING_DROPOUT = 48, 0.3
SMALLEST_SPREAD = 0.05  # so that a feature which hardly varies is not blown up
MEASURED_TEXTS = 300
PLAUSIBLE = 0.02  # A piece of this probability is a candidate, even if no source proposes it.

Example = tuple[Words, Tensor]  # a text and its target


class WordDescription(NetworkDescription):
    classes: list[str]
    threshold: float = 0.0  # the logit from which a label is predicted
    calibration: tuple[float, float] = (1.0, 0.0)  # a slope and an intercept, from that logit to log odds
    always_answers: bool = False  # whether every prediction has at least one label
    unseen: Sequence[str] = ()  # classes that no answer has ruled out yet, and that are never predicted


class WordNetwork(Network, ABC):
    head: BayesianLinear
    centre: Tensor
    spread: Tensor
    learned: Tensor  # 1 for each spelling whose vector trains

    def __init__(self, reader: WordReader) -> None:
        super().__init__()
        self.reader, self.top = reader, reader.encoder.top() if reader.encoder else None
        self.spelling = nn.Embedding(SPELLING_BUCKETS, SPELLING_WIDTH)
        nn.init.zeros_(self.spelling.weight)  # so that a word which training never saw adds nothing
        self.register_buffer("centre", torch.zeros(reader.width))
        self.register_buffer("spread", torch.ones(reader.width))
        self.register_buffer("learned", torch.ones(SPELLING_BUCKETS), persistent=False)

    def learn_only_shared(self, texts: Sequence[Words], class_names: Iterable[str]) -> None:
        """Let only those spellings train that several texts have, or that are part of a class's name.

        The others keep their vectors of zeros, so that an exported model does not reveal them.
        """
        names = set(map(_letters, class_names))
        self.learned.zero_()
        self.learned[shared(words.spelling.flatten().tolist() for words in texts)] = 1
        for words in texts:
            if _letters(words.text) in names:
                self.learned[words.spelling.flatten()] = 1

    @torch.no_grad()
    def adapt(self, examples: Sequence[Example]) -> None:
        """Prepare for training, by measuring the mean and the deviation of the examples' states."""
        some = [words for words, _ in examples[:: 1 + len(examples) // MEASURED_TEXTS]]
        states = torch.cat([self.reader.states([words], self.top)[:200] for words in some])
        self.centre.copy_(states.mean(0))
        self.spread.copy_((states - self.centre).square().mean(0).sqrt() + SMALLEST_SPREAD)

    def inputs(self, texts: Sequence[Words]) -> tuple[Tensor, Tensor]:
        """Return each word's standardised state, and the vector of its spelling."""
        hashes = torch.cat([words.spelling for words in texts]).to(self.centre.device)
        kept = nn.functional.dropout(self.learned[hashes], SPELLING_DROPOUT, self.training)
        spelling = nn.functional.embedding_bag(
            hashes, self.spelling.weight, mode="sum", per_sample_weights=kept
        )
        return self.reader.states(texts, self.top).sub(self.centre).div_(self.spread), spelling

    def weights(self) -> dict[str, Tensor]:
        return trainable(self) | {"centre": self.centre, "spread": self.spread}

    @abstractmethod
    def losses(self, examples: list[Example]) -> Tensor: ...


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


OverWords = TypeVar("OverWords", bound=WordNetwork)


class WordModel(NetworkModel[WordReader, WordDescription], Generic[OverWords]):
    chunk_size, has_one_class = 512, False
    answer_columns: ClassVar[tuple[str, ...]] = ("value", "confidence")
    encoder_class, description_class = WordReader, WordDescription
    network_class: Callable[[WordReader, WordDescription], OverWords]

    def __init__(self, encoder: WordReader, description: WordDescription, settings: ModelSettings) -> None:
        super().__init__(encoder, description, settings)
        self.network: OverWords = self.network_class(encoder, description).to(current_device()).eval()
        self.classes = description.classes

    @abstractmethod
    def target(self, words: Words, value: str) -> Tensor:
        """Convert a label to the target that the network's `losses` takes."""

    @abstractmethod
    def answers(self, texts: list[Words]) -> Sequence[tuple[str | float, ...]]:
        """Return each text's `answer_columns`, which begin with its value and that value's probability."""

    @abstractmethod
    def decisions(self, texts: list[Words], drawn: Tensor) -> Sequence[Tensor]:
        """Return (T, decisions) for each text: each predicted decision's probability under each head."""

    @abstractmethod
    def presence(self, texts: list[Words], column: int) -> list[float]:
        """Return the probability that each text has the class in this column."""

    def predict(self, items: Content) -> Predictions:
        predicted = pd.DataFrame(self.each(items, self.answers), items.index, list(self.answer_columns))
        return predicted.assign(uncertainty=1 - predicted["confidence"])

    def probabilities(self, items: Examples) -> NDArray[np.float64]:
        values = dict(zip(items["text"], items["value"], strict=True))
        losses = self.each(
            items,
            lambda texts: self.network.losses([(w, self.target(w, values[w.text])) for w in texts]).tolist(),
        )
        return np.asarray(np.exp(-np.array(losses)))

    def class_probabilities(self, items: Content, class_id: str) -> NDArray[np.float64] | None:
        if class_id not in self.classes:
            return None
        return np.array(self.each(items, partial(self.presence, column=self.classes.index(class_id))))

    @torch.no_grad()
    def decider(self, samples: int, seed: int) -> Callable[[Content], Sequence[Tensor]]:
        """Draw the head's weights, and return a function that gives any items' `decisions` under them."""
        drawn = self.network.head.draw(samples, seeded(seed))
        return partial(self.each, work=partial(self.decisions, drawn=drawn))

    def sampler(self, samples: int, seed: int) -> Sampler:
        decide = self.decider(samples, seed)
        return lambda items: decision_samples(decide(items), samples, items["text"])

    def each(self, items: Content, work: Callable[[list[Words]], Sequence[Any]]) -> list[Any]:
        return self.network.reader.each(items["text"].tolist(), work)

    def merge_classes(self, merged: Mapping[str, str]) -> None:
        self.classes = [merged.get(class_id, class_id) for class_id in self.classes]

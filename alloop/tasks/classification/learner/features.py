"""The interface of the encoders that train with a classifier's head, and its transformer version."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import compress

from pydantic import BaseModel

from alloop.models.encoders.layers import SplitEncoder
from alloop.models.encoders.opening import Encoder
from alloop.models.neural.recipe import Recipe
from alloop.models.neural.text_features import CachedDocument, Document, PooledTransformer, TextFeatures
from alloop.tasks.classification.learner.recipes import TOP_LAYERS, WHOLE_ENCODER

Read = Callable[[Sequence[str]], list[Document]]


class Vocabulary(BaseModel, frozen=True):
    """The words that a network on word vectors took from its training texts."""

    words: list[str] = []  # the words that the pretrained vectors lack. Their rows come last
    tuned_rows: list[int] = []


class TextEncoder(Encoder, ABC):
    def vocabulary(self, texts: Sequence[str]) -> Vocabulary:
        """Collect the vocabulary of the training texts, if this encoder needs one."""
        return Vocabulary()

    @abstractmethod
    def reader(self, vocabulary: Vocabulary) -> Read:
        """Return a function that turns texts into tokens, and notes the texts that it had to cut."""

    @abstractmethod
    def features(self, vocabulary: Vocabulary) -> TextFeatures:
        """Return a feature component with fresh weights."""

    @abstractmethod
    def recipe(self) -> Recipe:
        """Return the hyperparameters that this encoder trains with, unless the settings override them."""


class TunedTransformer(SplitEncoder, TextEncoder):
    def reader(self, vocabulary: Vocabulary) -> Read:
        def read(texts: Sequence[str]) -> list[Document]:
            windows, longer = self.splitter(texts, self.spec.window, self.spec.max_windows)
            self.tell_cut(map(hash, compress(texts, longer)))
            return list(map(CachedDocument, windows, texts))

        return read

    def features(self, vocabulary: Vocabulary) -> TextFeatures:
        return PooledTransformer(self)

    def recipe(self) -> Recipe:
        return TOP_LAYERS if self.depth else WHOLE_ENCODER

"""Sentence vectors, whose cosine measures how similar two texts are in meaning."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from alloop.models.base import Resources
from alloop.models.encoders.frozen import FrozenEncoder, frozen_spec
from alloop.models.encoders.named import MULTILINGUAL_SENTENCES
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.encoders.transformer import FrozenTransformer
from alloop.settings import ModelSettings


def sentence_encoder(
    settings: ModelSettings, resources: Resources, *, own: bool
) -> Callable[[list[str]], NDArray[np.float32]]:
    """Return a function that encodes texts.

    With `own`, it uses the project's transformer, whose vectors may be cached already. Otherwise it uses a
    default sentence encoder.
    """
    transformer = OpenEncoders(resources).latest(FrozenTransformer, _spec(settings, own))
    return lambda texts: transformer.encode(texts).numpy()


def cosines_with(
    query: str, settings: ModelSettings, resources: Resources, *, own: bool, by_passage: bool
) -> Callable[[list[str]], NDArray[np.float32]]:
    """Return a function that gives each text's cosine with the query, or that of its nearest passage."""
    encoder = OpenEncoders(resources).latest(FrozenEncoder, _spec(settings, own).changed(ngrams=False))
    transformer = encoder.transformer
    assert transformer
    sought = transformer.encode([query]).numpy()[0]

    def of_passages(texts: list[str]) -> NDArray[np.float32]:
        parts = encoder.passages_in_parts(texts)
        return np.concatenate([bags.highest(bags.vectors.numpy() @ sought) for bags in parts])

    return of_passages if by_passage else lambda texts: transformer.encode(texts).numpy() @ sought


def _spec(settings: ModelSettings, own: bool) -> EncoderSpec:
    if not own or settings.encoder in ("cnn", "bilstm"):
        encoder = MULTILINGUAL_SENTENCES if re.search("multilingual|xlm", settings.encoder) else "auto"
        settings = ModelSettings(encoder=encoder, precision=settings.precision)
    return frozen_spec(settings)

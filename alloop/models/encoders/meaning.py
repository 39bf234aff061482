"""Sentence vectors, whose cosine measures how similar two texts are in meaning."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from alloop.models.base import Resources
from alloop.models.encoders.frozen import frozen_spec
from alloop.models.encoders.named import MULTILINGUAL_SENTENCES
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.encoders.transformer import FrozenTransformer
from alloop.settings import ModelSettings


def sentence_encoder(
    settings: ModelSettings, resources: Resources, *, own: bool
) -> Callable[[list[str]], NDArray[np.float32]]:
    """Return a function that encodes texts.

    With `own`, it uses the project's transformer, whose vectors may be cached already. Otherwise it uses a
    default sentence encoder.
    """
    if not own or settings.encoder in ("cnn", "bilstm"):
        encoder = MULTILINGUAL_SENTENCES if re.search("multilingual|xlm", settings.encoder) else "auto"
        settings = ModelSettings(encoder=encoder, precision=settings.precision)
    transformer = OpenEncoders(resources).latest(FrozenTransformer, frozen_spec(settings))
    return lambda texts: transformer.encode(texts).numpy()

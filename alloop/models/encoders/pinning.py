"""Fixes an encoder's revision and readout, for a model that is about to be trained."""

from pathlib import Path

from alloop.errors import AlloopError
from alloop.models.by_name import from_papers
from alloop.models.cache.layout import Cache
from alloop.models.encoders.declared import MODULES, declared_readout
from alloop.models.encoders.hub import Pretrained, UnavailableError, locate
from alloop.models.encoders.named import MULTILINGUAL_WORDS, SENTENCES
from alloop.models.encoders.readout import PLAIN, Readout
from alloop.models.encoders.spec import EncoderSpec

# The tasks' default encoders are known to have the plain readout, so the hub need not be asked.
KNOWN_PLAIN = (
    SENTENCES,
    "deepset/tinyroberta-squad2",
    "distilbert/distilbert-base-uncased",
    MULTILINGUAL_WORDS,
)


def pinned(spec: EncoderSpec, project: Path, cache: Cache, *, tokens_only: bool = False) -> EncoderSpec:
    """Return the spec with the encoder's latest revision and its declared readout.

    With `tokens_only`, the readout omits what affects only pooled vectors.
    """
    if spec.pretrained is None:
        return spec
    if spec.kind != "transformer":
        return spec.changed(revision=from_papers("vectors")(spec.pretrained, project))
    pretrained = locate(spec.pretrained, project)
    return spec.changed(revision=pretrained.revision, readout=_declared(pretrained, cache, tokens_only))


def _declared(pretrained: Pretrained, cache: Cache, tokens_only: bool) -> Readout:
    if pretrained.local:
        return declared_readout(pretrained, tokens_only=tokens_only)
    if pretrained.name in KNOWN_PLAIN:
        return PLAIN
    # The readout is cached, since the hub's own cache does not always record which files a model lacks.
    name = f"{pretrained.revision}.{'tokens' if tokens_only else 'readout'}"
    if stored := cache.encoders.read(name):
        return Readout.model_validate_json(stored)
    try:
        pretrained.file(MODULES)
    except UnavailableError:
        raise AlloopError(
            f"The hub could not be asked whether the encoder {pretrained.name!r} declares a pooling, a "
            "prompt or lower-casing, without which its features may be wrong. Run this once with a "
            "connection, or set `encoder` in alloop.toml to a folder that holds the whole model."
        ) from None
    readout = declared_readout(pretrained, tokens_only=tokens_only)
    cache.encoders.write(name, readout.model_dump_json().encode())
    return readout

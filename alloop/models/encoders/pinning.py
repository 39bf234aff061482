"""Chooses the revision and the readout for a model about to be trained, and finds a stored model's."""

from collections.abc import Callable
from itertools import chain

from alloop.errors import AlloopError
from alloop.models.base import Resources
from alloop.models.cache.checked import ENCODERS, read_checked, write_checked
from alloop.models.encoders.declared import MODULES, declared_readout
from alloop.models.encoders.hub import Pretrained, UnavailableError, known_revisions, locate
from alloop.models.encoders.named import MULTILINGUAL_WORDS, SENTENCES
from alloop.models.encoders.pin import PLAIN, Pin, Readout
from alloop.models.encoders.vetting import is_spoiled
from alloop.models.text.word_vectors import is_file_of_vectors

# The tasks' defaults declare nothing else, so they need no connection to ask.
KNOWN_PLAIN = (
    SENTENCES,
    "deepset/tinyroberta-squad2",
    "distilbert/distilbert-base-uncased",
    MULTILINGUAL_WORDS,
)


class Pins:
    def __init__(self, resources: Resources) -> None:
        self._project, self._cache = resources.project, resources.cache

    def for_encoder(self, name: str, *, tokens_only: bool = False) -> Pin:
        pretrained = locate(name, self._project)
        return Pin(revision=pretrained.revision, readout=self._declared(pretrained, tokens_only))

    def for_vectors(self, name: str | None) -> Pin | None:
        if name is None or is_file_of_vectors(name, self._project):
            return None
        return Pin(revision=locate(name, self._project).revision)

    def named(self, name: str | None, fingerprint: str) -> Pin | None:
        """For a model that was stored with no pin, and whose fingerprint starts with its revision."""
        if name is None or is_file_of_vectors(name, self._project):
            return None
        pretrained = locate(name, self._project, revision := fingerprint.partition("-")[0])
        if is_spoiled(pretrained, self._cache):
            raise AlloopError(
                f"The model was trained while the encoder {name!r} could not read the texts' words. "
                "Run `alloop retrain`."
            )
        return Pin(revision=revision)

    def searched(self, name: str | None, fits: Callable[[str], bool]) -> Pin | None:
        """For one whose fingerprint can only tell whether a revision `fits`."""
        if name is None:
            return None
        cached = (path.stem for path in (self._cache / ENCODERS).glob("*"))
        revision = next(filter(fits, chain(known_revisions(name, self._project), cached)), None)
        return self.named(name, revision) if revision else None

    def _declared(self, pretrained: Pretrained, tokens_only: bool) -> Readout:
        if pretrained.local:
            return declared_readout(pretrained, tokens_only=tokens_only)
        if pretrained.name in KNOWN_PLAIN:
            return PLAIN
        # Kept, since the hub's own cache does not always record which files a model lacks.
        record = self._cache / ENCODERS / f"{pretrained.revision}.{'tokens' if tokens_only else 'readout'}"
        if stored := read_checked(record):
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
        write_checked(record, readout.model_dump_json().encode())
        return readout

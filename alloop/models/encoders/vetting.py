"""An encoder is loaded whole, once, before a cache's features are trusted to be its own.

Features are found by revision alone, and a cache may hold some from before encoders were checked.
"""

from contextlib import suppress
from pathlib import Path

from alloop.models.cache.checked import ENCODERS, read_checked, write_checked
from alloop.models.encoders.hub import Pretrained
from alloop.models.encoders.networks import load_encoder
from alloop.models.inference.engines import INT8
from alloop.models.text.windows import holds_blind_splitter

_SOUND, _SPOILED = b"sound", b"spoiled"


def vet(pretrained: Pretrained, cache: Path, *, loaded: bool = False) -> None:
    """Refuses an encoder that is broken. Its weights may have been `loaded`, and so checked, already."""
    if read_checked(record := _record(pretrained, cache)):
        return
    _ = pretrained.tokenizer, loaded or load_encoder(pretrained)
    if is_spoiled(pretrained, cache):  # then its graphs were calibrated on unknown words
        for path in made_from(pretrained, cache):
            path.unlink(missing_ok=True)
        write_checked(record, _SPOILED)
    else:
        with suppress(OSError):  # a full cache that cannot be written to is still good for reading
            write_checked(record, _SOUND)


def is_spoiled(pretrained: Pretrained, cache: Path) -> bool:
    """Whether this cache once read texts as nothing, or as nothing but unknown words."""
    verdict = read_checked(_record(pretrained, cache))
    return verdict == _SPOILED if verdict else holds_blind_splitter(pretrained, cache)


def made_from(pretrained: Pretrained, cache: Path) -> list[Path]:
    """Its int8 graphs and the record of its check, where the cache has them."""
    folder = cache / ENCODERS
    return [*folder.glob(f"{pretrained.revision}*{INT8}"), *folder.glob(_record(pretrained, cache).name)]


def _record(pretrained: Pretrained, cache: Path) -> Path:
    return cache / ENCODERS / f"{pretrained.revision}.vetted"

"""Decides which files in a folder make up a pretrained model, and derives a revision from them."""

import re
from functools import lru_cache
from pathlib import Path

from alloop.errors import AlloopError
from alloop.hashing import digest, file_checksum

MANIFEST = "alloop-model.json"  # the file that marks a folder as an exported model

# These are all the files that transformers reads for a configuration, weights or a tokenizer.
_MODEL_FILE = re.compile(
    r"""(config|adapter_config|special_tokens_map|added_tokens|normalizer|emoji|byte_maps|tekken)\.json
    | (tokenizer.*|word_shape|word_pronunciation|.*\.index)\.json
    | .*vocab.*\.(json|txt) | (merges|dict)\.txt
    | .*\.(safetensors|model|spm|codes|tokenizer|tiktoken) | (pytorch|adapter)_model.*\.bin""",
    re.VERBOSE,
)


def refuse_exported(name: str, project: Path) -> None:
    """Refuse an exported model's folder that was given as an encoder."""
    folder = project / Path(name).expanduser()
    if (folder / MANIFEST).is_file():
        raise AlloopError(
            f"{name!r} is an exported model, not an encoder. `alloop.Predictor` predicts with it. To build "
            "on what it knows, choose another encoder, and `alloop add` the labels that it was trained on."
        )


def is_exported(path: Path) -> bool:
    """Return whether an export includes this file. Only the model's files and its licence are included.

    A README or a data file beside them may quote the items.
    """
    is_licence = path.is_file() and path.name.upper().startswith(("LICENSE", "LICENCE", "NOTICE", "COPYING"))
    return is_licence or _is_model_file(path)


def model_files(folder: Path) -> list[Path]:
    return list(filter(_is_model_file, sorted(folder.iterdir())))


def folder_revision(folder: Path) -> str:
    return digest(*map(remembered_checksum, model_files(folder)))


def remembered_checksum(path: Path) -> str:
    """Return a file's checksum, which is computed again only if the file has changed.

    One command looks at a folder several times, and weights can take gigabytes.
    """
    status = path.stat()
    return _checksum(path.absolute(), (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(256)
def _checksum(path: Path, state: tuple[int, int, int]) -> str:
    """`state` is only a part of the cache's key."""
    return file_checksum(path)


def _is_model_file(path: Path) -> bool:
    return path.is_file() and not path.name.startswith(".") and bool(_MODEL_FILE.fullmatch(path.name))

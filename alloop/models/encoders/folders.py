"""A pretrained model in a folder: which of its files are the model, and the revision that they make."""

import re
from functools import lru_cache
from pathlib import Path

from alloop.errors import AlloopError
from alloop.hashing import digest, file_checksum

MANIFEST = "alloop-model.json"  # of an exported model

# All that transformers reads for a configuration, weights or a tokenizer.
_MODEL_FILE = re.compile(
    r"""(config|adapter_config|special_tokens_map|added_tokens|normalizer|emoji|byte_maps|tekken)\.json
    | (tokenizer.*|word_shape|word_pronunciation|.*\.index)\.json
    | .*vocab.*\.(json|txt) | (merges|dict)\.txt
    | .*\.(safetensors|model|spm|codes|tokenizer|tiktoken) | (pytorch|adapter)_model.*\.bin""",
    re.VERBOSE,
)


def refuse_exported(name: str, project: Path) -> None:
    folder = project / Path(name).expanduser()
    if (folder / MANIFEST).is_file():
        raise AlloopError(
            f"{name!r} is an exported model, not an encoder. `alloop.Predictor` predicts with it. To build "
            "on what it knows, choose another encoder, and `alloop add` the labels that it was trained on."
        )


def is_exported(path: Path) -> bool:
    """The model and its licence. A README or a data file beside them may quote the items."""
    is_licence = path.is_file() and path.name.upper().startswith(("LICENSE", "LICENCE", "NOTICE", "COPYING"))
    return is_licence or _is_model_file(path)


def model_files(folder: Path) -> list[Path]:
    return list(filter(_is_model_file, sorted(folder.iterdir())))


def folder_revision(folder: Path) -> str:
    return digest(*map(remembered_checksum, model_files(folder)))


def remembered_checksum(path: Path) -> str:
    status = path.stat()
    return _checksum(path.absolute(), (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(256)
def _checksum(path: Path, state: tuple[int, int, int]) -> str:
    """One command looks at a folder several times, and weights run to gigabytes."""
    return file_checksum(path)


def _is_model_file(path: Path) -> bool:
    return path.is_file() and not path.name.startswith(".") and bool(_MODEL_FILE.fullmatch(path.name))

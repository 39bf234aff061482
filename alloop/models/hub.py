"""Finds a pretrained model, by Hugging Face name or folder, and pins its revision."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.progress import progress

BUNDLED = "pretrained"  # in an exported model's folder


@dataclass(frozen=True)
class Pretrained:
    name: str
    revision: str  # the hub's commit, or a digest of a folder's files
    local: bool

    def load(self, auto_class: str, **options: Any) -> Any:
        """Load with a transformers class such as `AutoModel`. No code that comes with a model is run."""
        with progress(f"Loading {self.name}"):
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            if not self.local:
                options["revision"] = self.revision
            try:
                loader = getattr(transformers, auto_class)
                return loader.from_pretrained(self.name, trust_remote_code=False, **options)
            except Exception as error:  # each model family and file format fails in a way of its own
                raise _unavailable(self.name, error) from None


def local_path(name: str, project: Path) -> Path:
    """Where the file or folder of this name is, if it is one. An exported model has its own copy."""
    return next((project / BUNDLED / digest(name)).glob("[!.]*"), project / Path(name).expanduser())


def bundle(name: str, project: Path, into: Path) -> Pretrained | None:
    """Copy a file of word vectors, or a model under its revision, to where `local_path` finds it."""
    source, place = local_path(name, project), into / BUNDLED / digest(name)
    place.mkdir(parents=True)
    if source.is_file():
        shutil.copyfile(source, place / source.name)
        return None
    pretrained = locate(name, project)
    if not pretrained.local:
        for part in ("AutoTokenizer", "AutoModel"):  # cached features can be used with neither downloaded
            pretrained.load(part)
        config = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=pretrained.revision)
        source = Path(str(config)).parent
    (place / pretrained.revision).mkdir()
    for file in filter(Path.is_file, source.iterdir()):
        shutil.copyfile(file, place / pretrained.revision / file.name)
    return pretrained


def locate(name: str, project: Path) -> Pretrained:
    """Cheap, and offline once the model is downloaded: cached features can be used without loading it."""
    folder = local_path(name, project)
    if folder.is_dir() and folder.parent.parent == project / BUNDLED:
        return Pretrained(str(folder), folder.name, local=True)
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise _unavailable(name, "the folder has no config.json")
        return Pretrained(str(folder), digest(*map(_checksum, sorted(folder.iterdir()))), local=True)
    try:
        config = huggingface_hub.try_to_load_from_cache(name, "config.json")
        if not isinstance(config, str):
            config = huggingface_hub.hf_hub_download(name, "config.json")
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise _unavailable(name, error) from None
    return Pretrained(name, Path(config).parent.name, local=False)


def _checksum(path: Path) -> str:
    if not path.is_file() or path.name.startswith("."):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unavailable(name: str, reason: object) -> AlloopError:
    first_line = str(reason).strip().partition("\n")[0].rstrip(".")
    return AlloopError(
        f"The encoder {name!r} could not be loaded ({first_line}). Check its name and your connection, "
        "or set `encoder` in alloop.toml to a folder that holds a model, or to one that needs no download."
    )

"""Finds a pretrained model, by Hugging Face name or folder, at one revision, and loads its parts."""

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.models.encoders.folders import folder_revision, is_exported, model_files, refuse_exported
from alloop.models.encoders.spec import EncoderSpec
from alloop.progress import progress
from alloop.wording import gist

BUNDLED = "pretrained"  # in an exported model's folder
_COMMIT = re.compile("[0-9a-f]{40}")


class UnavailableError(AlloopError):
    def __init__(self, name: str, reason: object) -> None:
        super().__init__(name, gist(reason))

    def __str__(self) -> str:
        return (
            f"The encoder {self.args[0]!r} could not be loaded ({self.args[1]}). Check its name and your "
            "connection, or set `encoder` in alloop.toml to a folder that holds a model, or to one that "
            "needs no download."
        )


@dataclass(frozen=True)
class Pretrained:
    name: str
    revision: str  # the hub's commit, or a digest of a folder's model files
    local: bool

    @property
    def model_files(self) -> list[Path]:
        return model_files(Path(self.name)) if self.local else []

    def load(self, auto_class: str, **options: Any) -> Any:
        """Load with a transformers class such as `AutoModel`. No code that comes with a model is run."""
        with progress(f"Loading {self.name}"):
            import transformers

            transformers.logging.set_verbosity_error()  # `networks` acts on what its warnings would say
            transformers.logging.disable_progress_bar()
            if not self.local:
                options["revision"] = self.revision
            if auto_class not in ("AutoConfig", "AutoTokenizer"):
                options["use_kernels"] = False  # or on a GPU, some versions fetch code from the hub
            try:
                loader = getattr(transformers, auto_class)
                return loader.from_pretrained(self.name, trust_remote_code=False, **options)
            except Exception as error:  # each model family and file format fails in a way of its own
                if self.local:
                    raise unusable(self.name, f"its files could not be loaded ({gist(error)})") from None
                raise UnavailableError(self.name, error) from None

    @cached_property
    def config(self) -> Any:
        return self.load("AutoConfig")

    @cached_property
    def tokenizer(self) -> Any:
        config, tokenizer = self.config, self.load("AutoTokenizer")
        added = tokenizer.get_added_vocab()
        own = {token: row for token, row in tokenizer.get_vocab().items() if token not in added}
        # Without its files, transformers makes a tokenizer of the special tokens alone.
        if not any(map(_is_wordlike, own)):
            raise unusable(
                self.name,
                "it has no tokenizer files, so every word would be unknown",
                "Save its tokenizer in that folder, with `save_pretrained`"
                if self.local
                else "If they were never downloaded, check your connection",
            )
        if max(own.values()) >= (known := getattr(config, "vocab_size", None) or 2**31):
            raise unusable(
                self.name,
                f"its tokenizer has {max(own.values()) + 1:,} tokens, and its weights only {known:,}",
                "Give it the tokenizer that it was trained with",
            )
        return tokenizer

    def file(self, name: str) -> Path | None:
        """One of its files, or None if it has no such file."""
        if self.local:
            return path if (path := Path(self.name, name)).is_file() else None
        cached = huggingface_hub.try_to_load_from_cache(self.name, name, revision=self.revision)
        if cached is not None:  # a path, or a record that there is none
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, name, revision=self.revision))
        except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
            if _says_absent(error):
                return None
            raise UnavailableError(self.name, error) from None


def _is_wordlike(token: str) -> bool:
    return any(map(str.isalnum, token)) and token[0] + token[-1] not in ("<>", "[]")


def unusable(name: str, reason: str, remedy: str = "Give it whole, as its makers saved it") -> AlloopError:
    return AlloopError(
        f"The encoder {name!r} cannot be used: {reason}. {remedy}, "
        "or set `encoder` in alloop.toml to another."
    )


def changed_since_training(what: str) -> AlloopError:
    return AlloopError(f"{what} has changed since the model was trained. Run `alloop retrain`.")


def local_path(name: str, project: Path) -> Path:
    """Where the file or folder of this name is, if it is one. An exported model has its own copy."""
    return next((project / BUNDLED / digest(name)).glob("[!.]*"), project / Path(name).expanduser())


def bundle(spec: EncoderSpec, project: Path, into: Path) -> None:
    """Copy a file of word vectors, or a model under its revision, to where `local_path` finds it."""
    name = str(spec.pretrained)
    source, place = local_path(name, project), into / BUNDLED / digest(name)
    place.mkdir(parents=True)
    if source.is_file():
        shutil.copyfile(source, place / source.name)
        return
    pretrained = locate(name, project, spec.revision)
    if not pretrained.local:  # cached features can be used with neither of these downloaded
        _ = pretrained.tokenizer, pretrained.load("AutoModel")
        source = Path(str(pretrained.file("config.json"))).parent
    layers = [layer.weights for layer in spec.readout.layers if layer.weights]
    for file in [*(path.name for path in source.iterdir() if is_exported(path)), *layers]:
        copy = place / pretrained.revision / file
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(pretrained.file(file) or source / file, copy)


def locate(name: str, project: Path, revision: str | None = None) -> Pretrained:
    """The model at `revision`, or without one, as it is now.

    Cheap, and offline once the model is downloaded: cached features can be used without loading it.
    """
    folder = local_path(name, project)
    if folder.is_dir() and folder.parent.parent == project / BUNDLED:
        return Pretrained(str(folder), folder.name, local=True)
    if folder.is_dir():
        refuse_exported(name, project)
        if not (folder / "config.json").is_file():
            raise unusable(
                name,
                "it could not be loaded, since the folder has no config.json",
                "Name the folder that `save_pretrained` wrote",
            )
        now = folder_revision(folder)
        if revision not in (None, now):
            raise changed_since_training(f"The encoder {name!r}")
        return Pretrained(str(folder), now, local=True)
    if revision and _COMMIT.fullmatch(revision):
        return Pretrained(name, revision, local=False)
    if revision or Path(name).expanduser().is_absolute():
        raise unusable(name, f"it could not be loaded, since there is no folder {folder}", "Put it there")
    try:
        config = huggingface_hub.try_to_load_from_cache(name, "config.json")
        if not isinstance(config, str):
            config = huggingface_hub.hf_hub_download(name, "config.json")
    except Exception as error:  # as in `Pretrained.file`
        raise UnavailableError(name, error) from None
    return Pretrained(name, Path(config).parent.name, local=False)


def _says_absent(error: BaseException) -> bool:
    """A mirror's 404 lacks the hub's own headers, and so comes as the cause of a failure to connect."""
    return isinstance(error, EntryNotFoundError) and any(
        isinstance(each, HfHubHTTPError) and each.response.status_code == 404
        for each in (error, error.__cause__)
    )

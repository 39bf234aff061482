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

BUNDLED = "pretrained"  # the subfolder of an exported model that holds its pretrained parts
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
    """A pretrained model at one revision, whose parts are loaded when they are first needed."""

    name: str
    revision: str  # the hub's commit, or a digest of a folder's model files
    local: bool

    @property
    def model_files(self) -> list[Path]:
        return model_files(Path(self.name)) if self.local else []

    def load(self, auto_class: str, **options: Any) -> Any:
        """Load a part with a transformers class such as `AutoModel`. A model's own code is never run."""
        with progress(f"Loading {self.name}"):
            import transformers

            transformers.logging.set_verbosity_error()  # `load_whole` checks for what it would warn about
            transformers.logging.disable_progress_bar()
            if not self.local:
                options["revision"] = self.revision
            if auto_class not in ("AutoConfig", "AutoTokenizer"):
                options["use_kernels"] = False  # otherwise some versions fetch code from the hub for a GPU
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
        """The model's tokenizer, which is refused if it knows no words, or more tokens than the weights."""
        config, tokenizer = self.config, self.load("AutoTokenizer")
        added = tokenizer.get_added_vocab()
        own = {token: row for token, row in tokenizer.get_vocab().items() if token not in added}
        # When the tokenizer's files are missing, transformers silently makes one that has only the special
        # tokens.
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
        """Return the path of one of the model's files, or None if the model has no such file."""
        if self.local:
            return path if (path := Path(self.name, name)).is_file() else None
        cached = huggingface_hub.try_to_load_from_cache(self.name, name, revision=self.revision)
        if cached is not None:  # either a path, or a record that the hub has no such file
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, name, revision=self.revision))
        except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
            if _says_absent(error):
                return None
            raise UnavailableError(self.name, error) from None


def _is_wordlike(token: str) -> bool:
    return any(map(str.isalnum, token)) and token[0] + token[-1] not in ("<>", "[]")


def unusable(
    name: str, reason: str, remedy: str = "Use a complete copy, as its makers saved it"
) -> AlloopError:
    return AlloopError(
        f"The encoder {name!r} cannot be used: {reason}. {remedy}, "
        "or set `encoder` in alloop.toml to another."
    )


def changed_since_training(what: str) -> AlloopError:
    return AlloopError(f"{what} has changed since the model was trained. Run `alloop retrain`.")


def local_path(name: str, project: Path) -> Path:
    """Return the path that this name has if it is a local one. An exported model's own copy is preferred."""
    return next((project / BUNDLED / digest(name)).glob("[!.]*"), project / Path(name).expanduser())


def bundle(spec: EncoderSpec, project: Path, into: Path) -> None:
    """Copy a file of word vectors or a pretrained model into an export, where `local_path` will find it."""
    name = str(spec.pretrained)
    source, place = local_path(name, project), into / BUNDLED / digest(name)
    place.mkdir(parents=True)
    if source.is_file():
        shutil.copyfile(source, place / source.name)
        return
    pretrained = locate(name, project, spec.revision)
    if not pretrained.local:  # these may never have been downloaded, if all features were cached
        _ = pretrained.tokenizer, pretrained.load("AutoModel")
        source = Path(str(pretrained.file("config.json"))).parent
    layers = [layer.weights for layer in spec.readout.layers if layer.weights]
    for file in [*(path.name for path in source.iterdir() if is_exported(path)), *layers]:
        copy = place / pretrained.revision / file
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(pretrained.file(file) or source / file, copy)


def locate(name: str, project: Path, revision: str | None = None) -> Pretrained:
    """Find the model at this `revision`, or at its latest one.

    This loads nothing, and works offline once the model is downloaded, so cached features can be used without
    loading the model.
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
        raise unusable(
            name, f"it could not be loaded, since there is no folder {folder}", "Put the model there"
        )
    try:
        config = huggingface_hub.try_to_load_from_cache(name, "config.json")
        if not isinstance(config, str):
            config = huggingface_hub.hf_hub_download(name, "config.json")
    except Exception as error:  # as in `Pretrained.file`
        raise UnavailableError(name, error) from None
    return Pretrained(name, Path(config).parent.name, local=False)


def _says_absent(error: BaseException) -> bool:
    """Return whether the error means that the hub has no such file.

    A mirror's 404 lacks the hub's own headers, so the client reports it as the cause of a failure to connect.
    """
    return isinstance(error, EntryNotFoundError) and any(
        isinstance(each, HfHubHTTPError) and each.response.status_code == 404
        for each in (error, error.__cause__)
    )

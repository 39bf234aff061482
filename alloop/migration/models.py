"""Upgrades the models that earlier releases stored or exported, as they are read.

Their descriptions all have a `fingerprint` of the encoder. Classifiers on frozen features described the
encoder under `encoder`, and networks under `design`. The earliest models did not record the encoder's
revision.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, combinations, islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

from alloop.errors import AlloopError
from alloop.hashing import digest, file_checksum

Json = dict[str, Any]
Weights = TypeVar("Weights")

MOST_FORMER_REVISIONS = 4096
_COMMIT_OR_CHECKSUM = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_ON_VECTORS = ("cnn", "bilstm", "bidaf")
# The values of the fields that the earliest designs did not store.
_FIRST_DESIGN = {
    "tune_vectors": False,
    "max_windows": 1,
    "feature_dropout": 0.1,
    "plain_bidaf": False,
    "paper_head": True,
}


class Located(Protocol):
    """A pretrained model as it is found on this machine today."""

    @property
    def revision(self) -> str: ...

    @property
    def model_files(self) -> list[Path]:
        """The files that make up the model, if it is in one of the user's folders."""


Locate = Callable[[str], Located]


def upgrade_description(stored: Json, locate: Locate, cache: Path) -> Json:
    """Return a model's description in the current form.

    `locate` finds a pretrained model by its name, and `cache` is the project's cache folder.
    """
    if "fingerprint" not in stored:
        return stored
    new = dict(stored)
    fingerprint = new.pop("fingerprint")
    if "design" in new:
        old = _FIRST_DESIGN | new.pop("design")
        new |= _network_fields(old)
    else:
        old = new["encoder"]
        new["encoder"] = {
            "kind": "transformer" if old["transformer"] else "ngram",
            "pretrained": old["transformer"],
            "ngrams": old["ngrams"],
            "paired": old.get("paired", False),
        }
    encoder = new["encoder"]
    encoder |= {field: old[field] for field in ("window", "max_windows", "precision")}
    if pin := old.get("pin"):
        encoder |= {"revision": pin["revision"], "readout": pin.get("readout") or {}}
    elif name := encoder["pretrained"]:
        encoder["revision"] = _revision(name, old, fingerprint, locate, cache)
        if _could_not_read(encoder["revision"], cache):
            raise AlloopError(
                f"The model was trained while the encoder {name!r} could not read the texts' words, so its "
                "predictions would be wrong. Run `alloop retrain`."
            )
    return new


def upgrade_weights(weights: Mapping[str, Weights]) -> dict[str, Weights]:
    """Return a frozen classifier's weights under their current names.

    Earlier classifiers had no separate head for predicting, so their fitted head is copied to that place.
    """
    parts = {name.rpartition(".")[0] for name in weights}
    if "supervised" not in parts or "predicting.head" in parts:
        return dict(weights)
    fitted = "self_trained" if "self_trained" in parts else "supervised"
    copied = {"expansion": "predicting.expansion", fitted: "predicting.head", "echoes": "influence"}
    upgraded = {name: each for name, each in weights.items() if not name.startswith("self_trained.")}
    for name, each in weights.items():
        part, _, field = name.rpartition(".")
        if part in copied:
            upgraded[f"{copied[part]}.{field}"] = each
    return upgraded


def _network_fields(design: Json) -> Json:
    """Split a network's `design` into its encoder, its way of sampling and the span reader's variant."""
    name = design["encoder"]
    encoder = {"kind": name, "pretrained": None}
    if name in _ON_VECTORS:
        encoder["pretrained"] = design["vectors"]
        encoder |= {field: design[field] for field in ("hidden_size", "tune_vectors")}
    elif name != "ngram":
        encoder = {"kind": "transformer", "pretrained": name, "train_layers": design["train_layers"]}
    sampling = {field: design[field] for field in ("dropout", "pure", "feature_dropout")}
    return {
        "encoder": encoder,
        "sampling": sampling | {"method": design["bayes"]},
        "as_published": design["plain_bidaf" if name == "bidaf" else "paper_head"],
    }


def _revision(name: str, old: Json, fingerprint: str, locate: Locate, cache: Path) -> str:
    """Find the revision of the encoder that a model was trained on, from the model's fingerprint alone."""
    if "transformer" in old:  # A frozen classifier's fingerprint is a hash, so each candidate is tried.
        precision = "int8" if old["precision"] == "int8" else "float32"
        commits = _known_commits(name, cache)

        def fits(revision: str) -> bool:
            return fingerprint.startswith(
                digest(revision, old["window"], old["max_windows"], "mean", precision)
            )
    else:  # A network's fingerprint starts with the revision.
        commits = [named := fingerprint.partition("-")[0]]

        def fits(revision: str) -> bool:
            return revision == named

    for commit in filter(_COMMIT_OR_CHECKSUM.fullmatch, commits):
        if fits(commit):
            return commit
    now = locate(name)
    if any(map(fits, chain([now.revision], _former_revisions(now.model_files)))):
        return now.revision
    raise AlloopError(f"The encoder {name!r} has changed since the model was trained. Run `alloop retrain`.")


def _could_not_read(revision: str, cache: Path) -> bool:
    """Return whether the first release ran this encoder with a tokenizer that lost every word.

    That release did not check tokenizers. If the files have been downloaded since, the encoder passes today's
    check, but gives other features than the model was trained on. The only record is in the old cache: the
    tokenizer as it was used, or the verdict that the next release wrote. Both files start with a checksum.
    """
    from tokenizers import Tokenizer

    with suppress(OSError):
        return (cache / "encoders" / f"{revision}.vetted").read_bytes()[4:] == b"spoiled"
    with suppress(OSError, ValueError):
        used = json.loads((cache / "encoders" / f"{revision}.tokenizer").read_bytes()[4:])
        tokens = Tokenizer.from_str(used["tokenizer"]).get_vocab(with_added_tokens=False)
        return used["longest"] <= 0 or not any(map(str.isalnum, tokens))
    return False


def _known_commits(name: str, cache: Path) -> list[str]:
    """List the commits of a hub model that appear in the hub's cache or in the project's cache."""
    from huggingface_hub import constants

    stored = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    return [path.stem for path in chain(stored.glob("snapshots/*"), cache.glob("encoders/**/*"))]


def _former_revisions(model_files: list[Path]) -> Iterator[str]:
    """Yield the revisions that a folder may have had when a revision was a digest of all its entries.

    Any entry that is not part of the model, such as a README, may have been added after the training.
    """
    entries = sorted(model_files[0].parent.iterdir()) if model_files else []
    checksums = {
        path: file_checksum(path) if path.is_file() and not path.name.startswith(".") else ""
        for path in entries
    }
    others = [path for path in entries if path not in model_files]
    later = chain.from_iterable(combinations(others, size) for size in range(len(others) + 1))
    for added in islice(later, MOST_FORMER_REVISIONS):
        yield digest(*(checksum for path, checksum in checksums.items() if path not in added))

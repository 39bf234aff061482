"""A model on disk: a JSON description and safetensors weights. Nothing is pickled."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from alloop.errors import AlloopError
from alloop.models.cache.checked import file_checksum

DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
CHECKSUM = "weights.sha256"  # which the first release did not write

Description = TypeVar("Description", bound=BaseModel)


def save_model(folder: Path, description: BaseModel, tensors: Mapping[str, Tensor]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DESCRIPTION).write_text(description.model_dump_json(indent=2) + "\n", encoding="utf-8")
    weights = save({name: each.detach().cpu().contiguous() for name, each in tensors.items()})
    # Written by Python, so that a full disk is an `OSError` like any other.
    (folder / WEIGHTS).write_bytes(weights)
    (folder / CHECKSUM).write_bytes(hashlib.sha256(weights).hexdigest().encode())


def load_description(folder: Path, kind: type[Description]) -> Description:
    try:
        return kind.model_validate_json((folder / DESCRIPTION).read_bytes())
    except (OSError, ValidationError):
        raise damaged(folder) from None


def load_model(folder: Path, kind: type[Description]) -> tuple[Description, dict[str, Tensor]]:
    try:
        expected = (folder / CHECKSUM).read_bytes().strip() if (folder / CHECKSUM).exists() else None
        if expected not in (None, file_checksum(folder / WEIGHTS).encode()):
            raise damaged(folder)
        return load_description(folder, kind), load_file(folder / WEIGHTS)
    except (OSError, SafetensorError):
        raise damaged(folder) from None


def damaged(folder: Path) -> AlloopError:
    return AlloopError(f"The model in {folder} is damaged or missing. Run `alloop retrain`.")


def changed_since_training(what: str) -> AlloopError:
    return AlloopError(f"{what} has changed since the model was trained. Run `alloop retrain`.")

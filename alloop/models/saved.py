"""Saves and loads a model as a JSON description and safetensors weights. Nothing is pickled."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from alloop.errors import AlloopError
from alloop.hashing import file_checksum

DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
CHECKSUM = "weights.sha256"  # the first release did not write this file

Description = TypeVar("Description", bound=BaseModel)
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]  # updates an earlier release's description


def save_model(folder: Path, description: BaseModel, tensors: Mapping[str, Tensor]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DESCRIPTION).write_text(description.model_dump_json(indent=2) + "\n", encoding="utf-8")
    weights = save({name: each.detach().cpu().contiguous() for name, each in tensors.items()})
    # Python writes the file, and safetensors does not, so that a full disk raises an ordinary `OSError`.
    (folder / WEIGHTS).write_bytes(weights)
    (folder / CHECKSUM).write_bytes(hashlib.sha256(weights).hexdigest().encode())


def load_description(folder: Path, kind: type[Description], upgrade: Upgrade = dict) -> Description:
    try:
        return kind.model_validate(upgrade(json.loads((folder / DESCRIPTION).read_bytes())))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise damaged(folder) from None


def load_model(
    folder: Path, kind: type[Description], upgrade: Upgrade = dict
) -> tuple[Description, dict[str, Tensor]]:
    try:
        expected = (folder / CHECKSUM).read_bytes().strip() if (folder / CHECKSUM).exists() else None
        if expected not in (None, file_checksum(folder / WEIGHTS).encode()):
            raise damaged(folder)
        return load_description(folder, kind, upgrade), load_file(folder / WEIGHTS)
    except (OSError, SafetensorError):
        raise damaged(folder) from None


def damaged(folder: Path) -> AlloopError:
    return AlloopError(f"The model in {folder} is damaged or missing. Run `alloop retrain`.")

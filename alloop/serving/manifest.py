"""The file that describes an exported model's folder."""

import json
from pathlib import Path

from pydantic import BaseModel

from alloop.errors import AlloopError
from alloop.hashing import file_checksum
from alloop.models.encoders.folders import MANIFEST
from alloop.settings import Settings
from alloop.store.tables import damaged

FORMAT_VERSION = 1  # the format of exported models, which is numbered separately from that of projects
MODEL = "model"  # the folder with the model's own description and weights
GRAPHS = "encoders"  # the folder of the encoder's int8 graphs


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    settings: Settings
    classes: dict[str, str]
    merged: dict[str, str]
    labels: int
    metrics: dict[str, float]
    confidence_map: dict[str, float] = {}  # the fields of a `ConfidenceMap`
    identity: str | None = None  # identifies the project's model, as a routing's rule does
    checksums: dict[str, str] = {}  # each weight file's checksum by its path; the first release wrote none


def read_manifest(folder: Path) -> Manifest:
    """Read an exported model's manifest, and check the checksums of its files."""
    path = folder / MANIFEST
    if not path.is_file():
        raise AlloopError(f"{folder} holds no exported model. Write one with `alloop export --model DIR`.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise AlloopError(
                f"The model in {folder} has format {stored['format']}. Upgrade alloop to read it."
            )
        manifest = Manifest.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, str(error).splitlines()[0]) from None
    for name, expected in manifest.checksums.items():
        if not (folder / name).is_file() or file_checksum(folder / name) != expected:
            raise AlloopError(
                f"{folder / name} is damaged or missing. Copy the model again, or write it again with "
                "`alloop export --model DIR`."
            )
    return manifest

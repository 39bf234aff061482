"""`export --model`: a folder with the model, its classes, and the pretrained parts that it reads."""

import json
import secrets
import shutil
from pathlib import Path

from pydantic import BaseModel

from alloop.errors import AlloopError
from alloop.loop.intake.originals import refuse_kept
from alloop.loop.workspace import Workspace
from alloop.models.cache.checked import ENCODERS, file_checksum
from alloop.models.encoders.folders import MANIFEST
from alloop.settings import Settings
from alloop.store.schema import FORMAT_VERSION
from alloop.store.tables import damaged

MODEL = "model"
WEIGHT_ENDINGS = (".safetensors", ".bin")


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    settings: Settings
    classes: dict[str, str]
    merged: dict[str, str]
    labels: int
    metrics: dict[str, float]
    checksums: dict[str, str] = {}  # of the files with weights, by path; the first release wrote none


def export_model(workspace: Workspace, folder: Path) -> None:
    from alloop.models.encoders.hub import bundle
    from alloop.models.encoders.vetting import made_from

    state, settings = workspace.state, workspace.settings
    if state.model is None:
        raise AlloopError("There is no trained model yet. Once there are labels, run `alloop retrain`.")
    refuse_kept(workspace.folder.root, settings.data, folder)
    if not folder.resolve().parent.is_dir():
        raise AlloopError(f"There is no folder {folder.parent}. Create it, or write somewhere else.")
    if folder.exists() and not (folder.is_dir() and _is_replaceable(folder)):
        raise AlloopError(f"{folder} exists, and is not an exported model. Name a new or an empty folder.")
    model = workspace.require_model()
    manifest = Manifest(
        settings=Settings(task=state.task, model=settings.model, training=settings.training),
        classes=state.classes,
        merged=state.class_history.merged,
        labels=state.model.labels,
        metrics=state.model.metrics,
    )
    folder = folder.resolve()
    partial = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.partial")
    try:
        model.save(partial / MODEL)
        if model.pretrained and (
            pretrained := bundle(model.pretrained, workspace.folder.root, partial, model.pin)
        ):
            # Another machine, or later libraries, might not convert it the same way.
            for file in made_from(pretrained, workspace.cache):
                (partial / ENCODERS).mkdir(exist_ok=True)
                shutil.copyfile(file, partial / ENCODERS / file.name)
        manifest.checksums = {
            path.relative_to(partial).as_posix(): file_checksum(path)
            for path in sorted(partial.rglob("*"))
            if path.suffix in WEIGHT_ENDINGS and path.is_file()
        }
        (partial / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        if folder.exists():
            shutil.rmtree(folder)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def read_manifest(folder: Path) -> Manifest:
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


def _is_replaceable(folder: Path) -> bool:
    from alloop.models.encoders.hub import BUNDLED

    names = {path.name for path in folder.iterdir()}
    return not names or (MANIFEST in names and names <= {MANIFEST, MODEL, BUNDLED, ENCODERS})

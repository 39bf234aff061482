"""`export --model`: a folder with the model, its classes, and the pretrained parts that it reads."""

import json
import secrets
import shutil
from pathlib import Path

from pydantic import BaseModel

from alloop.errors import AlloopError
from alloop.loop.outputs import refuse_own
from alloop.loop.workspace import Workspace
from alloop.models.checked import ENCODERS
from alloop.settings import Settings
from alloop.store.schema import FORMAT_VERSION
from alloop.store.tables import damaged

MANIFEST, MODEL = "alloop-model.json", "model"


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    settings: Settings
    classes: dict[str, str]
    merged: dict[str, str]
    labels: int
    metrics: dict[str, float]


def export_model(workspace: Workspace, folder: Path) -> None:
    from alloop.models.engines import INT8
    from alloop.models.hub import bundle

    state, settings = workspace.state, workspace.settings
    if state.model is None:
        raise AlloopError("There is no trained model yet. Once there are labels, run `alloop retrain`.")
    refuse_own(workspace, folder)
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
        for name in model.pretrained:
            if pretrained := bundle(name, workspace.folder.root, partial):
                # Another machine, or later libraries, might not convert it the same way.
                for graph in (workspace.cache / ENCODERS).glob(f"{pretrained.revision}*{INT8}"):
                    (partial / ENCODERS).mkdir(exist_ok=True)
                    shutil.copyfile(graph, partial / ENCODERS / graph.name)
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
        return Manifest.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, str(error).splitlines()[0]) from None


def _is_replaceable(folder: Path) -> bool:
    from alloop.models.hub import BUNDLED

    names = {path.name for path in folder.iterdir()}
    return not names or (MANIFEST in names and names <= {MANIFEST, MODEL, BUNDLED, ENCODERS})

"""The command `export --model`, which writes a folder with the model, its classes and its encoder."""

import json
import secrets
import shutil
from pathlib import Path

from alloop.errors import AlloopError
from alloop.hashing import digest, file_checksum
from alloop.loop.delivery.alone import both_scores
from alloop.loop.intake.originals import refuse_kept
from alloop.loop.sources.coverage import ordinary_suggestions, teachable_items
from alloop.loop.workspace import Workspace
from alloop.models.cache.layout import GRAPH, Cache
from alloop.models.encoders.folders import MANIFEST
from alloop.models.encoders.hub import BUNDLED, bundle, local_path
from alloop.models.saved import DESCRIPTION
from alloop.models.sharing import SEVERAL
from alloop.notes.delivery import DeliveryNote
from alloop.nouns import worded
from alloop.results import SavedModel
from alloop.serving.manifest import GRAPHS, MODEL, Manifest
from alloop.settings import Settings

WEIGHT_ENDINGS = (".safetensors", ".bin")
# These are left out, since the model's own description names what it loads.
PATH_SETTINGS = {"encoder", "vectors", "cache"}


def export_model(workspace: Workspace, folder: Path) -> SavedModel:
    state, settings, snapshot = workspace.state, workspace.settings, workspace.snapshot
    if state.model is None:
        raise AlloopError(
            worded("There is no trained model yet. Once there are labels, run `alloop retrain`.")
        )
    if state.model.reveals_texts:
        raise AlloopError(
            "This model was trained by an earlier release of alloop, and its weights can give its training "
            "texts back. Run `alloop retrain`, and then export again."
        )
    # Only the suggestions that the model was trained with can hide its items.
    was_taught = state.model.sources and state.model.suggested == state.suggested
    taught = len(teachable_items(snapshot, ordinary_suggestions(snapshot))) if was_taught else 0
    if max(state.model.labels, taught) < SEVERAL:
        raise AlloopError(
            worded(
                f"A model of fewer than {SEVERAL} labels could reveal those items, so it is not exported. "
                "Label more, and run `alloop retrain`."
            )
        )
    refuse_kept(workspace.folder.root, settings.data, folder)
    if not folder.resolve().parent.is_dir():
        raise AlloopError(f"There is no folder {folder.parent}. Create it, or write somewhere else.")
    if folder.exists() and not (folder.is_dir() and _is_replaceable(folder)):
        raise AlloopError(f"{folder} exists, and is not an exported model. Name a new or an empty folder.")
    model = workspace.model_to_deliver().alone
    manifest = Manifest(
        settings=Settings(
            task=state.task, model=settings.model, training=settings.training, questions=settings.questions
        ),
        classes=state.classes,
        merged=state.class_history.merged,
        labels=state.model.labels,
        metrics=state.model.alone or state.model.metrics,
        confidence_map=model.confidence_map._asdict(),
        identity=state.model_identity,
    )
    folder = folder.resolve()
    partial = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.partial")
    try:
        model.export(partial / MODEL)
        if (spec := model.encoder_spec) and spec.pretrained:
            bundle(spec, workspace.folder.root, partial)
            # The converted graphs go along, since another machine or later libraries might convert
            # differently.
            cached = Cache(workspace.cache).encoders
            for name in cached.names(f"{spec.revision}*{GRAPH}"):
                (partial / GRAPHS).mkdir(exist_ok=True)
                shutil.copyfile(cached.folder / name, partial / GRAPHS / name)
            if local_path(spec.pretrained, workspace.folder.root).exists():
                _forget_path(spec.pretrained, partial)
        manifest.checksums = {
            path.relative_to(partial).as_posix(): file_checksum(path)
            for path in sorted(partial.rglob("*"))
            if path.suffix in WEIGHT_ENDINGS and path.is_file()
        }
        written = manifest.model_dump_json(indent=2, exclude={"settings": {"model": PATH_SETTINGS}})
        (partial / MANIFEST).write_text(written + "\n", encoding="utf-8")
        if folder.exists():
            shutil.rmtree(folder)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    if state.model.sources:
        DeliveryNote.EXPORTED_ALONE.tell(names=state.model.sources, scores=both_scores(state.model))
    return SavedModel(manifest.metrics)


def _forget_path(path: str, folder: Path) -> None:
    """Call a bundled file or folder by its own name, so that the export reveals no path of the user's."""
    name = f"./{Path(path).name}"
    (folder / BUNDLED / digest(path)).rename(folder / BUNDLED / digest(name))
    file = folder / MODEL / DESCRIPTION
    described = json.loads(file.read_bytes())
    described["encoder"]["pretrained"] = name
    file.write_text(json.dumps(described, indent=2) + "\n", encoding="utf-8")


def _is_replaceable(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()}
    return not names or (MANIFEST in names and names <= {MANIFEST, MODEL, BUNDLED, GRAPHS})

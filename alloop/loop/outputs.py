"""`predict` and `export`: a row for every id that the user gave, copies included."""

from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa

from alloop.annotation.files import FileChannel
from alloop.errors import AlloopError, UsageError
from alloop.ingest.write import check_writable
from alloop.loop.labeled import labeled_table
from alloop.loop.sources import open_source
from alloop.loop.workspace import Workspace
from alloop.store.schema import OWN_NAMES, POOL_SCHEMA
from alloop.store.snapshot import ItemState


def safe_path(
    workspace: Workspace, name: str | PathLike[str], source: str | PathLike[str] | None = None
) -> Path:
    """A place to write that costs nothing which cannot be made again."""
    path, root, data = Path(name), workspace.folder.root, workspace.settings.data
    check_writable(path)
    if any(path.resolve().is_relative_to(root.resolve() / own) for own in OWN_NAMES):
        raise UsageError(f"{path} is one of the project's own files. Write somewhere else.")
    read = [root / file for file in [*data.files, data.test_file] if file] + (
        [Path(source)] if source else []
    )
    if path.resolve() in [file.resolve() for file in read]:
        raise UsageError(f"{path} is a file that items are read from. Write somewhere else.")
    if FileChannel(workspace.task, path).holds_unpulled_answers(workspace.snapshot):
        raise AlloopError(f"{path} exists, and holds answers. First run `alloop pull --from {path}`.")
    return path


def predict(workspace: Workspace, path: Path | None, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    source = open_source(path, workspace.task, encoding) if path else None
    model = workspace.model()
    if model is None:
        raise AlloopError("There is no model yet. Once there are labels, run `alloop retrain`.")
    if source:
        rows = source.rows
        items = rows.drop_duplicates("key")
        shown = [_shown(workspace, items, model.predict_all(items))]
    else:
        items = workspace.snapshot.items[workspace.snapshot.items["state"] != ItemState.LABELED]
        rows = workspace.snapshot.pool.rows.loc[lambda pool: pool["key"].isin(items["key"])]
        chunks = workspace.chunks(items, model.chunk_size, "Predicting")
        shown = [_shown(workspace, chunk, model.predict(chunk)) for chunk in chunks]
        shown = shown or [_shown(workspace, items, model.predict_all(items))]
    notes = workspace.learner.notes()
    if workspace.state.model and workspace.model_is_stale():
        notes.append("The model is older than the labels. `alloop retrain` brings it up to date.")
    return rows[["id", "key"]].join(pd.concat(shown), on="key").drop(columns="key").reset_index(
        drop=True
    ), notes


def _shown(workspace: Workspace, items: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    pairs = zip(predicted["value"], items.to_dict("records"), strict=True)
    answers = pd.array([workspace.task.display(value, item) for value, item in pairs], dtype="str")
    columns = ["prediction", "confidence", "uncertainty"]
    return predicted.assign(prediction=answers)[columns].set_axis(pd.Index(items["key"]))


def export(workspace: Workspace) -> pa.Table:
    snapshot, task = workspace.snapshot, workspace.task
    labels = snapshot.having(ItemState.LABELED).set_index("key")[["value", "round", "picked_by"]]
    rows = snapshot.pool.rows.join(labels, on="key", how="inner")
    table = labeled_table(task, workspace.with_content(rows))
    own = {*POOL_SCHEMA.names, *task.content_columns}
    for name in [name for name in snapshot.pool.schema.names if name not in own]:
        table = table.append_column(name, snapshot.pool.take(rows.index, [name])[name])
    return table

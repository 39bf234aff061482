"""`predict` and `export`: a row for every id that the user gave, copies included."""

import sys
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from alloop.annotation.files import FileChannel
from alloop.errors import AlloopError, UsageError
from alloop.frames import among, places
from alloop.ingest.write import check_writable
from alloop.loop.forecast import forecast
from alloop.loop.labeled import labeled_table
from alloop.loop.scoring import Scorer, scorer
from alloop.loop.sources import Source, open_source
from alloop.loop.workspace import Workspace
from alloop.models.base import sliced
from alloop.settings import Settings
from alloop.store.schema import (
    AUTO,
    LABELED_BY,
    MODEL,
    OWN_NAMES,
    PERSON,
    POOL_SCHEMA,
    ROUTE,
    ROUTING,
    ROUTING_SCHEMA,
)
from alloop.store.snapshot import ItemState
from alloop.store.tables import read_frame
from alloop.wording import count


def refuse_own(workspace: Workspace, path: Path) -> None:
    if any(path.resolve().is_relative_to(workspace.folder.root.resolve() / own) for own in OWN_NAMES):
        raise UsageError(f"{path} is one of the project's own files. Write somewhere else.")


def safe_path(
    workspace: Workspace, name: str | PathLike[str], source: str | PathLike[str] | None = None
) -> Path:
    """A place to write that costs nothing which cannot be made again."""
    path, root, data = Path(name), workspace.folder.root, workspace.settings.data
    check_writable(path)
    refuse_own(workspace, path)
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
    model = workspace.require_model()
    score = scorer(model, Settings())
    return for_every_id(*answer_items(workspace, source, score, model.chunk_size)), model_notes(
        workspace, source
    )


def answer_items(
    workspace: Workspace, source: Source | None, score: Scorer, chunk_size: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of a file or of the unlabeled pool, and the scored answer for each distinct item of them."""
    snapshot, task = workspace.snapshot, workspace.task
    if source:
        rows, items = source.rows[["id", "key"]], source.rows.drop_duplicates("key")
        chunks: Iterable[pd.DataFrame] = sliced(items, chunk_size, "Predicting")
    else:
        items = snapshot.items.loc[snapshot.items["state"] != ItemState.LABELED, ["key"]]
        labeled = among(snapshot.pool.rows["key"], snapshot.having(ItemState.LABELED)["key"])
        rows = snapshot.pool.rows.loc[~labeled, ["id", "key"]]
        chunks = workspace.chunks(items.index, chunk_size, "Predicting")
    forecast(workspace, items, score, can_sample=False)

    # Filled in place: many small results, left between the chunks' large ones, would keep memory from reuse.
    numbers = {name: np.empty(len(items)) for name in ("confidence", "uncertainty", "score")}
    texts, done = {"predicted": list[str](), "prediction": list[str]()}, 0
    for chunk in chunks:
        scored = score(chunk)
        scored["prediction"] = task.display_all(scored["predicted"], chunk)
        for name, column in numbers.items():
            column[done : done + len(chunk)] = scored[name]
        for name, cells in texts.items():
            cells += map(sys.intern, scored[name].tolist())
        done += len(chunk)
    return rows, items[["key"]].assign(
        **numbers, **{name: pd.array(cells, "str") for name, cells in texts.items()}
    )


def for_every_id(rows: pd.DataFrame, answers: pd.DataFrame, more: Sequence[str] = ()) -> pd.DataFrame:
    columns = ["prediction", "confidence", "uncertainty", *more]
    table = answers[columns].iloc[places(rows["key"], answers["key"])].reset_index(drop=True)
    table.insert(0, "id", rows["id"].array)
    return table


def model_notes(workspace: Workspace, source: Source | None) -> list[str]:
    notes = (source.table.notes if source else []) + workspace.learner.notes()
    if workspace.state.model and workspace.model_is_stale():
        notes.append("The model is older than the labels. `alloop retrain` brings it up to date.")
    return notes


def export(workspace: Workspace, *, finished: bool) -> tuple[pa.Table, list[str]]:
    """With `finished`, the items that the last routing left to the model are there too, marked as its own."""
    snapshot, task = workspace.snapshot, workspace.task
    labels = snapshot.having(ItemState.LABELED).set_index("key")[["value", "round", "picked_by"]]
    notes = []
    if finished:
        labels = pd.concat(
            [labels.assign(by=PERSON), _automatic(workspace).assign(round=0, picked_by=ROUTE, by=MODEL)]
        )
        if workspace.state.routing:
            notes.append(f"When the pool was routed: {workspace.state.routing}")
        if missing := int((~among(snapshot.pool.rows["key"], labels.index)).sum()):
            notes.append(f"Left out {count(missing, 'row')} that people have yet to label.")
    rows = snapshot.pool.rows.join(labels, on="key", how="inner")
    if finished:
        rows["lane"] = rows["lane"].where(rows["by"] == PERSON)  # nothing is trained or tested on the others
    table = labeled_table(task, workspace.with_content(rows))
    if finished:
        table = table.append_column(LABELED_BY, pa.array(rows["by"], pa.large_string()))
    own = {*POOL_SCHEMA.names, *task.content_columns}
    for name in [name for name in snapshot.pool.schema.names if name not in own]:
        table = table.append_column(name, snapshot.pool.take(rows.index, [name])[name])
    return table, notes


def _automatic(workspace: Workspace) -> pd.DataFrame:
    """By key, the model's `value` for each automatic item that no person has answered since."""
    if workspace.state.routing is None:
        raise AlloopError("The pool has not been routed. First run `alloop route --target-accuracy 0.95`.")
    snapshot = workspace.snapshot
    with workspace.folder.reading() as view:
        routing = snapshot.with_merges(read_frame([view.path(ROUTING)], ROUTING_SCHEMA), "value")
    unanswered = snapshot.items.loc[snapshot.items["state"].isin([ItemState.UNLABELED, ItemState.OUT]), "key"]
    return routing[(routing["route"] == AUTO) & among(routing["key"], unanswered)].set_index("key")[["value"]]

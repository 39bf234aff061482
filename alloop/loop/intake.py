"""`init` and `add`: files join the pool, and their labels the log."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from alloop.errors import AlloopError, UsageError
from alloop.frames import among, places
from alloop.loop.given import label_entries
from alloop.loop.labeled import labeled_table, stage_labeled
from alloop.loop.placement import place
from alloop.loop.sources import Source, open_source, other_columns, with_labels
from alloop.loop.workspace import Workspace
from alloop.results import Added
from alloop.settings import SETTINGS_FILE, Settings, load_settings, settings_text
from alloop.store.folder import Change, Folder
from alloop.store.log import append_entries
from alloop.store.pool import append_rows
from alloop.store.schema import (
    CURVE,
    LABELED,
    LABELED_BY,
    LOG,
    LOG_SCHEMA,
    POOL,
    POOL_SCHEMA,
    ROUTING,
    STATE,
    State,
)
from alloop.store.snapshot import write_state
from alloop.store.tables import read_frame, to_arrow
from alloop.tasks import task_class
from alloop.tasks.base import Task
from alloop.wording import count

_UNREPORTED = ".alloop/init.json"


def initialise(folder: Folder, changes: Mapping[str, Any]) -> Added | None:
    """Build a project from the folder's settings, if any, with `changes` laid over them."""
    if folder.holds(STATE) and folder.holds(_UNREPORTED) and (result := _cut_off(folder, changes)):
        return result
    _require_unused(folder)
    root = folder.root
    settings = (load_settings(root) if folder.holds(SETTINGS_FILE) else Settings()).changed(changes)
    data = settings.data
    if data.test_file and data.test_size is not None:
        raise UsageError("Choose either a test file (`--test`) or a test size (`--test-size`).")
    state = State(
        uid=secrets.token_hex(8), task=settings.task, own_test=bool(data.test_file), paced_test=True
    )
    task = task_class(settings.task)(settings, state.classes)
    if not data.files:
        if folder.holds(SETTINGS_FILE):
            raise UsageError(f"Name a file to read: `alloop init FILE`, or `files` in {SETTINGS_FILE}.")
        with folder.change() as change:
            change.stage(SETTINGS_FILE).write_text(settings_text(root, changes), encoding="utf-8")
        return None

    sources = [open_source(_beside(root, name), task, None) for name in data.files]
    for setting in ("id_column", "label_column", "group_column"):
        column = getattr(data, setting)
        if column and not any(source.table.find(column) for source in sources):
            sources[0].table.require(column, f"Correct `--{setting.replace('_', '-')}`.")
    if all(source.blank.all() for source in sources):
        raise AlloopError(f"{sources[0].table.path} has no row with text, so the pool would be empty.")
    test = open_source(_beside(root, data.test_file), task, None) if data.test_file else None
    if test and test.blank.all():
        raise AlloopError(f"{test.table.path} has no row with text, so the test set would be empty.")
    intake = _Intake(task, state, read_frame([], POOL_SCHEMA), read_frame([], LOG_SCHEMA), sources, test)

    with folder.change() as change:
        _require_unused(folder)  # again, now that no other command can be making it
        change.stage(SETTINGS_FILE).write_text(settings_text(root, changes), encoding="utf-8")
        intake.stage(change)
        write_state(change, state)
        stage_labeled(change, task)
        change.stage(_UNREPORTED).write_bytes(TypeAdapter(Added).dump_json(intake.result))
    (root / _UNREPORTED).unlink(missing_ok=True)
    return intake.result


def _cut_off(folder: Folder, changes: Mapping[str, Any]) -> Added | None:
    """The result of the same `init`, if that was stopped after its commit and before it could say so."""
    workspace, unreported = Workspace(folder), folder.root / _UNREPORTED
    if workspace.state.rounds or workspace.settings.changed(changes) != workspace.settings:
        return None
    with suppress(FileNotFoundError, ValidationError):
        result = TypeAdapter(Added).validate_json(unreported.read_bytes())
        unreported.unlink()
        return result
    return None


def add(workspace: Workspace, paths: Sequence[Path], encoding: str | None) -> Added:
    snapshot, task = workspace.snapshot, workspace.task
    sources = [open_source(path, task, encoding, snapshot.pool) for path in paths]
    intake = _Intake(task, workspace.state, snapshot.pool.rows, snapshot.log, sources, None)
    if intake.result.rows or intake.result.labels:
        with workspace.change(labels=True) as change:
            intake.stage(change)
    return intake.result


def _beside(root: Path, name: str) -> Path:
    """A path from the settings, short enough to quote in a message, and usable before `root` exists."""
    path = (root / Path(name).expanduser()).resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _require_unused(folder: Folder) -> None:
    if folder.holds(STATE):
        raise AlloopError(
            f"There is already a project in {folder.root.absolute()}. "
            "Add to it with `alloop add FILE`, or name another folder with `-C`."
        )
    for name in (POOL, LOG, LABELED, CURVE, ROUTING):
        if folder.holds(name):
            raise AlloopError(
                f"{folder.root / name} has a name that the project needs. "
                "Rename it, or make the project in another folder with `-C`."
            )


class _Intake:
    """Works out, and checks, all that some files change before anything is written."""

    def __init__(
        self,
        task: Task,
        state: State,
        known: pd.DataFrame,
        log: pd.DataFrame,
        sources: list[Source],
        test: Source | None,
    ) -> None:
        self._task, self._first = task, known.empty
        self._sources = [*sources, test] if test else sources
        notes: list[str] = []
        frames = [
            with_labels(source, task, notes).assign(own_test=source is test) for source in self._sources
        ]
        rows = pd.concat(frames, keys=range(len(frames)), names=["source", "row"])
        self._refuse_changed_ids(rows, known)

        rows["own_test"] = among(rows["key"], rows.loc[rows["own_test"], "key"])
        had_id = among(rows["id"], known["id"])
        is_new = ~had_id & ~rows["id"].duplicated()
        self._new = rows[is_new]
        if is_new.any():
            placed = place(self._new, known, state, task.settings, notes)
            self._new = pd.concat([self._new.drop(columns=placed.columns, errors="ignore"), placed], axis=1)
        named = rows["has_id"] & had_id
        self._entries = label_entries(task, rows.assign(named=named), log, notes)
        if test and rows.loc[rows["own_test"], "value"].isna().all():
            notes.append(f"{test.table.path} has no labels, so its items will be sent to annotators.")
        self.result = Added(
            rows=len(self._new),
            items=self._new.loc[~among(self._new["key"], known["key"]), "key"].nunique(),
            labels=len(self._entries),
            known_rows=int((~is_new).sum()),
            blank_rows=sum(int(source.blank.sum()) for source in self._sources),
            notes=notes,
        )

    def _refuse_changed_ids(self, rows: pd.DataFrame, known: pd.DataFrame) -> None:
        every = pd.concat([known[["id", "key"]], rows[["id", "key"]]], ignore_index=True)
        clashes = rows[every["key"].array.take(places(rows["id"], every["id"])) != rows["key"]]
        if len(clashes):
            source, row = clashes.index[0]
            raise AlloopError(
                f"{self._sources[source].table.where(row)}: the id {clashes['id'].iloc[0]!r} already stands "
                f"for another text ({count(len(clashes), 'such row')} in all). Give each text an id of its "
                'own, or have ids derived: `--id-column ""` at init, or `id_column = ""` in alloop.toml.'
            )

    def stage(self, change: Change) -> None:
        sources = self._new.index.get_level_values("source")
        for number in sources.unique():
            rows = self._new.iloc[sources.searchsorted(number) : sources.searchsorted(number, "right")]
            content = to_arrow(rows[list(self._task.content_columns)])
            own = {
                *POOL_SCHEMA.names,
                LABELED_BY,
                *labeled_table(self._task, rows[:0].assign(round=0, picked_by="")).column_names,
            }
            others = other_columns(self._sources[number], own)
            parts = [to_arrow(rows, POOL_SCHEMA), content]
            if others.num_columns:
                parts.append(others.take(rows.index.get_level_values("row").to_numpy()))
            append_rows(change, pa.table({name: part[name] for part in parts for name in part.column_names}))
        if self._entries or self._first:
            append_entries(change, self._entries)

"""Implements `init` and `add`, which put a file's rows in the pool and its labels in the log."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from alloop.errors import AlloopError, UsageError
from alloop.files.exports.studio_export import StudioExport
from alloop.files.kinds import AnswerKind
from alloop.files.label_cells import name_classes
from alloop.files.read import FileOrFrame, Input, inputs
from alloop.frames import FileRows, Log, among, places
from alloop.loop.cells import cells_logged, labels_so_far, tell_corrected_cells
from alloop.loop.goals import goal_of
from alloop.loop.holdout import held_out_counts, tell_held_out
from alloop.loop.intake.added_batches import log_after, pull_batches, review_corrections, take_batches
from alloop.loop.intake.answers.added import label_entries
from alloop.loop.intake.answers.members import with_members
from alloop.loop.intake.answers.rule import tell_set_aside
from alloop.loop.intake.language import suited_encoder
from alloop.loop.intake.originals import first_class_names, remember_originals
from alloop.loop.intake.placement import joining_lanes, marks_by_item, moved_lanes, place
from alloop.loop.intake.screening.papers import Merges, merge_papers
from alloop.loop.intake.suggestions import ANSWER_COLUMNS, stage_suggestions, take_suggestions, without_echoes
from alloop.loop.intake.user_files import UserFile, open_file, stage_rows, with_labels
from alloop.loop.store import Store, settings_or_defaults, stage_labeled
from alloop.models.encoders.folders import refuse_exported
from alloop.notes import told
from alloop.notes.intake import IntakeNote
from alloop.results import Added
from alloop.settings import SETTINGS_FILE, path_setting, settings_text
from alloop.store.folder import Change, Folder
from alloop.store.log import Event, append_entries
from alloop.store.names import Lane
from alloop.store.pool import change_cells
from alloop.store.schema import LOG_SCHEMA, POOL_SCHEMA, STATE, TABLES, State
from alloop.store.snapshot import Snapshot
from alloop.store.state import write_state
from alloop.store.tables import read_frame
from alloop.tasks import task_class
from alloop.tasks.base import Task
from alloop.wording import count

_UNREPORTED = ".alloop/init.json"  # holds the result of `init` from its commit until it is returned


def initialise(
    folder: Folder,
    changes: Mapping[str, Any],
    sources: Sequence[FileOrFrame] = (),
    test_source: FileOrFrame | None = None,
    sheet: str | Sequence[str] | None = None,
) -> Added | None:
    """Build a project from the folder's settings, if it has any, with `changes` applied to them.

    `sources` and `test_source` replace the files that the settings name, and any paths among them are saved
    in the settings. If there is no file to read, only the settings are written and the result is None.
    """
    root = folder.root
    frames = [Input.of(each) for each in sources if isinstance(each, pd.DataFrame)]
    test_frame = Input.of(test_source) if isinstance(test_source, pd.DataFrame) else None
    saved = [path_setting(root, Path(each)) for each in sources if not isinstance(each, pd.DataFrame)]
    changes = {**changes, "data.files": saved} if sources else changes
    if not isinstance(test_source, pd.DataFrame) and test_source is not None:
        changes = {**changes, "data.test_file": test_source and path_setting(root, Path(test_source))}
    if folder.holds(STATE) and folder.holds(_UNREPORTED) and (result := _unreported_result(folder, changes)):
        return result
    _require_unused(folder)
    settings = settings_or_defaults(folder).changed(changes)
    refuse_exported(settings.model.encoder, root)
    data = settings.data
    has_test = bool(data.test_file or test_frame)
    if has_test and data.test_size is not None:
        raise UsageError("Choose either a test file (`--test`) or a test size (`--test-size`).")
    state = State(uid=secrets.token_hex(8), task=settings.task, own_test=has_test)
    state.excluded = settings.annotation.excluded_names
    task = task_class(settings.task)(settings, state.classes)
    if not data.files and not frames:
        if folder.holds(SETTINGS_FILE):
            raise UsageError(f"Name a file to read: `alloop init FILE`, or `files` in {SETTINGS_FILE}.")
        with folder.change() as change:
            change.stage(SETTINGS_FILE).write_text(settings_text(root, changes), encoding="utf-8")
        return None

    paths = [
        _resolved(root, name)
        for name in [*data.files, *filter(None, [None if test_frame else data.test_file])]
    ]
    named = [*frames, *inputs(paths, data.encoding, sheet), *filter(None, [test_frame])]
    files, merges = open_files(named, task)
    test = files.pop() if has_test else None
    for setting in ("id_column", "label_column", "group_column"):
        column = getattr(data, setting)
        if column and not any(file.table.find(column) for file in files):
            files[0].table.require(column, f"Correct `--{setting.replace('_', '-')}`.")
    if all(file.blank.all() for file in files):
        raise AlloopError(f"{files[0].table.path} has no row with text, so the pool would be empty.")
    if test and test.blank.all():
        raise AlloopError(f"{test.table.path} has no row with text, so the test set would be empty.")
    intake = _Intake(task, state, read_frame([], POOL_SCHEMA), read_frame([], LOG_SCHEMA), files, test)
    merges.tell(root)
    goal_of(task).check_classes()
    changes = {**changes, **suited_encoder(task, intake.new_items)}

    with folder.change() as change:
        _require_unused(folder)  # Check again under the lock, in case another `init` was faster.
        change.stage(SETTINGS_FILE).write_text(settings_text(root, changes), encoding="utf-8")
        intake.stage(change)
        merges.stage(change)
        write_state(change, state)
        after = stage_labeled(change, task)
        _require_training_items(after)
        tell_held_out(after)
        change.stage(_UNREPORTED).write_bytes(
            TypeAdapter(Added).dump_json(replace(intake.result, notes=told()))
        )
    (root / _UNREPORTED).unlink(missing_ok=True)
    return intake.result


def _require_training_items(snapshot: Snapshot) -> None:
    """Refuse a pool whose training items are all held out for sharing a group with a test item."""
    if (snapshot.pool.rows["lane"] == Lane.TRAIN).any() and not (snapshot.items["lane"] == Lane.TRAIN).any():
        raise AlloopError(
            "Every item of the pool shares a group with a test item, so none could be trained on. Split the "
            "data by group, or give it all as the pool, with no column `split`, for alloop to split."
        )


def _unreported_result(folder: Folder, changes: Mapping[str, Any]) -> Added | None:
    """Return the result of an identical `init` that was interrupted after its commit, if there was one."""
    store, unreported = Store(folder), folder.root / _UNREPORTED
    if store.state.rounds or store.settings.changed(changes) != store.settings:
        return None
    with suppress(FileNotFoundError, ValidationError):
        result = TypeAdapter(Added).validate_json(unreported.read_bytes())
        unreported.unlink()
        return result
    return None


def add(store: Store, named: Sequence[Input], source: str | None = None) -> Added:
    """Add the files to the project. With a `source`, their labels are stored as that source's suggestions."""
    snapshot, task = store.snapshot, store.task
    files, merges = open_files(named, task, snapshot, ANSWER_COLUMNS if source else ())
    merges.tell(snapshot.root)
    taken = [take_suggestions(task, file) for file in files] if source else []
    files = [file for file, _ in taken] or files
    said = [each for _, each in taken]
    suggested = without_echoes(snapshot, task, source, pd.concat(said)) if source else None
    batches = [] if source else take_batches(snapshot, task, files)
    log = log_after(snapshot, task, batches)
    intake = _Intake(task, store.state, snapshot.pool.rows, log, files, None, labeled=not source)
    result, late = intake.result, review_corrections(intake.entries, log[len(snapshot.log) :])
    intake.entries = [entry for entry in intake.entries if entry not in late]
    suited = suited_encoder(task, intake.new_items, snapshot)
    moved = moved_lanes(intake.marks, snapshot.items)
    paths = [each.path for each in named if each.frame is None and each.path not in dict(batches)]
    remember_originals(snapshot.root, paths)
    if result.rows or intake.entries or source or moved or merges.rows:
        with store.change(labels=True) as change:
            joining = joining_lanes(intake.beside_new_items, snapshot.items, snapshot.pooled)
            change_cells(change, "lane", joining | moved, by="key")
            change_cells(change, "segment", dict.fromkeys(joining, len(store.state.segments)), by="key")
            intake.stage(change)
            merges.stage(change)
            if suited:
                change.stage(SETTINGS_FILE).write_text(settings_text(change.root, suited), encoding="utf-8")
            if source and suggested is not None:
                stored = stage_suggestions(change, snapshot, task, source, suggested)
                result = replace(result, suggestions=stored)
        tell_set_aside(snapshot.log, store.snapshot.log)
        if held_out_counts(store.snapshot) != held_out_counts(snapshot):
            tell_held_out(store.snapshot)
    return pull_batches(store, batches, late, result, intake.entries, intake.so_far)


def open_files(
    named: Sequence[Input], task: Task, snapshot: Snapshot | None = None, answers: Sequence[str] = ()
) -> tuple[list[UserFile], Merges]:
    """Open files together, so that they agree on what a class's number means and on duplicate papers."""
    files = [open_file(each, task, snapshot, answers) for each in named]
    labels, data = task.labels, task.settings.data
    if labels.kind.control == AnswerKind.CHOICES:
        tables = [file.table for file in files if not isinstance(file.table, StudioExport)]
        columns = [
            (table, column)
            for table in tables
            for column in dict.fromkeys(filter(None, [labels.column_in(table), *map(table.find, answers)]))
        ]
        if snapshot:
            numbering = first_class_names(snapshot.root, data, data.label_column or "label")
        else:
            numbering = next(filter(None, (table.class_names.get(name) for table, name in columns)), [])
        first = not task.classes.names
        for table, column in columns:
            name_classes(table, column, numbering, lambda name: bool(task.classes.find(name)), first=first)
    return merge_papers(files, task, snapshot)


def _resolved(root: Path, name: str) -> Path:
    """Resolve a path from the settings, even before `root` exists. It is shortened for use in messages."""
    path = (root / Path(name).expanduser()).resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _require_unused(folder: Folder) -> None:
    if folder.holds(STATE):
        raise AlloopError(
            f"There is already a project in {folder.root.absolute()}. "
            "Add to it with `alloop add FILE`, or name another folder with `-C`."
        )
    for name in TABLES:
        if folder.holds(name):
            raise AlloopError(
                f"{folder.root / name} has a name that the project needs. "
                "Rename it, or make the project in another folder with `-C`."
            )


def _marked_as_test_set(rows: FileRows) -> "pd.Series[bool]":
    """Select the rows whose `split` is `test` as the test set, unless none of them has a label."""
    marked = rows["marked"] == Lane.TEST
    if rows.loc[marked, "value"].isna().all():
        return marked & False
    IntakeNote.TEST_SET_FROM_SPLIT.tell(n=rows.loc[marked, "key"].nunique())
    return marked


class _Intake:
    """Computes and validates everything that some files will change, before anything is written."""

    def __init__(
        self,
        task: Task,
        state: State,
        known: pd.DataFrame,
        log: Log,
        files: list[UserFile],
        test: UserFile | None,
        *,
        labeled: bool = True,
    ) -> None:
        self._task, self._first = task, known.empty
        self._files = [*files, test] if test else files
        self.so_far = labels_so_far(task, log)
        frames = [
            with_labels(file, task, labeled=labeled, so_far=self.so_far).assign(own_test=file is test)
            for file in self._files
        ]
        rows = pd.concat(frames, keys=range(len(frames)), names=["file", "row"])
        self._refuse_changed_ids(rows, known)
        rows = with_members(rows, log)

        if self._first and test is None and task.settings.data.test_size is None:
            rows["own_test"] = _marked_as_test_set(rows)
            state.own_test = bool(rows["own_test"].any())
        rows["own_test"] = among(rows["key"], rows.loc[rows["own_test"], "key"])
        self.marks = marks_by_item(rows)
        rows["marked"] = rows["key"].map(self.marks)  # A row's mark applies to all copies of its text.
        had_id = among(rows["id"], known["id"])
        is_new = ~had_id & ~rows["merged"] & ~rows["id"].mask(rows["merged"]).duplicated()
        self._new = rows[is_new]
        if rows["merged"].any():  # A paper counts as labelled in the test split if any of its records is.
            values = rows.groupby("key")["value"].first()
            self._new = self._new.assign(value=self._new["key"].map(values).astype("str"))
        if is_new.any():
            self._require_groups(self._new[~among(self._new["key"], known["key"])])
            placed = place(self._new, known, state, goal_of(task))
            self._new = pd.concat([self._new.drop(columns=placed.columns, errors="ignore"), placed], axis=1)
        named = rows["has_id"] & had_id
        self.entries = label_entries(task, rows.assign(named=named), log)
        tell_corrected_cells(task, self.entries, self.so_far)
        if test and rows.loc[rows["own_test"], "value"].isna().all():
            IntakeNote.TEST_FILE_UNLABELED.tell(path=test.table.path)
        self.new_items = self._new[~among(self._new["key"], known["key"])].drop_duplicates("key")
        brings_items = rows.index.get_level_values("file").isin(self.new_items.index.unique("file"))
        self.beside_new_items = rows[brings_items & rows["marked"].isna()]
        self.result = Added(
            rows=len(self._new),
            items=len(self.new_items),
            labels=sum(entry.event == Event.LABEL for entry in self.entries),
            known_rows=int((~is_new & ~rows["merged"]).sum()),
            blank_rows=sum(int(file.blank.sum()) for file in self._files),
            cells=cells_logged(task, self.entries, self.so_far),
        )

    def _refuse_changed_ids(self, rows: FileRows, known: pd.DataFrame) -> None:
        every = pd.concat([known[["id", "key"]], rows[["id", "key"]]], ignore_index=True)
        clashes = rows[every["key"].array.take(places(rows["id"], every["id"])) != rows["key"]]
        if len(clashes):
            file, row = clashes.index[0]
            raise AlloopError(
                f"{self._files[file].table.where(row)}: the id {clashes['id'].iloc[0]!r} already belongs "
                f"to another text ({count(len(clashes), 'such row')} in all). Give each text an id of its "
                'own, or have ids derived: `--id-column ""` at init, or `id_column = ""` in alloop.toml.'
            )

    def _require_groups(self, new: FileRows) -> None:
        """Require the group column, or a new item could be trained on although its group has test items."""
        column = self._task.settings.data.group_column
        for number in new.index.unique("file") if column else []:
            self._files[number].table.require(
                str(column), "Add it, since it keeps groups apart. A row with an empty cell is in no group."
            )

    def stage(self, change: Change) -> None:
        files = self._new.index.get_level_values("file")
        for number in files.unique():
            rows = self._new.iloc[files.searchsorted(number) : files.searchsorted(number, "right")]
            stage_rows(change, self._task, self._files[number], rows.droplevel("file"))
        if self.entries or self._first:
            append_entries(change, self.entries)

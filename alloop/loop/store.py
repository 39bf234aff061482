"""Opens a project for changes, and keeps `labeled.parquet` in step with the log."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.frames import Examples
from alloop.settings import SETTINGS_FILE, Settings, load_settings
from alloop.store.folder import Change, Folder
from alloop.store.names import ItemState
from alloop.store.schema import LABELED, STATE, Mark
from alloop.store.snapshot import Snapshot
from alloop.store.state import stage_upgrade, write_state
from alloop.store.tables import write_parquet
from alloop.tasks import task_class
from alloop.tasks.base import Task
from alloop.wording import listing


def labeled_table(task: Task, items: Examples, *, sheet: bool = False) -> pa.Table:
    """Convert labeled items and their content to the table that users see."""
    columns = {name: pa.array(items[name], pa.large_string()) for name in ["id", *task.content_columns]}
    return pa.table(
        columns
        | task.labels.columns(items, sheet=sheet)
        | {
            "round": pa.array(items["round"], pa.int32()),
            "split": pa.array(items["lane"], pa.large_string()),
            "picked_by": pa.array(items["picked_by"], pa.large_string()),
        }
    )


def stage_labeled(change: Change, task: Task) -> Snapshot:
    """Stage `labeled.parquet`, and return a snapshot of the project as it will be after the change."""
    after = Snapshot(change, lambda name: task.rules())
    items = after.with_content(after.having(ItemState.LABELED))
    write_parquet(labeled_table(task, items), change.stage(LABELED))
    return after


def settings_or_defaults(folder: Folder) -> Settings:
    """Load the folder's settings, for a command that also works where there are none."""
    return load_settings(folder.root) if folder.holds(SETTINGS_FILE) else Settings()


def require_project(folder: Folder) -> None:
    if not folder.holds(STATE):
        step = "`alloop init`" if folder.holds(SETTINGS_FILE) else "`alloop init FILE`"
        raise AlloopError(
            f"There is no alloop project in {folder.root.absolute()}. Make one with {step}, "
            "or name a project's folder with `-C`."
        )


class Store:
    """An open project, for a step that commits changes. A step that only reads takes its `snapshot`."""

    def __init__(self, folder: Folder) -> None:
        require_project(folder)
        self.folder = folder
        with folder.reading() as view:
            self.snapshot = Snapshot(view, lambda name: task_class(name).rules())
            self.state = self.snapshot.state
            if not folder.holds(SETTINGS_FILE):
                raise AlloopError(
                    f"{folder.root / SETTINGS_FILE} is missing. "
                    f'Restore it, or create it with `task = "{self.state.task}"`.'
                )
            self.settings = load_settings(view.path(SETTINGS_FILE).parent)
        if self.settings.task != self.state.task:
            raise AlloopError(
                f"This project's task is {self.state.task!r} and cannot change. "
                f"Set it back in {SETTINGS_FILE}."
            )
        self.state.excluded = self.settings.annotation.excluded_names
        self.task = task_class(self.state.task)(self.settings, self.state.classes, self.state.class_history)
        self.state.questions = self.task.questions

    @contextmanager
    def change(self, *, labels: bool = False, declared: bool = False) -> Iterator[Change]:
        """Commit what the block stages, together with `state` and any upgrade of the project's format.

        `labels` says to write `labeled.parquet` again from the log. `declared` says that the user named any
        new class, as they also do in the setting `labels`.
        """
        labels = labels or self.state.excluded != self.snapshot.stored_excluded
        begun = datetime.now(UTC)  # A new class must not be dated after the labels that introduce it.
        earlier_rounds = len(self.state.rounds)  # A batch that this change sends has the new classes.
        stored = self.snapshot.stored_questions
        labels = labels or self.state.questions.keys() != stored.keys()
        with self.folder.writing():
            with self.folder.change() as change:
                stage_upgrade(change, self.snapshot.upgraded)
                yield change
                # A class can come from the settings or from a file, as well as from `alloop classes add`.
                if added := [each for each in self.state.classes if each not in self.snapshot.stored_classes]:
                    words = f"added {listing(map(self.state.classes.get, added), 3)}"
                    declared = declared or bool(self.task.declared)
                    self.mark(words, added=added, at=begun, rounds=earlier_rounds, declared=declared)
                if reworded := [each for each in stored if stored[each] != self.state.questions[each]]:
                    self.mark(f"reworded {listing(map(self.state.classes.get, reworded), 3)}")
                write_state(change, self.state)
                staged = stage_labeled(change, self.task) if labels else None
            with self.folder.reading() as view:
                self.snapshot = Snapshot(view, lambda name: self.task.rules())
                self.snapshot.state = self.state  # The task shares its classes with this very object.
        if staged:
            self.snapshot.reuse_tables(staged)

    def mark(self, words: str, **details: Any) -> None:
        """Record a change of the classes, if any label came before it.

        Where answers are sets, the change is also recorded if a round has been sent, since its answers may
        lack a new class.
        """
        labels, rounds = len(self.snapshot.training_items), len(self.state.rounds)
        if self.snapshot.items["state"].isin([ItemState.LABELED, ItemState.NO_CLASS]).any() or (
            self.task.labels.is_set and (rounds or len(self.snapshot.log))
        ):
            details.setdefault("at", datetime.now(UTC))
            details.setdefault("rounds", rounds)
            self.state.marks.append(Mark(labels=labels, words=words, **details))

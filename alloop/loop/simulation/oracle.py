"""Makes a real project from labelled files, and keeps their labels for a simulated annotator."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alloop.annotation.simulated import SimulatedChannel
from alloop.errors import AlloopError
from alloop.files.read import inputs
from alloop.files.write import write_table
from alloop.frames import FileRows, among
from alloop.hashing import digest
from alloop.loop.intake.add import initialise, open_files
from alloop.loop.intake.user_files import UserFile, with_labels
from alloop.loop.rounds.pull import record
from alloop.loop.workspace import Workspace
from alloop.notes.intake import IntakeNote
from alloop.settings import Settings, flattened
from alloop.store.folder import Folder
from alloop.store.names import ItemState, Lane
from alloop.store.schema import STATE
from alloop.store.snapshot import labels_digest
from alloop.store.tables import to_arrow
from alloop.tasks import task_class
from alloop.tasks.base import Task
from alloop.wording import count

FEWEST_ITEMS = 10


@dataclass(frozen=True)
class Oracle:
    """The true labels of a pool and of any test set, from which unlabeled projects can be made."""

    task: Task
    pool: FileRows
    test: FileRows | None

    @classmethod
    def read(cls, settings: Settings, *paths: Path, sheet: str | Sequence[str] | None = None) -> "Oracle":
        """Read the pool's file, and the test set's if there is a second path."""
        task = task_class(settings.task)(settings, {})
        named = inputs(paths, settings.data.encoding, sheet)
        files, merges = open_files(named, task)
        pool, *test = (_labeled_rows(task, file) for file in files)
        merges.tell()
        marked = among(pool["key"], pool.loc[pool["marked"].notna(), "key"])
        IntakeNote.NOT_TRAINING_ROWS.tell_if_any(marked.sum(), path=paths[0])
        if marked.all():
            raise AlloopError(
                f"No row of {paths[0]} is training data, by its column `split`. Delete that column."
            )
        return cls(task, pool[~marked], test[0] if test else None)

    @property
    def fingerprint(self) -> str:
        files = [labels_digest(rows) for rows in (self.pool, self.test) if rows is not None]
        if self.task.settings.data.group_column:
            files += pd.concat([self.pool, self.test])["own_group"].tolist()
        return digest(*files, *self.task.classes.names.values())

    def open(
        self, root: Path, changes: dict[str, object], start: int = 0
    ) -> tuple[Workspace, SimulatedChannel]:
        """Make the project, or open it again. Its test set and its first `start` random items get labels."""
        folder = Folder(root)
        if not folder.holds(STATE):
            self.create(folder, changes)
        workspace = Workspace(folder)
        annotator = self.annotator(workspace.task)
        if not workspace.state.rounds:
            items = workspace.snapshot.items
            training = items[items["lane"] == Lane.TRAIN].nsmallest(start, "order")
            first = pd.concat([items[items["lane"] == Lane.TEST], training])
            unlabeled = first[first["state"] != ItemState.LABELED]
            record(workspace, annotator.answer(workspace.snapshot, unlabeled))
        return workspace, annotator

    def annotator(self, task: Task) -> SimulatedChannel:
        # Later rows win, so an item in both files has the test file's label.
        return SimulatedChannel(task, dict(pd.concat([self.pool, self.test])[["key", "value"]].to_numpy()))

    def create(self, folder: Folder, changes: dict[str, object]) -> None:
        """Make the project, with no label in it."""
        folder.root.mkdir(parents=True, exist_ok=True)
        groups = "own_group" if self.task.settings.data.group_column else None
        columns = [*self.task.content_columns, *filter(None, [groups])]
        ids = ["id"] if self.pool["id"].is_unique else []
        write_table(to_arrow(self.pool[ids + columns]), folder.root / "items.parquet")
        if self.test is not None:  # The ids are left out, since two files often both count from 1.
            write_table(to_arrow(self.test[columns]), folder.root / "test-items.parquet")
        every = flattened(self.task.settings)
        settings = {name: value for name, value in every.items() if not name.startswith("data.")}
        files = {
            "data.files": ["items.parquet"],
            "data.test_file": None if self.test is None else "test-items.parquet",
            "data.group_column": groups,
        }
        classes = {} if self.task.declared else {"labels": list(self.task.classes.names.values())}
        initialise(folder, settings | files | classes | changes)


def _labeled_rows(task: Task, file: UserFile) -> FileRows:
    rows, path = with_labels(file, task), file.table.path
    labeled = rows.dropna(subset="value")
    if labeled["key"].nunique() < FEWEST_ITEMS:
        raise AlloopError(
            f"{path} has {count(len(labeled), 'row')} with a label, and the simulated annotator needs at "
            f"least {FEWEST_ITEMS} different ones. If they are in another column, name it: `--label-column`."
        )
    IntakeNote.UNLABELED_ROWS.tell_if_any(len(rows) - len(labeled), path=path)
    return labeled

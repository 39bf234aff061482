"""What every step works with: the folder, the settings, the task and the project as it stands."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.loop.labeled import open_snapshot, stage_labeled
from alloop.models.base import Learner, Model
from alloop.models.merged import with_merges
from alloop.progress import progress
from alloop.settings import SETTINGS_FILE, Settings, load_settings
from alloop.store.folder import Change, Folder
from alloop.store.schema import STATE, TRAIN, Mark
from alloop.store.snapshot import ItemState, write_state
from alloop.tasks import task_class
from alloop.tasks.base import Surroundings
from alloop.wording import listing


def require_project(folder: Folder) -> None:
    if not folder.holds(STATE):
        step = "`alloop init`" if folder.holds(SETTINGS_FILE) else "`alloop init FILE`"
        raise AlloopError(
            f"There is no alloop project in {folder.root.absolute()}. Make one with {step}, "
            "or name a project's folder with `-C`."
        )


class Workspace:
    def __init__(self, folder: Folder) -> None:
        require_project(folder)
        self.folder = folder
        self._read()
        self.state = self.snapshot.state
        if not folder.holds(SETTINGS_FILE):
            raise AlloopError(
                f"{folder.root / SETTINGS_FILE} is missing. "
                f'Restore it, or create it with `task = "{self.state.task}"`.'
            )
        self.settings: Settings = load_settings(folder.root)
        if self.settings.task != self.state.task:
            raise AlloopError(
                f"This project's task is {self.state.task!r} and cannot change. "
                f"Set it back in {SETTINGS_FILE}."
            )
        self._stored_classes = set(self.state.classes)
        self.task = task_class(self.state.task)(self.settings, self.state.classes, self.state.class_history)
        self.cache = folder.root / Path(self.settings.model.cache).expanduser()

    def _read(self) -> None:
        with self.folder.reading() as view:
            self.snapshot = open_snapshot(view)

    @contextmanager
    def change(self, *, labels: bool = False) -> Iterator[Change]:
        """Commit what the block stages, with `state`. With `labels`, `labeled.parquet` follows the log."""
        with self.folder.change() as change:
            yield change
            # A class can come from the settings or from a file, as well as from `alloop classes add`.
            if added := [class_id for class_id in self.state.classes if class_id not in self._stored_classes]:
                self.mark(f"added {listing(map(self.state.classes.get, added), 3)}", added)
            write_state(change, self.state)
            if labels:
                stage_labeled(change, self.task)
        self._stored_classes = set(self.state.classes)
        self._read()

    def mark(self, words: str, added: list[str] | None = None) -> None:
        """Note a change of the classes, if any label came before it."""
        if len(self.snapshot.having(ItemState.LABELED)):
            labels = len(self.training_items())
            self.state.marks.append(Mark(labels=labels, at=datetime.now(UTC), words=words, added=added or []))

    @cached_property
    def learner(self) -> Learner:
        return self.task.learner(Surroundings(self.folder.root, self.cache, self._pool_sample))

    def _pool_sample(self, size: int) -> pd.DataFrame:
        items = self.snapshot.items
        return self.with_content(items.loc[items.loc[items["lane"] == TRAIN, "order"].nsmallest(size).index])

    def model(self) -> Model | None:
        if self.state.model is None:
            return self.learner.starting_model()
        model = self.learner.load(self.folder.root / self.state.model.folder)
        return with_merges(model, self.state.class_history.merged)

    def require_model(self) -> Model:
        if (model := self.model()) is None:
            raise AlloopError("There is no model yet. Once there are labels, run `alloop retrain`.")
        return model

    def training_items(self) -> pd.DataFrame:
        return self.snapshot.having(ItemState.LABELED, TRAIN)

    def model_is_stale(self) -> bool:
        """Whether the training labels differ from those that the model saw."""
        training = self.training_items()
        if self.state.model is None:
            return not training.empty
        return self.state.model.labels_digest != labels_digest(training)

    def with_content(self, items: pd.DataFrame) -> pd.DataFrame:
        return self.snapshot.with_content(items, self.task.content_columns)

    def chunks(self, rows: ArrayLike, size: int, description: str) -> Iterator[pd.DataFrame]:
        """`key` and the content at these positions of the pool, streamed behind a progress bar."""
        positions, done = np.sort(np.asarray(rows)), 0
        with progress(description, len(positions)) as advance:
            for table in self.snapshot.pool.scan(positions, ["key", *self.task.content_columns]):
                for start in range(0, len(table), size):
                    chunk = table.slice(start, size).to_pandas()
                    yield chunk.set_axis(positions[done : done + len(chunk)])
                    done += len(chunk)
                    advance(len(chunk))


def labels_digest(items: pd.DataFrame) -> str:
    return digest(*sorted((items["key"] + items["value"]).tolist()))

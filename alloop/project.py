"""The verbs of the loop, on one object. The commands are thin over it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from alloop.annotation.files import FileChannel
from alloop.errors import AlloopError, UsageError
from alloop.ingest.write import check_writable, write_table
from alloop.loop import acquire, outputs, status
from alloop.loop.pull import pull, pull_before_training, studio_channel
from alloop.loop.workspace import Workspace, require_project
from alloop.results import Acquired, Added, Pulled, Reported, Retrained, Simulated, Status
from alloop.settings import SETTINGS_FILE, Settings, load_settings
from alloop.store.folder import Folder
from alloop.store.tables import to_arrow

FilePath = str | os.PathLike[str]


class Project:
    """A project's folder. It holds no state of its own: each call reads the folder afresh.

    A call that fails raises `AlloopError`, and leaves the project whole.
    """

    def __init__(self, folder: FilePath = ".") -> None:
        self.folder = Path(folder).absolute()
        self._store = Folder(self.folder)

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r})"

    def init(
        self,
        *files: FilePath,
        task: str | None = None,
        test: FilePath | None = None,
        test_size: int | None = None,
        labels: Sequence[str] | None = None,
        encoder: str | None = None,
        seed: int | None = None,
        text_column: str | Sequence[str] | None = None,
        label_column: str | None = None,
        id_column: str | None = None,
        group_column: str | None = None,
        encoding: str | None = None,
    ) -> Added | None:
        """Make the project. Arguments are laid over the folder's `alloop.toml`, if any, and saved in it.

        With no files and no `alloop.toml`, it only writes the commented settings, and returns None.
        """
        from alloop.loop.intake import initialise

        changes = {
            "task": task,
            "labels": labels,
            "seed": seed,
            "data.files": [self._from_folder(file) for file in files] or None,
            "data.test_file": test and self._from_folder(test),
            "data.test_size": test_size,
            "data.text_column": text_column,
            "data.label_column": label_column,
            "data.id_column": id_column,
            "data.group_column": group_column,
            "data.encoding": encoding,
            "model.encoder": self._encoder(encoder),
        }
        return initialise(self._store, changes)

    def add(self, *files: FilePath, encoding: str | None = None) -> Added:
        """Add items or labels. Adding a file twice changes nothing."""
        from alloop.loop.intake import add

        if not files:
            raise UsageError("Name a file to add.")
        with self._writing() as workspace:
            return add(workspace, [Path(file) for file in files], encoding)

    def acquire(
        self,
        k: int,
        *,
        to: FilePath | None = None,
        strategy: str | None = None,
        select: str | None = None,
        control: float | None = None,
        dry_run: bool = False,
    ) -> Acquired:
        """Pick k items and send them to Label Studio, or `to` a file."""
        if k < 1:
            raise UsageError(f"k is {k}, and must be at least 1, as in `alloop acquire --k 250`.")
        with self._writing() as workspace:
            changes = {"acquire.strategy": strategy, "acquire.select": select, "acquire.control": control}
            channel = None
            if not dry_run:
                channel = (
                    FileChannel(workspace.task, outputs.safe_path(workspace, to))
                    if to
                    else studio_channel(workspace)
                )
            return acquire.acquire(workspace, workspace.settings.changed(changes), k, channel)

    def pull(self, file: FilePath | None = None, *, encoding: str | None = None) -> Pulled:
        """Bring answers back from Label Studio, or from a batch's `file`."""
        with self._writing() as workspace:
            if file:
                encoding = encoding or workspace.settings.data.encoding
                return pull(workspace, FileChannel(workspace.task, Path(file), encoding))
            if not any(round_.studio for round_ in workspace.state.rounds):
                raise AlloopError(
                    "No batch has gone to Label Studio. Send one with `alloop acquire`, "
                    "or bring a file back with `alloop pull --from FILE`."
                )
            return pull(workspace, studio_channel(workspace))

    def retrain(self, *, pull: bool = True) -> Retrained:
        """Pull from Label Studio if tasks are out there, train from scratch, and extend the curve."""
        from alloop.loop.retrain import retrain

        with self._writing() as workspace:
            pulled, notes = pull_before_training(workspace) if pull else (None, [])
            return retrain(workspace, pulled, notes)

    def status(self) -> Status:
        """Counts, open batches, the curve and the next step. It works while another command runs."""
        return status.status(Workspace(self._store))

    def predict(
        self, file: FilePath | None = None, *, out: FilePath | None = None, encoding: str | None = None
    ) -> pd.DataFrame:
        """`id`, `prediction`, `confidence` and `uncertainty`, for a file or the unlabeled pool.

        The frame's `attrs["notes"]` lists anything worth knowing about them.
        """
        workspace = Workspace(self._store)
        path = outputs.safe_path(workspace, out, file) if out else None
        predictions, notes = outputs.predict(workspace, Path(file) if file else None, encoding)
        if path:
            write_table(to_arrow(predictions), path)
        predictions.attrs["notes"] = notes
        return predictions

    def export(self, out: FilePath | None = None) -> pd.DataFrame:
        """The labeled set, with every id and the user's other columns."""
        workspace = Workspace(self._store)
        path = outputs.safe_path(workspace, out) if out else None
        table = outputs.export(workspace)
        if path:
            write_table(table, path)
        labeled: pd.DataFrame = table.to_pandas()
        return labeled

    def report(self, out: FilePath | None = None, *, text: bool = True) -> Reported:
        """Write the HTML report, and its curve as PNG beside it. The folder may be a simulation's."""
        from alloop.loop.reporting import report

        path = Path(out) if out else self.folder / "report.html"
        if out:
            check_writable(path, [".html"])
        return report(self._store, path, text=text)

    def simulate(
        self,
        train: FilePath,
        test: FilePath,
        *,
        k: int = 100,
        rounds: int = 10,
        strategies: Sequence[str] = (),
        seeds: int | Sequence[int] = 3,
        start: int = 0,
        out: FilePath | None = None,
        task: str | None = None,
        encoder: str | None = None,
        text_column: str | Sequence[str] | None = None,
        label_column: str | None = None,
        encoding: str | None = None,
    ) -> Simulated:
        """Replay the loop on labelled files, with this folder's settings if it has any, against random.

        It leaves the folder's own project alone, and goes on where an earlier call stopped.
        """
        from alloop.loop.simulate import Plan, simulate

        settings = load_settings(self.folder) if self._store.holds(SETTINGS_FILE) else Settings()
        model = self.folder / (self._encoder(encoder) or settings.model.encoder)
        changes = {
            "task": task,
            "data.text_column": text_column,
            "data.label_column": label_column,
            "data.encoding": encoding,
            # Each run is a project in a folder of its own, from which relative paths would lead nowhere.
            "model.encoder": str(model) if model.is_dir() else encoder,
            "model.cache": str(self.folder / Path(settings.model.cache).expanduser()),
        }
        numbers = (
            range(settings.seed, settings.seed + seeds)
            if isinstance(seeds, int)
            else list(dict.fromkeys(seeds))
        )
        plan = Plan(k, rounds, strategies, numbers, start)
        where = Path(out).absolute() if out else self.folder / "simulation"
        return simulate(settings.changed(changes), Path(train), Path(test), plan, where)

    @contextmanager
    def _writing(self) -> Iterator[Workspace]:
        require_project(self._store)
        with self._store.writing():
            yield Workspace(self._store)

    def _from_folder(self, file: FilePath) -> str:
        """A path as the settings hold it: relative to the project if it is inside, so that it can move."""
        path, folder = Path(file).resolve(), self.folder.resolve()
        return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

    def _encoder(self, name: str | None) -> str | None:
        return self._from_folder(name) if name and Path(name).is_dir() else name

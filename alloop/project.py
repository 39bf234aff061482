"""The verbs of the loop, on one object. The commands are thin over it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from alloop.annotation.base import Channel
from alloop.annotation.files import FileChannel
from alloop.errors import AlloopError, UsageError
from alloop.hardware import Hardware, using
from alloop.ingest.write import check_writable, write_table
from alloop.loop import acquire, classes, outputs, status
from alloop.loop.pull import pull, pull_before_training, studio_channel
from alloop.loop.workspace import Workspace, require_project
from alloop.results import (
    Acquired,
    Added,
    ClassCounts,
    Pulled,
    Removed,
    Reported,
    Retrained,
    Reviewed,
    Simulated,
    Status,
    Watched,
    Withdrawn,
)
from alloop.settings import SETTINGS_FILE, Settings, load_settings
from alloop.store.folder import Folder
from alloop.store.schema import REPORT
from alloop.store.tables import to_arrow

FilePath = str | os.PathLike[str]


class Project:
    """A project's folder. It holds no state of its own: each call reads the folder afresh.

    A call that fails raises `AlloopError`, and leaves the project whole.
    """

    def __init__(
        self,
        folder: FilePath = ".",
        *,
        device: str = "auto",
        threads: int | None = None,
        ray: str | None = None,
    ) -> None:
        """Models run on this `device` with this many `threads`. With `ray`, that cluster scores the pool."""
        self._hardware = Hardware(device, threads, ray)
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
        from_studio: int | None = None,
    ) -> Added | None:
        """Make the project. Arguments are laid over the folder's `alloop.toml`, if any, and saved in it.

        With no files and no `alloop.toml`, it only writes the commented settings, and returns None.
        `from_studio` is the number of a Label Studio project whose tasks and annotations to start from.
        """
        from alloop.loop.intake import initialise

        if from_studio is not None:
            from alloop.loop.adoption import download_project

            files = (*files, download_project(self._store, from_studio))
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

    def remove(self, *ids: str) -> Removed:
        """Erase items, with their copies and labels, from the project and from Label Studio."""
        from alloop.loop.remove import remove

        if not ids:
            raise UsageError("Name the id of an item to remove.")
        with self._writing() as workspace:
            return remove(workspace, list(map(str, ids)))

    def classes(self) -> ClassCounts:
        """Each class, with the number of items that have it as their label."""
        return classes.counts(Workspace(self._store))

    def add_classes(self, *names: str) -> ClassCounts:
        with self._writing() as workspace:
            return classes.add(workspace, names)

    def rename_class(self, old: str, new: str) -> ClassCounts:
        """The old name stays valid in files and annotations."""
        with self._writing() as workspace:
            return classes.rename(workspace, old, new)

    def merge_classes(self, *names: str, into: str) -> ClassCounts:
        """Join classes for good. `into` is one of the classes, or a new name."""
        with self._writing() as workspace:
            return classes.merge(workspace, names, into)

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
            channel = None if dry_run else _channel(workspace, to)
            return acquire.acquire(workspace, workspace.settings.changed(changes), k, channel)

    def pull(self, file: FilePath | None = None, *, encoding: str | None = None) -> Pulled:
        """Bring answers back from Label Studio, or from a batch's `file`."""
        with self._writing() as workspace:
            if file:
                encoding = encoding or workspace.settings.data.encoding
                return pull(workspace, FileChannel(workspace.task, Path(file), encoding))
            if not workspace.state.studio_rounds:
                raise AlloopError(
                    "No batch has gone to Label Studio. Send one with `alloop acquire`, "
                    "or bring a file back with `alloop pull --from FILE`."
                )
            return pull(workspace, studio_channel(workspace))

    def withdraw(self, round: int | None = None, *, skipped: bool = False, pull: bool = True) -> Withdrawn:
        """Return the unanswered items of one round, or of all, to the pool. Or else the `skipped` ones."""
        from alloop.loop.withdraw import withdraw

        with self._writing() as workspace:
            return withdraw(workspace, round, skipped=skipped, pull_first=pull)

    def review(
        self, k: int | None = None, *, to: FilePath | None = None, test: bool = False, dry_run: bool = False
    ) -> Reviewed:
        """Send disputed and probably wrong labels for a second look, whose answer wins."""
        from alloop.loop.review import review

        if k is not None and (k < 1 or test):
            raise UsageError("`--k` must be at least 1, and does not go with `--test`, which sends all.")
        with self._writing() as workspace:
            return review(workspace, k, None if dry_run else _channel(workspace, to), test=test)

    def watch(
        self,
        k: int = 250,
        *,
        budget: int | None = None,
        target: float | None = None,
        advice: bool = True,
        ready: float = 0.8,
        interval: float = 15,
        say: Callable[[str], None] = lambda line: None,
    ) -> Watched:
        """Pull, retrain and send batches until the budget, the target or the stopping advice is reached."""
        from alloop.loop.watch import Orders, Watch

        with using(self._hardware):
            return Watch(self._store, Orders(k, budget, target, advice, ready, interval), say).run()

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
        with using(self._hardware):
            predictions, notes = outputs.predict(workspace, Path(file) if file else None, encoding)
        if path:
            write_table(to_arrow(predictions), path)
        predictions.attrs["notes"] = notes
        return predictions

    def route(
        self,
        file: FilePath | None = None,
        *,
        target_accuracy: float | None = None,
        human_share: float | None = None,
        confidence: float = 0.95,
        score: str | None = None,
        out: FilePath | None = None,
        send: bool = False,
        to: FilePath | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """`predict`'s columns and `route`, `auto` or `human`. The frame's `attrs` say what that promises.

        The pool's human share can go to annotators: `send` it to Label Studio, or `to` a file.
        """
        from alloop.evaluation.routing import Goal
        from alloop.loop.route import route

        goal = Goal(target_accuracy, human_share, confidence)
        if file and (send or to):
            raise UsageError("Only the pool's items can be sent. `alloop add` the file, then route the pool.")
        if out and to and Path(out).resolve() == Path(to).resolve():
            raise UsageError("`--out` and `--to` name the same file. Give the batch a file of its own.")
        with (
            using(self._hardware),
            nullcontext(Workspace(self._store)) if file else self._writing() as workspace,
        ):
            path = outputs.safe_path(workspace, out, file) if out else None
            channel = _channel(workspace, to) if send or to else None
            settings = workspace.settings.changed({"route.score": score})
            rows, routed = route(workspace, settings, goal, Path(file) if file else None, encoding, channel)
        if path:
            write_table(to_arrow(rows), path)
        rows.attrs.update(asdict(routed))
        return rows

    def export(self, out: FilePath | None = None, *, finished: bool = False) -> pd.DataFrame:
        """The labeled set, with every id and the user's other columns.

        With `finished`, also the items that `route` left to the model, and `labeled_by` to tell them apart.
        """
        workspace = Workspace(self._store)
        path = outputs.safe_path(workspace, out) if out else None
        table, notes = outputs.export(workspace, finished=finished)
        if path:
            write_table(table, path)
        labeled: pd.DataFrame = table.to_pandas()
        labeled.attrs["notes"] = notes
        return labeled

    def export_model(self, folder: FilePath) -> None:
        """Save the trained model where `alloop.Predictor` can load it without the project."""
        from alloop.loop.standalone import export_model

        with using(self._hardware):
            export_model(Workspace(self._store), Path(folder))

    def report(self, out: FilePath | None = None, *, text: bool = True) -> Reported:
        """Write the HTML report, and its curve as PNG beside it. The folder may be a simulation's."""
        from alloop.loop.reporting import report

        path = Path(out) if out else self.folder / REPORT
        if out:
            check_writable(path, [".html"])
        with using(self._hardware):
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
        if (vectors := settings.model.vectors) and (
            path := self.folder / Path(vectors).expanduser()
        ).exists():
            changes["model.vectors"] = str(path)
        numbers = (
            range(settings.seed, settings.seed + seeds)
            if isinstance(seeds, int)
            else list(dict.fromkeys(seeds))
        )
        plan = Plan(k, rounds, strategies, numbers, start)
        where = Path(out).absolute() if out else self.folder / "simulation"
        with using(self._hardware):
            return simulate(settings.changed(changes), Path(train), Path(test), plan, where)

    @contextmanager
    def _writing(self) -> Iterator[Workspace]:
        require_project(self._store)
        with using(self._hardware), self._store.writing():
            yield Workspace(self._store)

    def _from_folder(self, file: FilePath) -> str:
        """A path as the settings hold it: relative to the project if it is inside, so that it can move."""
        path, folder = Path(file).resolve(), self.folder.resolve()
        return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

    def _encoder(self, name: str | None) -> str | None:
        return self._from_folder(name) if name and Path(name).is_dir() else name


def _channel(workspace: Workspace, to: FilePath | None) -> Channel:
    return FileChannel(workspace.task, outputs.safe_path(workspace, to)) if to else studio_channel(workspace)

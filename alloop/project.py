"""The verbs of the loop, on one object. The commands are thin over it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from pydantic import StrictInt

from alloop import results
from alloop.annotation.files import FileChannel
from alloop.arguments import checked, on_each_method
from alloop.defaults import USUAL_CONFIDENCE
from alloop.errors import AlloopError, UsageError
from alloop.files.read import FileOrFrame, FilePath, inputs, optional_input
from alloop.files.write import check_writable
from alloop.hardware import Hardware, using
from alloop.loop import status
from alloop.loop.delivery import outputs
from alloop.loop.delivery.export import export
from alloop.loop.goals import goal_of
from alloop.loop.intake import classes
from alloop.loop.leftovers import clearing_afterwards
from alloop.loop.rounds import acquire
from alloop.loop.rounds.destination import channel_to, with_frame
from alloop.loop.rounds.pull import pull, pull_before_training, studio_channel
from alloop.loop.rounds.sending import open_batch
from alloop.loop.store import Store, require_project, settings_or_defaults
from alloop.loop.workspace import Workspace
from alloop.notes import noted
from alloop.settings import encoder_setting
from alloop.store.deletions import tell_unsettled
from alloop.store.folder import Folder
from alloop.store.schema import REPORT


@on_each_method(checked, noted)
class Project:
    """A project's folder. It holds no state of its own: each call reads the folder afresh.

    A call that fails raises `AlloopError`, and leaves the project whole.
    """

    def __init__(
        self,
        folder: FilePath = ".",
        *,
        device: str = "auto",
        threads: StrictInt | None = None,
        ray: str | None = None,
    ) -> None:
        """Models run on this `device` with this many `threads`. With `ray`, that cluster scores the pool."""
        self._hardware = Hardware(device, threads, ray)
        self.folder = Path(folder).absolute()
        self._folder = Folder(self.folder)

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r})"

    def init(
        self,
        *files: FileOrFrame,
        task: str | None = None,
        test: FileOrFrame | None = None,
        test_size: int | None = None,
        labels: str | Sequence[str] | None = None,
        encoder: str | None = None,
        seed: int | None = None,
        text_column: str | Sequence[str] | None = None,
        label_column: str | None = None,
        id_column: str | None = None,
        group_column: str | None = None,
        encoding: str | None = None,
        sheet: str | Sequence[str] | None = None,
        from_studio: int | None = None,
        positive: str | None = None,
    ) -> results.Added | None:
        """Make the project. Arguments are laid over the folder's `alloop.toml`, if any, and saved in it.

        With no files and no `alloop.toml`, it only writes the commented settings, and returns None.
        `from_studio` is the number of a Label Studio project whose tasks and annotations to start from.
        """
        from alloop.loop.intake.add import initialise

        if from_studio is not None:
            from alloop.loop.intake.adoption import download_project

            files = (*files, download_project(self._folder, from_studio))
        changes = {
            "task": task,
            "labels": labels,
            "positive": positive,
            "seed": seed,
            "data.test_size": test_size,
            "data.text_column": text_column,
            "data.label_column": label_column,
            "data.id_column": id_column,
            "data.group_column": group_column,
            "data.encoding": encoding,
            "model.encoder": encoder_setting(self.folder, encoder),
        }
        return initialise(self._folder, changes, files, test, sheet)

    def add(
        self,
        *files: FileOrFrame,
        encoding: str | None = None,
        sheet: str | Sequence[str] | None = None,
        suggestions: str | None = None,
    ) -> results.Added:
        """Add items or labels. Adding a file twice changes nothing.

        With `suggestions`, the labels come from a model or a rule of that name, and are never people's.
        """
        from alloop.loop.intake.add import add

        if not files:
            raise UsageError("Name a file to add.")
        if suggestions is not None and not suggestions.strip():
            raise UsageError("`--suggestions` takes a name for their source, such as `old-model`.")
        named = inputs(files, encoding, sheet)
        with self._writing() as workspace:
            return add(workspace, named, suggestions)

    def remove(self, *ids: str) -> results.Removed:
        """Erase items, with their copies and labels, from the project and from Label Studio.

        The model is deleted, since it may have learned from them, and a new one is trained.
        """
        from alloop.loop.intake.remove import remove

        if not ids:
            raise UsageError("Name the id of an item to remove.")
        with self._writing() as workspace:
            return remove(workspace, list(ids))

    def classes(self) -> results.ClassCounts:
        """Each class, with the number of items that have it as their label."""
        return classes.counts(Store(self._folder))

    def add_classes(self, *names: str) -> results.ClassCounts:
        with self._writing() as workspace:
            return classes.add(workspace, names)

    def rename_class(self, old: str, new: str) -> results.ClassCounts:
        """The old name stays valid in files and annotations."""
        with self._writing() as workspace:
            return classes.rename(workspace, old, new)

    def merge_classes(self, *names: str, into: str) -> results.ClassCounts:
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
    ) -> results.Acquired:
        """Pick k items and send them to Label Studio, or `to` a file.

        With `to="frame"`, the result's `frame` is the batch, to fill in and `pull`.
        """
        if k < 1:
            raise UsageError(f"k is {k}, and must be at least 1, as in `alloop acquire --k 250`.")
        with self._writing() as workspace:
            changes = {"acquire.strategy": strategy, "acquire.select": select, "acquire.control": control}
            settings = workspace.settings.changed(changes)
            goal_of(workspace.task, settings).check_control(control)
            acquired = acquire.acquire(workspace, settings, k, None if dry_run else channel_to(workspace, to))
            return with_frame(acquired, workspace, to)

    def search(
        self,
        query: str | None = None,
        *,
        regex: bool = False,
        like: str | None = None,
        k: int = 20,
        to: FilePath | None = None,
        send: bool = False,
    ) -> results.Searched:
        """Find k unlabeled items by meaning and words, by the pattern `query`, or `like` the item with an id.

        They become a batch if you `send` them to Label Studio, or `to` a file.
        """
        from alloop.loop.rounds.search import Query, search

        sought = Query(query, regex, like, k)
        if send or to:
            with self._writing() as workspace:
                return with_frame(search(workspace, sought, channel_to(workspace, to)), workspace, to)
        with self._reading() as workspace:
            return search(workspace, sought, None)

    def batch(self, round: int | None = None) -> pd.DataFrame:
        """What is unanswered of a round, or of the last open one, as a data frame to fill in and `pull`."""
        store = Store(self._folder)
        return open_batch(store.snapshot, store.task, round)

    def pull(
        self,
        file: FileOrFrame | None = None,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        accept_deletions: bool = False,
        keep_deleted: bool = False,
    ) -> results.Pulled:
        """Bring answers back from Label Studio, or from a batch's `file`.

        When many annotations are deleted there, their labels are held. `accept_deletions` drops those labels.
        `keep_deleted` keeps them for good, and deletes their emptied tasks so that nobody answers them again.
        """
        named = optional_input(file, encoding, sheet)
        decision = {"accept_deletions": accept_deletions, "keep_deleted": keep_deleted}
        with self._writing() as workspace:
            if named:
                return pull(workspace, FileChannel(workspace.task, named), **decision)
            if not workspace.state.studio_rounds:
                raise AlloopError(
                    "No batch has gone to Label Studio. Send one with `alloop acquire`, "
                    "or bring a file back with `alloop pull --from FILE`."
                )
            return pull(workspace, studio_channel(workspace), **decision)

    def withdraw(
        self, round: int | None = None, *, skipped: bool = False, pull: bool = True
    ) -> results.Withdrawn:
        """Return the unanswered items of one round, or of all, to the pool. Or else the `skipped` ones."""
        from alloop.loop.rounds.withdraw import withdraw

        with self._writing() as workspace:
            return withdraw(workspace, round, skipped=skipped, pull_first=pull)

    def review(
        self, k: int | None = None, *, to: FilePath | None = None, test: bool = False, dry_run: bool = False
    ) -> results.Reviewed:
        """Send disputed and probably wrong labels for a second look, whose answer wins."""
        from alloop.loop.rounds.review import review

        if k is not None and (k < 1 or test):
            raise UsageError("`--k` must be at least 1, and does not go with `--test`, which sends all.")
        with self._writing() as workspace:
            reviewed = review(workspace, k, None if dry_run else channel_to(workspace, to), test=test)
            return with_frame(reviewed, workspace, to)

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
        target_recall: float | None = None,
    ) -> results.Watched:
        """Pull, retrain and send batches until the budget, the target or the stopping advice is reached.

        A batch has more than `k` items where annotators would otherwise run dry, unless `ready` is 1.
        With `target_recall` it screens by relevance, until the lower bound on recall is that high.
        """
        from alloop.loop.watching.orders import Orders
        from alloop.loop.watching.watch import Watch

        with using(self._hardware):
            return Watch(
                self._folder, Orders(k, budget, target, advice, ready, interval, target_recall), say
            ).run()

    def retrain(self, *, pull: bool = True) -> results.Retrained:
        """Pull from Label Studio if tasks are out there, train from scratch, and extend the curve."""
        from alloop.loop.training.retrain import retrain

        with self._writing() as workspace:
            if not pull:
                tell_unsettled(workspace.snapshot.log)
            return retrain(workspace, pull_before_training(workspace) if pull else None)

    def compare(self, *encoders: str) -> results.Compared:
        """Try stronger models, or these `encoders`, and say which to set. It changes nothing."""
        from alloop.loop.training.compare import compare

        with self._reading() as workspace:
            return compare(workspace, [encoder_setting(self.folder, name) or name for name in encoders])

    def status(self) -> results.Status:
        """Counts, open batches, the curve and the next step. It works while another command runs."""
        return status.status(Store(self._folder))

    def predict(
        self,
        file: FileOrFrame | None = None,
        *,
        out: FilePath | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        probabilities: bool = False,
    ) -> pd.DataFrame:
        """`id`, `prediction`, `confidence` and `uncertainty`, for a file or the unlabeled pool.

        `probabilities` adds `p_CLASS` for each class. The frame's `attrs["notes"]` lists anything worth
        knowing about them. A data frame's index is kept.
        """
        named = optional_input(file, encoding, sheet)
        with self._reading() as workspace:
            path = outputs.safe_path(workspace.snapshot, workspace.task, out, named) if out else None
            predictions = outputs.predict(workspace, named, probabilities=probabilities)
        return outputs.delivered(predictions, workspace.task.labels, path, named)

    def route(
        self,
        file: FileOrFrame | None = None,
        *,
        target_accuracy: float | None = None,
        target_recall: float | None = None,
        human_share: float | None = None,
        confidence: float = USUAL_CONFIDENCE,
        score: str | None = None,
        out: FilePath | None = None,
        send: bool = False,
        to: FilePath | None = None,
        audit: bool = False,
        trust: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> pd.DataFrame:
        """`predict`'s columns and `route`, `auto` or `human`. The frame's `attrs` say what that promises.

        The pool's human share can go to annotators: `send` it to Label Studio, or `to` a file. With `audit`,
        a random draw from the pool or the file goes instead, on which later calls base their promise.
        A file is certified only by its audit. With `trust`, it is assumed to be like the test set instead.
        """
        from alloop.loop.delivery.route import Router, check_destinations, target_of

        named = optional_input(file, encoding, sheet)
        target = target_of(target_accuracy, target_recall, human_share, confidence, score, trust=trust)
        check_destinations(named, out, to, send=send, audit=audit, trust=trust)
        with self._reading() if named and not audit else self._writing() as workspace:
            path = outputs.safe_path(workspace.snapshot, workspace.task, out, named) if out else None
            channel = channel_to(workspace, to, named) if send or to else None
            settings = workspace.settings.changed({"route.score": score})
            router = Router(workspace, settings, target, named, channel)
            rows, routed = router.send_audit() if audit else router.route()
        rows = outputs.delivered(rows, workspace.task.labels, path, named)
        rows.attrs.update(asdict(routed))
        return rows

    def export(
        self,
        out: FilePath | None = None,
        *,
        finished: bool = False,
        layout: str | None = None,
        annotators: bool = False,
    ) -> pd.DataFrame:
        """The labeled set, with every id and the user's other columns.

        With `finished`, also the items that `route` left to the model, and `labeled_by` to tell them apart.
        A `layout` is another way to arrange the task's answers, such as `columns` or `tokens`.
        With `annotators`, a column of that name says who gave each label.
        """
        store = Store(self._folder)
        return export(
            store.snapshot, store.task, out, finished=finished, layout=layout, annotators=annotators
        )

    def export_model(self, folder: FilePath) -> None:
        """Save the trained model where `alloop.Predictor` can load it without the project."""
        from alloop.loop.delivery.standalone import export_model

        with self._reading() as workspace:
            export_model(workspace, Path(folder))

    def report(self, out: FilePath | None = None, *, text: bool = False) -> results.Reported:
        """Write the HTML report, and its curve as PNG beside it. The folder may be a simulation's.

        Only with `text` does it hold any item's text or id, or any annotator's name.
        """
        from alloop.loop.delivery.reporting import report

        path = Path(out) if out else self.folder / REPORT
        if out:
            check_writable(path, [".html"])
        with using(self._hardware):
            return report(self._folder, path, text=text)

    def check(self) -> results.Checked:
        """The device and precision used here, whether they agree with a CPU, and how fast they encode."""
        from alloop.loop.machine import check_machine

        settings = settings_or_defaults(self._folder)
        with using(self._hardware):
            return check_machine(settings.model, self.folder)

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
        sheet: str | Sequence[str] | None = None,
    ) -> results.Simulated:
        """Replay the loop on labelled files, with this folder's settings if it has any, against random.

        It leaves the folder's own project alone, and goes on where an earlier call stopped.
        """
        from alloop.loop.simulation.simulate import Plan, seed_numbers, settings_for_runs, simulate

        changes = {
            "task": task,
            "data.text_column": text_column,
            "data.label_column": label_column,
            "data.encoding": encoding or "utf-8",  # the setting is about `init`'s files
        }
        settings = settings_for_runs(
            settings_or_defaults(self._folder).changed(changes), self.folder, encoder
        )
        plan = Plan(k, rounds, strategies, seed_numbers(seeds, settings.seed), start)
        where = Path(out).absolute() if out else self.folder / "simulation"
        with using(self._hardware):
            return simulate(settings, Path(train), Path(test), plan, where, sheet)

    @contextmanager
    def _writing(self) -> Iterator[Workspace]:
        require_project(self._folder)
        with using(self._hardware), self._folder.writing():
            yield Workspace(self._folder)

    @contextmanager
    def _reading(self) -> Iterator[Workspace]:
        """For a verb that runs a model without the lock."""
        workspace = Workspace(self._folder)
        with using(self._hardware), clearing_afterwards(workspace):
            yield workspace

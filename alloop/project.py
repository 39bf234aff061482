"""The Python interface. Each command of the command line calls the method of the same name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
from alloop.loop.intake import classes
from alloop.loop.leftovers import clearing_afterwards
from alloop.loop.rounds import acquire
from alloop.loop.rounds.destination import channel_to, with_frame
from alloop.loop.rounds.pull import pull, pull_before_training, studio_channel
from alloop.loop.rounds.sending import open_batch
from alloop.loop.store import Store, require_project, settings_or_defaults
from alloop.loop.suggesting.journal import store_left_answers
from alloop.loop.workspace import Workspace
from alloop.notes import noted
from alloop.progress import announce
from alloop.settings import encoder_setting
from alloop.store.deletions import tell_unsettled
from alloop.store.folder import Folder
from alloop.store.schema import REPORT


@on_each_method(checked, noted)
class Project:
    """An annotation project, which is stored in a folder.

    The object holds no state of its own, since each call reads the folder afresh. A call that fails raises
    `AlloopError`, and leaves the project intact. A wrong argument raises its subclass `UsageError`.

    Every result has `notes`, a list of things worth knowing that did not stop the work. A method that returns
    a data frame puts them in `attrs["notes"]`. docs/glossary.md explains the terms used here.

    Example:
        >>> project = Project("tickets")
        >>> project.init("tickets.csv", text_column="body", labels=["billing", "delivery", "other"])
        >>> batch = project.acquire(100, to="frame").frame
        >>> batch["label"] = your_labels
        >>> project.pull(batch)
        >>> project.retrain()
        >>> project.predict("new_tickets.csv")
    """

    def __init__(
        self,
        folder: FilePath = ".",
        *,
        device: str = "auto",
        threads: StrictInt | None = None,
        ray: str | None = None,
    ) -> None:
        """Name the project's folder, and the hardware to use. Nothing is read or written yet.

        Args:
            folder: The folder that holds the project, or in which `init` will make it.
            device: Where models run: `cpu`, `mps`, `cuda` or `cuda:N`. `auto` takes a CUDA GPU if there is
                one.
            threads: The number of CPU threads to use. By default, all cores are used.
            ray: A Ray cluster on which to score the pool: `auto`, `HOST:PORT` or `local`. By default, the
                pool is scored in this process.
        """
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
        target_accuracy: float | None = None,
        questions: FileOrFrame | Mapping[str, str] | None = None,
    ) -> results.Added | None:
        """Make the project from files or data frames. Rows that have a label keep it.

        An argument that is left out takes its value from the folder's `alloop.toml`, if there is one. The
        settings that you give here are saved in that file.

        Args:
            *files: The items: data frames, tables, folders of texts, or exports of an annotation tool.
            task: The kind of annotation. `alloop init --help` lists the tasks. By default, each text gets
                one class.
            test: A labelled test set of your own. By default, alloop draws the test set from the pool.
            test_size: The number of test items to draw. The default is 500, or a fifth of a smaller pool.
            labels: The classes, as a list or as one string with commas. By default, they are the ones that
                are found in the files.
            encoder: What turns a text into features: `auto`, `ngram`, `cnn`, `bilstm`, `bidaf`, a Hugging
                Face model's name, or a folder that holds such a model.
            seed: The seed for the random order, the picks and training.
            text_column: The column with the text, if it is not `text`. Give a list to join several columns,
                or for a task that reads two.
            label_column: The column with the labels, if it is not `label`. An empty string reads no labels.
            id_column: The column with the ids, if it is not `id`. An empty string derives ids from the texts.
            group_column: A column, such as a customer's id, whose equal values keep items on the same side of
                the split between training and testing.
            encoding: The encoding of the files, if it is not UTF-8.
            sheet: The sheet to read from each workbook, or a list with one name for each workbook, in order.
            from_studio: The number of a Label Studio project whose tasks and annotations to start from. That
                project is only read.
            positive: The one class that matters, such as a rare class to find. The model, the picks and the
                scores then serve its precision and recall.
            target_accuracy: The goal of a finished data set that is at least this share right, such as 0.95.
                `acquire`, `retrain` and `watch` then do whatever is cheapest next, until that is certified.
            questions: The questions to ask of every text, as a file or data frame with the columns `name` and
                `question`, or as a mapping from names to questions. The items are then texts, and their
                answers are in a column for each name.

        Returns:
            The numbers of rows, items and labels that were added. With no files and no `alloop.toml`, the
            method only writes a commented `alloop.toml` for you to fill in, and returns None.
        """
        from alloop.loop.intake.add import initialise
        from alloop.loop.intake.questions import task_settings

        if from_studio is not None:
            from alloop.loop.intake.adoption import download_project

            files = (*files, download_project(self._folder, from_studio))
        changes = {
            **task_settings(task, questions, encoding),
            "labels": labels,
            "positive": positive,
            "target_accuracy": target_accuracy,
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
        """Add items or labels to the project. Adding the same file twice changes nothing.

        Args:
            *files: Data frames or files, which hold new items, or labels for the ids that the project has.
            encoding: The encoding of the files, if it is not UTF-8.
            sheet: The sheet to read from each workbook, or a list with one name for each workbook, in order.
            suggestions: A name for the model or rule that the labels come from. They are then stored as
                suggestions from that source, and never count as people's labels.

        Returns:
            The numbers of rows, items, labels and suggestions that were added.
        """
        from alloop.loop.intake.add import add

        if not files:
            raise UsageError("Name a file to add.")
        if suggestions is not None and not suggestions.strip():
            raise UsageError("`--suggestions` takes a name for their source, such as `old-model`.")
        named = inputs(files, encoding, sheet)
        with self._writing() as workspace:
            return add(workspace, named, suggestions)

    def suggest(
        self,
        model: str,
        k: int | None = None,
        *,
        dry_run: bool = False,
        say: Callable[[str], None] = announce,
    ) -> results.Suggested:
        """Ask a language model about the items, and keep its answers as suggestions.

        The server is the one in the environment variable `OPENAI_BASE_URL`, with `OPENAI_API_KEY` if that is
        set. Labelled, test and audit items are asked about first, and then those that the project's model is
        least sure of. A call that fails keeps the answers so far, and the next call asks only for the rest.

        Args:
            model: The language model, by the name that its server knows. The source is named after it.
            k: The most requests to make. An item takes one, or rarely two. The default is 1,000.
            dry_run: Whether to only show a prompt and count the requests and tokens, and send nothing.
            say: A function that is told, before the first request, what will be sent where. By default, that
                is printed on stderr.

        Returns:
            The source's name, the numbers of requests, answers and tokens, and how many items are left.
        """
        from alloop.loop.suggesting.suggest import suggest

        with using(self._hardware):
            return suggest(self._folder, model, k, say, dry_run=dry_run)

    def remove(self, *ids: str) -> results.Removed:
        """Erase items, with their copies and labels, from the project and from Label Studio.

        The model is deleted too, since it may have learned from those items, and a new one is trained.

        Args:
            *ids: The ids of the items to erase.

        Returns:
            The ids that were erased, and the number of labels that were erased with them.
        """
        from alloop.loop.intake.remove import remove

        if not ids:
            raise UsageError("Name the id of an item to remove.")
        with self._writing() as workspace:
            return remove(workspace, list(ids))

    def classes(self) -> results.ClassCounts:
        """List the classes.

        Returns:
            Each class, with the number of items that have it as their label.
        """
        return classes.counts(Store(self._folder))

    def add_classes(self, *names: str) -> results.ClassCounts:
        """Add classes. `review` then offers the older labels that may belong to them.

        Args:
            *names: The names of the new classes.

        Returns:
            Each class, with the number of items that have it as their label.
        """
        with self._writing() as workspace:
            return classes.add(workspace, names)

    def rename_class(self, old: str, new: str) -> results.ClassCounts:
        """Rename a class. Its old name stays valid in files and annotations.

        Args:
            old: The name that the class has.
            new: The name to give it.

        Returns:
            Each class, with the number of items that have it as their label.
        """
        with self._writing() as workspace:
            return classes.rename(workspace, old, new)

    def merge_classes(self, *names: str, into: str) -> results.ClassCounts:
        """Merge classes into one. This cannot be undone.

        Args:
            *names: The classes to merge.
            into: The name of the merged class, which is an existing class or a new name.

        Returns:
            Each class, with the number of items that have it as their label.
        """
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
        """Pick the items whose labels would teach the model most, and send them to annotators as a batch.

        `strategy`, `select` and `control` override the settings under `[acquire]`, for this call only.

        Args:
            k: The number of items in the batch, including any test items. A project with a target accuracy
                sends fewer when fewer are needed.
            to: A file to write the batch to, instead of sending it to Label Studio. With `"frame"`, the batch
                is the result's `frame`, a data frame to fill in and `pull`.
            strategy: How items are scored, such as `margin`. docs/strategies.md lists the strategies.
            select: How the batch is chosen among the high scores: `representative`, `diverse`, `top` or
                `power`.
            control: The share of the batch that is drawn at random, from 0 to 1. The gain of the picks is
                measured against those items.
            dry_run: Whether to only show the picks, and send nothing.

        Returns:
            The batch's round, the ways in which its items were picked, and its top picks.
        """
        if k < 1:
            raise UsageError(f"k is {k}, and must be at least 1, as in `alloop acquire --k 250`.")
        with self._writing() as workspace:
            settings = acquire.settings_for(workspace.task, strategy, select, control)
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
        """Find unlabeled items by their meaning and words, by a pattern, or by their likeness to one item.

        Args:
            query: What to look for, in your own words.
            regex: Whether `query` is a regular expression, in RE2's syntax.
            like: The id of an item, to find items like it instead of searching for a `query`.
            k: The most items to return.
            to: A file to write the items to, as a batch. With `"frame"`, the batch is the result's `frame`.
            send: Whether to send the items to Label Studio as a batch.

        Returns:
            The items that were found, best first.
        """
        from alloop.loop.rounds.search import Query, search

        sought = Query(query, regex, like, k)
        if send or to:
            with self._writing() as workspace:
                return with_frame(search(workspace, sought, channel_to(workspace, to)), workspace, to)
        with self._reading() as workspace:
            return search(workspace, sought, None)

    def batch(self, round: int | None = None) -> pd.DataFrame:
        """Get the items of a batch that are still unanswered.

        Args:
            round: The number of the batch's round. The default is the last round that is still open.

        Returns:
            A data frame to fill in and `pull`.
        """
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
        """Bring annotators' answers back from Label Studio, or from a batch that was filled in.

        When many annotations are deleted in Label Studio at once, alloop keeps their labels until you decide
        with `accept_deletions` or `keep_deleted`.

        Args:
            file: A batch's file or data frame, with answers filled in. By default, the answers come from
                Label Studio.
            encoding: The encoding of the file, if it is not UTF-8.
            sheet: The sheet to read, if the file is a workbook in which several sheets could hold the items.
            accept_deletions: Whether to drop the labels of those deleted annotations.
            keep_deleted: Whether to keep those labels permanently. Their emptied tasks are then deleted, so
                that nobody answers them again.

        Returns:
            The numbers of labels that are new, changed or removed, and of items that are skipped or still
            out.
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
        """Take back open batches. Their answers are kept, and their unanswered items return to the pool.

        Args:
            round: The number of the round to take back. By default, every open round is taken back.
            skipped: Whether to return the skipped items to the pool, instead of the unanswered ones.
            pull: Whether to pull from Label Studio first, and delete the withdrawn tasks there. Turn this off
                if the server cannot be reached.

        Returns:
            The number of items that were taken back, and what was pulled.
        """
        from alloop.loop.rounds.withdraw import withdraw

        with self._writing() as workspace:
            return withdraw(workspace, round, skipped=skipped, pull_first=pull)

    def review(
        self, k: int | None = None, *, to: FilePath | None = None, test: bool = False, dry_run: bool = False
    ) -> results.Reviewed:
        """Send disputed and suspect labels for review. The reviewer's answer becomes the label.

        Args:
            k: The most items to send. The default is all disputed items, and suspect labels up to 5% of the
                training labels. In a table of questions, any texts with open cells replace the suspect ones.
            to: A file to write the batch to, instead of sending it to Label Studio. With `"frame"`, the batch
                is the result's `frame`, a data frame to fill in and `pull`.
            test: Whether to send, instead, all test labels that are older than the newest class, or all of a
                table's test and audit texts that have open cells. It cannot be combined with `k`.
            dry_run: Whether to only list the items, and send nothing.

        Returns:
            The items, most pressing first, each with its answers so far and the reason for its review.
        """
        from alloop.loop.rounds.review import review

        if k is not None and (k < 1 or test):
            raise UsageError("`--k` must be at least 1, and does not go with `--test`, which sends all.")
        with self._writing() as workspace:
            reviewed = review(workspace, k, None if dry_run else channel_to(workspace, to), test=test)
            return with_frame(reviewed, workspace, to)

    def watch(
        self,
        k: int | None = None,
        *,
        budget: int | None = None,
        target: float | None = None,
        advice: bool = True,
        ready: float = 0.8,
        interval: float = 15,
        say: Callable[[str], None] = lambda line: None,
        target_recall: float | None = None,
        suggest: str | None = None,
        max_requests: int | None = None,
    ) -> results.Watched:
        """Run rounds unattended: pull from Label Studio, retrain, and send the next batch.

        It stops at the budget, at a target, on the stopping advice, or when no item is left to send. In a
        project with a target accuracy, it stops once the finished data set is certified.

        Args:
            k: The number of items in each batch. A batch is made larger if annotators would otherwise run out
                of tasks, unless `ready` is 1. The default is 250. In screening it is a fiftieth of the pool,
                from 10 to 250.
            budget: The total number of labels at which to stop, including test labels.
            target: The test score at which to stop, such as 0.9.
            advice: Whether to stop when the stopping advice says that another batch would add little.
            ready: The share of a batch that is answered by the time the next round starts. With 1, each batch
                is answered in full first, so annotators have to wait for the next one.
            interval: The longest wait between two checks of the server, in seconds.
            say: A function that is called with each line of progress, such as `print`.
            target_recall: The share of the positive class to find, such as 0.95. The likeliest positives are
                then sent first, until the lower bound on recall reaches that share.
            suggest: The name of a language model to keep asking, as the method `suggest` does. If it fails,
                the rounds go on without it.
            max_requests: The most requests to make to that model, in the whole call. The default is 1,000.

        Returns:
            The reason for stopping, the number of batches that were sent, and the project's status.
        """
        from alloop.loop.watching.orders import Orders, usual_batch
        from alloop.loop.watching.watch import Watch

        k = usual_batch(Store(self._folder), target_recall) if k is None else k
        orders = Orders(k, budget, target, advice, ready, interval, target_recall, suggest, max_requests)
        with using(self._hardware):
            return Watch(self._folder, orders, say).run()

    def retrain(self, *, pull: bool = True) -> results.Retrained:
        """Train a new model on all training labels, score it, and extend the curve.

        Args:
            pull: Whether to pull from Label Studio first, if any tasks are out there.

        Returns:
            The test scores, the curve, the gain over random picks and the stopping advice.
        """
        from alloop.loop.training.retrain import retrain

        with self._writing() as workspace:
            if not pull:
                tell_unsettled(workspace.snapshot.log)
            return retrain(workspace, pull_before_training(workspace) if pull else None)

    def compare(self, *encoders: str) -> results.Compared:
        """Train other models on the labels, and say which one to use. The project's model does not change.

        Args:
            *encoders: The encoders to try, as names or folders. By default, alloop tries its own candidates
                for a stronger model.

        Returns:
            Each model's score and estimated times, and the settings that would select the best one.
        """
        from alloop.loop.training.compare import compare

        with self._reading() as workspace:
            return compare(workspace, [encoder_setting(self.folder, name) or name for name in encoders])

    def status(self) -> results.Status:
        """Describe the project. This needs no model or server, and works while another command is running.

        Returns:
            The counts of items and labels, the open batches, the figures of the last `retrain`, and the next
            step.
        """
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
        """Predict the labels of new items, or of the pool's unlabeled items.

        Args:
            file: A file or data frame with the items. The default is the unlabeled part of the pool.
            out: A file to write the result to as well.
            encoding: The encoding of the file, if it is not UTF-8.
            sheet: The sheet to read, if the file is a workbook in which several sheets could hold the items.
            probabilities: Whether to add a column `p_CLASS` with the probability of each class.

        Returns:
            A data frame with the columns `id`, `prediction`, `confidence` and `uncertainty`, followed by the
            text and your other columns. If `file` is a data frame, its index is kept. If some class rests on
            one passage of a text, `passage` quotes it.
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
        """Leave the items that the model is surest of to the model, and the others to people.

        Give exactly one of `target_accuracy`, `target_recall` and `human_share`. docs/routing.md explains
        what is promised, and under which conditions. A promise about a file is certified only by an audit.

        Args:
            file: A file or data frame with the items. The default is the unlabeled part of the pool.
            target_accuracy: The accuracy to promise, such as 0.95. For a file, it is that of the automatic
                items. For the pool, it is that of the finished data set.
            target_recall: The share of the positive class that must be found, such as 0.95.
            human_share: The share of the items that goes to people, such as 0.3.
            confidence: The confidence level of the promise, from 0.5 to below 1.
            score: The name of a strategy whose score ranks the items. The default is the setting `score`
                under `[route]`, or else the model's `uncertainty`.
            out: A file to write the result to as well.
            send: Whether to send people's share of the pool to Label Studio as a batch.
            to: A file to write that batch to, instead of sending it to Label Studio.
            audit: Whether to send a random sample of the items instead, with `send` or `to`. Once people have
                labelled that audit, later calls base their promise on it.
            trust: Whether to assume, without an audit, that the items are like the test set. The promise is
                then called assumed, and never certified.
            encoding: The encoding of the file, if it is not UTF-8.
            sheet: The sheet to read, if the file is a workbook in which several sheets could hold the items.

        Returns:
            A data frame with the columns of `predict`, and `route`, which is `auto` or `human`. Its `attrs`
            hold the promise, as `alloop route --json` prints it.
        """
        from alloop.loop.routing.route import check_destinations, route, target_of

        named = optional_input(file, encoding, sheet)
        target = target_of(target_accuracy, target_recall, human_share, confidence, score)
        check_destinations(named, out, to, send=send, audit=audit, trust=trust)
        with self._reading() if named and not audit else self._writing() as workspace:
            path = outputs.safe_path(workspace.snapshot, workspace.task, out, named) if out else None
            channel = channel_to(workspace, to, named) if send or to else None
            settings = workspace.settings.changed({"route.score": score})
            output, routed = route(workspace, settings, target, named, channel, audit=audit, trust=trust)
        rows = outputs.delivered(output, workspace.task.labels, path, named)
        rows.attrs.update(asdict(routed))
        return rows

    def shares(
        self,
        file: FileOrFrame | None = None,
        *,
        by: str | Sequence[str] | None = None,
        out: FilePath | None = None,
        audit: bool = False,
        send: bool = False,
        to: FilePath | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> pd.DataFrame:
        """Estimate each class's share of the rows of the pool or of a file, with a 95% interval.

        Labels count as they are, and the other rows count by the model, which alloop's random draws correct.
        For entities, a share is that of the texts that have one. For questions, it is that of the ones with
        an answer. docs/shares.md explains the intervals.

        Args:
            file: A file or data frame with the items. The default is the whole pool.
            by: One of your columns to group the rows by, or a list of them. `"date:month"` cuts the dates in
                the column `date` into months. There are also `day`, `week`, `quarter` and `year`.
            out: A file to write the result to as well.
            audit: Whether to send a random sample of the items, with `send` or `to`. Once people have
                labelled that audit, later calls of `shares` and of `route` use it.
            send: Whether to send the audit to Label Studio. Without `audit`, the batch holds the items that
                are unlike anything labelled.
            to: A file to write that batch to, instead of sending it to Label Studio.
            encoding: The encoding of the file, if it is not UTF-8.
            sheet: The sheet to read, if the file is a workbook in which several sheets could hold the items.

        Returns:
            A data frame with a row for each class and group. It has the `by` columns, `class`, `share`, `low`
            and `high`. Its `attrs` hold the summary, as `alloop shares --json` prints it. If their `basis` is
            `model`, no draw has corrected the shares, and `low` and `high` are all that the labels allow.
        """
        from alloop.loop.shares.command import check_destinations, shares

        named, columns = optional_input(file, encoding, sheet), [by] if isinstance(by, str) else [*(by or [])]
        check_destinations(out, to, send=send, audit=audit)
        with self._writing() if send or to else self._reading() as workspace:
            path = outputs.safe_path(workspace.snapshot, workspace.task, out, named) if out else None
            channel = channel_to(workspace, to, named) if send or to else None
            table, summary = shares(workspace, named, columns, channel, path, audit=audit)
        table.attrs.update(asdict(summary))
        return table

    def export(
        self,
        out: FilePath | None = None,
        *,
        finished: bool = False,
        layout: str | None = None,
        annotators: bool = False,
    ) -> pd.DataFrame:
        """Get the labelled data, with every id and with the other columns of your files.

        Args:
            out: A file to write the result to as well. Its ending decides the format.
            finished: Whether to include the model's labels, once the project's target accuracy is certified
                or `route` has left items to it. The column `labeled_by` then says who gave each label.
            layout: Another arrangement of the labels. For several labels, `columns` gives a 0/1 column for
                each class. For entities, there are `tokens`, `label-studio`, `doccano` and `prodigy`.
            annotators: Whether to add a column `annotators`, with the names of those who gave each label.

        Returns:
            A data frame with the labelled rows.
        """
        store = Store(self._folder)
        return export(
            store.snapshot, store.task, out, finished=finished, layout=layout, annotators=annotators
        )

    def export_model(self, folder: FilePath) -> results.SavedModel:
        """Save the trained model, so that `alloop.Predictor` can load it without the project.

        Args:
            folder: A new or empty folder, or one that holds an exported model to replace.

        Returns:
            The saved model's test scores. It has no sources of suggestions, so they are the model's alone.
        """
        from alloop.loop.delivery.standalone import export_model

        with self._reading() as workspace:
            return export_model(workspace, Path(folder))

    def report(self, out: FilePath | None = None, *, text: bool = False) -> results.Reported:
        """Write a self-contained HTML report, and its curve as a PNG file beside it.

        This also works on the folder that `simulate` wrote.

        Args:
            out: The HTML file to write. The default is `report.html` in the project's folder.
            text: Whether to include items' texts and ids, and annotators' names. Without them, the report is
                safer to pass on.

        Returns:
            The paths of the files that were written.
        """
        from alloop.loop.delivery.reporting import report

        path = Path(out) if out else self.folder / REPORT
        if out:
            check_writable(path, [".html"])
        with using(self._hardware):
            return report(self._folder, path, text=text)

    def check(self) -> results.Checked:
        """Measure this machine's speed, and test whether its results agree with a CPU's in float32.

        Returns:
            The device and precision, the texts encoded per second, and how closely the results agree.
        """
        from alloop.loop.machine import check_machine

        settings = settings_or_defaults(self._folder)
        with using(self._hardware):
            return check_machine(settings.model, self.folder)

    def simulate(
        self,
        train: FilePath,
        test: FilePath | None = None,
        *,
        k: int | None = None,
        rounds: int = 10,
        strategies: Sequence[str] = (),
        seeds: int | Sequence[int] = 3,
        start: int = 0,
        target_accuracy: float | None = None,
        out: FilePath | None = None,
        task: str | None = None,
        encoder: str | None = None,
        text_column: str | Sequence[str] | None = None,
        label_column: str | None = None,
        encoding: str | None = None,
        sheet: str | Sequence[str] | None = None,
        questions: FileOrFrame | Mapping[str, str] | None = None,
    ) -> results.Simulated:
        """Replay the loop on data that is already labelled, and compare strategies with random picks.

        The runs use the settings of this folder, if it has any, and leave its project unchanged. A call
        continues any runs that an earlier call left unfinished.

        Args:
            train: A labelled file to pick from.
            test: A labelled file to score the models on. A simulation with a target accuracy needs none.
            k: The number of items in each round. The default is 100, or with a target accuracy the size that
                `status` advises.
            rounds: The number of rounds in each run, unless there is a target accuracy.
            strategies: The strategies to compare, each as `NAME` or `NAME:SELECT`, such as `margin:top`. The
                default is the strategy that `acquire` would use. Random picks always run too.
            seeds: The number of seeds to run each strategy with, or a list of the seeds themselves.
            start: The number of random labels that every run starts with.
            target_accuracy: An accuracy to finish the pool to, as in `init`. Each run then goes on until it
                is certified, and the strategies are compared by the share of the pool that people label.
            out: The folder for the runs and the results. The default is `simulation` in this folder.
            task: The kind of annotation, as in `init`.
            encoder: What turns a text into features, as in `init`.
            text_column: The column or columns with the text, as in `init`.
            label_column: The column with the labels, if it is not `label`.
            encoding: The encoding of both files, if it is not UTF-8.
            sheet: The sheet to read from each workbook, or a list with one name for each workbook, in order.
            questions: The questions to ask of every text, as in `init`.

        Returns:
            Each strategy's curve and its gain over random picks, or else its cost, with intervals over the
            seeds.
        """
        from alloop.loop.intake.questions import task_settings
        from alloop.loop.simulation.simulate import Plan, seed_numbers, settings_for_runs, simulate

        changes = {
            **task_settings(task, questions, encoding),
            "target_accuracy": target_accuracy,
            "data.text_column": text_column,
            "data.label_column": label_column,
            "data.encoding": encoding or "utf-8",  # The setting applies only to `init`'s files.
        }
        settings = settings_for_runs(
            settings_or_defaults(self._folder).changed(changes), self.folder, encoder
        )
        plan = Plan(k, rounds, strategies, seed_numbers(seeds, settings.seed), start)
        where = Path(out).absolute() if out else self.folder / "simulation"
        with using(self._hardware):
            return simulate(settings, Path(train), Path(test) if test else None, plan, where, sheet)

    @contextmanager
    def _writing(self) -> Iterator[Workspace]:
        """Open the project for a method that changes it, and hold its lock meanwhile."""
        require_project(self._folder)
        with using(self._hardware), self._folder.writing():
            store_left_answers(self._folder)
            yield Workspace(self._folder)

    @contextmanager
    def _reading(self) -> Iterator[Workspace]:
        """Open the project for a method that runs a model but changes nothing, and so needs no lock."""
        workspace = Workspace(self._folder)
        with using(self._hardware), clearing_afterwards(workspace):
            yield workspace

"""Batches as files: the same loop with no server."""

import pandas as pd
import pyarrow as pa

from alloop.annotation.base import Channel
from alloop.annotation.returned import ReturnedRows
from alloop.annotation.second_look import COLUMNS, as_cells
from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.read import Input, read_table
from alloop.files.stamps import is_batch
from alloop.files.table import Table
from alloop.files.write import SHEETS, check_writable, write_to_fill_in
from alloop.frames import Batch
from alloop.notes import collecting
from alloop.notes.batches import BatchNote
from alloop.store.log import Entry, Event, excluded_entries, latest_entries, never_recorded
from alloop.store.names import Source
from alloop.store.schema import Round
from alloop.store.snapshot import Snapshot
from alloop.store.tables import to_arrow
from alloop.tasks.base import Task
from alloop.wording import fold

SKIP = "(skip)"
WANTED = "people wanted"
_AUTHORSHIP = ["key", "round", "value", "annotator"]
_WAY_OUT = "Return the file that `alloop acquire --to` wrote, with its columns' names unchanged."


class FileChannel(Channel):
    name = Source.FILE

    def __init__(self, task: Task, file: Input) -> None:
        super().__init__(task)
        self._file, self._path = file, file.path

    def check(self, snapshot: Snapshot) -> None:
        check_writable(self._path)
        if self._path.exists() and not self._is_replaceable(snapshot):
            raise AlloopError(
                f"{self._path} exists, and is not a batch whose answers have all been pulled. Name another "
                f"file, or first run `alloop pull --from {self._path}` and delete it."
            )

    @collecting()  # The file is only looked at, so the notes on reading it are not told.
    def holds_unpulled_answers(self, snapshot: Snapshot) -> bool:
        try:
            table = self._read()
        except AlloopError:
            # A spreadsheet may have saved the batch in another encoding, or with more sheets.
            in_files = [round_.number for round_ in snapshot.state.rounds if round_.to == self.name]
            if self._path.is_file() and snapshot.waiting["round"].isin(in_files).any():
                raise AlloopError(
                    f"{self._path} exists and cannot be read, so it may hold answers to the open batch. "
                    "Name another file, or delete it."
                ) from None
            return False
        try:
            return is_batch(table) and bool(never_recorded(self._entries(table, snapshot), snapshot.log))
        except AlloopError:  # answers that need mending first
            return True

    @collecting()
    def _is_replaceable(self, snapshot: Snapshot) -> bool:
        """Whether the file is a batch that overwriting would cost nothing."""
        try:
            table = self._read()
            entries = self._entries(table, snapshot)
        except AlloopError:
            return False
        if not is_batch(table) or never_recorded(entries, snapshot.log):
            return False
        unsent = [round_.number for round_ in snapshot.state.rounds if not round_.sent]
        resending = snapshot.batches.loc[snapshot.batches["round"].isin(unsent), "id"]
        return len(entries) == len(table) or set(table.strings("id")) == set(resending)

    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        choices = self.task.labels.choices()
        table = self.to_fill_in(items, round_, typed=self._path.suffix.lower() in SHEETS)
        write_to_fill_in(table, self._path, choices and [*choices, SKIP])
        return str(self._path)

    def to_fill_in(self, items: Batch, round_: Round, *, typed: bool) -> pa.Table:
        """Unless answers are `typed`, they have their own shape."""
        suggestions = [
            "" if pd.isna(item["suggestion"]) else self.task.labels.display(item["suggestion"], item)
            for item in items.to_dict("records")
        ]
        rows = pd.concat([items[["id", *self.task.content_columns]], self._shown_columns(items)], axis=1)
        if round_.review:
            so_far = [as_cells(self.task.labels, item["ballot"], item) for item in items.to_dict("records")]
            rows = pd.concat([rows, pd.DataFrame(so_far, items.index)], axis=1)
        rows["round"] = round_.number  # an item can be sent twice, and a review's answer wins
        if (items["annotators"] > 1).any():
            rows[WANTED], rows["annotator"] = items["annotators"], ""
        # The answer column starts empty, so that the model's guess can never come back as a label.
        rows = rows.assign(suggestion=suggestions, **{self.task.labels.column: ""})
        table, labels = to_arrow(rows), self.task.labels
        if not typed and (shaped := labels.shaped(items["suggestion"])) is not None:
            table = table.drop_columns(["suggestion", labels.column]).append_column("suggestion", shaped)
            table = table.append_column(labels.column, pa.nulls(len(table), shaped.type))
        return table

    def _shown_columns(self, items: Batch) -> pd.DataFrame:
        """What else annotators may see, under names that `collect` takes for nothing else."""
        shown = pd.DataFrame(items["shown"].tolist(), items.index, dtype=object)
        shown = shown[[name for name in shown.columns if fold(name) != "id"]]
        taken = {
            *self.task.content_columns,
            "suggestion",
            "annotator",
            "round",
            WANTED,
            *(COLUMNS if "ballot" in items else ()),
            self.task.labels.column,
        }
        titles = []
        for title in shown.columns:
            while fold(title) in taken:
                title = f"user_{title}"
            taken.add(fold(title))
            titles.append(title)
        return shown.set_axis(titles, axis=1)

    def collect(self, snapshot: Snapshot) -> list[Entry]:
        return self.answers(self._read(), snapshot)

    def _read(self) -> Table:
        return read_table(self._file, ["id", self.task.labels.column], own=True)

    def answers(self, table: Table, snapshot: Snapshot) -> list[Entry]:
        """Read all that a returned batch says, whether or not it has been pulled before."""
        entries = self._entries(table, snapshot)
        blank = sum(not cell.strip() for cell in self._typed(table))
        BatchNote.UNANSWERED_ROWS.tell_if_any(blank, path=self._path, column=self.task.labels.column)
        return entries

    def _typed(self, table: Table) -> list[str]:
        return self.task.labels.cells(table, table.require(self.task.labels.column, _WAY_OUT)).tolist()

    def _entries(self, table: Table, snapshot: Snapshot) -> list[Entry]:
        ids = [name.strip() for name in table.strings(table.require("id", _WAY_OUT))]
        typed = self._typed(table)
        annotators = table.strings(column) if (column := table.find("annotator")) else [""] * len(table)
        returned = ReturnedRows(table, ids, self.task, snapshot)
        logged = latest_entries(snapshot.log)
        earlier = dict(logged.loc[logged["source"] == self.name, ["ref", "value"]].dropna().to_numpy())
        names = {fold(name): name for name in logged["annotator"].dropna().unique()}
        # An old batch that has lost its column of names must not bring excluded answers back.
        void = excluded_entries(snapshot.log).dropna(subset="value")
        authors = {(key, int(n), value): name for key, n, value, name in void[_AUTHORSHIP].to_numpy()}

        entries: dict[str, Entry] = {}
        for index in (index for index, answer in enumerate(typed) if answer.strip()):
            item, annotator = returned.item(index), annotators[index].strip()
            annotator = names.setdefault(fold(annotator), annotator)
            try:
                value = None if fold(typed[index]) == SKIP else self.task.labels.parse(typed[index], item)
            except InvalidAnswerError as error:
                raise AlloopError(f"{table.where(index)}: {error} Nothing was pulled.") from None
            annotator = annotator or authors.get((item["key"], item["round"], value), "")
            ref = f"{item['round']}/{ids[index]}/{annotator}"
            if item["annotators"] > 1 and not annotator and earlier.get(ref, value) != value:
                raise AlloopError(
                    f"{table.where(index)}: the id {ids[index]!r} went to several people, and has another "
                    "answer with no name. Say whose this is in the `annotator` column. Nothing was pulled."
                )
            entry = self.entry(
                item, Event.SKIP if value is None else Event.LABEL, ref, value, annotator=annotator or None
            )
            if entries.setdefault(ref, entry).value != value:
                raise AlloopError(
                    f"{table.where(index)}: the id {ids[index]!r} has another answer in an earlier row. Keep "
                    "one, or say who gave each in an `annotator` column. Nothing was pulled."
                )
        return list(entries.values())


class FrameChannel(FileChannel):
    """A batch as a data frame, which comes back as a file's does."""

    def __init__(self, task: Task) -> None:
        super().__init__(task, Input.of(pd.DataFrame()))

    def check(self, snapshot: Snapshot) -> None:
        """There is nothing to overwrite."""

    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        return "a data frame"

    def frame(self, items: Batch, round_: Round) -> pd.DataFrame:
        table = self.to_fill_in(items, round_, typed=False)
        frame = pd.DataFrame(table.to_pydict())
        return frame.assign(**{self.task.labels.column: pd.Series([None] * len(frame), dtype=object)})

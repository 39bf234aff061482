"""Sends batches as files and reads them back, for a loop with no server."""

from collections import defaultdict
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from alloop.annotation.base import Channel
from alloop.annotation.earlier_answers import COLUMNS, as_cells
from alloop.annotation.later_answers import with_later_answers
from alloop.annotation.returned import ReturnedRows
from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.read import Input, read_table
from alloop.files.stamps import SUGGESTION, is_batch
from alloop.files.table import Table
from alloop.files.write import SHEETS, ToFillIn, check_writable, write_table
from alloop.frames import Batch, among
from alloop.notes import collecting
from alloop.notes.batches import BatchNote
from alloop.notes.files import FileNote
from alloop.serving.passages import PASSAGE
from alloop.store.log import Entry, excluded_entries, latest_entries, never_recorded, with_unknown
from alloop.store.names import Source
from alloop.store.schema import Round
from alloop.store.snapshot import Snapshot
from alloop.store.tables import to_arrow
from alloop.tasks.base import Task
from alloop.tasks.classes import SKIP
from alloop.wording import fold

WANTED = "people wanted"
_BATCH_COLUMNS = ("round", WANTED, "annotator", SUGGESTION)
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
        """Return whether the file is a batch with answers that the log does not have yet."""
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
            return is_batch(table) and self._has_more(table, self._entries(table, snapshot), snapshot)
        except AlloopError:  # The file has answers that must be corrected first.
            return True

    @collecting()
    def _is_replaceable(self, snapshot: Snapshot) -> bool:
        """Return whether the file is a batch that can be overwritten without losing anything."""
        try:
            table = self._read()
            entries = self._entries(table, snapshot)
        except AlloopError:
            return False
        if not is_batch(table) or self._has_more(table, entries, snapshot):
            return False
        unsent = [round_.number for round_ in snapshot.state.rounds if not round_.sent]
        resending = snapshot.batches.loc[snapshot.batches["round"].isin(unsent), "id"]
        return len(entries) == len(table) or set(table.strings("id")) == set(resending)

    def _has_more(self, table: Table, entries: list[Entry], snapshot: Snapshot) -> bool:
        """Return whether the file has answers that the log lacks, among its `entries` or unread."""
        unfinished = map(self.task.labels.is_unfinished, self._typed(table))
        is_unread = any(unfinished) or self._lost_columns(table, entries, snapshot)
        return bool(is_unread or never_recorded(entries, snapshot.log))

    def _lost_columns(self, table: Table, entries: list[Entry], snapshot: Snapshot) -> list[str]:
        """Return the columns to fill in that the batch was sent with and has lost, perhaps by a typo."""
        if not (entries and is_batch(table) and (absent := self.task.labels.without_column(table))):
            return []
        sent = _classes_in(snapshot, max(entry.round for entry in entries))
        return [self.task.classes.names[each] for each in absent if each in sent]

    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        choices = self.task.labels.choices()
        table = self.to_fill_in(items, round_, typed=self._path.suffix.lower() in SHEETS)
        columns, choices = self.task.labels.typed_columns, choices and [*choices, SKIP]
        questions = {self.task.classes.names[each]: words for each, words in self.task.questions.items()}
        write_table(table, self._path, ToFillIn(columns, choices, questions))
        if questions:
            lines = "".join(f"\n  {name}: {words}" for name, words in questions.items())
            BatchNote.QUESTIONS_TO_PASS_ON.tell(questions=lines)
        return str(self._path)

    def to_fill_in(self, items: Batch, round_: Round, *, typed: bool) -> pa.Table:
        """Build the table that annotators fill in.

        If people will type into it, as in a sheet, pass `typed` and answers are text. Otherwise they are
        lists or objects where the task has those.
        """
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
        if PASSAGE in items:
            rows[PASSAGE] = items[PASSAGE]
        # The answer columns hold nothing of the model's, so that its guess can never come back as a label.
        labels = self.task.labels
        answers = self._typed_already(items, round_).fillna("").astype("str")
        table = to_arrow(pd.concat([rows.assign(suggestion=suggestions), answers], axis=1))
        if (
            not typed
            and labels.column in labels.typed_columns
            and (shaped := labels.shaped(items["suggestion"])) is not None
        ):
            table = table.drop_columns(["suggestion", labels.column]).append_column("suggestion", shaped)
            table = table.append_column(labels.column, pa.nulls(len(table), shaped.type))
        return table

    def _typed_already(self, items: Batch, round_: Round) -> pd.DataFrame:
        """Return the columns to fill in. They are null, apart from what a review keeps of earlier answers."""
        labels, columns = self.task.labels, self.task.labels.typed_columns
        records = items.to_dict("records") if round_.review else [{}] * len(items)
        rows = [labels.typed_already(item.get("ballot", []), item) for item in records]
        return pd.DataFrame([[*map(row.get, columns)] for row in rows], items.index, columns, object)

    def _shown_columns(self, items: Batch) -> pd.DataFrame:
        """Return the other fields that annotators see, renamed where they clash with a batch's columns."""
        shown = pd.DataFrame(items["shown"].tolist(), items.index, dtype=object)
        shown = shown[[name for name in shown.columns if fold(name) != "id"]]
        taken = {
            *self.task.content_columns,
            *map(fold, self.task.labels.typed_columns),
            *_BATCH_COLUMNS,
            *{PASSAGE} & {*items},
        }
        taken.update(COLUMNS if "ballot" in items else ())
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
        return read_table(self._file, ["id", *self.task.labels.typed_columns], own=True)

    def answers(self, table: Table, snapshot: Snapshot) -> list[Entry]:
        """Return all the answers in a returned batch, whether or not they have been pulled before."""
        entries = self._entries(table, snapshot)
        labels, typed = self.task.labels, self._typed(table)
        column = labels.column if labels.column in labels.typed_columns else "answer"
        BatchNote.UNANSWERED_ROWS.tell_if_any(
            sum(not each.strip() for each in typed), path=self._path, column=column
        )
        if unfinished := [row for row, each in enumerate(typed) if labels.is_unfinished(each)]:
            BatchNote.UNFINISHED_ROWS.tell(n=len(unfinished), first=table.where(unfinished[0]))
        if lost := self._lost_columns(table, entries, snapshot):
            FileNote.COLUMNS_LOST.tell(path=self._path, names=lost)
        return entries

    def _typed(self, table: Table) -> list[str]:
        return self.task.labels.typed_rows(table, _WAY_OUT)

    def _entries(self, table: Table, snapshot: Snapshot) -> list[Entry]:
        ids = [name.strip() for name in table.strings(table.require("id", _WAY_OUT))]
        typed = self._typed(table)
        returned = ReturnedRows(table, ids, self.task, snapshot)
        logged = latest_entries(snapshot.log)
        earlier = dict(logged.loc[logged["source"] == self.name, ["ref", "value"]].dropna().to_numpy())
        names = {fold(name): name for name in logged["annotator"].dropna().unique()}
        # An old batch that has lost its column of names must not bring excluded answers back.
        excluded = excluded_entries(snapshot.log).dropna(subset="value")
        authors = {(key, int(n), value): name for key, n, value, name in excluded[_AUTHORSHIP].to_numpy()}
        labels, reviews = self.task.labels, {each.number for each in snapshot.state.rounds if each.review}
        in_rows, of_items = _logged_sets(snapshot, ids, "ref"), _logged_sets(snapshot, ids, "key")
        first = _classes_in(snapshot, 0)

        def read_row(index: int) -> Entry:
            item, annotator = returned.item(index), returned.cells["annotator"][index].strip()
            annotator = names.setdefault(fold(annotator), annotator)
            value = None if fold(typed[index]) == SKIP else self.task.labels.parse(typed[index], item)
            annotator = annotator or authors.get((item["key"], item["round"], value), "")
            ref = f"{item['round']}/{ids[index]}/{annotator}"
            if item["annotators"] > 1 and not annotator and earlier.get(ref, value) != value:
                raise InvalidAnswerError(
                    f"the id {ids[index]!r} went to several people, and has another answer with no name. "
                    "Say whose this is in the `annotator` column."
                )
            if value is None:
                return self.entry(item, ref, None, annotator or None)
            own, others = in_rows.get(ref, []), of_items.get(item["key"], [])
            if item["round"] in reviews and (before := own or [*filter(pd.notna, [item["value"]])]):
                value = labels.completed(value, before[0])  # A review replaces only what it answers.
            entry = self.entry(item, ref, value, annotator or None)
            value, form = labels.as_pulled(value, item[self.task.content_columns[-1]], own + others, first)
            return replace(entry, value=value, form=form)

        entries: dict[str, Entry] = {}
        for index, answer in enumerate(typed):
            if not answer.strip() or self.task.labels.is_unfinished(answer):
                continue
            try:
                entry = read_row(index)
                if entries.setdefault(entry.ref, entry).value != entry.value:
                    raise InvalidAnswerError(
                        f"the id {ids[index]!r} has another answer in an earlier row. Keep one, or say who "
                        "gave each in an `annotator` column."
                    )
            except InvalidAnswerError as error:
                raise AlloopError(f"{table.where(index)}: {error} Nothing was pulled.") from None
        return with_later_answers(self.task, snapshot, list(entries.values()))


def _classes_in(snapshot: Snapshot, round_: int) -> set[str]:
    """Return the ids of the classes that the project had before this round. Round 0 gives its first ones."""
    state = snapshot.state
    if not state.rounds and snapshot.log.empty:  # Until then, a new class gets no mark.
        return set(state.classes)
    later = {each for mark in state.marks if mark.rounds >= round_ for each in mark.added}
    return set(snapshot.stored_classes) - later


def _logged_sets(snapshot: Snapshot, ids: list[str], by: str) -> dict[str, list[str]]:
    """Where answers are sets, return the logged ones for these ids by a column of the log, newest first."""
    found = defaultdict(list)
    if snapshot.rules.is_set:
        log = snapshot.log[among(snapshot.log["id"], ids)].dropna(subset="value")[::-1]
        for name, value in zip(log[by], with_unknown(log), strict=True):
            found[name].append(value)
    return found


class FrameChannel(FileChannel):
    """A channel that gives the batch as a data frame. The frame is read back in the same way as a file."""

    def __init__(self, task: Task) -> None:
        super().__init__(task, Input.of(pd.DataFrame()))

    def check(self, snapshot: Snapshot) -> None:
        """There is nothing to overwrite."""

    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        return "a data frame"

    def frame(self, items: Batch, round_: Round) -> pd.DataFrame:
        table = self.to_fill_in(items, round_, typed=False)
        frame = pd.DataFrame(table.to_pydict())
        answers = self._typed_already(items, round_).set_axis(frame.index)
        frame[self.task.labels.typed_columns] = answers
        return frame

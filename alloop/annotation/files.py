"""Batches as files: the same loop with no server."""

from difflib import SequenceMatcher
from pathlib import Path

import pandas as pd

from alloop.annotation.base import Channel, Collected
from alloop.errors import AlloopError, InvalidAnswerError
from alloop.ingest.read import read_table
from alloop.ingest.table import Table
from alloop.ingest.write import check_writable, write_to_fill_in
from alloop.store.log import Entry, Event, standing, unrecorded
from alloop.store.schema import FILE, Round
from alloop.store.snapshot import Snapshot
from alloop.store.tables import to_arrow
from alloop.tasks.base import Task
from alloop.wording import count, fold

SKIP = "(skip)"
WANTED = "people wanted"


class FileChannel(Channel):
    name = FILE

    def __init__(self, task: Task, path: Path, encoding: str = "utf-8") -> None:
        super().__init__(task)
        self._path, self._encoding = path, encoding

    def check(self, snapshot: Snapshot) -> None:
        check_writable(self._path)
        if self._path.exists() and not self._is_replaceable(snapshot):
            raise AlloopError(
                f"{self._path} exists, and is not a batch whose answers have all been pulled. Name another "
                f"file, or first run `alloop pull --from {self._path}` and delete it."
            )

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
            return bool(
                table.find("suggestion") and unrecorded(self._answers(table, snapshot).entries, snapshot.log)
            )
        except AlloopError:  # answers that need mending first
            return True

    def _is_replaceable(self, snapshot: Snapshot) -> bool:
        """Whether the file is a batch that overwriting would cost nothing."""
        try:
            table = self._read()
            entries = self._answers(table, snapshot).entries
        except AlloopError:
            return False
        if table.find("suggestion") is None or unrecorded(entries, snapshot.log):
            return False
        unsent = [round_.number for round_ in snapshot.state.rounds if not round_.sent]
        resending = snapshot.batches.loc[snapshot.batches["round"].isin(unsent), "id"]
        return len(entries) == len(table) or set(table.strings("id")) == set(resending)

    def send(self, items: pd.DataFrame, round_: Round, *, again: bool) -> str:
        suggestions = [
            "" if pd.isna(item["suggestion"]) else self.task.display(item["suggestion"], item)
            for item in items.to_dict("records")
        ]
        rows = pd.concat([items[["id", *self.task.content_columns]], self._shown_columns(items)], axis=1)
        rows["round"] = round_.number  # an item can be sent twice, and a review's answer wins
        if (items["annotators"] > 1).any():
            rows[WANTED], rows["annotator"] = items["annotators"], ""
        # The answer column starts empty, so that the model's guess can never come back as a label.
        rows = rows.assign(suggestion=suggestions, **{self.task.answer_column: ""})
        classes = list(self.task.classes.values())
        write_to_fill_in(to_arrow(rows), self._path, [*classes, SKIP] if classes else [])
        return str(self._path)

    def _shown_columns(self, items: pd.DataFrame) -> pd.DataFrame:
        """What else annotators may see, under names that `collect` takes for nothing else."""
        shown = pd.DataFrame(items["shown"].tolist(), items.index, dtype=object)
        shown = shown[[name for name in shown.columns if fold(name) != "id"]]
        taken = {
            *self.task.content_columns,
            "suggestion",
            "annotator",
            "round",
            WANTED,
            self.task.answer_column,
        }
        titles = []
        for title in shown.columns:
            while fold(title) in taken:
                title = f"user_{title}"
            taken.add(fold(title))
            titles.append(title)
        return shown.set_axis(titles, axis=1)

    def collect(self, snapshot: Snapshot) -> Collected:
        return self._answers(self._read(), snapshot)

    def _read(self) -> Table:
        return read_table(self._path, self._encoding, ["id", self.task.answer_column])

    def _answers(self, table: Table, snapshot: Snapshot) -> Collected:
        way_out = "Return the file that `alloop acquire --to` wrote, with its columns' names unchanged."
        ids = [name.strip() for name in table.strings(table.require("id", way_out))]
        typed = table.strings(table.require(self.task.answer_column, way_out))
        annotators = table.strings(column) if (column := table.find("annotator")) else [""] * len(table)

        texts = table.strings(column) if (column := table.find(self.task.content_columns[0])) else None

        rounds = table.strings(column) if (column := table.find("round")) else [""] * len(table)
        batches, logged = snapshot.batches, standing(snapshot.log)
        sent = {
            (key, str(n)): (n, people)
            for key, n, people in batches[["key", "round", "annotators"]].to_numpy()
        }
        earlier = dict(logged.loc[logged["source"] == self.name, ["ref", "value"]].dropna().to_numpy())
        names = {fold(name): name for name in logged["annotator"].dropna().unique()}

        answered = [index for index, answer in enumerate(typed) if answer.strip()]
        rows = snapshot.pool.rows
        keys = dict(rows.loc[rows["id"].isin(ids), ["id", "key"]].to_numpy())
        known = snapshot.items[snapshot.items["key"].isin(keys.values())]
        items = {
            i["key"]: i for i in snapshot.with_content(known, self.task.content_columns).to_dict("records")
        }
        entries: dict[str, Entry] = {}
        for index in answered:
            if ids[index] not in keys:
                raise AlloopError(
                    f"{table.where(index)}: this project has no id {ids[index]!r}. If a spreadsheet changed "
                    "it (007 to 7, say), open the file again with that column as text. If it was removed, "
                    "delete its row. Nothing was pulled."
                )
            item, annotator = items[keys[ids[index]]], annotators[index].strip()
            annotator = names.setdefault(fold(annotator), annotator)
            number, people = sent.get((item["key"], rounds[index].strip()), (item["round"], 1))
            if texts and not _alike(texts[index], item[self.task.content_columns[0]]):
                raise AlloopError(
                    f"{table.where(index)}: the id {ids[index]!r} stands for another text in this project. "
                    "Is it another project's file, or was one column sorted alone? If the text was edited on "
                    "purpose, delete its column. Nothing was pulled."
                )
            try:
                value = None if fold(typed[index]) == SKIP else self.task.read_answer(typed[index], item)
            except InvalidAnswerError as error:
                raise AlloopError(f"{table.where(index)}: {error} Nothing was pulled.") from None
            item, ref = item | {"round": int(number)}, f"{number}/{ids[index]}/{annotator}"
            if people > 1 and not annotator and earlier.get(ref, value) != value:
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
        blank = len(table) - len(answered)
        notes = [
            f"{self._path} has {count(blank, 'row')} with no {self.task.answer_column} yet. "
            f"To pass one over, type {SKIP}."
        ]
        return Collected(list(entries.values()), table.notes + (notes if blank else []))


def _alike(returned: str, sent: str) -> bool:
    """Whether a text is the one sent, allowing for what spreadsheets and a wrong encoding do to it."""
    first, second = (fold(text)[:300] for text in (returned, sent))
    return first in ("", second) or SequenceMatcher(None, first, second, autojunk=False).ratio() >= 0.8

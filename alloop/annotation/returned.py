"""Works out which item and which round each row of a returned batch answers."""

import re
from collections import defaultdict
from functools import cached_property
from typing import Any

import pandas as pd

from alloop.errors import InvalidAnswerError
from alloop.files.copies import RETURNED, Copy, normalised, same_character
from alloop.files.formulas import protect
from alloop.files.offsets import ASTRAL
from alloop.files.stamps import SUGGESTION, is_batch, is_review
from alloop.files.table import Table
from alloop.frames import Content
from alloop.store.names import PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.part import Item

FULL_CELL = 32_000  # characters; Excel cuts a cell a little after this
_NUMBER = r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?"


def round_number(cell: str) -> int | None:
    """Parse a round's number, which a spreadsheet may have saved as `2.0` or `2,00`."""
    match = re.fullmatch(r"'?(\d{1,9})([.,]0*)?", cell.strip())
    return int(match[1]) if match else None


def copies_of(
    items: Content, texts: "pd.Series[str]", task: Task, snapshot: Snapshot, *, tagged: bool = False
) -> "dict[int, Copy]":
    """Return a `Copy`, by index, for each row whose offsets may not count in the stored text.

    `items` have the stored texts, and `texts` are the file's. Pass `tagged` if the spans were made from tags,
    since those surely count in the file's texts.
    """
    stored = items[task.content_columns[-1]]
    texts = texts.mask(texts.str.strip() == "", stored)
    ambiguous = items[(stored != texts) | (stored.map(protect) != stored) | tagged]
    earlier, copies = snapshot.earlier_values(ambiguous["key"]), {}
    for index, key in zip(ambiguous.index, ambiguous["key"].tolist(), strict=True):
        known = frozenset(span for value in earlier[key] for span in task.labels.spans_of(value))
        copies[index] = Copy(stored[index], texts[index], earlier[key], known, certain=tagged)
    return copies


class ReturnedRows:
    """Matches a returned batch's rows to the project's items, and refuses any row that is ambiguous."""

    def __init__(self, table: Table, ids: list[str], task: Task, snapshot: Snapshot) -> None:
        self._table, self._ids, self._snapshot = table, ids, snapshot
        blank = [""] * len(table)
        self.cells = {
            name: table.strings(column) if (column := table.find(name)) else blank
            for name in [*task.content_columns, "round", "annotator"]
        }
        self._content = task.content_columns
        self._text_keys = task.keys(pd.DataFrame(self.cells, dtype="str")).tolist()
        rows = snapshot.pool.rows
        self._keys = dict(rows.loc[rows["id"].isin(ids), ["id", "key"]].to_numpy())
        self._pool_texts = set(rows.loc[rows["key"].isin(self._text_keys), "key"])
        known = snapshot.items[snapshot.items["key"].isin(self._keys.values())]
        self._items = {i["key"]: i for i in snapshot.with_content(known).to_dict("records")}
        self._copies: dict[int, Copy] = {}
        if task.labels.quotes_text:
            ours = {
                index: self._items[self._keys[name]] for index, name in enumerate(ids) if name in self._keys
            }
            items = pd.DataFrame(ours.values(), list(ours), ["key", *self._content], dtype="str")
            texts = pd.Series(self.cells[self._content[-1]], dtype="str")[items.index]
            self._copies = copies_of(items, texts, task, snapshot)
        self._reviews = {round_.number for round_ in snapshot.state.rounds if round_.review}
        # The number of annotators, by key and round.
        self._sent: dict[str, dict[int, int]] = defaultdict(dict)
        for key, number, people in snapshot.batches[["key", "round", "annotators"]].to_numpy():
            self._sent[key][int(number)] = int(people)

    def item(self, index: int) -> Item:
        """Return a row's item, with the `round` that it answers and how many `annotators` were asked.

        Raise `InvalidAnswerError` if it is not certain which item or round the row answers.
        """
        name = self._ids[index]
        if name not in self._keys:
            raise InvalidAnswerError(
                f"this project has no id {name!r}. If a spreadsheet changed it (007 to 7, say), open the "
                "file again with that column as text. If it was removed, delete its row."
            )
        item, cell = self._items[self._keys[name]], self.cells["round"][index].strip()
        number, sent = round_number(cell), self._sent[item["key"]]
        if cell and number is None:
            raise InvalidAnswerError(f"the round {cell!r} is not a number. Put back the one that was sent.")
        if self._text_keys[index] != item["key"]:
            self._check_text(index, item)
            self._check_id(index, item, number)
        if number is None or number not in sent:
            number = self._likely_round(index, item)
        return {**item, "round": number, "annotators": sent.get(number, 1), RETURNED: self._copies.get(index)}

    def _check_text(self, index: int, item: Item) -> None:
        if self._text_keys[index] in self._pool_texts or not all(
            _survives_as(item[name], self.cells[name][index]) for name in self._content
        ):
            raise InvalidAnswerError(
                f"the id {self._ids[index]!r} stands for another text in this project. Is it another "
                "project's file, was one column sorted alone, or did a spreadsheet change the id (007 to 7)? "
                "If the text is garbled, as when é becomes Ã©, a program read the file in another encoding "
                "than UTF-8. If only the text was changed, empty its cell or delete its column.",
            )

    def _check_id(self, index: int, item: Item, number: int | None) -> None:
        """Check an id against what was sent, for a row whose text is missing or has changed."""
        name = self._ids[index]
        if number is not None and number not in self._sent[item["key"]]:
            raise InvalidAnswerError(
                f"the id {name!r} was not sent in round {number}. Is it another project's file, or did a "
                "spreadsheet change the id (007 to 7)? To label any item, use `alloop add`.",
            )
        for other, its_round in self._absent_numbers.get(_as_number(name), []):
            if number in (None, its_round):
                raise InvalidAnswerError(
                    f"the id {name!r} may be {other!r} as a spreadsheet saves it, and the row lacks the text "
                    "that would show which. Return the file with its texts, or use `alloop add`.",
                )

    @cached_property
    def _absent_numbers(self) -> dict[float | None, list[tuple[str, int]]]:
        """The numeric ids that were sent and are missing from the file, with their rounds, by value."""
        sent = self._snapshot.batches
        found: dict[float | None, list[tuple[str, int]]] = defaultdict(list)
        for name, number in sent.loc[~sent["id"].isin(self._ids), ["id", "round"]].to_numpy():
            value = _as_number(name)
            # An id that a spreadsheet leaves unchanged cannot have come back as a different id.
            if value is not None and name != f"{value:.15g}":
                found[value].append((name, int(number)))
        return dict(found)

    def _likely_round(self, index: int, item: Item) -> int:
        """Return the round for a row that does not name one in which its item was sent."""
        if reviews := self._reviews & set(self._sent[item["key"]]):
            if is_review(self._table):
                return max(reviews)
            if not is_batch(self._table) and item["key"] in self._waiting:
                raise InvalidAnswerError(
                    f"the id {self._ids[index]!r} is under review, and the row does not say whether it "
                    f"answers that. If it does, give it {max(reviews)} in a column `round`.",
                )
        is_audited = item["picked_by"] in (PickedBy.AUDIT, PickedBy.DRAFT_AUDIT)
        if is_audited and (offered_in := self._offered_in.get(item["key"])):
            # The row may be from the earlier batch that had a suggestion, and then must not pass as blind.
            # Its own suggestion shows that, or else the file's other rows, which the audit did not send.
            shown = self._suggestions
            if offered_in in self._last_rounds if shown is None else shown[index] not in (None, ""):
                return offered_in
        return int(item["asked_in"])

    @cached_property
    def _offered_in(self) -> dict[str, int]:
        """The last round that sent each item with a suggestion, by key."""
        offers = self._snapshot.batches.dropna(subset="suggestion")
        return dict(zip(offers["key"], offers["round"].tolist(), strict=True))

    @cached_property
    def _suggestions(self) -> list[Any] | None:
        return self._table.values(column) if (column := self._table.find(SUGGESTION)) else None

    @cached_property
    def _last_rounds(self) -> set[int]:
        """The rounds that last sent the file's items."""
        return {int(item["asked_in"]) for item in self._items.values()}

    @cached_property
    def _waiting(self) -> set[str]:
        return set(self._snapshot.waiting["key"])


def _as_number(cell: str) -> float | None:
    """Parse a number to the fifteen digits that a spreadsheet keeps, or else return None."""
    if not re.fullmatch(_NUMBER, cell := cell.strip()):
        return None
    return float(cell[:15].ljust(len(cell), "0") if cell.isdigit() and cell[0] != "0" else cell)


def _survives_as(sent: str, returned: str) -> bool:
    """Return whether a spreadsheet, or an encoding with fewer characters, can turn `sent` into `returned`.

    Texts that are merely similar never pass, because many items differ in only one word or digit.
    """
    if not returned.strip() or (_as_number(sent) is not None and _as_number(sent) == _as_number(returned)):
        return True
    received = normalised(returned)
    # Windows writes two question marks for an emoji that an encoding lacks.
    for text in (sent, ASTRAL.sub("??", sent)):
        original = normalised(text)[: len(received) if len(returned) >= FULL_CELL else None]
        if len(original) == len(received) and all(map(same_character, original, received)):
            return True
    return False

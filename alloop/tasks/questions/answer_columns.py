"""Reads the words in the questions' columns of a user's table, and says what could not be taken."""

from collections.abc import Sequence

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.copies import copy_in
from alloop.files.table import Table
from alloop.frames import LABEL_SO_FAR
from alloop.notes.files import FileNote
from alloop.tasks.part import Item
from alloop.tasks.qa.spans import NO_ANSWER
from alloop.tasks.questions.cells import Cells, as_typed, is_blank, typed_spans, words_of
from alloop.tasks.set_values import unknown_of
from alloop.tasks.sets import unreached_rows
from alloop.wording import count, fold

FEW_ABSENT = 5  # A column with more answers than this missing from their texts may hold something else.
MANY_ABSENT = 100  # Once so many more are missing than found, the rest of the column is not searched.


class AnswerColumns:
    """Collects each row's cells in `rows`, one column after the other."""

    def __init__(self, table: Table, items: Sequence[Item], exact: Sequence[Cells]) -> None:
        """`exact` has each row's offsets, if the file has those. They count where their words are typed."""
        self._table, self._items, self._exact = table, items, exact
        self.rows: list[Cells] = [{} for _ in items]
        self._blanks: list[set[str]] = [set() for _ in items]
        self._worked_on: set[int] = set()  # the rows with more than empty lists and fillers such as N/A

    def read(self, question: str, column: str, typed: Sequence[str]) -> None:
        """Read one question's answers. A cell whose words are not in its text stays open."""
        absent, found = dict[int, str](), 0
        for row, (cell, item) in enumerate(zip(typed, self._items, strict=True)):
            if not item["text"].strip() or is_blank(cell, item["text"]):
                self._blanks[row].add(question)
                continue
            try:
                self._read_cell(row, question, cell)
            except InvalidAnswerError as error:
                absent[row] = str(error)
            found += bool(self.rows[row].get(question))
            if len(absent) > found + MANY_ABSENT:
                break
            if self.rows[row].get(question) != [] or fold(cell).rstrip(".") in (fold(NO_ANSWER), "(none)"):
                self._worked_on.add(row)
        if not absent:
            self._table.used.add(column)
            return
        # The column is not marked as used, so it stays among the user's own, and what they typed is not lost.
        first, cause = self._table.where(min(absent)), absent[min(absent)]
        if len(absent) > max(FEW_ABSENT, found):
            raise AlloopError(
                f"{first}: under {column!r}, {cause} That column has at least "
                f"{count(len(absent) - 1, 'more such cell')}. If it does not hold the answers, rename it or "
                "the question."
            )
        FileNote.CELLS_ABSENT.tell(n=len(absent), column=column, first=first, error=cause)

    def _read_cell(self, row: int, question: str, cell: str) -> None:
        item, exact = self._items[row], self._exact[row].get(question)
        if exact is not None and cell == as_typed(exact, item["text"]):
            self.rows[row][question] = exact
            return
        self.rows[row][question] = spans = typed_spans(cell, item["text"], copy_in(item))
        if exact and words_of(exact, item["text"]) == words_of(spans, item["text"]):
            self.rows[row][question] = exact
        elif exact is not None and (exact or spans):
            FileNote.WORDS_OVER_OFFSETS.tally([(row, question)], path=self._table.path)

    def drop_unreached(self) -> None:
        """Take rows as unanswered if they only have what a program writes for rows that nobody has read.

        That is so if no row of the file has anything else, or if such rows are a long run at its end.
        """
        rows = ["[]" if cells and row not in self._worked_on else "" for row, cells in enumerate(self.rows)]
        unreached = unreached_rows(rows) if self._worked_on else len(rows)
        dropped = [cells for cells in self.rows[len(rows) - unreached :] if cells]
        FileNote.UNREACHED_TEXTS.tell_if_any(len(dropped), path=self._table.path)
        for cells in dropped:
            cells.clear()

    def tell_blanks(self) -> None:
        """Count the blanks in partly answered rows, apart from the cells that the project has answers for."""
        left = [
            blanks & unknown_of(label) if isinstance(label := item.get(LABEL_SO_FAR), str) else blanks
            for blanks, item in zip(self._blanks, self._items, strict=True)
        ]
        if partial := [row for row, cells in enumerate(self.rows) if cells and left[row]]:
            blanks = sum(len(left[row]) for row in partial)
            FileNote.OPEN_CELLS.tell(n=blanks, texts=len(partial), first=self._table.where(partial[0]))

"""Reads and writes labels that are either the spans that answer a question, or "No answer"."""

from typing import Any

import pyarrow as pa

from alloop.errors import InvalidAnswerError
from alloop.files.copies import RETURNED, copy_in
from alloop.files.kinds import AnswerKind
from alloop.files.offsets import Span, occurrences
from alloop.files.table import Table
from alloop.frames import Content, Examples
from alloop.tasks.labels import Labels
from alloop.tasks.part import Item
from alloop.tasks.qa.gold import read_gold
from alloop.tasks.qa.spans import NO_ANSWER, UNANSWERABLE, answers, overlapping, to_spans, to_value
from alloop.wording import fold

ANSWERS = pa.struct({"text": pa.list_(pa.string()), "answer_start": pa.list_(pa.int32())})
LONGEST_REPLY = 1000  # characters, so that a model which copies a whole paper is stopped


class SpanLabels(Labels):
    column, whole_column = "answer", "answers"
    kind, typed_nothing = AnswerKind.SPAN, NO_ANSWER
    agree, spans_of = staticmethod(overlapping), staticmethod(to_spans)
    prompt_task = "Answer the question with words from the context."
    prompt_format = (
        "Reply with the shortest passage of the context that answers the question, copied exactly, and "
        f"nothing else. If the context does not answer it, reply: {NO_ANSWER}"
    )

    def read(self, table: Table, content: Content) -> list[str | None]:
        column = None if table.own_names else self.settings.data.label_column
        return read_gold(table, column, content.filter(["context", RETURNED]).to_dict("records"))

    def parse(self, typed: str, item: Item) -> str:
        if fold(typed) == fold(NO_ANSWER):
            return UNANSWERABLE
        # To answer with the literal words "no answer", an annotator puts them in quotation marks.
        copy = copy_in(item)
        for text in filter(str.strip, (typed, typed.strip().strip('"“”'))):
            if spans := occurrences(text, item["context"]) or (copy and copy.occurrences(text)):
                return to_value(spans)
        raise InvalidAnswerError(
            f"The answer {typed!r} is not in the context. Copy it from there, or type `{NO_ANSWER}`."
        )

    def display(self, value: str, item: Item) -> str:
        return next(iter(answers(value, item["context"])), NO_ANSWER)

    def longest_reply(self, item: Item) -> str:
        return str(item["context"][:LONGEST_REPLY]) + NO_ANSWER

    @staticmethod
    def alternatives(value: str) -> list[str]:
        return [to_value([span]) for span in to_spans(value)] or [UNANSWERABLE]

    @classmethod
    def cropped(cls, value: str, text: str, window: Span) -> str | None:
        first, last = window
        seen = [
            (start - first, end - first) for start, end in to_spans(value) if first <= start < end <= last
        ]
        return to_value(seen) if seen or value == UNANSWERABLE else None

    def columns(self, items: Examples, *, sheet: bool = False) -> dict[str, pa.Array]:
        every: list[dict[str, list[Any]]] = [
            {"text": answers(value, context), "answer_start": [start for start, _ in to_spans(value)]}
            for value, context in zip(items["value"].tolist(), items["context"].tolist(), strict=True)
        ]
        starts = pa.array([next(iter(row["answer_start"]), None) for row in every], pa.int32())
        return super().columns(items) | {"answer_start": starts, "answers": pa.array(every, ANSWERS)}

"""Converts between a text's value, its cells, and the words that people type into a cell.

A cell is the answer to one question about one text. It holds any number of spans, and none means "No answer".
The value is a set of entities whose classes are the questions. A question that the value leaves unknown is an
open cell, which nobody has answered.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from alloop.errors import InvalidAnswerError
from alloop.files.copies import Copy
from alloop.files.nested import unpacked
from alloop.files.offsets import Span, occurrences
from alloop.files.table import as_text
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.qa.spans import NO_ANSWER
from alloop.tasks.set_values import joined, unknown_of
from alloop.wording import fold, tidied

Cells = dict[str, list[Span]]  # the spans of each answered cell, by the id of its question

_NOTHING = {fold(NO_ANSWER), "(none)", "-", "–", "—"}
_NOTHING_UNLESS_QUOTING = {"n/a", "na", "none"}  # These can also be words of the text.
_PIECES = (re.compile(r"[^;\n]+"), re.compile(r"[^;\n,]+"))  # Commas are tried last, as answers hold many.


def cells_of(value: str, questions: Iterable[str]) -> Cells:
    """Return the cells that a value has for these questions, without the open ones."""
    unknown, entities = unknown_of(value), entities_of(value)
    return {
        question: [(start, end) for start, end, own in entities if own == question]
        for question in questions
        if question not in unknown
    }


def value_from(cells: Mapping[str, Iterable[Span]], questions: Iterable[str]) -> str:
    """Return the value that has these cells, and leaves the other `questions` open."""
    parts = (f"{start}:{end}:{question}" for question, spans in cells.items() for start, end in spans)
    return joined(parts, (question for question in questions if question not in cells))


def wordings(spans: Iterable[Span], text: str) -> dict[str, list[Span]]:
    """Group spans by their words, in the order of the text. Words that occur twice are still one answer."""
    spelled: dict[str, str] = {}
    grouped: dict[str, list[Span]] = {}
    for start, end in sorted(spans):
        words = tidied(text[start:end])
        grouped.setdefault(spelled.setdefault(fold(words), words), []).append((start, end))
    return grouped


def as_typed(spans: Iterable[Span], text: str) -> str:
    """Write a cell as people read and type it."""
    written = (
        f'"{words}"' if _says_nothing(words, text) or words.startswith(("(skip)", "[", "{")) else words
        for words in wordings(spans, text)
    )
    return "; ".join(written) or NO_ANSWER


def typed_spans(typed: str, text: str, copy: Copy | None = None) -> list[Span]:
    """Return the spans that a typed cell marks. Words mark every place where they occur.

    `copy` is the file's version of the text, if that differs. Raise `InvalidAnswerError` if some words are
    not in the text.
    """
    if _says_nothing(typed, text):
        return []
    listed = unpacked(typed)
    if isinstance(listed, dict):  # An answer as SQuAD writes it has the words under `text`.
        listed = listed.get("text", typed)
    if isinstance(listed, list):
        return [span for each in listed if as_text(each) for span in typed_spans(as_text(each), text, copy)]
    typed, missing = as_text(listed), []
    for pattern in _PIECES:
        pieces = [match.span() for match in pattern.finditer(typed) if match[0].strip()]
        spans, absent = _longest_runs(typed, pieces, text, copy)
        if spans and not absent:
            return spans
        missing.append(absent or typed)
    raise InvalidAnswerError(
        f"{missing[0].strip()!r} is not in the text. Copy the answer from there, with a semicolon between "
        f"several answers, or type `{NO_ANSWER}`."
    )


def _longest_runs(typed: str, pieces: Sequence[Span], text: str, copy: Copy | None) -> tuple[list[Span], str]:
    """Find the pieces in the text. Return their spans, and the first piece that is not there, if any.

    The longest run of pieces that is found counts as one answer, since an answer may hold a separator itself.
    """
    spans, first = list[Span](), 0
    while first < len(pieces):
        for last in reversed(range(first, len(pieces))):
            if found := _places(typed[pieces[first][0] : pieces[last][1]], text, copy):
                spans, first = spans + found, last + 1
                break
        else:
            return spans, typed[slice(*pieces[first])]
    return spans, ""


def _places(words: str, text: str, copy: Copy | None) -> list[Span]:
    for each in filter(str.strip, (words, words.strip().strip('"“”'))):
        if spans := occurrences(each, text) or (copy and copy.occurrences(each)):
            return spans
    return []


def _says_nothing(typed: str, text: str) -> bool:
    said = fold(typed).rstrip(".")
    if said in _NOTHING_UNLESS_QUOTING:
        return not re.search(rf"(?i)(?<!\w){said}(?!\w)", text)
    return said in _NOTHING

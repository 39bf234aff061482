"""Converts between a text's value, its cells, and the words that people type into a cell.

A cell is the answer to one question about one text. It holds any number of spans, and none means "No answer".
The value is a set of entities whose classes are the questions. A question that the value leaves unknown is an
open cell, which nobody has answered.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import regex

from alloop.errors import InvalidAnswerError
from alloop.files.converted import converted_places
from alloop.files.copies import Copy, normalised
from alloop.files.formulas import unprotect
from alloop.files.nested import unpacked
from alloop.files.offsets import Span, meant_by, places_of, searches
from alloop.files.table import as_text
from alloop.notes.files import FileNote
from alloop.tasks.classes import SKIP
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.qa.spans import NO_ANSWER
from alloop.tasks.set_values import joined, unknown_of
from alloop.wording import fold, tidied

Cells = dict[str, list[Span]]  # the spans of each answered cell, by the id of its question

OPEN = "(open)"  # how an open cell is shown where it cannot be blank
SHORTEST_STEM = 4  # letters. An answer may leave off a word's ending, as in `Tuesday` for `Tuesdays`.

_NOTHING = {fold(NO_ANSWER), "(none)", "-", "–", "—"}
_NOTHING_UNLESS_QUOTING = {"n/a", "na", "none"}  # These can also be words of the text.
_MISSING = {"NA", "<NA>", "#N/A", "nan", "NaN", "NaT", "null", "NULL"}  # how programs write an empty cell
_QUOTED = re.compile(r'\s*(?:"((?:[^"]|"")+)"|[“„]([^“”]+)[”“])\s*')
# Semicolons and line breaks separate answers. Commas are tried after them, since answers hold many.
_PIECES = [
    re.compile(rf"{_QUOTED.pattern}(?=[{marks}]|$)|(?:[^{marks}]|(?<=\d),(?=\d))+")
    for marks in (";；\n", ";；\n,，、")
]
_IN_NUMBER, _IN_DECIMAL = re.compile(r"(?<=\d)\d|(?<=\d\.)\d++(?!\.\d)"), re.compile(r"\.\d")
# Only scripts with upper and lower case count, since most others join words or attach particles to them.
_IN_WORD = regex.compile(r"(?<=\p{LC})\p{Ll}|(?<=\p{Lu})\p{Lu}")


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


def with_known_spans(cells: Cells, known: Sequence[Cells], text: str) -> Cells:
    """Give each cell the spans of the first `known` one with the same words, since a sheet shows no place."""

    def placed(question: str, spans: list[Span]) -> list[Span]:
        words, others = words_of(spans, text), (each[question] for each in known if question in each)
        return next((other for other in others if words_of(other, text) == words), spans)

    return {question: placed(question, spans) for question, spans in cells.items()}


def words_of(spans: Iterable[Span], text: str) -> set[str]:
    """Return a cell's answers without their order, their case and their typography."""
    return {normalised(text[start:end]) for start, end in spans}


def as_typed(spans: Iterable[Span], text: str) -> str:
    """Write a cell as people read and type it. An answer that could be misread gets quotation marks."""
    answers = wordings(spans, text)
    # The text may have two of the answers with a semicolon between them, which would be read as one.
    may_join = len(answers) > 1 and ";" in text
    written = []
    for words, places in answers.items():
        joins = may_join and (";" in words or f"{normalised(words)};" in normalised(text))
        is_plain = not (joins or _has_other_meaning(words, text) or all(_cuts(at, text) for at in places))
        written.append(words if is_plain else '"' + words.replace('"', '""') + '"')
    return "; ".join(written) or NO_ANSWER


def _has_other_meaning(words: str, text: str) -> bool:
    """Return whether these words would be read as a list, as no answer, or without some of their marks."""
    loses_marks = re.search(r'(?:^|[;；])\s*(?:["“„;；]|$)', words)
    return bool(loses_marks) or unpacked(words) != words or is_blank(words, text) or says_nothing(words, text)


def is_blank(typed: str, text: str) -> bool:
    """Return whether a cell gives no answer at all, not even "No answer"."""
    if typed.strip() in _MISSING:
        return not _has_word(typed.strip(), text)
    listed = unpacked(typed)
    return fold(typed) in ("", OPEN, SKIP) or (isinstance(listed, dict) and listed.get("text", "") is None)


def says_nothing(typed: str, text: str) -> bool:
    """Return whether a cell says in words that the text has no answer."""
    said = fold(typed).rstrip(".")
    return said in _NOTHING or (said in _NOTHING_UNLESS_QUOTING and not _has_word(said, text.casefold()))


def _has_word(word: str, text: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def typed_spans(typed: str, text: str, copy: Copy | None = None) -> list[Span]:
    """Return the spans that a typed cell marks. Words mark every place where they occur.

    `copy` is the file's version of the text, if that differs. Raise `InvalidAnswerError` if some words are
    not in the text.
    """
    if says_nothing(typed, text):
        return []
    listed = unpacked(typed)
    if isinstance(listed, list | dict) and not (listed and typed.strip() in text):
        return _listed_spans(listed, text, copy)
    missing = []
    for pattern in _PIECES:
        pieces = [match.span() for match in pattern.finditer(typed) if match[0].strip()]
        spans, absent = _longest_runs(typed, pieces, text, copy)
        if spans and not absent:
            if fold(typed) in _NOTHING_UNLESS_QUOTING:
                FileNote.NONE_AS_WORDS.tally([(text, typed)], typed=fold(typed))
            return spans
        missing.append((absent or typed).strip())
    if any(searches(missing[0], text)):
        raise InvalidAnswerError(
            f"{missing[0]!r} is in the text only as a part of a longer word or number. Type all of that. If "
            "you do mean the part, put it in quotation marks."
        )
    raise InvalidAnswerError(
        f"{missing[0]!r} is not in the text. Copy the answer from there, with a semicolon between several "
        f"answers, or type `{NO_ANSWER}`."
    )


def _listed_spans(listed: Any, text: str, copy: Copy | None) -> list[Span]:
    """Read a list of answers, or answers as SQuAD has them, with `text` and `answer_start`."""
    if isinstance(listed, list):
        return [span for each in listed for span in _listed_spans(each, text, copy)]
    if not isinstance(listed, dict):
        return typed_spans(as_text(listed), text, copy) if as_text(listed).strip() else []
    if "text" not in listed:
        raise InvalidAnswerError(f"{listed!r} is not an answer. Give its words, or put them under `text`.")
    answers, starts = (
        each if isinstance(each, list) else [each]
        for each in (listed["text"], listed.get("answer_start", listed.get("start")))
    )
    spans = []
    for words, start in zip(
        map(as_text, answers), [*map(as_text, starts), *[""] * len(answers)], strict=False
    ):
        meant = start.isdecimal() and meant_by(int(start), places_of(words, text), text)
        spans += [meant] if meant else _listed_spans(words, text, copy)
    return spans


def _longest_runs(typed: str, pieces: Sequence[Span], text: str, copy: Copy | None) -> tuple[list[Span], str]:
    """Find the pieces in the text. Return their spans, and the first piece that is not there, if any.

    The longest run of pieces that is found counts as one answer, since an answer may hold a separator itself.
    A piece in quotation marks is always an answer of its own.
    """
    quoted = [_QUOTED.fullmatch(typed, *piece) for piece in pieces]
    spans, first = list[Span](), 0
    while first < len(pieces):
        end = first + 1
        while end < len(pieces) and not (quoted[first] or quoted[end]):
            if not any(_searches(typed[pieces[first][0] : pieces[end][1]], text, copy)):
                break
            end += 1
        for last in reversed(range(first, end)):
            words, inner = typed[pieces[first][0] : pieces[last][1]], quoted[first]
            if inner:
                words = (inner[1] or inner[2]).replace('""', '"')
            if words.strip() and (found := _places(words, text, copy, may_cut=bool(inner))):
                spans, first = spans + found, last + 1
                break
        else:
            return spans, typed[slice(*pieces[first])]
    return spans, ""


def _places(words: str, text: str, copy: Copy | None, *, may_cut: bool) -> list[Span]:
    """Find one answer. Unless it `may_cut`, it is never found inside a longer word or number."""
    for found in _searches(words, text, copy):
        if spans := [span for span in found if may_cut or not _cuts(span, text)]:
            return spans
    # pandas writes 2 as 2.0 in a column that has gaps.
    if (whole := re.sub(r"^(\d+)\.0$", r"\1", words.strip())) != words.strip():
        return _places(whole, text, copy, may_cut=may_cut)
    if spans := converted_places(words, text):
        FileNote.CELLS_CONVERTED.tally([f"{words.strip()!r} as {text[slice(*spans[0])]!r}"])
    return spans


def _searches(words: str, text: str, copy: Copy | None) -> Iterator[list[Span]]:
    yield from searches(words, text)
    if copy:
        yield copy.occurrences(words)
    if not text.isascii():  # The text and the keyboard may encode an accent in different ways.
        yield Copy(text, unicodedata.normalize("NFC", text)).occurrences(tidied(words))
    if (bare := unprotect(words.strip())) != words.strip():
        yield from searches(bare, text)


def _cuts(span: Span, text: str) -> bool:
    """Return whether a span is a mere part of something, as `2` is in `12` and `male` in `female`."""
    start, end = span
    return bool(
        _IN_NUMBER.match(text, start)
        or _IN_NUMBER.match(text, end)
        or (text[start:end].isdigit() and _IN_DECIMAL.match(text, end))
        or _IN_WORD.match(text, start)
        or (end - start < SHORTEST_STEM and _IN_WORD.match(text, end))
    )

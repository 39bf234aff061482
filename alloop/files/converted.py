"""Finds the words of a text that a spreadsheet has turned into a number, a time or a date.

Someone types `August 23`, and the file comes back with `23-Aug` or `2027-08-23`. The cell is then matched to
the text by its value.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

from alloop.files.offsets import Span, without_overlaps

_NUMBER = r"[-$€£]?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)%?"
_CLOCK, _HALF = r"\d\d?(?::\d\d){1,2}", r" ?[ap]m"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r",? \d{4}"
_DATE_CELL = (
    rf"\d{{4}}[-/]\d\d?[-/]\d\d?(?: 00:00:00)?|\d\d?[/.]\d\d?[/.]\d{{4}}|\d\d?-{_MONTH}(?:-\d\d|-\d{{4}})?"
    rf"|{_MONTH}-\d\d|(?:{_MONTH} \d\d?|\d\d? {_MONTH}){_YEAR}"
)
_DATES = (
    *(date + year for date in (f"{_MONTH} {_DAY}", f"{_DAY} (?:of )?{_MONTH}") for year in ("", _YEAR)),
    _MONTH + _YEAR,
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[-/]\d\d?",
)
_LEAP_YEAR = 1904  # stands for a year that was not written, and allows February 29
_DATE_FORMATS = (
    *("%Y %m %d", "%b %Y", "%b %y"),
    *(f"{day} {year}" for day in ("%m %d", "%d %m", "%b %d", "%d %b") for year in ("%Y", "%y")),
)


def converted_places(cell: str, text: str) -> list[Span]:
    """Return the places in the text that have the value of a cell with a number, a time or a date.

    Return none if places with different words have that value, since the typed words are then unknown.
    """
    cell = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", cell.strip())  # a decimal comma
    kinds: list[tuple[str, Sequence[str], Callable[[str, str], bool]]] = [
        (_NUMBER, [_NUMBER], _same_number),
        (f"{_CLOCK}(?:{_HALF})?", [_CLOCK, rf"(?:{_CLOCK}|\d\d?){_HALF}"], _same_time),
        (_DATE_CELL, _DATES, _same_date),
    ]
    for written, patterns, is_same in kinds:
        if re.fullmatch(written, cell, re.IGNORECASE):
            spans = without_overlaps([span for span, words in _found(patterns, text) if is_same(cell, words)])
            return spans if len({text[start:end].lower() for start, end in spans}) == 1 else []
    return []


def _found(patterns: Sequence[str], text: str) -> Iterator[tuple[Span, str]]:
    """Yield the patterns' matches, apart from those within a longer number, time or date."""
    for pattern in patterns:
        for match in re.finditer(rf"(?i)(?<![a-z\d])(?<!\d[.:/])(?:{pattern})(?![.:/]?\d)", text):
            if not (match[0][-1].isalpha() and text[match.end() : match.end() + 1].isalpha()):
                yield match.span(), match[0]


def _same_number(cell: str, words: str) -> bool:
    return _amount(cell) == _amount(words)


def _amount(number: str) -> tuple[str, Decimal]:
    """Split a number into its signs, such as `$` or `%`, and its value."""
    return re.sub(r"[\d.,]", "", number), Decimal(re.sub(r"[^\d.]", "", number))


def _same_time(cell: str, words: str) -> bool:
    formats = ("%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p", "%I:%M:%S%p")
    return bool(_moments(cell.replace(" ", ""), formats) & _moments(words.replace(" ", ""), formats))


def _same_date(cell: str, words: str) -> bool:
    """Compare two dates. Words without a year fit any, since a spreadsheet adds the present one."""
    days = _days(cell.removesuffix(" 00:00:00"))
    return bool(_days(words) & (days | {day.replace(year=_LEAP_YEAR) for day in days}))


def _days(date: str) -> set[datetime]:
    """Return every day that a date can mean, since countries order its parts differently."""
    words = re.findall(r"\d+|[a-z]{3,}", date.lower())
    parts = " ".join(word if word.isdigit() else word[:3] for word in words)
    return _moments(parts, _DATE_FORMATS) | _moments(f"{parts} {_LEAP_YEAR}", _DATE_FORMATS)


def _moments(written: str, formats: Sequence[str]) -> set[datetime]:
    found = set()
    for each in formats:
        with suppress(ValueError):
            found.add(datetime.strptime(written, each))
    return found

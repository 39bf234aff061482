"""Reads a language model's reply to a table's questions, one cell at a time. See docs/suggestions.md.

A cell that the reply leaves out, answers in two ways, or answers with words that are not in the text, stays
open. That costs the other cells nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from alloop.errors import AlloopError
from alloop.files.kinds import AnswerKind
from alloop.files.table import as_text
from alloop.files.values import as_json
from alloop.loop.intake.reply_marks import (
    BULLET,
    JSON_START,
    NUMBERING,
    OTHER_KEYS,
    WORD,
    fields_of,
    lines_of,
    safely_unpacked,
    unwrapped,
)
from alloop.notes.suggesting import SuggestNote
from alloop.tasks.labels import Labels
from alloop.tasks.part import Item
from alloop.tasks.set_values import joined, parts_of, unknown_of
from alloop.wording import fold

Parts = list[str]  # a cell's spans, as the parts of a value. "No answer" has none.
Statement = tuple[str, list[str]]  # a question's id, and the entries that a reply gives as its answer

MOST_ANSWERS = 50  # in one cell. A model that lists more is repeating itself, and a search would be slow.
MOST_SEPARATORS = 8  # A heading is sought before only so many of a line's first separators.

_SEPARATOR = re.compile(r"[:：=|?？→]|\s[-–—>]+\s|$")  # what can end a heading
_AFTER_HEADING = re.compile(r"""(?:[*_`"')]+(?=[\s:]|$)|[\s:：|→]|[-–—>]+(?=\s+\S))*+""")
_ANNOUNCED = re.compile(r"(?i)^[*_]*(?:answer|a)\s?\d*[*_]*\s*:[*_]*\s*")
_BEFORE_NAME = re.compile(r"^(?:(?:final )?answers? |question |q |a )?(?:[aq]?\d+ )?")
_NUMBER = re.compile(
    r"(?i)[\W_]{0,8}(?P<said>(?:question|answer|q|a)\s?)?(?P<number>\d{1,3})[*_]*\s*(?:[.):|-](?!\d)|$)"
)
# Another heading may follow on the same line. The first one may also follow a sentence.
_NEXT_HEADING = re.compile(r"[|;,](?=(?P<heading>[^|;,:]{1,80}):)")
_FIRST_HEADING = re.compile(r"(?:[|;,:]|\.\s)(?=(?P<heading>[^|;,:.]{1,80}):)")
_FINAL = re.compile(r"(?i)(?:^|[.!]\s)[\W_]{0,8}(?:my |the )?final answers?\b")
_REMARK = re.compile(r"(?<=\S)\s+(?:\([^()]*\)\.?|[-–—]\s.*)$")  # a comment after an answer
_PROSE = re.compile(r"^\W*\w[\w ]{0,30}[*_]*:\W|^(?:\S++\s++){3}.*[.!]$")

_NOTHING = re.compile(r"(?i)[(\[]?(?:no answers?|unanswerable|null|[-–—]+)[)\]]?")
# These say "No answer" too, unless the text itself answers with them, as in "Allergies? None."
_NOTHING_UNLESS_QUOTING = re.compile(
    r"""(?ix) [(\[]? (?P<words> none | nil | n/?a | unknown
        | (?: not | none | no\ answer (?:\ is)? )
          \ (?: mentioned | specified | stated | provided | given | available | applicable | found )
          (?:\ in\ (?:the\ )?text )? ) [)\]]?"""
)
_NAME_KEYS, _WORDS_KEYS = ("name", "question", "label"), ("answer", "answers", "value", "text", "words")


class Headings:
    """Finds the question that a reply names, by its name, its wording or both, in any punctuation."""

    def __init__(self, labels: Labels) -> None:
        self._classes = classes = labels.classes
        asked = {classes.require(name): words for name, words in (labels.settings.questions or {}).items()}
        self.questions = list(asked)
        meant = defaultdict[str, set[str]](set)
        for question, words in asked.items():
            name = classes.names[question]
            for heading in (name, words, f"{name} {words}", f"{words} {name}"):
                meant[_plain(heading)].add(question)
        self._by_heading = {heading: own.pop() for heading, own in meant.items() if heading and len(own) == 1}

    def named(self, heading: str) -> str | None:
        """Return the id of the question that this whole text names, perhaps after its number."""
        plain, known = _plain(heading), self._by_heading
        return self._classes.find(heading) or known.get(plain) or known.get(_BEFORE_NAME.sub("", plain))

    def numbered(self, number: str) -> str | None:
        """Return the id of the question that the prompt lists under this number."""
        return self.questions[int(number) - 1] if 0 < int(number) <= len(self.questions) else None

    def split(self, line: str) -> tuple[str, str] | None:
        """Return the question that a line begins by naming, and the rest of the line."""
        if question := self._classes.find(heading := line.partition(":")[0]):
            found, end = question, len(heading)
        else:
            found, end = None, 0
        for _, separator in zip(range(MOST_SEPARATORS), _SEPARATOR.finditer(line), strict=False):
            question, heading = self.named(line[: separator.start()]), line[: separator.start()]
            # A later separator ends the heading if the wording follows the name.
            if question and found in (None, question) and len(_plain(heading)) > len(_plain(line[:end])):
                found, end = question, separator.end()
        return (found, _after_heading(line, end)) if found else None


class TableReply:
    """Reads answers about one text."""

    def __init__(self, labels: Labels, item: Item, headings: Headings | None = None) -> None:
        """`headings` saves making those again, for a caller that reads many texts."""
        self._labels, self._item, self._headings = labels, item, headings or Headings(labels)
        self._text = fold(item["text"])
        self._words = set(WORD.findall(self._text))

    def value(self, reply: str) -> str | None:
        """Return the value that a reply gives, or None if it answers no question."""
        stated = defaultdict[str, list[Parts | None]](list)
        for question, entries in self._statements(reply):
            parts = self.cell(question, entries)
            # A sentence under a question that has been answered is an explanation, and not a correction.
            if entries and not (parts is None and stated[question] and _PROSE.search(entries[0])):
                stated[question].append(parts)
        return self.joined(
            {
                question: said[-1]
                for question, said in stated.items()
                if said[-1] is not None and all(each in (None, said[-1]) for each in said)
            }
        )

    def joined(self, cells: Mapping[str, Parts]) -> str | None:
        """Return the value that has these cells and leaves the others open, or None if there are none."""
        left = (question for question in self._headings.questions if question not in cells)
        return joined((part for parts in cells.values() for part in parts), left) if cells else None

    # Finding each question's answer in the reply

    def _statements(self, reply: str) -> list[Statement]:
        lines, questions = lines_of(reply), self._headings.questions
        # What came before a final answer has been withdrawn.
        finals = [n for n, line in enumerate(lines) if _FINAL.search(line) and not self._headings.split(line)]
        if finals and (found := self._by_heading(lines[finals[-1] :], by_number=False)):
            return found
        if found := self._by_heading(lines, by_number=False) or self._by_heading(lines, by_number=True):
            return found
        if len(questions) == 1:
            return self._by_heading([f"{self._labels.classes.names[questions[0]]}:", *lines], by_number=False)
        # One "No answer" can stand for all the questions, and any other answer cannot.
        is_nothing = bool(lines) and self._entry(questions[0], lines[0]) == []
        says_more = any(":" in line or self._entry(questions[0], line) for line in lines[1:])
        return [(each, lines[:1]) for each in questions] if is_nothing and not says_more else []

    def _by_heading(self, lines: Sequence[str], *, by_number: bool) -> list[Statement]:
        """Gather the entries under each heading.

        A bare number is a heading only `by_number`, since a list of answers may have numbers too.
        """
        found: list[Statement] = []
        is_open = False  # whether the next line may belong to the last statement
        for whole in lines:
            if in_json := self._in_json(whole):
                found, is_open = found + in_json, False
                continue
            for line in self._pieces(whole):
                heading = self._headings.split(line)
                if not heading and (number := _NUMBER.match(line)) and (by_number or number["said"]):
                    question = self._headings.numbered(number["number"])
                    if by_number and not question:
                        return []  # These are not the questions' numbers.
                    # An answer such as `Q4` can look like a heading.
                    if question and (by_number or not (is_open and self._entry(found[-1][0], line))):
                        heading = question, _after_heading(line, number.end())
                if heading:
                    found.append((heading[0], [heading[1]] if heading[1] else []))
                    is_open = True
                elif is_open := is_open and self._continues(*found[-1], line):
                    found[-1][1].append(line)
        return found

    def _pieces(self, line: str) -> list[str]:
        """Cut a line before each further heading, as in `date: Monday | time: 7pm`."""
        gaps = _NEXT_HEADING if self._headings.split(line) else _FIRST_HEADING
        starts = [0, *(gap.end() for gap in gaps.finditer(line) if self._headings.named(gap["heading"]))]
        return [line[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]

    def _continues(self, question: str, entries: Sequence[str], line: str) -> bool:
        """Return whether a line is one more entry of an answer. An unreadable entry spoils that answer."""
        is_listed = bool(BULLET.match(line) or NUMBERING.match(line))
        return not entries or bool(self._entry(question, line)) or (is_listed and not _PROSE.search(line))

    def _in_json(self, line: str) -> list[Statement]:
        """Return the answers in a line's JSON, unless that is only one question's list."""
        if not (start := JSON_START.search(line)) or self._headings.split(line[: start.start()]):
            return []
        said = safely_unpacked(line[start.start() : max(map(line.rfind, "]}")) + 1])
        found = defaultdict[str, list[str]](list)
        for question, entries in self._in_field(said) if isinstance(said, list | dict) else []:
            found[question] += entries
        return list(found.items())

    def _in_field(self, field: Any) -> Iterator[Statement]:
        """Search JSON for fields that are named after a question, and for records that name one."""
        if isinstance(field, str):
            yield from self._statements(field) if not JSON_START.search(field) else []
        elif isinstance(field, list):
            yield from (each for own in field if not isinstance(own, str) for each in self._in_field(own))
        elif isinstance(field, dict):
            record = fields_of(field)
            named = filter(None, (self._key(as_text(record[key])) for key in _NAME_KEYS if key in record))
            if record.keys() & _WORDS_KEYS and not all(map(self._key, field)) and (own := next(named, None)):
                yield own, self._entries(field)
                return
            has_any = any(map(self._key, field))
            for key, inner in field.items():
                if question := self._key(key):
                    yield question, self._entries(inner)
                elif not has_any and _may_hold_answers(key, inner, self._labels.column):
                    yield from self._in_field(inner)

    def _key(self, key: Any) -> str | None:
        number = _NUMBER.fullmatch(key := str(key))
        return self._headings.named(key) or (self._headings.numbered(number["number"]) if number else None)

    def _entries(self, field: Any) -> list[str]:
        """Return the answers in one question's field of JSON."""
        if field in (None, "", []):
            return [self._labels.typed_nothing]
        if isinstance(field, list):
            return [each for own in field for each in self._entries(own)]
        if isinstance(field, dict):
            record = fields_of(field)
            return next((self._entries(record[key]) for key in _WORDS_KEYS if key in record), [])
        return [as_text(field)]

    # Reading one question's answer

    def cell(self, question: str, entries: Iterable[str]) -> Parts | None:
        """Return the spans of all these entries, or None if one is unreadable or contradicts another."""
        read = [self._entry(question, each) for each in dict.fromkeys(entries)]
        if not read or None in read or (any(read) and not all(read)):
            return None
        return sorted({part for parts in read for part in parts or []})

    def _entry(self, question: str, entry: str) -> Parts | None:
        """Read an answer as it stands, or else without its bullet, its marks and any remark after it."""
        bare = _ANNOUNCED.sub("", NUMBERING.sub("", BULLET.sub("", entry))).rstrip(" ,;|")
        for form in dict.fromkeys([entry.rstrip(" ,;|"), bare, _REMARK.sub("", bare)]):
            layers = [*unwrapped(form)]
            if any(map(self._says_nothing, layers)):
                return []
            if parts := next(filter(None, (self._quoted(question, each) for each in layers)), None):
                return parts
            if isinstance(listed := safely_unpacked(form), list | dict):
                return self.cell(question, self._entries(listed))
        # Each of several answers may have marks of its own, as in `**aspirin**; **water**`.
        for gap in ";,":
            if 1 < len(pieces := [*filter(str.strip, bare.split(gap))]) <= MOST_ANSWERS:
                quoted = [
                    next(filter(None, (self._quoted(question, e) for e in unwrapped(p))), []) for p in pieces
                ]
                if all(quoted):
                    return [part for parts in quoted for part in parts]
        return None

    def _says_nothing(self, said: str) -> bool:
        if not (match := _NOTHING_UNLESS_QUOTING.fullmatch(said)):
            return bool(_NOTHING.fullmatch(said))
        words = re.escape(match["words"])
        return not re.search(rf"(?im)(?<!\w){words}(?=[.,;!]|\s*$)", self._item["text"])

    def _quoted(self, question: str, typed: str) -> Parts:
        """Return the spans that have these words. They must be whole, so that "No" is not found in "know"."""
        if not (re.search(r"\w", typed) or typed in self._text):
            return []
        if len(re.findall("[;,\n]", typed)) < MOST_ANSWERS and self._words >= {*WORD.findall(fold(typed))}:
            with suppress(AlloopError):
                cell = as_json({self._labels.classes.names[question]: typed})
                return parts_of(self._labels.parse(cell, self._item))
        return []


class OpenCells:
    """Counts the cells that some replies have left open, in order to tell the user."""

    def __init__(self, labels: Labels) -> None:
        self._labels, self._texts, self._by_name = labels, 0, Counter[str]()

    def count(self, value: str | None) -> None:
        if self._labels.kind == AnswerKind.CELLS and (left := sorted(unknown_of(value or ""), key=int)):
            self._texts += 1
            self._by_name.update(self._labels.classes.names[each] for each in left)

    def tell(self) -> None:
        names = [name for name, _ in self._by_name.most_common(3)]
        SuggestNote.CELLS_UNREAD.tell_if_any(self._by_name.total(), texts=self._texts, names=names)


def _plain(heading: str) -> str:
    """Reduce a heading to its words, so that `**First name**` is `first_name`."""
    return " ".join(re.findall(r"[^\W_]+", fold(heading)))


def _after_heading(line: str, end: int) -> str:
    gap = _AFTER_HEADING.match(line, end)
    return line[gap.end() if gap else end :].rstrip(" |")


def _may_hold_answers(key: Any, field: Any, column: str) -> bool:
    """Return whether a field that is named after no question could hold the answers, as `answers` does."""
    name = fold(str(key).replace("_", " "))
    if isinstance(field, str):
        return name in (column, "answer", "answers", "final answer")
    return not OTHER_KEYS.search(name)

"""Reads a language model's reply as an answer. See docs/suggestions.md.

A wrong reading is worse than none. So an answer is read only from the places where a reply states one, and a
class's name is never searched for in prose.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import isfinite
from typing import Any

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.kinds import AnswerKind
from alloop.files.table import as_text
from alloop.files.values import as_json
from alloop.loop.intake.reply_marks import (
    BULLET,
    FENCE,
    NUMBERING,
    OTHER_KEYS,
    WORD,
    after_thinking,
    fields_of,
    lines_of,
    safely_unpacked,
    unwrapped,
)
from alloop.loop.intake.table_replies import TableReply
from alloop.tasks.labels import Labels
from alloop.tasks.part import Item
from alloop.wording import fold, tidied

IN_WORDS = {"low": "0.3", "medium": "0.6", "high": "0.9"}  # confidences that are given in words

_NOTHING = re.compile(r"(?i)\(?(none|unanswerable|n/a|no (answer|entities|labels?|class|classes))\)?")

# An answer is announced by words such as `Label:` at the start of a sentence, or by the start of JSON.
_ANNOUNCEMENT = re.compile(
    r"""(?ix) (?: ^ | (?<=[.!]\s) | (?<=。) ) [-*_\#>\s]{0,8}
            (?: here\ (?:is|are)\  )? (?: the\ | my\  )? (?P<final> final\  )?
            (?: labels? | answer | class | category | entities | prediction )
            (?: \ is | \ are )? [*_\s]{0,3} [:：] (?: [*_]{1,2} (?=\s|$) )?
        | (?= (?: \[\s* )? \{\s*["'] )
        | ^ (?= \[\s*["'\]] )"""
)
# A line that ends a list, because it is a sentence and not a further entry.
_SENTENCE = re.compile(r"[:：。]|\s\S+[.!]$|(?:\s++\S++){3}")

_ANSWER_KEYS = ("label", "labels", "class", "classes", "category", "categories", "entities", "answer")


def read_reply(labels: Labels, reply: str, item: Item) -> str:
    """Return the value of the answer that a reply gives, or raise `InvalidAnswerError`.

    The value is `NO_CLASS` if the reply says "(no class)". That is not a suggestion, and is not to be stored.
    """
    if labels.kind == AnswerKind.CELLS:
        value = TableReply(labels, item).value(after_thinking(reply))
    else:
        value = _Reader(labels, item).reply(reply)
    if value is None:
        raise InvalidAnswerError(reply)
    return value


def stated_confidence(reply: str) -> float | None:
    """Return the confidence that a reply states in JSON, on the model's own scale, or None if it has none."""
    if "{" not in reply:
        return None
    for line in reversed(lines_of(after_thinking(reply))):
        fields = fields_of(line[line.find("{") : line.rfind("}") + 1])
        stated = fold(as_text(fields.get("confidence", fields.get("probability"))))
        with suppress(ValueError):
            number = float(IN_WORDS.get(stated, stated).removesuffix("%"))
            return number / (100 if stated.endswith("%") else 1) if isfinite(number) else None
    return None


class _Reader:
    """Reads answers about one item. Each method returns a value, or None if the text gives no valid one."""

    def __init__(self, labels: Labels, item: Item) -> None:
        self._labels, self._item = labels, item
        self._is_passage = labels.kind == AnswerKind.SPAN
        self._passage = fold(item[labels.content_columns[-1]]) if self._is_passage else ""
        self._passage_words = set(WORD.findall(self._passage))
        self._values: dict[str, str | None] = {}

    def reply(self, reply: str) -> str | None:
        # The whole reply is tried first, since a class's name or a passage may look like a tag or `Answer:`.
        if (value := self.answer(reply)) is None:
            value = self.answer(said := after_thinking(reply))
            return self.answer_beside_prose(said) if value is None else value
        return value

    def answer_beside_prose(self, text: str) -> str | None:
        """Read the last answer that is announced, or else the one that the text begins with."""
        statements: list[list[str]] = [[]]  # the lines of each stated answer
        afterwards: list[str] = []  # the lines that follow the last one
        is_open = True
        for line in lines_of(text):
            is_answer = self.answer(line) is not None
            if not (is_open and is_answer) and (announced := _ANNOUNCEMENT.search(line)):
                if announced["final"]:  # The model has withdrawn whatever it said before.
                    statements.clear()
                rest = line[announced.end() :].strip()
                statements.append([rest] if rest and not FENCE.fullmatch(rest) else [])
                afterwards, is_open = [], not statements[-1] or self.answer(rest) is not None
            elif is_open and (is_answer or not statements[-1] or self._continues(line)):
                statements[-1].append(line)
                is_open = is_answer
            else:
                afterwards.append(line)
                is_open = False
        *earlier, last = map("\n".join, statements)
        return self._uncontradicted(last, earlier + afterwards)

    def _continues(self, line: str) -> bool:
        """Return whether an unreadable line belongs to the answer above it, and so is not a reason.

        Such a line spoils the answer. A set without its unknown entry would claim that nothing else applies.
        """
        if not self._labels.is_set:
            return fold(line).partition(" ")[0] == "or"
        return (
            bool(BULLET.match(line) or NUMBERING.match(line))
            or "=" in line
            or not _SENTENCE.search(tidied(line))
        )

    def _uncontradicted(self, text: str, others: Sequence[str]) -> str | None:
        """Read an answer, unless one of the other texts reads as a different answer."""
        value = self.answer(text)
        return value if all(self.answer(other) in (None, value) for other in others) else None

    def answer(self, text: str) -> str | None:
        """Read a text that holds an answer and no prose."""
        if text not in self._values:
            self._values[text] = next((value for value in self._readings(text) if value is not None), None)
        return self._values[text]

    def _readings(self, text: str) -> Iterator[str | None]:
        """Yield the ways to read an answer, from the most literal to the most lenient."""
        layers = [*unwrapped(BULLET.sub("", text) if self._labels.is_set else text)]
        nothing = bool(layers and _NOTHING.fullmatch(layers[-1]))
        if not (nothing and self._is_passage):  # "None" must not be looked for in the passage.
            for typed in layers:
                # A set's own parser would take `{"label": 0}` to say that the class "label" does not apply.
                readers = (
                    (self._from_json, self._typed) if self._labels.is_set else (self._typed, self._from_json)
                )
                yield from (read(typed) for read in readers)
        if nothing:
            yield self._typed(self._labels.typed_nothing)
        if self._labels.is_set:
            # Commas are tried last, since a class's name or an entity may have one.
            yield from (
                self._from_entries(re.split(gaps, typed)) for gaps in ("[;\n]", "[;\n,]") for typed in layers
            )

    def _typed(self, typed: str) -> str | None:
        """Read an answer that is written just as a person would type it."""
        if not typed or (self._is_passage and not self._may_be_quoted(typed)):
            return None
        with suppress(AlloopError):
            value = self._labels.parse(typed, self._item)
            # Separators with nothing between them do not say that the set is empty.
            return value if value or re.search(r"[\w\[{]", typed) else None
        return None

    def _may_be_quoted(self, typed: str) -> bool:
        """Return whether the passage has all of an answer's words, so that "No" is not found in "know"."""
        words = fold(typed)
        is_there = len(words) <= len(self._passage) and self._passage_words.issuperset(WORD.findall(words))
        return is_there or typed == self._labels.typed_nothing

    def _from_entries(self, entries: Sequence[str]) -> str | None:
        """Read a set whose entries have bullets or marks of their own. Every entry must be valid."""
        typed = []
        for entry in filter(None, map(str.strip, entries)):
            # The semicolon keeps an entry from being split any further.
            forms = (f"{form};" for each in (entry, NUMBERING.sub("", entry)) for form in unwrapped(each))
            if (valid := next(filter(self._typed, forms), None)) is None:
                return None
            typed.append(valid)
        return self._typed("".join(typed))

    def _from_json(self, typed: str) -> str | None:
        """Read the answer in an object, which may have a reason too, or in a list."""
        if fields := fields_of(typed):
            known = [key for key in dict.fromkeys([self._labels.column, *_ANSWER_KEYS]) if key in fields]
            if "final answer" in fields:
                known = ["final answer"]
            # A key such as "sentiment" holds the answer if no other key could.
            keys = known or [key for key in fields if not OTHER_KEYS.search(key)]
            if not known and len(keys) != 1:
                return None
            first, *others = (self._as_typed(fields[key]) for key in keys)
            return self._uncontradicted(first, others)
        if not isinstance(listed := safely_unpacked(typed), list):
            return None
        if self._labels.kind == AnswerKind.ENTITIES:  # Exact offsets are used if the entities have them.
            return self._typed(typed) or self._from_entries([*map(_quoted_entity, listed)])
        return (
            self.answer(self._as_typed(listed[0])) if len(listed) == 1 and not self._labels.is_set else None
        )

    def _as_typed(self, field: Any) -> str:
        if self._is_passage and field in (None, "", []):
            return self._labels.typed_nothing
        return as_json(field) if isinstance(field, list | dict) else as_text(field)


def _quoted_entity(entity: Any) -> str:
    """Write an entity of a JSON list as `words = class`."""
    fields = fields_of(entity)
    words = fields.get("text", fields.get("entity"))
    name = fields.get("label", fields.get("type", fields.get("class")))
    return entity if isinstance(entity, str) else f"{as_text(words)} = {as_text(name)}"

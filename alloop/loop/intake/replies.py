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
from alloop.files.nested import unpacked
from alloop.files.table import as_text
from alloop.files.values import as_json
from alloop.language_model.reasoning import REASONING_TAG, after_reasoning
from alloop.tasks.labels import Labels
from alloop.tasks.part import Item
from alloop.wording import fold, tidied

IN_WORDS = {"low": "0.3", "medium": "0.6", "high": "0.9"}  # confidences that are given in words

_FENCE = re.compile(r"```\w*")
_BULLET = re.compile(r"(?m)^[ \t]*[-*•] +")
_NUMBERING = re.compile(r"^\d{1,3}[.)] +")
_NOTHING = re.compile(r"(?i)\(?(none|unanswerable|n/a|no (answer|entities|labels?|class|classes))\)?")
_WORD = re.compile(r"[a-z]+|[0-9]+")  # Other scripts are left out, since many attach particles to a word.

# What a model puts around an answer. Where one mark begins another, the longer one comes first.
_MARKS = ("<answer>", "</answer>", "```json", "```", "**", "__", *"*`\"'“”‘’「」")
_ENDINGS = tuple(".!。！")
MOST_LAYERS = 8  # of such marks and endings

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

_JSON_START = re.compile(r"""[\[{]\s*["'{\]]""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]')
_ANSWER_KEYS = ("label", "labels", "class", "classes", "category", "categories", "entities", "answer")
_OTHER_KEYS = re.compile(
    "reason|expla|rationale|justif|thought|think|analysis|evidence|quote|comment|note|error|confiden|probab"
)


def read_reply(labels: Labels, reply: str, item: Item) -> str:
    """Return the value of the answer that a reply gives, or raise `InvalidAnswerError`.

    The value is `NO_CLASS` if the reply says "(no class)". That is not a suggestion, and is not to be stored.
    """
    reader = _Reader(labels, item)
    # The whole reply is tried first, since a class's name or a passage may look like a tag or like `Answer:`.
    value = reader.answer(reply)
    if value is None:
        said = _after_thinking(reply)
        value = reader.answer(said)
        if value is None:
            value = reader.answer_beside_prose(said)
    if value is None:
        raise InvalidAnswerError(reply)
    return value


def stated_confidence(reply: str) -> float | None:
    """Return the confidence that a reply states in JSON, on the model's own scale, or None if it has none."""
    if "{" not in reply:
        return None
    for line in reversed(_lines(_after_thinking(reply))):
        fields = _fields(line[line.find("{") : line.rfind("}") + 1])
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
        self._passage_words = set(_WORD.findall(self._passage))
        self._values: dict[str, str | None] = {}

    def answer_beside_prose(self, text: str) -> str | None:
        """Read the last answer that is announced, or else the one that the text begins with."""
        statements: list[list[str]] = [[]]  # the lines of each stated answer
        afterwards: list[str] = []  # the lines that follow the last one
        is_open = True
        for line in _lines(text):
            is_answer = self.answer(line) is not None
            if not (is_open and is_answer) and (announced := _ANNOUNCEMENT.search(line)):
                if announced["final"]:  # The model has withdrawn whatever it said before.
                    statements.clear()
                rest = line[announced.end() :].strip()
                statements.append([rest] if rest and not _FENCE.fullmatch(rest) else [])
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
            bool(_BULLET.match(line) or _NUMBERING.match(line))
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
        layers = [*_unwrapped(_BULLET.sub("", text) if self._labels.is_set else text)]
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
        is_there = len(words) <= len(self._passage) and self._passage_words.issuperset(_WORD.findall(words))
        return is_there or typed == self._labels.typed_nothing

    def _from_entries(self, entries: Sequence[str]) -> str | None:
        """Read a set whose entries have bullets or marks of their own. Every entry must be valid."""
        typed = []
        for entry in filter(None, map(str.strip, entries)):
            # The semicolon keeps an entry from being split any further.
            forms = (f"{form};" for each in (entry, _NUMBERING.sub("", entry)) for form in _unwrapped(each))
            if (valid := next(filter(self._typed, forms), None)) is None:
                return None
            typed.append(valid)
        return self._typed("".join(typed))

    def _from_json(self, typed: str) -> str | None:
        """Read the answer in an object, which may have a reason too, or in a list."""
        if fields := _fields(typed):
            known = [key for key in dict.fromkeys([self._labels.column, *_ANSWER_KEYS]) if key in fields]
            if "final answer" in fields:
                known = ["final answer"]
            # A key such as "sentiment" holds the answer if no other key could.
            keys = known or [key for key in fields if not _OTHER_KEYS.search(key)]
            if not known and len(keys) != 1:
                return None
            first, *others = (self._as_typed(fields[key]) for key in keys)
            return self._uncontradicted(first, others)
        if not isinstance(listed := _unpacked(typed), list):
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


def _after_thinking(reply: str) -> str:
    """Return what follows the model's reasoning. Nothing does if the reasoning was never closed."""
    said = after_reasoning(reply)
    return "" if REASONING_TAG.search(said) else said


def _unwrapped(text: str) -> Iterator[str]:
    """Yield a text, and then what is left as each layer of marks or closing punctuation is removed.

    Every step is yielded because the answer itself may end with such a character, as "U.S." does.
    """
    for _ in range(MOST_LAYERS):
        if not (text := text.strip()):
            return
        yield text
        if text.endswith(_ENDINGS):
            text = text[:-1]
        elif text.startswith(_MARKS) or text.endswith(_MARKS):
            text = text.removeprefix(next(filter(text.startswith, _MARKS), ""))
            text = text.removesuffix(next(filter(text.endswith, _MARKS), ""))
        else:
            return


def _lines(text: str) -> list[str]:
    """Return the lines that are neither blank nor code fences, with each JSON value joined into one line."""
    pieces, done = [], 0
    while start := _JSON_START.search(text, done):
        end = _end_of_json(text, start.start())
        pieces += [text[done : start.start()], " ".join(text[start.start() : end].splitlines())]
        done = end
    lines = map(str.strip, "".join([*pieces, text[done:]]).splitlines())
    return [line for line in lines if line and not _FENCE.fullmatch(line)]


def _end_of_json(text: str, start: int) -> int:
    """Return where the bracket at `start` is closed, or the text's length if it never is."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return token.end()
    return len(text)


def _unpacked(text: str) -> Any:
    with suppress(AlloopError):  # It is raised for too deep a nesting, which no answer has.
        return unpacked(text)
    return text


def _fields(value: Any) -> dict[str, Any]:
    """Return the fields of an object, or of its text, by their keys in lower case. Anything else has none."""
    found = _unpacked(value)
    pairs = found.items() if isinstance(found, dict) else []
    return {fold(str(key).replace("_", " ")): field for key, field in pairs}


def _quoted_entity(entity: Any) -> str:
    """Write an entity of a JSON list as `words = class`."""
    fields = _fields(entity)
    words = fields.get("text", fields.get("entity"))
    name = fields.get("label", fields.get("type", fields.get("class")))
    return entity if isinstance(entity, str) else f"{as_text(words)} = {as_text(name)}"

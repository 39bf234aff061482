"""Removes what a language model puts around an answer: reasoning, code fences, quotation marks and JSON."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from alloop.errors import AlloopError
from alloop.files.nested import unpacked
from alloop.language_model.reasoning import REASONING_TAG, after_reasoning
from alloop.wording import fold

FENCE = re.compile(r"```\w*")
BULLET = re.compile(r"(?m)^[ \t]*[-*•] +")
NUMBERING = re.compile(r"^\d{1,3}[.)] +")
WORD = re.compile(r"[a-z]+|[0-9]+")  # Other scripts are left out, since many attach particles to a word.

# What a model puts around an answer. Where one mark begins another, the longer one comes first.
_MARKS = ("<answer>", "</answer>", "```json", "```", "**", "__", *"*`\"'“”‘’「」")
_ENDINGS = tuple(".!。！")
MOST_LAYERS = 8  # of such marks and endings

JSON_START = re.compile(r"""[\[{]\s*["'{\]]""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]')
# The keys of JSON whose fields say something about an answer, and do not give one.
OTHER_KEYS = re.compile(
    "reason|expla|rationale|justif|thought|think|analysis|evidence|quote|comment|note|error|confiden|probab"
)


def after_thinking(reply: str) -> str:
    """Return what follows the model's reasoning. Nothing does if the reasoning was never closed."""
    said = after_reasoning(reply)
    return "" if REASONING_TAG.search(said) else said


def unwrapped(text: str) -> Iterator[str]:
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


def lines_of(text: str) -> list[str]:
    """Return the lines that are neither blank nor code fences, with each JSON value joined into one line."""
    pieces, done = [], 0
    while start := JSON_START.search(text, done):
        end = _end_of_json(text, start.start())
        pieces += [text[done : start.start()], " ".join(text[start.start() : end].splitlines())]
        done = end
    lines = map(str.strip, "".join([*pieces, text[done:]]).splitlines())
    return [line for line in lines if line and not FENCE.fullmatch(line)]


def _end_of_json(text: str, start: int) -> int:
    """Return where the bracket at `start` is closed, or the text's length if it never is."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return token.end()
    return len(text)


def safely_unpacked(text: str) -> Any:
    """Return the list or object that a text spells out, or else the text."""
    with suppress(AlloopError):  # It is raised for too deep a nesting, which no answer has.
        return unpacked(text)
    return text


def fields_of(value: Any) -> dict[str, Any]:
    """Return the fields of an object, or of its text, by their keys in lower case. Anything else has none."""
    found = safely_unpacked(value)
    pairs = found.items() if isinstance(found, dict) else []
    return {fold(str(key).replace("_", " ")): field for key, field in pairs}

"""A language model's reply, read as an answer."""

import re
from collections.abc import Iterator
from contextlib import suppress

from alloop.errors import InvalidAnswerError
from alloop.files.kinds import AnswerKind
from alloop.files.nested import unpacked
from alloop.files.values import as_json
from alloop.tasks.labels import Labels
from alloop.tasks.part import Item

_WRAPPING = " \t\r\n.。\"'“”‘’*`"
_FENCE = re.compile(r"^\s*```\w*|```\s*$")
_LEAD_IN = re.compile(r"(?i)^[\s*]*(labels?|answer|class|category|entities)[\s*]*:")
_NOTHING = re.compile(r"(?i)\(?(none|no answer|unanswerable|no entities|n/a)\)?")


def read_reply(labels: Labels, reply: str, item: Item) -> str:
    """Raises `InvalidAnswerError` if no reading of it is an answer."""
    for typed in dict.fromkeys(_readings(labels, reply)):
        with suppress(InvalidAnswerError):
            if typed.strip():
                return labels.parse(typed, item)
    raise InvalidAnswerError(reply)


def _readings(labels: Labels, reply: str) -> Iterator[str]:
    bare = _LEAD_IN.sub("", _FENCE.sub("", reply)).strip()
    nothing = _NOTHING.fullmatch(bare.strip(_WRAPPING))
    if nothing and labels.kind == AnswerKind.SPAN:  # before the word is looked for in the text
        yield labels.typed_nothing
    yield reply
    if nothing:
        yield labels.typed_nothing
    if isinstance(whole := unpacked(bare), dict) and len(whole) == 1:
        [whole] = whole.values()
        bare = whole if isinstance(whole, str) else as_json(whole)
    yield from (bare, bare.strip(_WRAPPING))
    if not labels.is_set:
        yield bare.partition("\n")[0].strip(_WRAPPING)
    elif isinstance(whole, list):  # entities that are quoted, and not placed
        with suppress(KeyError, TypeError):
            yield "; ".join(f"{each['text']} = {each.get('label') or each['type']}" for each in whole)
    else:
        yield "; ".join(part.strip(_WRAPPING + "-•") for part in re.split(r"[\n,;]", bare))

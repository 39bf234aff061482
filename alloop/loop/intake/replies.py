"""Reads a language model's reply as an answer."""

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
    """Return the value of the first reading of the reply that is valid, or raise `InvalidAnswerError`."""
    for typed in dict.fromkeys(_readings(labels, reply)):
        with suppress(InvalidAnswerError):
            if typed.strip():
                return labels.parse(typed, item)
    raise InvalidAnswerError(reply)


def _readings(labels: Labels, reply: str) -> Iterator[str]:
    """Yield the ways to read a reply, from the most literal to the most lenient."""
    bare = _LEAD_IN.sub("", _FENCE.sub("", reply)).strip()
    nothing = _NOTHING.fullmatch(bare.strip(_WRAPPING))
    if nothing and labels.kind == AnswerKind.SPAN:  # "None" must not be looked for in the passage.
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
    elif isinstance(whole, list):  # The entities are quoted, without offsets.
        with suppress(KeyError, TypeError):
            yield "; ".join(f"{each['text']} = {each.get('label') or each['type']}" for each in whole)
    else:
        yield "; ".join(part.strip(_WRAPPING + "-•") for part in re.split(r"[\n,;]", bare))

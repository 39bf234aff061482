"""Puts a task's own nouns into alloop's messages, such as "text" for "item" and "question" for "class".

Messages are written once, in the glossary's general words, and `worded` translates them. A command runs
inside a `wording` block, and the task that it opens there names its nouns. So no function has to pass them
on. Notes, `wording.count` and the report's answers and tables call `worded` themselves.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

# Maps a general word or phrase, in lower case, to the task's. A key that starts with `# ` applies after a
# number, and wins there over the key without it.
Nouns = Mapping[str, str]

_current: ContextVar[dict[str, str]] = ContextVar("nouns")

# Commands, quoted names, the names of a template's fields and the name of a program are never translated.
_KEPT = r"""`[^`]*`|(?<!\w)'(?:\\.|[^'\\])*'(?!\w)|(?<!\w)"(?:\\.|[^"\\])*"(?!\w)|\{\w+|Label\s+Studio"""
_NUMBER = r"(?:\d|#|,\}) (?:more |new |further )?"  # In a template, a number ends in `#` or in `,}`.


@contextmanager
def wording() -> Iterator[Nouns]:
    """Yield the nouns of the command that is running. A block within another shares that one's nouns."""
    token = _current.set(_current.get({}))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def use_nouns(nouns: Nouns) -> None:
    """Use these nouns until the outermost `wording` block ends. Outside any such block, nothing changes."""
    current, chosen = _current.get({}), dict(nouns)
    current.clear()
    current.update(chosen)


def worded(message: str) -> str:
    """Translate one of alloop's own messages. Any of the user's words in it must be quoted."""
    if not (nouns := _current.get({})):
        return message

    def translated(match: re.Match[str]) -> str:
        if not (general := match["noun"]):
            return match[0]
        number = match["number"] or ""
        own = (number and nouns.get(f"# {general.lower()}")) or nouns.get(general.lower(), general)
        return number + (own[0].upper() + own[1:] if general[0].isupper() else own)

    phrases = "|".join(sorted((re.escape(each.removeprefix("# ")) for each in nouns), key=len, reverse=True))
    pattern = rf"{_KEPT}|(?P<number>{_NUMBER})?(?<![\w-])(?P<noun>{phrases})(?![\w-]|\.\w)"
    return re.sub(pattern, translated, message, flags=re.IGNORECASE)


def row_noun() -> str:
    """Return the word for a row of the user's data, which a table of questions calls a text."""
    return _current.get({}).get("data row", "row")


def counted(heading: str) -> str:
    """Translate the heading of a column or an axis, whose noun is what the numbers there count."""
    return worded(f"# {heading}").removeprefix("# ")

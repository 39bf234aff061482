"""Prints text literally, so that users' text cannot act as markup, emoji codes or escape sequences."""

import re

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, force_jupyter=False)


def plain(text: str, style: str = "") -> Text:
    """Replace the control characters of a text, which could drive the terminal."""
    return Text(_CONTROL.sub("\ufffd", text), style)


def one_line(text: str, style: str = "") -> Text:
    """Put the start of a text on one line, for a cell of a table."""
    return plain(" ".join(text[:500].split()), style)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    # The terminal wraps the line itself, so that a path or a command in it can be copied whole.
    console(stderr=stderr).print(plain(text, style), soft_wrap=True)

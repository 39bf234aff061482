"""Printing in which users' text stays text: no markup, no emoji codes and no escape sequences."""

import re
import shlex
from contextvars import ContextVar
from pathlib import Path

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


named_folder = ContextVar[Path | None]("named_folder", default=None)  # by `-C`


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, force_jupyter=False)


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("\ufffd", text), style)


def one_line(text: str, style: str = "") -> Text:
    return plain(" ".join(text[:500].split()), style)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    # The terminal wraps the line itself, so that a path or a command in it can be copied whole.
    console(stderr=stderr).print(plain(text, style), soft_wrap=True)


def say_next(step: str) -> None:
    """Its commands can be copied and run where the user stands."""
    if folder := named_folder.get():
        step = re.sub(r"`alloop (?!-C|studio)", lambda _: f"`alloop -C {shlex.quote(str(folder))} ", step)
    say()
    say(f"Next: {step}", "green")

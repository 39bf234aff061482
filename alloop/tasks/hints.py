"""Turns class names into hints, which are extra training examples whose text is the class's name.

A hint lets a model predict a class before any item has been labelled with it.
"""

from collections.abc import Mapping

import regex


def name_hints(classes: Mapping[str, str]) -> dict[str, str]:
    """Return the hint for each class, by its id. A class whose name is only a code has no hint."""
    return {value: words for value, name in classes.items() if (words := _as_words(name))}


def spaced(name: str) -> str:
    """Split a name such as `card_arrival` or `cardArrival` into words."""
    return regex.sub(r"[_./\-]+|(?<=\p{Ll})(?=\p{Lu})", " ", name).strip()


def _as_words(name: str) -> str:
    """Return a name as words, or "" for a code such as `3` or `B`."""
    words = spaced(name)
    return words if regex.search(r"\p{L}{2}|\p{Han}", words) else ""

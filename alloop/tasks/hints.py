"""A class's name is one more example of it, and the only one until a label comes."""

from collections.abc import Mapping

import regex


def name_hints(classes: Mapping[str, str]) -> dict[str, str]:
    """A text for each class whose name says anything, by the class's id."""
    return {value: words for value, name in classes.items() if (words := _as_words(name))}


def spaced(name: str) -> str:
    """`card_arrival` or `cardArrival` as words."""
    return regex.sub(r"[_./\-]+|(?<=\p{Ll})(?=\p{Lu})", " ", name).strip()


def _as_words(name: str) -> str:
    """A code such as `3` or `B` says nothing, and gives none."""
    words = spaced(name)
    return words if regex.search(r"\p{L}{2}|\p{Han}", words) else ""

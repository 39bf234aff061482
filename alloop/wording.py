"""Small helpers for writing messages, and for comparing the names that people type."""

import difflib
import unicodedata
from collections.abc import Iterable

from alloop.nouns import worded

# The scripts that are written without spaces between words, for a character class of `regex`.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Write a number with its noun, as in `1 item` and `5,000 items`. A task may have its own noun."""
    return worded(f"{number:,} {noun if number == 1 else plural or noun + 's'}")


def percent(share: float) -> str:
    """Write a share as a percentage with as many digits as it was given, as in `95%` and `99.5%`."""
    return f"{100 * share:.6g}%"


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few names, and say how many more there are."""
    every = [repr(name) for name in names]
    more = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return ", ".join(every[:limit]) + more


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice that is most like a mistyped name."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    return by_folded[matches[0]] if matches else None


def tidied(text: str) -> str:
    """Normalise the spacing and the Unicode form of accents, which vary when people type."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(name: str) -> str:
    """Normalise a typed name for comparison, ignoring its case as well as its spacing."""
    return tidied(name).casefold()


def metric_name(name: str) -> str:
    return name.replace("_", " ").replace("f1", "F1")


def gist(error: object) -> str:
    """Return the first line of an error's message, without its full stop."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def duration(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds >= 5400 else ("min", 60) if seconds >= 90 else ("s", 1)
    return f"{seconds / size:.1f} {unit}"

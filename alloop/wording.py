"""Small pieces of English shared by notes and errors."""

import difflib
import unicodedata
from collections.abc import Iterable

# The scripts that are written without spaces between words, for a character class of `regex`.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 item`, `5,000 items`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """`95%`, `99.5%`: as exact as it was given."""
    return f"{100 * share:.6g}%"


def listing(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, quoted, and how many more there are."""
    every = [repr(name) for name in names]
    more = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return ", ".join(every[:limit]) + more


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """The choice most like a mistyped name."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    return by_folded[matches[0]] if matches else None


def tidied(text: str) -> str:
    """Without the spacing, and the ways to write an accent, that people vary when they type."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(name: str) -> str:
    return tidied(name).casefold()


def metric_name(name: str) -> str:
    return name.replace("_", " ").replace("f1", "F1")


def gist(error: object) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def duration(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds >= 5400 else ("min", 60) if seconds >= 90 else ("s", 1)
    return f"{seconds / size:.1f} {unit}"

"""Splits a text into tokens, and joins tokens into a text. Neither depends on where the entities are."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

import regex

from alloop.files.offsets import Span, trimmed, without_overlaps
from alloop.wording import UNSPACED

Named = tuple[int, int, str]  # an entity's start, end and class

# The scripts without spaces, with their punctuation and full-width forms, which Unicode assigns to no script.
_UNSPACED = rf"{UNSPACED}\u3001-\u303f\u30fb\u30fc\uff01-\uffef"
# Korean has spaces, but its particles are attached to names, so it is tagged by the syllable too.
_LETTER = rf"[^\W{_UNSPACED}\p{{Hangul}}]"
_TOKEN = regex.compile(
    rf"""
    https?://[!-~]*[A-Za-z0-9/]
    | (?:[\p{{Lu}}\p{{Ll}}]\.){{2,}}(?!{_LETTER})  # an abbreviation, such as U.S.
    | (?i:['’](?:s|t|d|m|re|ve|ll))(?!{_LETTER})
    | (?:(?<!\w)@)?{_LETTER}+(?:(?<=[0-9])[.,:](?=[0-9]){_LETTER}+)*
    | (?=[^\s\ufeff])\X  # a byte-order mark would be lost at the start of a line
    """,
    regex.VERBOSE,
)
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]")
_IS_LETTER = regex.compile(_LETTER)
_ONE_CHARACTER = regex.compile(r"\X")
_KOREAN = regex.compile(r"\p{Hangul}+")
FEWEST_SYLLABLES = 4  # from this length, a Korean sentence of one-syllable tokens was split by syllable


def token_spans(text: str) -> list[Span]:
    """Return the spans of the words, the punctuation marks, and each character of a script without spaces."""
    return [match.span() for match in _TOKEN.finditer(text)]


def on_tokens(entities: Sequence[Named], tokens: Sequence[Span]) -> list[Named]:
    """Return the entities as tags can express them: widened to whole tokens, and without overlaps."""
    starts, ends, widened = [start for start, _ in tokens], [end for _, end in tokens], []
    for start, end, name in without_overlaps(entities):
        first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
        if first <= last:
            widened.append((starts[first], ends[last], name))
    return without_overlaps(widened)


def within_words(entities: Sequence[Named], text: str) -> int:
    """Count the entities that begin or end inside a token, and so grow when they are written as tags."""
    edges = {edge for token in token_spans(text) for edge in token}
    return sum(not {*trimmed((start, end), text)} <= edges for start, end, _ in without_overlaps(entities))


def shows(tagged: Sequence[Named], entities: Sequence[Named], text: str) -> bool:
    """Return whether the `tagged` entities, which were read from tags, are the same as `entities`.

    The tags may be on alloop's own tokens, or on finer ones.
    """
    exact = {(*trimmed((start, end), text), name) for start, end, name in without_overlaps(entities)}
    return {*tagged} == exact or {*tagged} == {*on_tokens(entities, token_spans(text))}


def texts_of(sentences: Sequence[Sequence[str]]) -> list[str]:
    """Join each sentence's tokens into a text, with spaces between them except in scripts that have none."""
    unspaced = [*map(_is_unspaced, sentences)]
    # In a file of Chinese characters, a sentence may have only digits, such as `2 0 0 8`.
    by_character = 2 * sum(unspaced) > len(sentences)
    return [
        _joined(tokens, is_unspaced or (by_character and all(map(_ONE_CHARACTER.fullmatch, tokens))))
        for tokens, is_unspaced in zip(sentences, unspaced, strict=True)
    ]


def _is_unspaced(tokens: Sequence[str]) -> bool:
    """Return whether a sentence is mostly in a script without spaces, or is Korean split into syllables."""
    if (text := " ".join(tokens)).isascii():
        return False
    if korean := _KOREAN.findall(text):
        return len(korean) >= FEWEST_SYLLABLES and max(map(len, korean)) == 1
    words = sum(len(token) > 1 and bool(_IS_LETTER.match(token)) for token in tokens)
    return len(_IS_UNSPACED.findall(text)) > words


def _joined(tokens: Sequence[str], unspaced: bool) -> str:
    if not (unspaced or " " in tokens or _IS_UNSPACED.search(text := " ".join(tokens))):
        return text
    pieces = [token for token in tokens if token]
    gaps = (" " * _has_space(before, after, unspaced) for before, after in pairwise(pieces))
    return "".join(pieces[:1] + [gap + token for gap, token in zip(gaps, pieces[1:], strict=True)])


def _has_space(before: str, after: str, unspaced: bool) -> bool:
    if " " in (before, after):
        return False
    if not unspaced:
        return not (_IS_UNSPACED.match(before[-1]) and _IS_UNSPACED.match(after))
    # Two foreign words stay apart, while the single letters or digits of one word are joined.
    are_words = bool(_IS_LETTER.match(before[-1]) and _IS_LETTER.match(after))
    return are_words and not (_ONE_CHARACTER.fullmatch(before) and _ONE_CHARACTER.fullmatch(after))

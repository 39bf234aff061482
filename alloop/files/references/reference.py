"""A paper's record, with its fields normalised so that two databases' records can be compared."""

import html
import json
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

import regex

FEWEST_WORDS = 6  # that a title needs to identify a paper by itself

_DOI = re.compile(r"10\.\d[\d.]*/\S+")
_MARKUP = re.compile(r"</?[a-zA-Z][\w:]*(\s[^<>]*=[^<>]*)?/?>")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_ASCII_WORD = re.compile(r"[a-z]+|[0-9]+")
# In scripts that have no spaces, each character counts as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}]+|\p{N}+")
_GREEK = {code: unicodedata.name(chr(code)).split()[-1].lower() for code in range(ord("α"), ord("ω") + 1)}
# Databases end a title with its language, its kind or its translation: `[German]`, `[Review] [45 refs]`.
_REMARKS = re.compile(r"(?<=[^\s\[])[.;]?(\s+\[[^\[\]]*\]\.?)+$")
_NUMBER = re.compile(r"\d+")
_STOCK_WORDS = frozenset(
    """a an and by for from in of on s the this to with abstracts annual article author authors chair
    chairs comment comments commentary conference correction editor editorial editors erratum general guest
    introduction issue letter letters meeting message note preface proceedings program reply response
    section special welcome workshop""".split()  # noqa: SIM905
)
_NO_NAMES = {"and", "et", "al", "anon", "anonymous", "no", "author", "authors", "name", "available", "listed"}


@dataclass(frozen=True)
class Reference:
    title: str
    abstract: str
    doi: str = ""
    authors: str = ""
    year: str = ""
    volume: str = ""
    pages: str = ""
    record: str = ""  # all of its RIS fields, as JSON

    @cached_property
    def bare_doi(self) -> str:
        """The DOI in lower case, and without a prefix such as `https://doi.org/`."""
        return found[0].rstrip(".,;").lower() if (found := _DOI.search(unquote(self.doi))) else ""

    @cached_property
    def title_words(self) -> list[str]:
        return words(_REMARKS.sub("", self.title) if "[" in self.title else self.title)

    @cached_property
    def title_letters(self) -> str:
        """The title's words without spaces, since databases differ on `e-mail`, `e mail` and `email`."""
        return "".join(self.title_words)

    @cached_property
    def has_long_title(self) -> bool:
        """Whether the title can identify a paper, as `Reply to the letter to the editor` cannot."""
        is_long = (
            len(self.title_words) >= FEWEST_WORDS and len(self.title_letters.encode()) >= 4 * FEWEST_WORDS
        )
        return is_long and sum(word not in _STOCK_WORDS for word in self.title_words) >= FEWEST_WORDS // 2

    @cached_property
    def surnames(self) -> set[str]:
        """The authors' names without initials. Given names may be included, since either can come first."""
        names = self.authors if self.authors.isupper() else re.sub(r"\b[A-Z]{1,3}\b", " ", self.authors)
        return {name for name in words(names) if len(name) > 1 and not name.isdigit()} - _NO_NAMES

    @cached_property
    def numbers(self) -> tuple[int | None, int | None, int | None]:
        """The year, the volume and the first page."""
        volume, pages = self.volume or " ".join(self.tagged("VL")), self.pages or " ".join(self.tagged("SP"))
        year = re.search(r"(?<!\d)\d{4}(?!\d)", self.year)
        return int(year[0]) if year else None, _first_number(volume), _first_number(pages)

    def tagged(self, tag: str) -> list[str]:
        """Return the values that the RIS record has for a tag."""
        if f'"{tag}"' in self.record:
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                return [*map(str, json.loads(self.record)[tag])]
        return []

    @property
    def citation(self) -> str:
        """The details that distinguish this paper from others with the same title."""
        _, volume, page = self.numbers
        place = ":".join(str(number) for number in (volume, page) if number is not None)
        return self.doi or " ".join(filter(None, [self.authors, self.year, place]))

    @property
    def fullness(self) -> tuple[bool, bool, bool, int]:
        """A sort key for how complete the record is.

        A truncated abstract counts for less than a whole one.
        """
        is_whole = bool(self.abstract) and not self.abstract.endswith(("…", "..."))
        return is_whole, bool(self.abstract), bool(self.bare_doi), len(self.abstract) + len(self.record) // 20


def text_of(reference: Reference) -> str:
    """Return a paper's text, which is its title and abstract.

    A short title with no abstract gets the DOI, or the authors and year. Otherwise all the papers that are
    called "Editorial" would be one item.
    """
    rest = reference.abstract
    if not rest and len(reference.title.split()) < FEWEST_WORDS:
        rest = reference.doi or f"{reference.authors} {reference.year}".strip()
    return "\n\n".join(filter(None, [reference.title, rest]))


def words(text: str) -> list[str]:
    """Split a text into words without case, accents, punctuation or markup. Greek letters are spelled out."""
    text = html.unescape(text) if "&" in text else text
    text = (_MARKUP.sub("", text) if "<" in text else text).replace("&", " and ")
    if not text.isascii():
        text = unicodedata.normalize("NFKD", re.sub("[®™]", "", text)).casefold()
        text = re.sub("[α-ω]", lambda letter: _GREEK[ord(letter[0])], _ACCENTS.sub("", text))
        text = re.sub("[©±×°–—‐‑−‘’“”…≤≥·]", " ", text)  # so that most texts take the quicker pattern
    found: list[str] = _ASCII_WORD.findall(text.lower()) if text.isascii() else _WORD.findall(text)
    return found


def _first_number(text: str) -> int | None:
    return int(found[0][:12]) if (found := _NUMBER.search(text)) else None

"""Decides which records are the same paper.

A false merge hides a paper from the review, while a missed merge only makes someone read a paper twice. So
records are merged only on good evidence, and never where one of their fields contradicts it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, product

from alloop.files.references.reference import Reference, words
from alloop.wording import fold

NEIGHBOURS = 8  # how many others a record is compared with in each of its blocks
TITLE_END = 24  # letters at the start or the end of a title that make a blocking key
# Thresholds for the share of the shorter abstract's word bigrams that the other abstract has too.
ALIKE, NEARLY_EQUAL, EQUAL = 0.5, 0.8, 0.95
DISTINCTIVE_WORDS = 9  # the length at which an equal title and year are enough, without a common author

_NUMERAL = re.compile(r"\d+|[ivx]{1,4}|[b-h]|one|two|three|four|five|first|second|third")


def blocks_of(reference: Reference) -> Iterator[tuple[str, str]]:
    """Yield a record's blocking keys. Only records that share a key are compared, which saves time."""
    letters = reference.title_letters
    if reference.bare_doi:
        yield "doi", reference.bare_doi
    yield "start", letters[:TITLE_END] or reference.abstract[:TITLE_END]
    if len(letters) > TITLE_END:
        yield "end", letters[-TITLE_END:]


def same_papers(references: Sequence[Reference]) -> list[list[int]]:
    """Group the records by paper, and return the sorted positions of each paper's records."""
    blocks: dict[tuple[str, str], list[int]] = defaultdict(list)
    for position, reference in enumerate(references):
        for block in blocks_of(reference):
            blocks[block].append(position)
    papers = [[position] for position in range(len(references))]

    def join(one: int, other: int) -> None:
        if papers[one] is papers[other] or not is_same(references[one], references[other]):
            return
        small, large = sorted([papers[one], papers[other]], key=len)
        # A record with few fields can resemble two different papers, and must not join them.
        pairs = (pair for pair in product(small[:NEIGHBOURS], large[:NEIGHBOURS]) if {*pair} != {one, other})
        if not any(is_same(references[first], references[second]) is False for first, second in pairs):
            large += small
            for position in small:
                papers[position] = large

    def sort_key(position: int) -> tuple[str, ...]:
        each = references[position]
        author, opening = each.authors[:4].lower(), each.abstract[:40]
        return each.title_letters, author, str(each.numbers), opening, each.bare_doi

    def distance(pair: tuple[int, int]) -> int:
        one, other = references[pair[0]], references[pair[1]]
        return 0 if one.bare_doi and other.bare_doi else 1 + sum(gap != 0 for gap in _gaps(one, other))

    pairs: dict[tuple[int, int], None] = {}
    for sharing in blocks.values():
        # In a large block, such as that of every "Editorial", sorting puts a paper's records side by side.
        members = sorted(sharing, key=sort_key) if len(sharing) > NEIGHBOURS else sharing
        for index, one in enumerate(members):
            for other in reversed(members[max(0, index - NEIGHBOURS) : index]):
                pairs[min(one, other), max(one, other)] = None
    # The closest pairs come first, so that a record that resembles two papers joins the nearer one.
    for pair in sorted(pairs, key=distance):
        join(*pair)
    return [sorted(paper) for position, paper in enumerate(papers) if paper[0] == position]


def is_same(one: Reference, other: Reference) -> bool | None:
    """Return whether two records are the same paper, or None if there is too little evidence either way."""
    if one.bare_doi and other.bare_doi:
        return one.bare_doi == other.bare_doi and _is_same_under_one_doi(one, other)
    equal = one.title_letters == other.title_letters
    if equal and _fields(one) == _fields(other):
        return True
    if not one.title_letters or not (equal or _titles_alike(one, other)):
        return None
    (years, volumes, pages), authors = _gaps(one, other), _share_authors(one, other)
    if (years or 0) > 1 or volumes or authors is False:
        return False
    same_page = volumes == 0 and pages == 0
    if one.abstract and other.abstract:
        if equal and one.has_long_title:
            return same_page or _overlap(one, other) >= ALIKE
        # Notices and companion papers are written from a template, so here the abstracts must be closer.
        return not pages and _overlap(one, other) >= (NEARLY_EQUAL if authors else EQUAL)
    if volumes == 0 and pages:
        return False
    if authors and same_page and (equal or _titles_alike(one, other, cut=False)):
        return True
    distinctive = len(one.title_words) >= DISTINCTIVE_WORDS and years == 0
    return (equal and one.has_long_title and (bool(authors) or distinctive)) or None


def _is_same_under_one_doi(one: Reference, other: Reference) -> bool | None:
    """Compare two records with the same DOI, which a book's chapters or a meeting's abstracts often share."""
    equal = one.title_letters == other.title_letters
    if equal and one.has_long_title:
        return True
    authors, both_abstracts = _share_authors(one, other), bool(one.abstract and other.abstract)
    if authors is False or (both_abstracts and _overlap(one, other) < ALIKE):
        return False
    short, long = sorted([one, other], key=lambda each: len(each.title_letters))
    if equal or not short.title_letters or _titles_alike(one, other):
        return True
    is_part = short.title_letters in long.title_letters and not _is_numbered_sequel(short, long)
    if is_part and (short.has_long_title or both_abstracts):
        return True
    pages = _gaps(one, other)[2]
    is_main_title = "".join(words(long.title.partition(":")[0])) == short.title_letters
    if authors and not pages and is_main_title and len(short.title_words) > 2:
        return True
    # A title may be translated, or cut to a few words. Page 1 may be that of the whole book.
    if authors and pages == 0 and one.numbers[2] != 1:
        return is_part or (both_abstracts and _overlap(one, other) >= EQUAL)
    return None if is_part else False


def _titles_alike(one: Reference, other: Reference, *, cut: bool = True) -> bool:
    """Return whether two titles differ only in spelling.

    With `cut`, one may also lack the other's subtitle.
    """
    short, long = (one, other) if len(one.title_letters) <= len(other.title_letters) else (other, one)
    if not short.has_long_title:
        return False
    if long.title_letters.startswith(short.title_letters):
        return cut and not _is_numbered_sequel(short, long)
    if (
        len(long.title_letters) - len(short.title_letters) > 8
        or len({*one.title_words} ^ {*other.title_words}) > 6
    ):
        return False
    matcher = SequenceMatcher(None, one.title_words, other.title_words, autojunk=False)
    return all(
        _is_respelled(one.title_words[start:end], other.title_words[other_start:other_end])
        for change, start, end, other_start, other_end in matcher.get_opcodes()
        if change != "equal"
    )


def _is_numbered_sequel(short: Reference, long: Reference) -> bool:
    """Return whether the longer title goes on with a number, as `Slugs in the garden, part II` does."""
    rest = long.title_words[len(short.title_words) - 1 :][:3]
    if not long.title_letters.startswith(short.title_letters) or not rest:
        return False
    rest = rest[1:] if rest[0] == short.title_words[-1] else rest
    return bool(rest) and (rest[0] == "part" or bool(_NUMERAL.fullmatch(rest[0])))


def _is_respelled(one: list[str], other: list[str]) -> bool:
    """Return whether two runs of words differ only in an article or in one letter.

    `randomised` and `randomized` do, while `male` and `female` do not.
    """
    first, second = (
        "".join(word for word in each if word not in ("a", "an", "the")) for each in (one, other)
    )
    if first == second:
        return True
    if any(map(_NUMERAL.fullmatch, one + other)) or min(len(first), len(second)) < 5:
        return False
    kept = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    return max(len(first), len(second)) - kept <= 1


def _fields(reference: Reference) -> tuple[object, ...]:
    title = fold(reference.title).rstrip(".")
    return title, reference.abstract, reference.bare_doi, reference.authors, reference.numbers


def _gaps(one: Reference, other: Reference) -> list[int | None]:
    """Return the differences in year, volume and first page, with None where a record lacks the number."""
    pairs = zip(one.numbers, other.numbers, strict=True)
    return [None if first is None or second is None else abs(first - second) for first, second in pairs]


def _share_authors(one: Reference, other: Reference) -> bool | None:
    return bool(one.surnames & other.surnames) if one.surnames and other.surnames else None


def _overlap(one: Reference, other: Reference) -> float:
    """Return the share of the shorter abstract's word bigrams that the other abstract has too.

    Headings, a copyright line or a truncated ending all leave this share high.
    """
    if one.abstract == other.abstract:
        return 1.0
    first, second = (set(pairwise(words(each.abstract))) for each in (one, other))
    return len(first & second) / max(1, min(len(first), len(second)))

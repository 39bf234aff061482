"""Converts between entities and tags.

A tag can be a class with a letter before or after it, a letter alone, or a class alone.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from alloop.files.entities.tokens import Named, on_tokens, token_spans

OUTSIDE = ("O", "o")
FEWEST_OUTSIDE = 0.1  # the share of tokens that must be O, where the tags are bare classes
UNNAMED = "entity"  # the class in a corpus that has only one, and tags B and I

# The letters that open and close an entity in BIO, IOB1, BIOES, BILOU, BMES and BMEWO.
_OPENING, _CLOSING = "BSUW", "ELSUW"
_LETTER = "[BIMESLUW]"
_BEFORE = re.compile(rf"(?P<letter>{_LETTER})[-_](?P<name>.+)")
_SCHEMES = [
    _BEFORE,
    re.compile(rf"(?P<name>.+)[-_](?P<letter>{_LETTER})"),
    re.compile(r"(?P<letter>[bimeslu])[-_](?P<name>.+)"),
    re.compile(rf"(?P<letter>{_LETTER})(?P<name>)"),
]
_BLANKS = ("0", "-", "_")  # which some corpora write for O
_CLASS = re.compile(r"[^\W\d].*")


class Tag(NamedTuple):
    letter: str
    name: str


Meanings = Mapping[str, Tag | None]  # None for a token outside the entities


def is_tag(field: str) -> bool:
    """Return whether a field is unmistakably a tag, such as `O` or `B-PLACE`."""
    return field == "O" or bool(_BEFORE.fullmatch(field))


def meanings_of(tags: Iterable[str]) -> Meanings:
    """Return what each tag of a column means. A tag that does not fit the column's scheme is left out."""
    counts = Counter(tags)
    outside: dict[str, Tag | None] = {tag: None for tag in counts if tag in OUTSIDE}
    inside = {tag: number for tag, number in counts.items() if tag not in (*OUTSIDE, *_BLANKS)}
    for scheme in _SCHEMES:
        found = {tag: match for tag in inside if (match := scheme.fullmatch(tag))}
        if 2 * sum(map(inside.__getitem__, found)) >= sum(inside.values()) > 0:
            marks = {tag: Tag(m["letter"].upper(), m["name"] or UNNAMED) for tag, m in found.items()}
            return outside | dict.fromkeys(counts.keys() & _BLANKS) | marks
    # Unless many tokens are O, bare names are more likely to be parts of speech, or words.
    has_outside = sum(map(counts.__getitem__, outside)) >= FEWEST_OUTSIDE * counts.total()
    names = [tag for tag in inside if has_outside and _CLASS.fullmatch(tag) and not is_tag(tag)]
    return outside | {tag: Tag("", tag) for tag in names}


def entities_in(tags: Sequence[str], meanings: Meanings) -> Iterator[Named]:
    """Yield each entity's first token, the token after its last, and its class."""
    first, open_class = 0, None
    for place, tag in enumerate([*map(meanings.__getitem__, tags), None]):
        if open_class is not None and (not tag or tag.name != open_class or tag.letter in [*_OPENING]):
            yield first, place, open_class
            open_class = None
        if tag and open_class is None:
            first, open_class = place, tag.name
        if tag and tag.letter in [*_CLOSING]:
            yield first, place + 1, tag.name
            open_class = None


def tagged(text: str, entities: Sequence[Named]) -> tuple[list[str], list[str]]:
    """Return a text's tokens and their BIO tags."""
    tokens = token_spans(text)
    starts, ends = ({token[edge]: place for place, token in enumerate(tokens)} for edge in (0, 1))
    tags = ["O"] * len(tokens)
    for start, end, name in on_tokens(entities, tokens):
        first, last = starts[start], ends[end]
        tags[first : last + 1] = [f"B-{name}"] + [f"I-{name}"] * (last - first)
    return [text[start:end] for start, end in tokens], tags


def underscored(name: str) -> str:
    """Replace the spaces in a class's name, since readers of CoNLL split a line at any space."""
    return name.replace(" ", "_")

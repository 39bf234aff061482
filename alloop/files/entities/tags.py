"""The ways that tags mark entities: a letter before or after the class, a letter alone, or a class alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from alloop.files.entities.tokens import Named, on_tokens, token_spans

OUTSIDE = ("O", "o")
FEWEST_OUTSIDE = 0.1  # of the tokens, where tags are bare classes
UNNAMED = "entity"  # the class in a corpus that has only one, and tags B and I

# BIO, IOB1, BIOES, BILOU, BMES and BMEWO, by what each letter does.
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
    """Whether it could hardly be anything else."""
    return field == "O" or bool(_BEFORE.fullmatch(field))


def meanings_of(tags: Iterable[str]) -> Meanings:
    """What each tag of a column means. One that fits the others' scheme badly is left out."""
    counts = Counter(tags)
    outside: dict[str, Tag | None] = {tag: None for tag in counts if tag in OUTSIDE}
    inside = {tag: number for tag, number in counts.items() if tag not in (*OUTSIDE, *_BLANKS)}
    for scheme in _SCHEMES:
        found = {tag: match for tag in inside if (match := scheme.fullmatch(tag))}
        if 2 * sum(map(inside.__getitem__, found)) >= sum(inside.values()) > 0:
            marks = {tag: Tag(m["letter"].upper(), m["name"] or UNNAMED) for tag, m in found.items()}
            return outside | dict.fromkeys(counts.keys() & _BLANKS) | marks
    # Without many an O, bare names are more likely parts of speech, or words.
    has_outside = sum(map(counts.__getitem__, outside)) >= FEWEST_OUTSIDE * counts.total()
    names = [tag for tag in inside if has_outside and _CLASS.fullmatch(tag) and not is_tag(tag)]
    return outside | {tag: Tag("", tag) for tag in names}


def entities_in(tags: Sequence[str], meanings: Meanings) -> Iterator[Named]:
    """Each one's first token, the token after its last, and its class."""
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
    """Tokens and BIO tags."""
    tokens = token_spans(text)
    starts, ends = ({token[edge]: place for place, token in enumerate(tokens)} for edge in (0, 1))
    tags = ["O"] * len(tokens)
    for start, end, name in on_tokens(entities, tokens):
        first, last = starts[start], ends[end]
        tags[first : last + 1] = [f"B-{name}"] + [f"I-{name}"] * (last - first)
    return [text[start:end] for start, end in tokens], tags


def underscored(name: str) -> str:
    """Readers split a line at any space, so a class's name has none there."""
    return name.replace(" ", "_")

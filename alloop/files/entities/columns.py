"""Finds the token and its tags among the fields of a corpus's lines, which have no header to name them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import regex

from alloop.errors import AlloopError
from alloop.files.entities.tags import is_tag, meanings_of
from alloop.notes.files import FileNote
from alloop.wording import UNSPACED

FEWEST_LINES = 0.05  # the share of lines that must have a number of fields for it not to be a mistake
MOSTLY = 0.9
MOSTLY_NUMBERS = 0.75

# The phrases of CoNLL's chunks in English and German, and the clauses of LST20.
_CHUNKS = {"NP", "VP", "PP", "AP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_CHUNKS |= {"NC", "VC", "PC", "CLS"}
_NUMBER = re.compile(r"\d+(?:[-.]\d+)?")
_JOINED_WORDS = re.compile(r"\d+-\d+")  # CoNLL-U has `3-4 zum` above `3 zu` and `4 dem`
_BRACKETED = re.compile(r"\(([A-Z_]+)(?:\*|\*?(\)))|\*(\))?")  # OntoNotes: `(PERSON*`, `*`, `*)` or `(GPE)`
ONTONOTES_TOKEN, ONTONOTES_ENTITY = 3, 10
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*:(?=.)")
_WITH_POSITION = regex.compile(r"(\X+?)\d+")
_IS_UNSPACED = regex.compile(rf"[{UNSPACED}]")


class Line(NamedTuple):
    number: int
    fields: list[str]
    tabbed: bool  # whether tabs separate the fields, in which case a token may contain spaces


Sentence = list[Line]


def tokens_and_tags(path: Path, sentences: list[Sentence]) -> list[Sentence]:
    """Reduce each line to its token and its tag in each column of entities.

    The lines of an untagged sentence keep only the token.
    """
    if _is_ontonotes([*chain(*sentences)]):
        return [*map(_from_brackets, sentences)]
    with_tags = [sentence for sentence in sentences if any(len(line.fields) > 1 for line in sentence)]
    lines = [*chain(*with_tags)]
    for line in (line for line in lines if len(line.fields) < 2):
        raise AlloopError(
            f"{path}, line {line.number} needs a token and then its tag, such as `Paris B-PLACE`."
        )
    if not lines:
        return sentences
    if strays := [each for each in sentences if len(each) == 1 == len(each[0].fields)]:
        FileNote.STRAY_LINES.tell(n=len(strays), path=path, line=strays[0][0].number)
        sentences = [each for each in sentences if len(each) > 1 or len(each[0].fields) > 1]
    width, widths = _width(lines), Counter(len(line.fields) for line in lines)
    layers = tag_columns(lines) or [-1]
    if _has_tags_first(lines):
        return tokens_and_tags(path, [[_tag_last(line) for line in each] for each in sentences])
    if width + layers[0] > 1 and len(lines) == sum(map(len, sentences)):
        with_tags = sentences = _split_by_name(sentences)
    place = _token_column(with_tags, max(1, width + layers[0]))

    def read(line: Line) -> Line:
        is_indented = line.fields[0] == " " and len(line.fields) > width
        fields = line.fields[is_indented:]
        if len(fields) == 1:
            return line
        further = fields[place + 1 : place + 1 + len(fields) - width]
        has_stray_tab = further and line.tabbed and widths[len(fields)] < max(2, FEWEST_LINES * len(lines))
        if len(fields) + layers[0] <= place or any(map(is_tag, further)) or has_stray_tab:
            raise AlloopError(
                f"{path}, line {line.number} has {len(fields)} fields, where the others have {width}. Give "
                "every token as many tags, with O for none, and put tabs only between the fields."
            )
        token = " ".join([fields[place], *([] if line.tabbed else further)])
        return line._replace(fields=[token, *(fields[layer] for layer in layers)])

    def is_word(line: Line) -> bool:
        return not (place and _JOINED_WORDS.fullmatch(line.fields[0]) and line.fields[layers[0]] == "_")

    return _bare_tokens(path, [[*map(read, filter(is_word, each))] for each in sentences])


def _width(lines: Sequence[Line]) -> int:
    """Return the smallest number of fields that is common in the file."""
    widths = Counter(len(line.fields) for line in lines)
    usual = (width for width, number in widths.items() if number >= max(2, FEWEST_LINES * len(lines)))
    return min(usual, default=min(widths))


def tag_columns(lines: Sequence[Line]) -> list[int]:
    """Return the columns that hold entity tags.

    They are counted from the end, since a token may have spaces.
    """
    found, chunks, width = list[int](), list[int](), _width(lines)
    for place in range(1 - width, 0):
        tags = Counter(line.fields[place] for line in lines if len(line.fields) >= width)
        meanings = meanings_of(tags.elements())
        marks = [tag for tag in meanings.values() if tag]
        if sum(tags[tag] for tag in meanings) < MOSTLY * tags.total():
            continue
        if marks and all(tag.name in _CHUNKS for tag in marks):
            chunks.append(place)
        # A class with no prefix such as `B-` could also be a part of speech, or a word.
        elif any(map(is_tag, tags.keys() - {"O"})) or (place == -1 and (marks or not found)):
            found.append(place)
    return found or chunks[-1:]


def _has_tags_first(lines: Sequence[Line]) -> bool:
    """Return whether each line has its tag before its token, as in the MIT corpora."""
    first, last = ([line.fields[place] for line in lines] for place in (0, -1))
    return all(map(is_tag, first)) and 2 * sum(map(is_tag, last)) < len(lines)


def _tag_last(line: Line) -> Line:
    return line._replace(fields=[*line.fields[1:], line.fields[0]])


def _split_by_name(sentences: list[Sentence]) -> list[Sentence]:
    """Split the sentences where the first field changes, if that field names each line's sentence.

    Such a file needs no empty lines. The name may be blank on all but the first line of a sentence.
    """
    named: list[Sentence] = []
    for sentence in sentences:
        name = None
        for line in sentence:
            if name is None or line.fields[0] not in (name, " "):
                name = line.fields[0]
                named.append([])
            named[-1].append(line._replace(fields=[name, *line.fields[1:]]))
    # If the first field were the token, it would change on nearly every line.
    return named if 2 * len(named) < sum(map(len, sentences)) else sentences


def _token_column(sentences: list[Sentence], before_tags: int) -> int:
    """Return the first column that holds neither the tokens' numbers nor a name for the whole sentence."""
    for place in range(before_tags):
        cells = [[line.fields[place] for line in each if len(line.fields) > place] for each in sentences]
        is_name = any(len(each) > 1 for each in cells) and all(len(set(each)) == 1 for each in cells)
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in chain(*cells))
        if not is_name and numbers < MOSTLY_NUMBERS * sum(map(len, cells)):
            return place
    return 0


def _is_ontonotes(lines: Sequence[Line]) -> bool:
    return bool(lines) and all(
        len(line.fields) > ONTONOTES_ENTITY + 1 and _BRACKETED.fullmatch(line.fields[ONTONOTES_ENTITY])
        for line in lines
    )


def _from_brackets(sentence: Sentence) -> Sentence:
    """Convert OntoNotes' bracketed entities to BIO tags."""
    lines, inside = [], "O"
    for line in sentence:
        cell = line.fields[ONTONOTES_ENTITY]
        name = cell.strip("(*)")
        lines.append(line._replace(fields=[line.fields[ONTONOTES_TOKEN], f"B-{name}" if name else inside]))
        inside = "O" if cell.endswith(")") else f"I-{name}" if name else inside
    return lines


def _bare_tokens(path: Path, sentences: list[Sentence]) -> list[Sentence]:
    """Remove what some corpora attach to every token.

    WikiANN writes its language before each token. Weibo writes a character's position in its word after it.
    """
    tokens = [line.fields[0] for line in chain(*sentences)]
    language = _LANGUAGE.match(tokens[0]) if len(set(tokens)) > 1 else None
    if language and all(token.startswith(language[0]) for token in tokens):
        FileNote.LANGUAGE_PREFIX.tell(prefix=language[0], path=path)
        bare = {token: token.removeprefix(language[0]) for token in tokens}
    elif all(map(_WITH_POSITION.fullmatch, tokens)) and any(map(_IS_UNSPACED.match, tokens)):
        FileNote.POSITION_SUFFIX.tell(path=path)
        bare = {token: _WITH_POSITION.sub(r"\1", token, 1) for token in tokens}
    else:
        return sentences
    return [
        [line._replace(fields=[bare[line.fields[0]], *line.fields[1:]]) for line in each]
        for each in sentences
    ]


def look_tagged(sentences: list[Sentence]) -> bool:
    """Return whether these lines are clearly tokens and tags, for a file whose name does not say so."""
    every = [*chain(*sentences)]
    lines = [line for line in every if len(line.fields) > 1]
    if not lines or len(lines) < MOSTLY * len(every):
        return False
    if _is_ontonotes(every):
        return True
    columns = [0] if _has_tags_first(lines) else tag_columns(lines)
    tags = [line.fields[columns[0]] for line in lines if len(line.fields) > -columns[0]] if columns else []
    meanings = meanings_of(tags)
    # A first line with no tag is a table's header, unless it stands above runs of single words.
    unspaced = sum(" " not in "".join(line.fields) for line in lines)
    are_words = len(sentences) > 1 and unspaced >= MOSTLY * len(lines)
    if not tags or not (tags[0] in meanings or are_words):
        return False
    if any(map(is_tag, set(tags) - {"O"})):
        return None in meanings.values()
    # Other tags could be a table's classes, but a table has no empty lines between runs of single words.
    outside = sum(tag in meanings and meanings[tag] is None for tag in tags)
    return tags[0] in meanings and 1 < len(sentences) <= len(lines) / 2 and 3 * outside >= len(tags)

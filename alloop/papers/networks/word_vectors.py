"""Word vectors for the papers' networks, which come from a file or a hub model, or are learned."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import regex
import torch
from torch import Tensor, nn

from alloop.errors import AlloopError
from alloop.models.cache.layout import Cache
from alloop.models.encoders.folders import remembered_checksum
from alloop.models.encoders.hub import changed_since_training, local_path, locate
from alloop.models.encoders.networks import load_embeddings
from alloop.models.encoders.opening import Encoder
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.sharing import shared
from alloop.models.text.tokens import Tokenise, Tokens, load_tokenizer, subwords
from alloop.progress import progress
from alloop.wording import UNSPACED

PADDING, UNKNOWN, SEPARATOR = 0, 1, 2
RESERVED = 3
LEARNED_WIDTH = 64
MAX_LEARNED_WORDS = 30_000
FILE_ENDINGS = (".txt", ".vec", ".gz")

# In scripts without spaces, each character is a word. Clitics are split off as in GloVe: did|n't, it|'s.
_WORD = regex.compile(
    rf"(?V1i)n['’]t\b|(?<=\w)['’](?:s|m|d|re|ve|ll)\b|(?:(?!n['’]t\b)[\w--[{UNSPACED}]])+|(?=\S)\X"
)


@dataclass(frozen=True)
class WordVectors:
    tokenise: Tokenise
    size: int
    table: Tensor | None  # (size, width), or None where the vectors are learned
    words: Sequence[str] | None = None  # the words after the reserved rows, or None where tokens are subwords

    def embedding(self) -> nn.Embedding:
        """Return a fresh embedding layer. Pretrained vectors stay fixed."""
        if self.table is None:
            return nn.Embedding(self.size, LEARNED_WIDTH, padding_idx=PADDING)
        fixed: nn.Embedding = nn.Embedding.from_pretrained(self.table, padding_idx=PADDING)
        return fixed


class WordVectorEncoder(Encoder):
    """The base of the networks on word vectors. It loads pretrained vectors once for all their fits."""

    def __init__(self, spec: EncoderSpec, project: Path, cache: Cache) -> None:
        super().__init__(spec)
        source = spec.pretrained
        self.vectors = load_vectors(source, project, spec.revision) if source else learned_vectors([])


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def vocabulary(texts: Iterable[str]) -> list[str]:
    return shared_words(map(split_words, texts))


def shared_words(texts: Iterable[Iterable[str]]) -> list[str]:
    """Return the words to learn vectors for. Rarer words train the vector of the unknown word."""
    return sorted(shared(map(_plain, words) for words in texts)[:MAX_LEARNED_WORDS])


def word_rows(words: Sequence[str]) -> Callable[[Iterable[str]], list[int]]:
    """Return a function that looks words up in a table of these words, as written or in lower case."""
    rows = {word: RESERVED + index for index, word in reversed(list(enumerate(words)))}
    return lambda found: [rows.get(word) or rows.get(_plain(word), UNKNOWN) for word in found]


def learned_vectors(words: Sequence[str]) -> WordVectors:
    return WordVectors(_words(words), RESERVED + len(words), None, words)


def vectors_revision(source: str, project: Path) -> str:
    """Return the checksum of a file of vectors, or the revision of the model whose embeddings are used."""
    path = _file_of_vectors(source, project)
    return remembered_checksum(path) if path else locate(source, project).revision


def load_vectors(source: str, project: Path, revision: str | None = None) -> WordVectors:
    """Load a file in GloVe's format, or the input embeddings of a Hugging Face model."""
    if path := _file_of_vectors(source, project):
        if revision not in (None, remembered_checksum(path)):
            raise changed_since_training(repr(source))
        words, table = _read_file(path)
        return WordVectors(_words(words), RESERVED + len(words), _with_reserved(table), words)
    pretrained = locate(source, project, revision)
    pieces = subwords(load_tokenizer(pretrained))
    table = load_embeddings(pretrained).weight.detach()

    def tokenise(text: str) -> Tokens:
        tokens = pieces(text)
        return Tokens([RESERVED + token for token in tokens.ids], tokens.offsets)

    return WordVectors(tokenise, RESERVED + len(table), _with_reserved(table))


def _file_of_vectors(source: str, project: Path) -> Path | None:
    """Return the file that `source` names, or None if it names a model."""
    path = local_path(source, project)
    if path.suffix.lower() in FILE_ENDINGS and not path.exists():
        raise AlloopError(f"There is no file {path}. Correct `vectors` in alloop.toml.")
    return path if path.is_file() else None


def _plain(word: str) -> str:
    return word.lower().replace("’", "'")


def _words(words: Sequence[str]) -> Tokenise:
    rows = word_rows(words)

    def tokenise(text: str) -> Tokens:
        found = list(_WORD.finditer(text))
        return Tokens.of(rows(word[0] for word in found), [word.span() for word in found])

    return tokenise


def _with_reserved(table: Tensor) -> Tensor:
    """Add the reserved rows. Vectors are centred and scaled, so that one learning rate suits any source."""
    table = table - table.mean(0)
    reserved = torch.zeros(RESERVED, table.shape[1])
    reserved[UNKNOWN, ::2], reserved[SEPARATOR, 1::2] = 1, -1
    return torch.cat([reserved, table / table.square().mean().sqrt().clamp(min=1e-12)])


def _read_file(path: Path) -> tuple[list[str], Tensor]:
    words, rows, width = [], [], 0
    with progress(f"Reading {path.name}"):
        for number, line in _lines(path):
            if not width:
                cells = line.split()
                if len(cells) == 2 and all(cell.isdigit() for cell in cells):
                    continue  # word2vec and fastText begin with the number of words and their width
                width = max(1, len(cells) - 1)
            # The line is split from the right, since a few of GloVe's words contain spaces.
            word, *cells = line.rsplit(None, width)
            try:
                row = np.array(cells, np.float32)
            except ValueError:
                row = np.empty(0, np.float32)
            if len(row) != width or not np.isfinite(row).all():
                if line[0].isspace():
                    continue  # this is the vector of a whitespace character, which is never a token
                raise AlloopError(
                    f"{path}, line {number} is not a word followed by {width} numbers. "
                    "Set `vectors` in alloop.toml to a text file in GloVe's format."
                )
            words.append(word)
            rows.append(row)
    if not rows:
        raise AlloopError(f"{path} holds no word vectors. Correct `vectors` in alloop.toml.")
    return words, torch.from_numpy(np.stack(rows))


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
    except (UnicodeError, EOFError, gzip.BadGzipFile, zlib.error):
        raise AlloopError(
            f"{path} is not UTF-8 text, plain or gzipped. "
            "Set `vectors` in alloop.toml to a text file in GloVe's format."
        ) from None

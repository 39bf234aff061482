"""Opens a Hugging Face encoder, and uses it to compute and cache one frozen vector for each text."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.hashing import digests
from alloop.models.batching import Sequences, runs
from alloop.models.cache.layout import Cache
from alloop.models.cache.vectors import Found
from alloop.models.encoders.hub import locate
from alloop.models.encoders.networks import load_encoder
from alloop.models.encoders.opening import Encoder
from alloop.models.encoders.pooling import Pooler
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.inference.engines import Engine, Frozen, States, open_engine
from alloop.models.text.windows import Splitter, load_splitter
from alloop.notes.training import TrainingNote
from alloop.progress import progress

SHARD_ITEMS = 1024  # an interruption loses the work on at most this many texts
SHARD_CHARACTERS = 2_000_000  # long texts get smaller shards, since all of a shard's tokens are in memory
SHARD_PASSAGES = 2048


class Transformer(Encoder):
    """The base of every use of a transformer, with its files, its windows, its pooling and its engine."""

    def __init__(self, spec: EncoderSpec, project: Path, cache: Cache) -> None:
        self.pretrained, self.cache = locate(str(spec.pretrained), project, spec.revision), cache
        super().__init__(spec.changed(revision=self.pretrained.revision))
        # A tokenizer is cached only after its check, so any other is loaded and checked at once.
        if not cache.encoders.names(f"{self.pretrained.revision}.tokenizer"):
            _ = self.splitter

    @cached_property
    def splitter(self) -> Splitter:
        return load_splitter(self.pretrained, self.cache.encoders, self.spec.readout)

    @cached_property
    def pooler(self) -> Pooler:
        return Pooler(self.pretrained, self.spec.readout)

    def _open_engine(self, load: Callable[[], Frozen], name: str, *, pooled: bool) -> Engine:
        """Open an engine for the frozen layers. `name` identifies those layers in the cache."""
        wanted = self.spec.precision
        engine = open_engine(self.pretrained, load, wanted, self.cache.encoders, name, pooled=pooled)
        if wanted == "int8" and engine.precision != wanted:
            # The model stores this precision, so that it runs the same way on a machine where int8 would
            # work.
            self.spec = self.spec.changed(precision=engine.precision)
            TrainingNote.NO_INT8.tell()
        return engine


class FrozenTransformer(Transformer):
    """Gives one vector for each text or for each of its passages, and caches them."""

    def __init__(self, spec: EncoderSpec, project: Path, cache: Cache) -> None:
        super().__init__(spec, project, cache)
        self._engine = self._open_engine(self._frozen, self.pretrained.revision, pooled=self.pooler.is_mean)
        name = self.spec.vectors_name(self._engine.precision)
        self.vectors, self._passage_vectors = cache.vectors(name), cache.vectors(f"{name}-passages")

    def encode(self, texts: Sequence[str]) -> Tensor:
        """Return unit vectors as (texts, dimensions)."""
        if not len(texts):
            return torch.empty(0)
        keys, firsts, copies = np.unique(digests(texts), return_index=True, return_inverse=True)
        found, is_new = self.vectors.get(keys), np.ones(len(keys), bool)
        for each in found:
            is_new[each.places] = False
        # New texts are encoded in the order given, so that a later pass over the pool finds each chunk in a
        # few shards.
        new = np.flatnonzero(is_new)[firsts[is_new].argsort()]
        lengths = (len(texts[row]) for row in firsts[new])
        if shards := [new[run] for run in runs(lengths, SHARD_CHARACTERS, SHARD_ITEMS)]:
            with progress("Encoding", len(new)) as advance:
                computed = self.compute(([texts[row] for row in firsts[each]] for each in shards), advance)
                for shard, (vectors, cut) in zip(shards, computed, strict=True):
                    self.vectors.add(keys[shard], vectors, cut)
                    # The vectors are rounded as in the cache, so that results do not depend on what was
                    # cached.
                    found.append(Found(shard, vectors.astype(np.float16), cut))
        places, stored, cut = map(np.concatenate, zip(*found, strict=True))
        self.tell_cut(keys[places[cut]].tolist())
        return torch.from_numpy(stored[places.argsort()[copies]]).float()

    def encode_passages(self, passages: Mapping[str, list[str]]) -> dict[str, NDArray[np.float16]]:
        """Return the unit vectors of each text's passages, which are each encoded without their context.

        The passages must be those of `passages.cutting`, since they are cached under their text alone.
        """
        texts, keys, vectors = [*passages], digests(passages), dict[str, NDArray[np.float16]]()
        for places, stored, _ in self._passage_vectors.get(keys):
            starts = np.flatnonzero(np.diff(places, prepend=-1))
            vectors.update(
                zip((texts[at] for at in places[starts]), np.split(stored, starts[1:]), strict=True)
            )
        new = [text for text in texts if text not in vectors]
        if shards := [new[run] for run in runs((len(passages[text]) for text in new), SHARD_PASSAGES)]:
            with progress("Encoding passages", sum(len(passages[text]) for text in new)) as advance:
                listed = ([each for text in shard for each in passages[text]] for shard in shards)
                for shard, (computed, cut) in zip(shards, self.compute(listed, advance), strict=True):
                    sizes = [len(passages[text]) for text in shard]
                    self._passage_vectors.add(digests(shard).repeat(sizes), computed, cut)
                    parts = np.split(computed.astype(np.float16), np.cumsum(sizes)[:-1])
                    vectors.update(zip(shard, parts, strict=True))
        return vectors

    def _frozen(self) -> Frozen:
        # The network is not kept, since int8 has no more use for its weights once it is converted.
        network = load_encoder(self.pretrained).eval()
        return Frozen(network, lambda inputs: network(**inputs).last_hidden_state)

    def compute(
        self, shards: Iterable[list[str]], advance: Callable[[float], None], engine: Engine | None = None
    ) -> Iterator[tuple[NDArray[np.float32], NDArray[np.bool_]]]:
        """Yield each shard's vectors, and which of its texts were cut. The cache is not used."""
        # Each entry has its texts' numbers of windows, their numbers of tokens, and whether they were cut.
        waiting: deque[tuple[list[int], list[int], list[bool]]] = deque()

        def split(texts: list[str]) -> Sequences:
            by_text, cut = self.splitter(texts, self.spec.window, self.spec.max_windows)
            waiting.append((list(map(len, by_text)), [sum(map(len, windows)) for windows in by_text], cut))
            return Sequences.of([window for windows in by_text for window in windows])

        def advance_by(windows: float) -> None:
            advance(windows * len(waiting[0][0]) / sum(waiting[0][0]))

        def pool(states: States) -> States:
            if self.pooler.is_mean:  # the engine has summed them
                return states
            return self.pooler.window(torch.from_numpy(states), self.splitter.before_text).numpy()

        for sums in (engine or self._engine).stream(map(split, shards), advance_by, pool):
            sizes, tokens, cut = waiting.popleft()
            pooled = np.add.reduceat(np.array(sums), np.cumsum([0, *sizes[:-1]]))
            # Without layers or a truncation, `finish` would change only the vectors' lengths.
            if self.spec.readout.layers or self.spec.readout.dimensions:
                pooled = self.pooler.finish(torch.from_numpy(pooled), torch.tensor(tokens)).numpy()
            yield pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-12), np.array(cut)

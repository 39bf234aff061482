"""A frozen Hugging Face encoder: one vector for each text, computed once."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.hashing import digest, digests
from alloop.models.batching import Sequences
from alloop.models.cache.checked import ENCODERS
from alloop.models.cache.vector_cache import VECTORS, Found, VectorCache
from alloop.models.device import Precision, encoding_device, seeded
from alloop.models.encoders.hub import Pretrained
from alloop.models.encoders.networks import load_encoder
from alloop.models.encoders.pin import PLAIN, Readout
from alloop.models.encoders.pooling import Pooler
from alloop.models.encoders.vetting import is_spoiled, vet
from alloop.models.inference.engines import (
    Engine,
    Frozen,
    Inputs,
    States,
    TorchEngine,
    open_engine,
    precision_notes,
    usable_precision,
)
from alloop.models.neural.bayes import Method, Sampled
from alloop.models.text.windows import Splitter, load_splitter
from alloop.progress import progress
from alloop.wording import count

SHARD_ITEMS = 1024  # the most work that an interruption can lose
PURE_DROPOUT = 0.1  # what transformers are pretrained with


class FrozenTransformer:
    def __init__(
        self,
        pretrained: Pretrained,
        window: int,
        max_windows: int,
        precision: Precision,
        cache: Path,
        readout: Readout = PLAIN,
    ) -> None:
        self._pretrained, self._window, self._max_windows = pretrained, window, max_windows
        self._cache_folder, self._readout = cache, readout.within(window)
        vet(pretrained, cache)
        self._pooler = Pooler(pretrained, readout)
        stem = cache / ENCODERS / pretrained.revision
        self._engine = open_engine(pretrained, self._frozen, precision, stem, pooled=self._pooler.is_mean)
        self.precision = usable_precision(precision, self._engine)
        self._notes = precision_notes(precision, self._engine)
        made_by = (pretrained.revision, window, max_windows, self._readout.name)
        self.fingerprint = fingerprint(*made_by, self._engine.precision)
        folder = cache / VECTORS / digest(*made_by, self._engine.precision)
        if spoiled := is_spoiled(pretrained, cache):
            shutil.rmtree(folder, ignore_errors=True)
        self.cache = VectorCache(folder.with_suffix(".again") if spoiled else folder)
        self.cut: set[int] = set()

    def encode(self, texts: Sequence[str]) -> Tensor:
        """(texts, dimensions), each of length 1."""
        if not len(texts):
            return torch.empty(0)
        keys, firsts, copies = np.unique(digests(texts), return_index=True, return_inverse=True)
        found, is_new = self.cache.get(keys), np.ones(len(keys), bool)
        for each in found:
            is_new[each.places] = False
        # In the order given, since a later pass over the pool then finds each chunk in a few shards.
        new = np.flatnonzero(is_new)[firsts[is_new].argsort()]
        if shards := [new[start : start + SHARD_ITEMS] for start in range(0, len(new), SHARD_ITEMS)]:
            with progress("Encoding", len(new)) as advance:
                computed = self._compute(([texts[row] for row in firsts[each]] for each in shards), advance)
                for shard, (vectors, cut) in zip(shards, computed, strict=True):
                    self.cache.add(keys[shard], vectors, cut)
                    # Rounded as they are stored, so that results don't depend on what was cached.
                    found.append(Found(shard, vectors.astype(np.float16), cut))
        places, stored, cut = map(np.concatenate, zip(*found, strict=True))
        self.cut.update(keys[places[cut]].tolist())
        return torch.from_numpy(stored[places.argsort()[copies]]).float()

    def sample(self, texts: list[str], method: Method, seeds: Sequence[int]) -> Iterator[Tensor]:
        """The vectors under one draw of all the weights for each seed: the "pure" way that FAB avoids."""
        sampled = Sampled(self._network.to(encoding_device()), method, PURE_DROPOUT).eval()

        def engine(seed: int) -> Engine:
            def read(inputs: Inputs) -> Any:
                states = sampled(inputs["input_ids"], inputs["attention_mask"], generator=seeded(seed))
                return states.last_hidden_state

            return TorchEngine(lambda: Frozen(self._network, read), "float32", self._pooler.is_mean)

        with progress("Sampling the encoder", len(texts) * len(seeds)) as advance:
            for seed in seeds:
                [(vectors, _)] = self._compute([texts], advance, engine(seed))
                yield torch.from_numpy(vectors)

    def notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        if self.cut:
            window = self._readout.longest or self._window
            notes.append(
                f"The transformer cut {count(len(self.cut), 'text')} after "
                f"{count(self._max_windows, 'window')} of up to {window} tokens. "
                "Raise `max_windows` in alloop.toml to read more."
            )
        self.cut.clear()
        return notes

    @cached_property
    def _splitter(self) -> Splitter:
        return load_splitter(self._pretrained, self._cache_folder, self._readout)

    @cached_property
    def _network(self) -> Any:
        return load_encoder(self._pretrained).eval()

    def _frozen(self) -> Frozen:
        # Not `_network`: once it is converted, int8 has no more use for these weights.
        network = load_encoder(self._pretrained).eval()
        return Frozen(network, lambda inputs: network(**inputs).last_hidden_state)

    def _compute(
        self, shards: Iterable[list[str]], advance: Callable[[float], None], engine: Engine | None = None
    ) -> Iterator[tuple[NDArray[np.float32], NDArray[np.bool_]]]:
        """Each shard's vectors, and which of its texts were cut."""
        # For each text: its number of windows, its number of tokens, and whether it was cut.
        waiting: deque[tuple[list[int], list[int], list[bool]]] = deque()

        def split(texts: list[str]) -> Sequences:
            by_text, cut = self._splitter(texts, self._window, self._max_windows)
            waiting.append((list(map(len, by_text)), [sum(map(len, windows)) for windows in by_text], cut))
            return Sequences.of([window for windows in by_text for window in windows])

        def advance_by(windows: float) -> None:
            advance(windows * len(waiting[0][0]) / sum(waiting[0][0]))

        def pool(states: States) -> States:
            if self._pooler.is_mean:  # the engine has summed them
                return states
            return self._pooler.window(torch.from_numpy(states), self._splitter.before_text).numpy()

        for sums in (engine or self._engine).stream(map(split, shards), advance_by, pool):
            sizes, tokens, cut = waiting.popleft()
            pooled = np.add.reduceat(np.array(sums), np.cumsum([0, *sizes[:-1]]))
            if self._readout.layers or self._readout.dimensions:  # otherwise only the length would change
                pooled = self._pooler.finish(torch.from_numpy(pooled), torch.tensor(tokens)).numpy()
            yield pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-12), np.array(cut)


def fingerprint(revision: str, window: int, max_windows: int, readout: str, precision: Precision) -> str:
    # Vectors are stored in half precision, so a model from a GPU can read float32's on a CPU.
    return digest(revision, window, max_windows, readout, "int8" if precision == "int8" else "float32")

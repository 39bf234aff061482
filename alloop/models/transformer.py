"""A frozen Hugging Face encoder: one vector for each text, computed once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.hashing import digest
from alloop.models.batching import Sequences
from alloop.models.bayes import Method, Sampled
from alloop.models.checked import ENCODERS
from alloop.models.device import Precision, current_device, seeded
from alloop.models.engines import (
    Engine,
    Frozen,
    Inputs,
    TorchEngine,
    open_engine,
    precision_notes,
    usable_precision,
)
from alloop.models.hub import Pretrained
from alloop.models.vector_cache import VECTORS, Keys, VectorCache
from alloop.models.windows import Splitter, load_splitter
from alloop.progress import progress
from alloop.wording import count

SHARD_ITEMS = 1024  # the most work that an interruption can lose
PURE_DROPOUT = 0.1  # what transformers are pretrained with


class FrozenTransformer:
    def __init__(
        self, pretrained: Pretrained, window: int, max_windows: int, precision: Precision, cache: Path
    ) -> None:
        self._pretrained, self._window, self._max_windows = pretrained, window, max_windows
        self._cache_folder = cache
        stem = cache / ENCODERS / pretrained.revision
        self._engine = open_engine(pretrained, self._frozen, precision, stem, pooled=True)
        self.precision = usable_precision(precision, self._engine)
        self._notes = precision_notes(precision, self._engine)
        made_by = (pretrained.revision, window, max_windows, "mean")
        # Vectors are stored in half precision, so a model from a GPU can read float32's on a CPU.
        self.fingerprint = digest(*made_by, "int8" if self._engine.precision == "int8" else "float32")
        self.cache = VectorCache(cache / VECTORS / digest(*made_by, self._engine.precision))
        self.cut: set[int] = set()

    def encode(self, texts: Sequence[str]) -> Tensor:
        """(texts, dimensions), each of length 1."""
        keys = text_keys(texts)
        found = self.cache.get(keys)
        by_key = {int(keys[row]): entry for row, entry in found.items()}
        missing = {key: text for key, text in zip(keys.tolist(), texts, strict=True) if key not in by_key}
        new_keys = list(missing)
        shards = [new_keys[start : start + SHARD_ITEMS] for start in range(0, len(new_keys), SHARD_ITEMS)]
        if shards:
            with progress("Encoding", len(new_keys)) as advance:
                computed = self._compute(([missing[key] for key in shard] for shard in shards), advance)
                for shard, (vectors, cut) in zip(shards, computed, strict=True):
                    self.cache.add(np.array(shard, np.uint64), vectors, cut)
                    # Rounded as they are stored, so that results don't depend on what was cached.
                    by_key.update(zip(shard, zip(vectors.astype(np.float16), cut, strict=True), strict=True))
        self.cut.update(key for key, (_, cut) in by_key.items() if cut)
        return torch.from_numpy(np.array([by_key[key][0] for key in keys.tolist()])).float()

    def sample(self, texts: list[str], method: Method, seeds: Sequence[int]) -> Iterator[Tensor]:
        """The vectors under one draw of all the weights for each seed: the "pure" way that FAB avoids."""
        sampled = Sampled(self._network.to(current_device()), method, PURE_DROPOUT).eval()

        def engine(seed: int) -> Engine:
            def read(given: Inputs) -> Any:
                states = sampled(given["input_ids"], given["attention_mask"], generator=seeded(seed))
                return states.last_hidden_state

            return TorchEngine(lambda: Frozen(self._network, read), "float32", pooled=True)

        with progress("Sampling the encoder", len(texts) * len(seeds)) as advance:
            for seed in seeds:
                [(vectors, _)] = self._compute([texts], advance, engine(seed))
                yield torch.from_numpy(vectors)

    def notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        if self.cut:
            notes.append(
                f"The transformer cut {count(len(self.cut), 'text')} after "
                f"{count(self._max_windows, 'window')} of up to {self._window} tokens. "
                "Raise `max_windows` in alloop.toml to read more."
            )
        self.cut.clear()
        return notes

    @cached_property
    def _splitter(self) -> Splitter:
        return load_splitter(self._pretrained, self._cache_folder)

    @cached_property
    def _network(self) -> Any:
        return load_encoder(self._pretrained).eval()

    def _frozen(self) -> Frozen:
        # Not `_network`: once it is converted, int8 has no more use for these weights.
        network = load_encoder(self._pretrained).eval()
        return Frozen(network, lambda given: network(**given).last_hidden_state)

    def _compute(
        self, shards: Iterable[list[str]], advance: Callable[[float], None], engine: Engine | None = None
    ) -> Iterator[tuple[NDArray[np.float32], NDArray[np.bool_]]]:
        """Each shard's vectors, and which of its texts were cut."""
        waiting: deque[tuple[list[int], list[bool]]] = deque()  # each text's number of windows, and its cut

        def split(texts: list[str]) -> Sequences:
            by_text, cut = self._splitter(texts, self._window, self._max_windows)
            waiting.append((list(map(len, by_text)), cut))
            return Sequences.of([window for windows in by_text for window in windows])

        def advance_by(windows: float) -> None:
            advance(windows * len(waiting[0][0]) / sum(waiting[0][0]))

        for sums in (engine or self._engine).stream(map(split, shards), advance_by):
            sizes, cut = waiting.popleft()
            pooled = np.add.reduceat(np.array(sums), np.cumsum([0, *sizes[:-1]]))
            yield pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-12), np.array(cut)


def text_keys(texts: Sequence[str]) -> Keys:
    return np.array([int(digest(text), 16) for text in texts], np.uint64)


def load_encoder(pretrained: Pretrained) -> Any:
    network = pretrained.load("AutoModel", dtype=torch.float32)
    return network.get_encoder() if network.config.is_encoder_decoder else network

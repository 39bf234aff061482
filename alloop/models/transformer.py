"""A frozen Hugging Face encoder: one vector for each text, computed once."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from alloop.hashing import digest
from alloop.models.batching import length_batches, padded
from alloop.models.bayes import Method, Sampled
from alloop.models.cache import VectorCache
from alloop.models.device import best_device, seeded
from alloop.models.hub import Pretrained
from alloop.progress import progress

SHARD_ITEMS = 1024  # the most work that an interruption can lose
PURE_DROPOUT = 0.1  # what transformers are pretrained with
LONGEST_TOKEN = 40  # characters: tokenising the rest of a book would be wasted
BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}


class FrozenTransformer:
    def __init__(self, pretrained: Pretrained, window: int, max_windows: int, cache: Path) -> None:
        self.pretrained, self.window, self.max_windows = pretrained, window, max_windows
        self.fingerprint = digest(pretrained.revision, window, max_windows, "mean", "float32")
        self._cache = VectorCache(cache / f"vectors-{self.fingerprint}")
        self.cut: set[int] = set()

    def encode(self, texts: Sequence[str]) -> torch.Tensor:
        """(texts, dimensions), each of length 1."""
        keys = [int(digest(text), 16) for text in texts]
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._cache}
        if missing:
            new_keys = list(missing)
            with progress("Encoding", len(new_keys)) as advance:
                for start in range(0, len(new_keys), SHARD_ITEMS):
                    shard = new_keys[start : start + SHARD_ITEMS]
                    self._cache.add(
                        shard, *self._compute([missing[key] for key in shard], advance, self._plain)
                    )
        # Fresh vectors are read back too, so that results don't depend on what was cached.
        vectors, cut = self._cache.get(keys)
        self.cut.update(keys[index] for index in np.flatnonzero(cut))
        return torch.from_numpy(vectors)

    def sample(self, texts: list[str], method: Method, seeds: Sequence[int]) -> Iterator[torch.Tensor]:
        """The vectors under one draw of all the weights for each seed: the "pure" way that FAB avoids."""
        sampled = Sampled(self._network, method, PURE_DROPOUT).eval()
        with progress("Sampling the encoder", len(texts) * len(seeds)) as advance:
            for seed in seeds:

                def network(tokens: torch.Tensor, mask: torch.Tensor, seed: int = seed) -> Any:
                    return sampled(tokens, mask, generator=seeded(seed))

                yield torch.from_numpy(self._compute(texts, advance, network)[0])

    def _plain(self, tokens: torch.Tensor, mask: torch.Tensor) -> Any:
        return self._network(input_ids=tokens, attention_mask=mask)

    @cached_property
    def _tokenizer(self) -> Any:
        return self.pretrained.load("AutoTokenizer")

    @cached_property
    def _network(self) -> Any:
        return load_encoder(self.pretrained).to(best_device()).eval()

    @torch.no_grad()
    def _compute(
        self, texts: list[str], advance: Callable[[float], None], network: Callable[..., Any]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        by_text, cut = split_windows(
            self._tokenizer, self._network.config, texts, self.window, self.max_windows
        )
        windows = [window for own in by_text for window in own]
        owners = [owner for owner, own in enumerate(by_text) for _ in own]
        device = best_device()
        sums: dict[int, torch.Tensor] = {}
        for batch in length_batches([len(window) for window in windows], BATCH_TOKENS[device.type]):
            tokens, mask = padded([windows[index] for index in batch], self._tokenizer.pad_token_id or 0)
            tokens, mask = tokens.to(device), mask.to(device)
            states = network(tokens, mask).last_hidden_state
            sums.update(zip(batch, (states * mask[..., None]).sum(1).cpu(), strict=True))
            advance(len(batch) * len(texts) / len(windows))
        by_window = torch.stack([sums[index] for index in range(len(windows))])
        pooled = torch.zeros(len(texts), by_window.shape[1]).index_add_(0, torch.tensor(owners), by_window)
        return torch.nn.functional.normalize(pooled).numpy(), np.array(cut)


def split_windows(
    tokenizer: Any, config: Any, texts: Sequence[str], window: int, max_windows: int
) -> tuple[list[list[list[int]]], list[bool]]:
    """Each text's windows of tokens, and whether it had more than they hold."""
    positions = getattr(config, "max_position_embeddings", None) or window + 2
    window = min(window, tokenizer.model_max_length, positions - 2)  # RoBERTa reserves two
    opening, closing = special_tokens(tokenizer)
    room = window - len(opening) - len(closing)
    limit = room * max_windows
    heads = [text[: LONGEST_TOKEN * limit] for text in texts]
    encoded = tokenizer(heads, add_special_tokens=False, truncation=False)["input_ids"]
    windows = []
    for tokens in encoded:
        # Windows of equal length, so that a short tail is not read without its context.
        parts = np.array_split(tokens[:limit], max(1, -(-len(tokens[:limit]) // room)))
        windows.append([opening + part.tolist() + closing or [0] for part in parts])
    cut = [len(t) > limit or len(h) < len(full) for t, h, full in zip(encoded, heads, texts, strict=True)]
    return windows, cut


def load_encoder(pretrained: Pretrained) -> Any:
    network = pretrained.load("AutoModel", dtype=torch.float32)
    return network.get_encoder() if network.config.is_encoder_decoder else network


def special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """What the tokenizer puts before and after one text."""
    probe = tokenizer("a", return_special_tokens_mask=True)
    text = [index for index, special in enumerate(probe["special_tokens_mask"]) if not special]
    return probe["input_ids"][: text[0]], probe["input_ids"][text[-1] + 1 :]

"""A Hugging Face encoder in two parts: lower layers that are frozen and cached, and top layers that train.

Both parts run through the model's own `forward`, so masks and position terms are whatever it makes them.
"""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.models.batching import length_batches, padded
from alloop.models.device import best_device
from alloop.models.hub import Pretrained
from alloop.models.token_cache import TokenCache

BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384}
LARGEST_HALF = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Sequences:
    tokens: Sequence[list[int]]
    types: Sequence[list[int]]  # segment ids; all 0 for a model that has none

    def take(self, rows: Sequence[int]) -> "Sequences":
        return Sequences([self.tokens[row] for row in rows], [self.types[row] for row in rows])

    def batches(self) -> list[list[int]]:
        return list(length_batches([len(tokens) for tokens in self.tokens], BATCH_TOKENS[best_device().type]))


class _Reached(Exception):
    """Stops a forward pass at the first layer that trains."""


class SplitEncoder:
    def __init__(self, pretrained: Pretrained, network: Any, train_layers: int, cache: TokenCache) -> None:
        """With as many `train_layers` as `network` has, or more, its embeddings train too."""
        self._pretrained, self._cache = pretrained, cache
        self._network = network.to(best_device()).eval().requires_grad_(False)
        self.layers: int = network.config.num_hidden_layers
        self.depth = max(0, self.layers - train_layers)  # how many layers are frozen
        # The last layer of a fine-tuned model keeps little but its old task, so a head that has to learn
        # a new one alone also reads a layer two thirds of the way up.
        self._taps = [self.depth] if train_layers else [2 * self.layers // 3, self.layers]
        self.layer_width: int = network.config.hidden_size
        self.width = len(self._taps) * self.layer_width

    @cached_property
    def _stack_name(self) -> str:
        for name, module in self._network.named_modules():
            if isinstance(module, nn.ModuleList) and len(module) == self.layers:
                return str(name)
        raise self._indivisible()

    def _indivisible(self) -> AlloopError:
        return AlloopError(
            f"The layers of {self._pretrained.name!r} cannot be trained apart. "
            f"Set `train_layers` in alloop.toml to 0 (none) or {self.layers} (all)."
        )

    def _frozen_states(self, sequences: Sequences) -> list[Tensor]:
        """(tokens, width) for each sequence, at the top of the frozen part."""
        revision, lengths = self._pretrained.revision, [len(tokens) for tokens in sequences.tokens]
        keys = [[digest(revision, tap, *tokens) for tap in self._taps] for tokens in sequences.tokens]
        found = [[self._cache.get(key, size) for key in own] for own, size in zip(keys, lengths, strict=True)]
        missing = [row for row, taps in enumerate(found) if any(states is None for states in taps)]
        for batch in sequences.take(missing).batches():
            rows = [missing[index] for index in batch]
            for tap, computed in enumerate(self._compute(sequences.take(rows))):
                for row, states in zip(rows, computed, strict=True):
                    found[row][tap] = states[: lengths[row]]
                    self._cache.put(keys[row][tap], states[: lengths[row]])
        return [torch.cat(list(map(torch.from_numpy, taps)), 1).to(best_device()) for taps in found]

    @torch.no_grad()
    def _compute(self, sequences: Sequences) -> list[NDArray[np.float16]]:
        """At each tap, in the cache's precision, so that a result is the same cached or not."""
        taps: list[Tensor] = []

        def stop(_: nn.Module, arguments: tuple[Any, ...]) -> None:
            taps.extend(arguments[:1])
            raise _Reached

        if self.depth == self.layers:
            outputs = self._network(**_inputs(self._network, sequences), output_hidden_states=True)
            taps = [outputs.hidden_states[self._taps[0]], outputs.last_hidden_state]
        else:
            first = self._network.get_submodule(self._stack_name)[self.depth]
            with first.register_forward_pre_hook(stop), suppress(_Reached):
                run(self._network, sequences)
            if not taps:
                raise self._indivisible()
        return [states.clamp(-LARGEST_HALF, LARGEST_HALF).half().cpu().numpy() for states in taps]

    def top(self) -> nn.Module | None:
        """A fresh copy of the part that trains, for `states`. It shares the weights that stay frozen."""
        if self.depth == self.layers:
            return None
        if not self.depth:
            whole: nn.Module = deepcopy(self._network)
            return whole.requires_grad_(True)
        stack = self._network.get_submodule(self._stack_name)
        own = {id(weights) for layer in stack[self.depth :] for weights in layer.parameters()}
        shared = {id(weights): weights for weights in self._network.parameters() if id(weights) not in own}
        top: nn.Module = deepcopy(self._network, shared)
        layers = list(top.get_submodule(self._stack_name).children())[self.depth :]
        top.set_submodule(self._stack_name, nn.ModuleList(layers).requires_grad_(True))
        self._check(top)
        return top

    @torch.no_grad()
    def _check(self, top: nn.Module) -> None:
        """Some families treat a layer by its number, and would go wrong in silence."""
        probe = Sequences([[5, 6, 7, 8, 9, 10]], [[0] * 6])
        try:
            parts = self._run_top(top, probe, torch.from_numpy(self._compute(probe)[0]).to(best_device()))
        except (IndexError, RuntimeError, TypeError, ValueError):
            raise self._indivisible() from None
        whole = run(self._network, probe)
        if (parts - whole).norm() > 0.01 * whole.norm():
            raise self._indivisible()

    def states(self, top: nn.Module | None, sequences: Sequences) -> list[Tensor]:
        """(tokens, width) for each sequence. The last `layer_width` columns are the last layer's."""
        below = self._frozen_states(sequences) if self.depth else None
        if top is None:
            assert below is not None
            return below
        states: dict[int, Tensor] = {}
        for batch in sequences.batches():
            part = sequences.take(batch)
            if below is None:
                above = run(top, part)
            else:
                above = self._run_top(
                    top, part, pad_sequence([below[row] for row in batch], batch_first=True)
                )
            states |= {row: above[at, : len(part.tokens[at])] for at, row in enumerate(batch)}
        return [states[row] for row in range(len(states))]

    def _run_top(self, top: nn.Module, sequences: Sequences, below: Tensor) -> Tensor:
        first = top.get_submodule(f"{self._stack_name}.0")
        with first.register_forward_pre_hook(lambda _, arguments: (below.float(), *arguments[1:])):
            return run(top, sequences)


def run(network: Any, sequences: Sequences) -> Tensor:
    """(sequences, longest, width)."""
    states: Tensor = network(**_inputs(network, sequences)).last_hidden_state
    return states


def _inputs(network: Any, sequences: Sequences) -> dict[str, Tensor]:
    tokens, mask = padded(sequences.tokens, getattr(network.config, "pad_token_id", None) or 0)
    inputs = {"input_ids": tokens, "attention_mask": mask}
    if any(map(any, sequences.types)):
        inputs["token_type_ids"] = padded(sequences.types, 0)[0]
    return {name: rows.to(best_device()) for name, rows in inputs.items()}

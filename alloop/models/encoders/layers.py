"""Splits a Hugging Face encoder into lower layers that are frozen and cached, and top layers that train.

Both parts run through the model's own `forward`, so they use its own masks and position terms.
"""

from contextlib import suppress
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from alloop.errors import AlloopError
from alloop.models.batching import Sequences, length_batches
from alloop.models.cache.layout import Cache, state_names
from alloop.models.device import current_device, encoding_device
from alloop.models.encoders.networks import load_encoder
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.encoders.transformer import Transformer
from alloop.models.inference.engines import Frozen, Inputs, to_inputs

TOP_BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384}
LARGEST_HALF = float(np.finfo(np.float16).max)


class _Reached(Exception):
    """Stops a forward pass at the first layer that trains."""


class SplitEncoder(Transformer):
    # The last layer of a fine-tuned model keeps little but its old task. So when only the head trains, it
    # also reads the layers that are so many thirds of the way up.
    lower_thirds: ClassVar[tuple[int, ...]] = (2,)

    def __init__(self, spec: EncoderSpec, project: Path, cache: Cache) -> None:
        """If `train_layers` is at least the network's number of layers, no layer is frozen."""
        super().__init__(spec, project, cache)
        self._network = network = self._load_network().to(current_device()).eval().requires_grad_(False)
        self.layers: int = network.config.num_hidden_layers
        self.depth = max(0, self.layers - spec.train_layers)  # how many layers are frozen
        lower = [] if spec.train_layers else [third * self.layers // 3 for third in self.lower_thirds]
        self._taps = [*lower, self.depth]  # the layers whose states are read
        self.layer_width: int = network.config.hidden_size
        self.width = len(self._taps) * self.layer_width
        if self.depth:
            name = "-".join(map(str, [self.pretrained.revision, *self._taps]))
            self._engine = self._open_engine(self._frozen, name, pooled=False)

    def _load_network(self) -> Any:
        return load_encoder(self.pretrained)

    def _frozen(self) -> Frozen:
        # The engine moves the network to its own device, and the layers that train must stay where they are.
        network = self._network if encoding_device() == current_device() else deepcopy(self._network)
        return Frozen(network, partial(self._tapped, network))

    @cached_property
    def _stack_name(self) -> str:
        """The name of the network's list of layers."""
        for name, module in self._network.named_modules():
            if isinstance(module, nn.ModuleList) and len(module) == self.layers:
                return str(name)
        raise self._indivisible()

    def _indivisible(self) -> AlloopError:
        return AlloopError(
            f"The layers of {self.pretrained.name!r} cannot be trained apart. "
            f"Set `train_layers` in alloop.toml to 0 (none) or {self.layers} (all)."
        )

    def _frozen_states(self, sequences: Sequences) -> list[Tensor]:
        """Return (tokens, width) for each sequence: the frozen layers' output, from the cache if possible."""
        made_by = (self.pretrained.revision, self._engine.precision, self._taps)
        names = state_names(made_by, sequences.tokens, sequences.sources)
        found = {name: self.cache.states.read(name) or b"" for name in names}
        missing = {name: row for row, name in enumerate(names) if not found[name]}
        for name, states in zip(missing, self._compute(sequences.take(list(missing.values()))), strict=True):
            found[name] = states.astype("<f2").tobytes()
            self.cache.states.write(name, found[name])
        return [
            torch.from_numpy(np.frombuffer(found[name], "<f2").reshape(size, -1).copy()).to(current_device())
            for name, size in zip(names, sequences.lengths, strict=True)
        ]

    def _compute(self, sequences: Sequences) -> list[NDArray[np.float16]]:
        """Compute states in the cache's precision, so that results do not depend on what was cached."""
        [computed] = self._engine.stream([sequences])
        return [torch.from_numpy(each).clamp(-LARGEST_HALF, LARGEST_HALF).half().numpy() for each in computed]

    def _tapped(self, network: Any, inputs: Inputs) -> Tensor:
        """Return the states of the tapped layers, concatenated."""
        taps: list[Tensor] = []

        def stop(_: nn.Module, arguments: tuple[Any, ...]) -> None:
            taps.extend(arguments[:1])
            raise _Reached

        if self.depth == self.layers:
            outputs = network(**inputs, output_hidden_states=True)
            lower = [outputs.hidden_states[tap] for tap in self._taps[:-1]]
            return torch.cat([*lower, outputs.last_hidden_state], 2)
        first = network.get_submodule(self._stack_name)[self.depth]
        with first.register_forward_pre_hook(stop), suppress(_Reached):
            network(**inputs)
        if not taps:
            raise self._indivisible()
        return taps[0]

    def top(self) -> nn.Module | None:
        """Return a fresh copy of the part that trains, to be passed to `states`, or None if no layer trains.

        The copy shares the weights that stay frozen.
        """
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
        """Check that the two parts together give the same states as the whole network.

        Some model families treat a layer according to its index, and would silently give wrong states.
        """
        probe = Sequences([[5, 6, 7, 8, 9, 10]], [[0] * 6])
        try:
            below = self._tapped(self._network, to_inputs(top, probe, current_device()))
            parts = self._run_top(top, probe, below)
        except (IndexError, RuntimeError, TypeError, ValueError):
            raise self._indivisible() from None
        whole = run(self._network, probe)
        if below.shape != whole.shape:  # XLNet's layers, for example, put tokens on the first axis
            raise self._indivisible()
        if (parts - whole).norm() > (0.05 if whole.is_cuda else 0.01) * whole.norm():
            raise self._indivisible()

    def states(self, top: nn.Module | None, sequences: Sequences) -> list[Tensor]:
        """Return (tokens, width) for each sequence. The last `layer_width` columns are the last layer's."""
        below = self._frozen_states(sequences) if self.depth else None
        if top is None:
            assert below is not None
            return below
        states: dict[int, Tensor] = {}
        for batch in length_batches(sequences.lengths, TOP_BATCH_TOKENS[current_device().type]):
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
    """Return the last states as (sequences, longest, width).

    A GPU uses bfloat16, whose gradients need no scaling.
    """
    device = current_device()
    with torch.autocast(
        device.type, torch.bfloat16, device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    ):
        states: Tensor = network(**to_inputs(network, sequences, device)).last_hidden_state
    return states.float()

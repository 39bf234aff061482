"""Runs a frozen encoder over many sequences: in int8 on a CPU, or through PyTorch on any device."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from alloop.errors import AlloopError
from alloop.hardware import is_out_of_memory
from alloop.hashing import digest
from alloop.models.batching import Sequences, length_batches, padded, unpadded_batches
from alloop.models.cache.files import CachedFiles
from alloop.models.cache.layout import GRAPH
from alloop.models.device import Precision, encoding_device
from alloop.models.encoders.hub import Pretrained

# On a CPU, a batch's states should stay in the processor's cache.
BATCH_TOKENS = {"int8": 512, "cpu": 1024, "cuda": 32_768, "mps": 8192}

States = NDArray[np.float32]
Inputs = dict[str, Tensor]


class Frozen(nn.Module):
    """A Hugging Face network, with a function that gives its states as (sequences, tokens, width)."""

    def __init__(self, network: Any, read: Callable[[Inputs], Tensor]) -> None:
        super().__init__()
        self.network, self.read = network, read


class Engine(ABC):
    """Runs a frozen network over batches of sequences, in background threads."""

    precision: Precision
    workers = 1

    def __init__(self, pooled: bool) -> None:
        """A sequence's result is a state for each token. If `pooled`, it is the sum of those states."""
        self._pooled = pooled

    @abstractmethod
    def _batches(self, lengths: list[int]) -> Iterator[list[int]]: ...

    @abstractmethod
    def _run(self, batch: Sequences) -> list[States]: ...

    def stream(
        self,
        groups: Iterable[Sequences],
        advance: Callable[[float], None] = lambda sequences: None,
        reduce: Callable[[States], States] = lambda states: states,
    ) -> Iterator[list[States]]:
        """Yield the results of each group. The next group is fetched, and so tokenised, while one runs.

        `reduce` is applied to each sequence's states at once, since a whole group's can take gigabytes.
        """

        def run(batch: Sequences) -> list[States]:
            return list(map(reduce, self._run(batch)))

        def collect(batches: list[tuple[list[int], Future[list[States]]]]) -> list[States]:
            results: dict[int, States] = {}
            for rows, future in batches:
                results.update(zip(rows, future.result(), strict=True))
                advance(len(rows))
            return [results[row] for row in range(len(results))]

        workers, running = ThreadPoolExecutor(self.workers), deque[Any]()
        try:
            for group in groups:
                batches = self._batches(group.lengths)
                running.append([(rows, workers.submit(run, group.take(rows))) for rows in batches])
                if len(running) > 1:
                    yield collect(running.popleft())
            yield from map(collect, running)
        finally:
            workers.shutdown(cancel_futures=True)


class TorchEngine(Engine):
    """Runs the network in PyTorch, and halves its batches whenever a GPU runs out of memory."""

    def __init__(self, load: Callable[[], Frozen], precision: Precision, pooled: bool) -> None:
        """Only a GPU is fast in `float16`, so a CPU uses `float32` in its place."""
        super().__init__(pooled)
        self._load, self._device = load, encoding_device()
        self.precision = "float16" if precision == "float16" and self._device.type == "cuda" else "float32"
        self._budget = BATCH_TOKENS[self._device.type]
        self._frozen: Frozen | None = None

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        if lengths and self._frozen is None:
            self._frozen = self._load().to(self._device)
        return length_batches(lengths, self._budget)

    def _run(self, batch: Sequences) -> list[States]:
        lengths = batch.lengths
        if len(lengths) == 1 or len(lengths) * max(lengths) <= self._budget:
            try:
                return self._forward(batch)
            except RuntimeError as error:
                if len(lengths) == 1 or not is_out_of_memory(error):
                    raise
            self._budget = len(lengths) * max(lengths) // 2  # for all later batches too
            torch.cuda.empty_cache()
        return [
            states for rows in length_batches(lengths, self._budget) for states in self._run(batch.take(rows))
        ]

    @torch.no_grad()
    def _forward(self, batch: Sequences) -> list[States]:
        assert self._frozen is not None
        inputs = to_inputs(self._frozen.network, batch, self._device)
        is_mixed = self.precision == "float16"
        with torch.autocast(self._device.type, torch.float16) if is_mixed else nullcontext():
            states = self._frozen.read(inputs).float()
        states = states.where(inputs["attention_mask"][..., None].bool(), 0)
        if not states.isfinite().all():
            raise AlloopError(
                f"The encoder's numbers overflow in {self.precision}. "
                'In alloop.toml, set `precision` to "float32", or choose another `encoder`.'
            )
        if self._pooled:
            return list(states.sum(1).cpu().numpy())
        return [rows[:length] for rows, length in zip(states.cpu().numpy(), batch.lengths, strict=True)]


class Int8Engine(Engine):
    """Runs the network as an int8 graph in ONNX Runtime.

    Each thread runs batches of its own, which is faster than sharing each batch among the threads. Nothing is
    padded, so a sequence's states are the same to the last bit in any batch.
    """

    precision = "int8"

    def __init__(self, graph: Callable[[], bytes], pooled: bool) -> None:
        super().__init__(pooled)
        self._graph, self.workers = graph, torch.get_num_threads()

    @cached_property
    def _network(self) -> Callable[[Sequences], States]:
        from alloop.models.inference.int8 import load_graph

        return load_graph(self._graph())

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        if lengths:
            _ = self._network  # load the graph here, so that several workers do not load it at once
        return unpadded_batches(lengths, BATCH_TOKENS["int8"])

    def _run(self, batch: Sequences) -> list[States]:
        states = self._network(batch)
        return list(states.sum(1) if self._pooled else states)


def open_engine(
    pretrained: Pretrained,
    load: Callable[[], Frozen],
    precision: Precision,
    files: CachedFiles,
    name: str,
    *,
    pooled: bool,
) -> Engine:
    """Return the engine for this precision.

    For int8, the network is converted once and cached under `name`. If the conversion fails or is too
    inaccurate, the network runs in float32.
    """
    # A failure is recorded with the libraries' versions, so that other versions try the conversion again.
    failed = f"{name}.{digest(*map(version, ['torch', 'transformers', 'onnxruntime']))}.unfit"
    converted = name + GRAPH

    def graph() -> bytes | None:
        from alloop.models.inference.int8 import convert

        if found := files.read(converted):
            return found
        frozen = load()
        found = convert(frozen.network, frozen.read, pretrained.tokenizer)
        files.write(converted if found else failed, found or b"")
        return found

    def required() -> bytes:
        if found := graph():
            return found
        raise AlloopError("The encoder can no longer be converted to int8. Run `alloop retrain`.")

    if precision == "int8" and (files.names(converted) or (not files.names(failed) and graph())):
        return Int8Engine(required, pooled)
    return TorchEngine(load, precision, pooled)


def to_inputs(network: Any, sequences: Sequences, device: torch.device) -> Inputs:
    """Return the padded keyword arguments for a Hugging Face network."""
    tokens, mask = padded(sequences.tokens, getattr(network.config, "pad_token_id", None) or 0)
    inputs = {"input_ids": tokens, "attention_mask": mask}
    if any(map(any, sequences.types)):
        inputs["token_type_ids"] = padded(sequences.types, 0)[0]
    return {name: rows.to(device) for name, rows in inputs.items()}

"""Converts any Hugging Face encoder to an int8 graph for ONNX Runtime, and runs one."""

import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from alloop.models import telemetry
from alloop.models.batching import Sequences
from alloop.models.text.windows import longest_window
from alloop.progress import progress

LARGEST_ERROR = 0.35  # relative to the spread of the tokens' states; common encoders have about 0.1
LONG_PROBE = 200

# Any ordinary text shows which of a layer's inputs are outliers. Calibrating on a user's own texts would make
# the features depend on those texts.
_CALIBRATION = [
    "Why was I charged twice for the parcel, and when will it come?",
    "The committee met on 14 March 2019 by the harbour. Its report says that rainfall has fallen by 12% (see "
    'Table 2), but nobody agreed on a cause: some blamed farming, others the sea. "We need more data," it '
    "ends.\nA: thanks! B: you're welcome :)",
]
_CHECK = "Where did the old bus stop? It stopped outside a bakery, and two children got off in the rain."

Read = Callable[[dict[str, Tensor]], Tensor]


def convert(network: Any, read: Read, tokenizer: Any) -> bytes | None:
    """Return the int8 graph, or None if the network cannot be traced or is too inaccurate in int8."""
    from alloop.models.inference.quantise import quantise

    traced, device = _Traced(network, read).eval(), next(network.parameters()).device
    longest = min(LONG_PROBE, longest_window(tokenizer, network.config))

    def batch(text: str, copies: int = 1) -> Sequences:
        tokens = tokenizer(text, truncation=True, max_length=longest)["input_ids"]
        return Sequences(
            [tokens] * copies, [[int(at > len(tokens) // 2) for at in range(len(tokens))]] * copies
        )

    try:
        with progress("Converting the encoder to int8"), torch.no_grad():
            model = _trace(traced.cpu(), batch(_CALIBRATION[0], 2))
            graph = quantise(model, lambda graph: map(_session(graph), map(batch, _CALIBRATION)))
            # The check uses other sizes than the trace did, since tracing may have fixed a branch that
            # depends on the size.
            run, probes = load_graph(graph), [batch(_CHECK, 2), batch(" ".join([_CHECK, *_CALIBRATION] * 3))]
            error = np.max([_error(run(probe), traced(*_tensors(probe)).numpy()) for probe in probes])
    except (OSError, MemoryError):
        raise
    except Exception:  # the tracer and the runtime each refuse a model in ways of their own
        return None
    finally:
        network.to(device)
    return graph if error <= LARGEST_ERROR else None


def load_graph(graph: bytes) -> Callable[[Sequences], NDArray[np.float32]]:
    """Return a function that runs sequences of equal length through the graph, on the caller's thread."""
    run = _session(graph)
    return lambda batch: run(batch)[0]


def _session(graph: bytes) -> Callable[[Sequences], list[NDArray[np.float32]]]:
    telemetry.switch_off()  # this is repeated because older builds for Windows ignore the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
    session = onnxruntime.InferenceSession(
        graph,
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # several times slower than the steps that it replaces
    )
    names = [given.name for given in session.get_inputs()]
    return lambda batch: session.run(None, {name: np.array(getattr(batch, name), np.int64) for name in names})


class _Traced(nn.Module):
    def __init__(self, network: Any, read: Read) -> None:
        super().__init__()
        self.network, self._read = network, read
        self._typed = (getattr(network.config, "type_vocab_size", None) or 0) > 1

    def forward(self, tokens: Tensor, types: Tensor) -> Tensor:
        return self._read({"input_ids": tokens} | ({"token_type_ids": types} if self._typed else {}))


def _tensors(batch: Sequences) -> tuple[Tensor, Tensor]:
    return torch.tensor(batch.tokens), torch.tensor(batch.types)


def _error(found: NDArray[np.float32], true: NDArray[np.float32]) -> float:
    return float(np.linalg.norm(found - true) / np.linalg.norm(true - true.mean((0, 1))))


def _trace(traced: _Traced, example: Sequences) -> Any:
    import onnx

    names = ["tokens", "types"]
    with TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(scratch, "encoder.onnx")
        torch.onnx.export(
            traced,
            _tensors(example),
            str(path),
            dynamo=False,  # the older exporter takes a quarter of the time, and gives a faster graph
            input_names=names,
            dynamic_axes={name: {0: "sequences", 1: "length"} for name in names},
            opset_version=20,
        )
        return onnx.load(path)

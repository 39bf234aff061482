"""Rewrites an ONNX graph so that its linear layers multiply 8-bit integers.

ONNX Runtime's own quantiser has one scale for a whole batch. Here each token has its own scale, which is more
accurate, and makes a text's features independent of the other texts in its batch. A layer's few outlying
inputs would leave the others no resolution, so half of their magnitude is moved into the weights, as in
SmoothQuant.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto
from onnx.helper import make_empty_tensor_value_info, make_node, make_opsetid
from onnx.numpy_helper import from_array, to_array

# Weights have seven bits, because processors without VNNI add pairs of products in 16 bits, and products of
# 8-bit weights could overflow.
LARGEST_WEIGHT = 64
TINY = np.float32(1e-12)
_CONTRIBUTED = "com.microsoft"
_CONSTANTS = {
    "int8/step": np.float32(1 / 127),
    "int8/zero": np.uint8(128),
    "int8/axis": [-1],
    "int8/tiny": TINY,
}

Floats = NDArray[np.float32]
Calibrate = Callable[[bytes], Iterable[list[Floats]]]  # gives a graph's outputs for each of a few texts


def quantise(model: ModelProto, calibrate: Calibrate) -> bytes:
    """Return the serialised graph, with each product by a weight matrix done in int8."""
    graph = model.graph
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    layers: dict[str, list[NodeProto]] = {}  # keyed by input, since queries, keys and values share one
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            layers.setdefault(node.input[0], []).append(node)

    added: dict[str, Any] = dict(_CONSTANTS)
    replacements: dict[str, list[NodeProto]] = {}
    for (rows, readers), sizes in zip(
        layers.items(), _input_sizes(model, list(layers), calibrate), strict=True
    ):
        weights = [to_array(matrices[node.input[1]]) for node in readers]
        shift = _shift(sizes, np.max([np.abs(matrix).max(1) for matrix in weights], 0))
        added[f"{rows}/shift"] = 1 / shift
        for node, matrix in zip(readers, weights, strict=True):
            product, shifted = node.output[0], matrix * shift[:, None]
            scales = added[f"{product}/scales"] = np.abs(shifted).max(0).clip(TINY) / LARGEST_WEIGHT
            added[f"{product}/weights"] = np.rint(shifted / scales).astype(np.int8)
            replacements[product] = (_rounding(rows) if node is readers[0] else []) + _product(rows, product)

    nodes = [new for node in graph.node for new in replacements.get(node.output[0], [node])]
    del graph.node[:]
    graph.node.extend(nodes)
    used = {name for node in graph.node for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
    graph.initializer.extend(from_array(np.asarray(array), name) for name, array in added.items())
    model.opset_import.append(make_opsetid(_CONTRIBUTED, 1))
    return bytes(model.SerializeToString())


def _input_sizes(model: ModelProto, names: list[str], calibrate: Calibrate) -> list[Floats]:
    """Return the largest magnitude in each column, for each of the graph's values with these names."""
    own = len(model.graph.output)
    model.graph.output.extend(map(make_empty_tensor_value_info, names))
    runs = [
        [np.abs(rows).reshape(-1, rows.shape[-1]).max(0) for rows in outputs[own:]]
        for outputs in calibrate(model.SerializeToString())
    ]
    del model.graph.output[own:]
    return [np.max(sizes, 0) for sizes in zip(*runs, strict=True)]


def _shift(input_sizes: Floats, weight_sizes: Floats) -> Floats:
    """Return the factor by which each input is divided, and its weights are multiplied."""
    # An input that was small in the few calibration texts may be larger in others.
    inputs = input_sizes.clip(max(TINY, input_sizes.mean()))
    weights = weight_sizes.clip(max(TINY, weight_sizes.mean() / 4))
    # The factor is rounded to steps, so that machines which round differently still get the same weights.
    shift: Floats = np.exp2(np.rint(2 * np.log2(inputs / weights)) / 4).astype(np.float32)
    return shift


def _rounding(rows: str) -> list[NodeProto]:
    """Return the nodes that quantise a layer's input, with a scale for each token."""
    return [
        make_node("Mul", [rows, f"{rows}/shift"], [f"{rows}/level"]),
        make_node("Abs", [f"{rows}/level"], [f"{rows}/sizes"]),
        make_node("ReduceMax", [f"{rows}/sizes", "int8/axis"], [f"{rows}/largest"]),
        make_node("Max", [f"{rows}/largest", "int8/tiny"], [f"{rows}/scale"]),
        make_node("Div", [f"{rows}/level", f"{rows}/scale"], [f"{rows}/unit"]),
        make_node("QuantizeLinear", [f"{rows}/unit", "int8/step", "int8/zero"], [f"{rows}/int8"]),
    ]


def _product(rows: str, product: str) -> list[NodeProto]:
    """Return the nodes that multiply the quantised input by the weights, and undo the scales."""
    factors = [f"{rows}/int8", f"{product}/weights", "int8/step", f"{product}/scales", "int8/zero"]
    return [
        make_node("MatMulIntegerToFloat", factors, [f"{product}/unscaled"], domain=_CONTRIBUTED),
        make_node("Mul", [f"{product}/unscaled", f"{rows}/scale"], [product]),
    ]

"""Writing ONNX graphs as one writes NumPy: `g.Add(g.Conv(x, filters), 1.0)`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# ONNX Runtime 1.14 and later.
OPSET = 18
IR_VERSION = 8
FLOAT = onnx.TensorProto.FLOAT
INT64 = onnx.TensorProto.INT64
UINT8 = onnx.TensorProto.UINT8
NEAREST = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}  # for Resize
END = 2**62  # of a slice

Tensor = str  # a tensor is known by its name
Signature = Mapping[Tensor, tuple[int, int]]  # each tensor's element type and rank


class Builder:
    """Any attribute is an operator. Inputs that are not names become constants."""

    def __init__(self, scope: str) -> None:
        self._scope = scope
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        def add(*inputs: Any, name: str = "", results: int = 1, **attributes: Any) -> Any:
            node = f"{self._scope}/{operator}{len(self._nodes)}"
            outputs = [name] if name else [f"{node}:{index}" for index in range(results)]
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            self._nodes.append(helper.make_node(operator, names, outputs, node, **attributes))
            return outputs if results > 1 else outputs[0]

        return add

    def constant(self, value: Any) -> Tensor:
        array = np.asarray(value)
        return self.exactly(array.astype(np.float32 if array.dtype.kind == "f" else np.int64))

    def exactly(self, value: Any, name: str = "") -> Tensor:
        """A constant of the value's own type."""
        name = f"{self._scope}/{name or f'constant{len(self._constants)}'}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def side(self, tensor: Tensor, axis: int) -> Tensor:
        """The length of one axis, as a vector of one element."""
        return self.Shape(tensor, start=axis, end=axis + 1)

    def count_to(self, length: Tensor) -> Tensor:
        return self.Range(0, self.Squeeze(length), 1)

    def graph(self, inputs: Signature, outputs: Signature) -> onnx.GraphProto:
        return helper.make_graph(
            self._nodes, self._scope, ends(inputs), ends(outputs), self._constants
        )


def ends(signature: Signature) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, kind, [None] * rank)
        for name, (kind, rank) in signature.items()
    ]


def chain(*graphs: onnx.GraphProto) -> onnx.GraphProto:
    """One graph of several, in which each reads by name what earlier ones wrote."""
    nodes = [node for graph in graphs for node in graph.node]
    constants = [tensor for graph in graphs for tensor in graph.initializer]
    return helper.make_graph(nodes, "landprior", graphs[0].input, graphs[-1].output, constants)


def beside(*graphs: onnx.GraphProto) -> onnx.GraphProto:
    """One graph of several that share nothing."""
    joined = chain(*graphs)
    for graph in graphs[1:]:
        joined.input.extend(graph.input)
    del joined.output[:]
    joined.output.extend(value for graph in graphs for value in graph.output)
    return joined


def as_model(graph: onnx.GraphProto, metadata: Mapping[str, str] | None = None) -> bytes:
    opsets: Sequence[onnx.OperatorSetIdProto] = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(
        graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="landprior"
    )
    helper.set_model_props(model, dict(metadata or {}))
    return model.SerializeToString()

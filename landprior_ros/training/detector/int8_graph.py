"""An exported extractor's convolutions in torch, and from there as an INT8 graph."""

from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from landprior_ros.arrays import Array
from landprior_ros.model.builder import Builder, rebuilt

OPERATORS = ("Conv", "Relu", "Add", "Resize")
PIXELS = "pixels"
# Weights have 7 bits: without VNNI, a CPU's sum of two 8-bit products can saturate.
MAX_WEIGHT, MAX_ACTIVATION = 63, 255


class Grid(NamedTuple):
    """The values that an activation is rounded to."""

    step: float
    zero: int

    @classmethod
    def over(cls, low: float, high: float) -> "Grid":
        step = max(high - min(low, 0), 1e-6) / MAX_ACTIVATION
        return cls(step, round(-min(low, 0) / step))

    def __call__(self, values: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(values, *self, 0, MAX_ACTIVATION)


class Layers:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.source = graph
        self.nodes, known = list[onnx.NodeProto](), {PIXELS}
        for node in graph.node:
            if node.op_type in OPERATORS and node.input[0] in known:
                self.nodes.append(node)
                known.add(node.output[0])
        constants = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in graph.initializer}
        convolutions = [node for node in self.nodes if node.op_type == "Conv"]
        self.weights, self.biases = (
            {node.output[0]: constants[node.input[i]].clone() for node in convolutions}
            for i in (1, 2)
        )
        # A ReLU is a part of the layer before it, and a Resize keeps its input's grid.
        unrectified = {node.input[0] for node in self.nodes if node.op_type == "Relu"}
        self.rounded = [
            n.output[0]
            for n in self.nodes
            if n.op_type != "Resize" and n.output[0] not in unrectified
        ]
        self.factors: dict[str, Tensor] = {}  # by which a tensor's channels have been divided

    def run(self, pixels: Tensor) -> dict[str, Tensor]:
        """Every tensor, in float."""
        values = {PIXELS: pixels}
        for node in self.nodes:
            x, name = values[node.input[0]], node.output[0]
            if node.op_type == "Conv":
                own = {a.name: helper.get_attribute_value(a) for a in node.attribute}
                geometry = own["strides"], own["pads"][:2], 1, own["group"]
                x = functional.conv2d(x, self.weights[name], self.biases[name], *geometry)
            elif node.op_type == "Add":
                x = x + values[node.input[1]]
            else:
                x = (
                    x.relu()
                    if node.op_type == "Relu"
                    else functional.interpolate(x, scale_factor=2.0)
                )
            values[name] = x
        return values

    def graph(self, chosen: dict[str, Grid]) -> onnx.GraphProto:
        """The source with these layers in ONNX's QDQ form, fed the image's own bytes."""
        g, grids, tensors = Builder("int8"), dict(chosen), {}
        grids[PIXELS] = Grid(1.0, 0)

        def constant(values: Array, kind: type, steps: Array) -> str:
            zeros = g.exactly(np.zeros(len(steps), kind))
            return g.DequantizeLinear(g.exactly(values.round().astype(kind)), steps, zeros, axis=0)

        def on_grid(name: str) -> tuple[float, str]:
            return grids[name].step, g.exactly(np.uint8(grids[name].zero))

        cast = next(node for node in self.source.node if PIXELS in node.output)
        tensors[PIXELS] = g.DequantizeLinear(cast.input[0], *on_grid(PIXELS))
        for node in self.nodes:
            name, inputs = node.output[0], [tensors.get(i, i) for i in node.input]
            if node.op_type == "Conv":
                # The floor keeps a dead filter's bias within 32 bits.
                steps = (
                    (self.weights[name].abs().amax((1, 2, 3)) / MAX_WEIGHT).clamp_min(1e-6).numpy()
                )
                bias_steps = steps * np.float32(grids[node.input[0]].step)
                inputs[1] = constant(
                    self.weights[name].numpy() / steps[:, None, None, None], np.int8, steps
                )
                inputs[2] = constant(self.biases[name].numpy() / bias_steps, np.int32, bias_steps)
            if node.op_type == "Resize":
                grids[name] = grids[node.input[0]]
            own = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            tensors[name] = getattr(g, node.op_type)(*inputs, **own)
            if name in grids:
                tensors[name] = g.DequantizeLinear(
                    g.QuantizeLinear(tensors[name], *on_grid(name)), *on_grid(name)
                )

        rest = [node for node in self.source.node if node.output[0] not in tensors]
        read = {name for node in rest for name in node.input} | {v.name for v in self.source.output}
        for name in sorted(read & tensors.keys()):
            if name in self.factors:
                g.Mul(tensors[name], self.factors[name].numpy()[:, None, None], name=name)
            else:
                g.Identity(tensors[name], name=name)
        built, start = g.graph({}, {}), list(self.source.node).index(cast)
        return rebuilt(self.source, [*rest[:start], *built.node, *rest[start:]], built)

"""The first INT8 convolution, rewritten to give the same numbers sooner.

ONNX Runtime's fast kernel needs a multiple of four channels. So four BGR pixels are read as one
pixel of twelve channels, which gives two output pixels at a time. Neither step moves any memory.
"""

import numpy as np
import onnx
from onnx import numpy_helper

from landprior_ros.model.builder import Builder, rebuilt

TO_PLANES, TO_PIXELS = [0, 3, 1, 2], [0, 2, 3, 1]


def with_wide_stem(graph: onnx.GraphProto) -> onnx.GraphProto:
    """The graph starts: transpose the bytes, convolve 3×3 at stride 2, rectify and round."""
    nodes, g = list(graph.node), Builder("stem")
    maker = {node.output[0]: node for node in nodes}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    conv = next(node for node in nodes if node.op_type == "Conv")
    pixels, weights, biases = (maker[name] for name in conv.input)
    transpose, (relu, rounding) = maker[pixels.input[0]], nodes[nodes.index(conv) + 1 :][:2]

    def doubled(node: onnx.NodeProto, values: np.ndarray) -> str:
        grid = (g.exactly(np.tile(constants[name], 2)) for name in node.input[1:])
        return g.DequantizeLinear(g.exactly(values), *grid, axis=0)

    def rounded(tensor: str) -> str:
        grid = rounding.input[1:]
        return g.DequantizeLinear(g.QuantizeLinear(tensor, *grid), *grid)

    # Of eight pixels in a row, the first output reads those from 3 to 5, and the second 5 to 7.
    narrow = constants[weights.input[0]]
    wide = np.concatenate([np.pad(narrow, [(0, 0)] * 3 + [(at, 5 - at)]) for at in (3, 5)])
    wide = wide.reshape(-1, 3, 3, 2, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 3, 2)
    grouped = g.Transpose(g.Reshape(transpose.input[0], [0, 0, -1, 12]), perm=TO_PLANES)
    both = g.Conv(
        g.DequantizeLinear(grouped, *pixels.input[1:]),
        doubled(weights, wide),
        doubled(biases, np.tile(constants[biases.input[0]], 2)),
        strides=[2, 1],
        pads=[1, 1, 1, 0],
    )
    paired = rounded(g.Transpose(rounded(g.Relu(both)), perm=TO_PIXELS))
    g.Transpose(
        rounded(g.Reshape(paired, [0, 0, -1, len(narrow)])), perm=TO_PLANES, name=relu.output[0]
    )

    built, at = g.graph({}, {}), nodes.index(rounding)
    replaced = (transpose, pixels, weights, biases, conv, relu)
    nodes = [*(node for node in nodes[:at] if node not in replaced), *built.node, *nodes[at:]]
    return rebuilt(graph, nodes, built)

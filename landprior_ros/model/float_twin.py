"""A quantised model as a float one, for GPUs, whose providers would send INT8 back to the CPU."""

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper


def float_twin(data: bytes) -> bytes:
    """The same weights, without the rounding of activations. Other files come back as they are."""
    try:
        model = onnx.load_from_string(data)
    except DecodeError:
        return data  # ONNX Runtime will say what is wrong with it
    graph, nodes = model.graph, []
    constants = {tensor.name: tensor for tensor in graph.initializer}
    unrounded = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "QuantizeLinear"}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in constants:
            values, scale = (numpy_helper.to_array(constants[name]) for name in node.input[:2])
            scale = scale.reshape(-1, *[1] * (values.ndim - 1))  # by output channel, about zero
            graph.initializer.append(
                numpy_helper.from_array((values * scale).astype(np.float32), node.output[0])
            )
        elif node.op_type == "DequantizeLinear" and node.input[0] in unrounded:
            nodes.append(helper.make_node("Identity", [unrounded[node.input[0]]], node.output))
        elif node.op_type == "DequantizeLinear":  # the image's own bytes
            nodes.append(
                helper.make_node("Cast", node.input[:1], node.output, to=onnx.TensorProto.FLOAT)
            )
        elif node.op_type != "QuantizeLinear":
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    return model.SerializeToString()

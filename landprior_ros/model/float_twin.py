"""A quantised model as a float one, for GPUs, whose providers would send INT8 back to the CPU."""

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from landprior_ros.arrays import Array

MOVES = ("Reshape", "Resize", "Transpose")  # these make no new values


def float_twin(data: bytes) -> bytes:
    """The same weights, and activations that saturate as in INT8 but are not rounded.

    Other files come back as they are.
    """
    try:
        model = onnx.load_from_string(data)
    except DecodeError:
        return data  # ONNX Runtime will say what is wrong with it
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {output: node for node in graph.node for output in node.output}
    nodes = []
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            nodes += _in_float(node, makers, constants)
        elif node.op_type != "QuantizeLinear":
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    del graph.initializer[:]
    graph.initializer.extend(
        numpy_helper.from_array(constants[n], n) for n in constants if n in used
    )
    return model.SerializeToString()


def _in_float(
    node: onnx.NodeProto, makers: dict[str, onnx.NodeProto], constants: dict[str, Array]
) -> list[onnx.NodeProto]:
    """What stands in for a DequantizeLinear. New constants are added to `constants`."""
    source, step, *zero_point = node.input
    [output] = node.output
    if source in constants:  # weights: by output channel, about zero
        constants[output] = (constants[source].T * constants[step]).T.astype(np.float32)
        return []
    quantise = makers.get(source)
    if quantise is None or quantise.op_type != "QuantizeLinear":  # the image's own bytes
        return [helper.make_node("Cast", [source], [output], to=onnx.TensorProto.FLOAT)]
    value = quantise.input[0]
    if value in makers and makers[value].op_type in MOVES:
        return [helper.make_node("Identity", [value], [output])]
    # A network that was trained in INT8 counts on its ranges.
    zero = constants[zero_point[0]] if zero_point else np.uint8(0)
    limits = {f"{output}.low": np.iinfo(zero.dtype).min, f"{output}.high": np.iinfo(zero.dtype).max}
    for name, limit in limits.items():
        constants[name] = np.array((limit - int(zero)) * constants[step], np.float32)
    return [helper.make_node("Clip", [value, *limits], [output])]

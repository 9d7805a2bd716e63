"""A model file's graph may hold several stages, each with its own inputs and its own session."""

from collections import defaultdict
from collections.abc import Sequence

import onnx
from google.protobuf.message import DecodeError
from onnx import helper

from landprior_ros.errors import InputError

FIRST_STAGE = ""
TAUGHT_STAGE = "taught"


def stage_of(output: str) -> str:
    """A later stage's outputs are named `stage.output`."""
    return output.rpartition(".")[0]


def parse_model(data: bytes, origin: str) -> onnx.ModelProto:
    try:
        model = onnx.load_from_string(data)
    except DecodeError as error:
        raise InputError(f"{origin}: cannot be loaded as an ONNX model: {error}") from error
    if not any(stage_of(output.name) == FIRST_STAGE for output in model.graph.output):
        raise InputError(f"{origin}: cannot be loaded as an ONNX model: it has no output")
    return model


def stages(model: onnx.ModelProto) -> dict[str, onnx.ModelProto]:
    outputs = defaultdict(list)
    for output in model.graph.output:
        outputs[stage_of(output.name)].append(output)
    versions = {"opset_imports": model.opset_import, "ir_version": model.ir_version}
    return {
        name: helper.make_model(needed_for(model.graph, own), **versions)
        for name, own in outputs.items()
    }


def needed_for(graph: onnx.GraphProto, outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
    """The part of the graph that these outputs depend on."""
    needed = {output.name for output in outputs}
    nodes = []
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(node.input)
            nodes.append(node)
    inputs = [value for value in graph.input if value.name in needed]
    constants = [tensor for tensor in graph.initializer if tensor.name in needed]
    return helper.make_graph(nodes[::-1], "stage", inputs, outputs, constants)

"""A model file: padding, then an extractor, then a bank of templates, with a card on top."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

from landprior_ros.learning.bank import STRIDE, Weights
from landprior_ros.perception import heads
from landprior_ros.perception.arrays import Array
from landprior_ros.perception.model_card import METADATA_KEY, ModelCard

OPSET, IR_VERSION = 18, 8  # ONNX Runtime 1.14 and later
COARSEST_STRIDE = 32
MAX_CANDIDATES = 1000

PADDING = f"""
padding (uint8[height, width, 3] image) => (float[1, 3, ?, ?] pixels)
<int64[3] multiple = {{{COARSEST_STRIDE}, {COARSEST_STRIDE}, 1}}, int64[3] before = {{0, 0, 0}},
 int64[1] batch_axis = {{0}}>
{{
    shape = Shape(image)
    negated = Neg(shape)
    after = Mod(negated, multiple)
    pads = Concat<axis = 0>(before, after)
    padded = Pad(image, pads)
    batch = Unsqueeze(padded, batch_axis)
    planes = Transpose<perm = [0, 3, 1, 2]>(batch)
    pixels = Cast<to = 1>(planes)
}}
"""

# Templates score every cell; the heads are evaluated only at the best ones.
BANK = f"""
bank (float[1, ?, ?, ?] neck, float[1, ?, ?, ?] trunk) => (
    float[candidates] score, int64[candidates] category, int64[candidates] view,
    float[candidates, 3] anchor, float[candidates, {heads.OUTPUTS}] heads)
<float[4] twice = {{1, 1, 2, 2}}, int64[1] one = {{1}}, int64[1] two = {{2}},
 int64[1] most = {{{MAX_CANDIDATES}}}, int64[1] flat = {{-1}},
 float[3] stride = {{{STRIDE}, {STRIDE}, 0}}, float[3] first_anchor = {{{STRIDE / 2}, {STRIDE / 2}, {STRIDE}}}>
{{
    on_neck = Conv<pads = [2, 2, 2, 2], dilations = [2, 2]>(neck, neck_templates, biases)
    on_trunk = Conv<pads = [1, 1, 1, 1]>(trunk, trunk_templates)
    on_trunk_doubled = Resize<mode = "nearest", nearest_mode = "floor",
                              coordinate_transformation_mode = "asymmetric">(on_trunk, , twice)
    logit_maps = Add(on_neck, on_trunk_doubled)
    logits = Reshape(logit_maps, category_view_cell)
    view_odds = Exp(logits)
    odds = ReduceSum<keepdims = 0>(view_odds, one)

    all_odds = Reshape(odds, flat)
    available = Shape(all_odds)
    count = Min(available, most)
    best_odds, best = TopK(all_odds, count)
    best_logits = Log(best_odds)
    score = Sigmoid(best_logits)

    cells = Shape<start = 1>(odds)
    columns = Shape<start = 3>(neck)
    category = Div(best, cells)
    cell = Mod(best, cells)
    row = Div(cell, columns)
    column = Mod(cell, columns)
    x = Unsqueeze(column, one)
    y = Unsqueeze(row, one)
    grid = Concat<axis = 1>(x, y, y)
    grid_float = Cast<to = 1>(grid)
    grid_pixels = Mul(grid_float, stride)
    anchor = Add(grid_pixels, first_anchor)

    views_last = Transpose<perm = [0, 2, 1]>(logits)
    views_by_row = Flatten<axis = 2>(views_last)
    view_logits = Gather(views_by_row, best)
    view = ArgMax<axis = 1, keepdims = 0>(view_logits)

    trunk_row = Div(row, two)
    trunk_column = Div(column, two)
    trunk_columns = Div(columns, two)
    trunk_row_start = Mul(trunk_row, trunk_columns)
    trunk_cell = Add(trunk_row_start, trunk_column)
    neck_last = Transpose<perm = [0, 2, 3, 1]>(neck)
    trunk_last = Transpose<perm = [0, 2, 3, 1]>(trunk)
    neck_rows = Flatten<axis = 3>(neck_last)
    trunk_rows = Flatten<axis = 3>(trunk_last)
    from_neck = Gather(neck_rows, cell)
    from_trunk = Gather(trunk_rows, trunk_cell)
    features = Concat<axis = 1>(from_neck, from_trunk)
    all_heads_flat = Gemm(features, head_weights, head_biases)
    all_heads = Reshape(all_heads_flat, row_category_output)
    owner = Unsqueeze(category, one)
    heads = GatherND<batch_dims = 1>(all_heads, owner)
}}
"""


def assemble(
    extractor: onnx.GraphProto, bank: Sequence[Weights], card: ModelCard
) -> onnx.ModelProto:
    """`extractor` maps `pixels` to `neck` and `trunk`; `bank` is in the order of the card."""
    templates = np.concatenate([w.templates for w in bank]).transpose(0, 3, 1, 2)
    neck_channels = extractor.output[0].type.tensor_type.shape.dim[1].dim_value
    weights = {
        "neck_templates": templates[:, :neck_channels],
        "trunk_templates": templates[:, neck_channels:],
        "biases": np.concatenate([w.biases for w in bank]),
        "head_weights": np.hstack([w.heads for w in bank]),
        "head_biases": np.concatenate([w.head_biases for w in bank]),
        "category_view_cell": np.array([len(bank), len(card.views), -1]),
        "row_category_output": np.array([-1, len(bank), heads.OUTPUTS]),
    }
    return with_card(chain([stage(PADDING, {}), extractor, stage(BANK, weights)]), card)


def stage(text: str, constants: Mapping[str, Array]) -> onnx.GraphProto:
    """A graph from ONNX's text form, whose inner names start with its own."""
    graph = onnx.parser.parse_graph(text)
    for name, values in constants.items():
        stored = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        graph.initializer.append(numpy_helper.from_array(stored, name))
    outer = {"", *(value.name for value in (*graph.input, *graph.output))}
    for tensor in graph.initializer:
        tensor.name = f"{graph.name}/{tensor.name}"
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name if name in outer else f"{graph.name}/{name}" for name in names]
        node.name = f"{graph.name}/{node.output[0].rpartition('/')[2]}"
    return graph


def chain(stages: Sequence[onnx.GraphProto]) -> onnx.ModelProto:
    """One model of stages in which each reads, by name, what earlier ones wrote."""
    nodes = [node for graph in stages for node in graph.node]
    constants = [tensor for graph in stages for tensor in graph.initializer]
    graph = helper.make_graph(nodes, "landprior", stages[0].input, stages[-1].output, constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(
        graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="landprior"
    )


def with_card(model: onnx.ModelProto, card: ModelCard) -> onnx.ModelProto:
    helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    return model

"""From torch to ONNX."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from landprior_ros.arrays import Array
from landprior_ros.model.builder import OPSET
from landprior_ros.training.backbone import COARSEST_STRIDE

TOLERANCE = 2e-3


def exported(
    module: nn.Module, pixels: Tensor, outputs: Sequence[str], free: Sequence[int], fold: bool
) -> onnx.GraphProto:
    """The module's graph from `pixels`, whose `free` axes may have any length."""
    sides = {axis: COARSEST_STRIDE * torch.export.Dim(f"cells{axis}", min=2) for axis in (2, 3)}
    lengths = {0: torch.export.Dim("batch"), **sides}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's notices about its own internals
        program = torch.onnx.export(
            module.to(memory_format=torch.contiguous_format),
            (pixels,),
            input_names=["pixels"],
            output_names=list(outputs),
            dynamic_shapes=({axis: lengths[axis] for axis in free},),
            opset_version=OPSET,
            optimize=fold,
            verbose=False,
        )
    assert program is not None
    # What is left for ONNX Runtime to fold at loading must have constant operands.
    optimizer.fold_constants(program.model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(program.model)
    graph = program.model_proto.graph
    del graph.value_info[:]
    for item in (*graph.node, *graph.initializer, *graph.output):
        del item.metadata_props[:]  # stack traces, with the paths of the machine that trained
    return graph


def assert_same(ours: Array, torchs: Tensor) -> None:
    np.testing.assert_allclose(ours, torchs, TOLERANCE, TOLERANCE, err_msg="ONNX is not torch")

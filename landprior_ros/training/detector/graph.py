"""Layers as an ONNX graph, in float or in INT8, and their weights read back from one."""

from collections.abc import Mapping

import numpy as np
import onnx
import torch
from torch import Tensor

from landprior_ros.arrays import Array
from landprior_ros.model.builder import NEAREST, Builder
from landprior_ros.training.detector.layers import PIXELS, Conv, Layers

TO_PLANES = [0, 3, 1, 2]
TO_PIXELS = [0, 2, 3, 1]


@torch.no_grad()
def add_layers(g: Builder, layers: Layers, images: str) -> list[str]:
    """From N×H×W×3 bytes to the layers' outputs, which are N×C×H×W floats.

    INT8 is written in ONNX's QDQ form. Weights and biases are named for their layers.
    """
    first = layers.nodes[0].name
    if layers.int8:
        tensors = {first: _wide_stem(g, layers, images)}
    else:
        tensors = {PIXELS: g.Cast(g.Transpose(images, perm=TO_PLANES), to=onnx.TensorProto.FLOAT)}
    for name, operator, inputs in layers.nodes[layers.int8 :]:
        x = tensors[inputs[0]]
        if operator == "conv":
            conv = layers.convs[name].conv
            geometry = {"strides": conv.stride, "pads": 2 * conv.padding, "group": conv.groups}
            x = g.Conv(x, *_parameters(g, layers, name, inputs[0]), **geometry)
            x = g.Relu(x) if layers.convs[name].relu else x
        elif operator == "add":
            x = g.Add(x, tensors[inputs[1]])
        else:
            x = g.Resize(x, "", [1.0, 1, 2, 2], **NEAREST)
        tensors[name] = _rounded(g, layers, name, x) if layers.int8 else x
    outputs = []
    for index, name in enumerate(layers.outputs):
        x = tensors[name]
        factor = layers.quantisers[name].factor.numpy()[:, None, None]
        outputs.append(
            x if (factor == 1).all() else g.Mul(x, g.exactly(factor, f"output{index}.factor"))
        )
    return outputs


def _parameters(g: Builder, layers: Layers, name: str, source: str) -> tuple[str, str]:
    if not layers.int8:
        weight, bias = (tensor.numpy() for tensor in layers.convs[name].folded())
        return g.exactly(weight, f"{name}.weight"), g.exactly(bias, f"{name}.bias")
    weight, steps, bias, bias_steps = _integers(layers, name, source)
    return (
        _dequantised(g, weight, steps, f"{name}.weight"),
        _dequantised(g, bias, bias_steps, f"{name}.bias"),
    )


def _integers(layers: Layers, name: str, source: str) -> tuple[Array, Array, Array, Array]:
    """A convolution's weight and bias as whole numbers, each with its steps."""
    conv: Conv = layers.convs[name]
    factor = layers.quantisers[name].factor
    weight, steps = conv.integer_weight(layers.quantisers[source])
    steps = steps.flatten() / factor
    bias_steps = steps * layers.quantisers[source].step
    bias = (conv.folded()[1] / factor / bias_steps).round().clamp(-(2**30), 2**30)
    return weight.round().char().numpy(), steps.numpy(), bias.int().numpy(), bias_steps.numpy()


def _dequantised(g: Builder, values: Array, steps: Array, name: str) -> str:
    zeros = g.exactly(np.zeros(len(steps), values.dtype))
    grid = g.exactly(steps, f"{name}.step"), zeros
    return g.DequantizeLinear(g.exactly(values, name), *grid, axis=0)


def _grid(g: Builder, layers: Layers, name: str) -> tuple[float, str]:
    quantiser = layers.quantisers[name]
    return float(quantiser.step), g.exactly(np.uint8(quantiser.zero))


def _rounded(g: Builder, layers: Layers, name: str, x: str) -> str:
    grid = _grid(g, layers, name)
    return g.DequantizeLinear(g.QuantizeLinear(x, *grid), *grid)


def _wide_stem(g: Builder, layers: Layers, images: str) -> str:
    """The first convolution, 3×3 at stride 2, written to give the same numbers sooner.

    ONNX Runtime's fast kernel needs a multiple of four channels. So four BGR pixels are read as one
    pixel of twelve channels, which gives two output pixels at a time. No memory is moved.
    """
    name = layers.nodes[0].name
    narrow, steps, bias, bias_steps = _integers(layers, name, PIXELS)
    # Of eight pixels in a row, the first output reads those from 3 to 5, and the second 5 to 7.
    wide = np.concatenate([np.pad(narrow, [(0, 0)] * 3 + [(at, 5 - at)]) for at in (3, 5)])
    wide = wide.reshape(-1, 3, 3, 2, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 3, 2)
    grouped = g.Transpose(g.Reshape(images, [0, 0, -1, 12]), perm=TO_PLANES)
    both = g.Conv(
        g.DequantizeLinear(grouped, *_grid(g, layers, PIXELS)),
        _dequantised(g, wide, np.tile(steps, 2), f"{name}.weight"),
        _dequantised(g, np.tile(bias, 2), np.tile(bias_steps, 2), f"{name}.bias"),
        strides=[2, 1],
        pads=[1, 1, 1, 0],
    )
    x = _rounded(g, layers, name, g.Relu(both))
    x = _rounded(g, layers, name, g.Transpose(x, perm=TO_PIXELS))
    x = _rounded(g, layers, name, g.Reshape(x, [0, 0, -1, len(narrow)]))
    return _rounded(g, layers, name, g.Transpose(x, perm=TO_PLANES))


@torch.no_grad()
def read_layers(layers: Layers, constants: Mapping[str, Array], scope: str) -> None:
    """The inverse of `add_layers`. The layers then compute in float what the graph did.

    Their normalisation does nothing until `Layers.renormalise` has seen data.
    """
    for name, conv in layers.convs.items():
        weight, bias = (_read(constants, f"{scope}/{name}.{part}") for part in ("weight", "bias"))
        if name == layers.nodes[0].name and weight.shape[1] != 3:
            weight = _narrow_stem(weight)
            bias = bias[: len(weight)]
        if weight.shape != conv.conv.weight.shape:
            raise KeyError(name)
        conv.conv.weight.copy_(weight)
        conv.norm.reset_parameters()
        conv.norm.running_var -= conv.norm.eps
        conv.norm.bias.copy_(bias)
    # The graph's channels may have been evened out; that matters only where they leave it.
    for index, name in enumerate(layers.outputs):
        if (factor := constants.get(f"{scope}/output{index}.factor")) is not None:
            layers.scale(name, torch.tensor(factor).flatten())


def _read(constants: Mapping[str, Array], name: str) -> Tensor:
    values = constants[name]
    steps = constants.get(f"{name}.step", np.ones(1, np.float32))
    return torch.tensor((values.T * steps).T, dtype=torch.float32)


def _narrow_stem(wide: Tensor) -> Tensor:
    rows = wide.reshape(-1, 4, 3, 3, 2).permute(0, 2, 3, 4, 1).reshape(-1, 3, 3, 8)
    return rows[: len(rows) // 2, ..., 3:6]

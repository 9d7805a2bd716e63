"""A convolutional network as a plain list of layers, which INT8 training and export can walk."""

from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.training.optimiser import mixed_precision

PIXELS = "pixels"  # the input: BGR, from 0 to 255
# Weights have 7 bits: without VNNI, a CPU's sum of two 8-bit products can saturate.
MAX_WEIGHT = 63
MAX_ACTIVATION = 255
WEIGHT_RMS = 0.04  # of a trained filter, which the learning rates suit


class Node(NamedTuple):
    name: str  # also of its output
    operator: Literal["conv", "add", "upsample"]
    inputs: tuple[str, ...]


class Quantiser(nn.Module):
    """How one tensor is held in INT8: channel c as round(x / factor[c] / step) + zero."""

    factor: Tensor
    step: Tensor
    zero: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("factor", torch.ones(channels))
        self.register_buffer("step", torch.ones(()))
        self.register_buffer("zero", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        step = (self.factor * self.step)[:, None, None]
        return _rounded((x / step).clamp(-self.zero, MAX_ACTIVATION - self.zero)) * step


class Conv(nn.Module):
    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, relu: bool) -> None:
        super().__init__()
        self.conv = conv
        self.norm = norm
        self.relu = relu

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias with the batch normalisation in them."""
        norm: Any = self.norm
        gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        return self.conv.weight * gain[:, None, None, None], norm.bias - norm.running_mean * gain

    def integer_weight(self, source: Quantiser) -> tuple[Tensor, Tensor]:
        """The weight on equalised channels, in whole steps; and each filter's step."""
        weight = self.folded()[0] * self.by_input(source.factor)
        # The floor keeps a dead filter's bias within 32 bits.
        step = (weight.detach().abs().amax((1, 2, 3), keepdim=True) / MAX_WEIGHT).clamp_min(1e-6)
        return _rounded(weight / step), step

    def forward(self, x: Tensor, source: Quantiser | None = None) -> Tensor:
        if source:
            weight, step = self.integer_weight(source)
            weight = weight * step / self.by_input(source.factor)
            x = self._convolve(x, weight) + self.folded()[1][:, None, None]
        elif self.training:
            x = self.norm(self._convolve(x, self.conv.weight))
        else:
            x = self.conv._conv_forward(x, *self.folded())
        return x.relu_() if self.relu else x

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        if self.conv.groups > 1 and x.is_cpu:
            return _Depthwise.apply(x, weight.to(x.dtype), self.conv.stride[0])
        return self.conv._conv_forward(x, weight, None)

    def by_input(self, values: Tensor) -> Tensor:
        return values.reshape(-1, self.conv.weight.shape[1], 1, 1)  # also right if depthwise


class Layers(nn.Module):
    """Each method adds a layer and returns its name. Once `int8` is set, values are rounded."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[Node] = []
        self.outputs: list[str] = []
        self.channels = {PIXELS: 3}
        self.convs: Any = nn.ModuleDict()
        self.quantisers: Any = nn.ModuleDict({PIXELS: Quantiser(3)})
        self.drop_paths: Any = nn.ModuleDict()
        self.frozen: list[str] = []
        self.int8 = False

    def adopt(self, x: str, conv: Conv, part: str) -> str:
        name = self._append(part, "conv", (x,), conv.conv.out_channels)
        self.convs[name] = conv
        return name

    def conv(
        self,
        x: str,
        channels: int,
        size: int = 1,
        stride: int = 1,
        depthwise: bool = False,
        pad: bool = True,
    ) -> str:
        """With batch normalisation, and a ReLU unless it is depthwise."""
        groups = channels if depthwise else 1
        conv = nn.Conv2d(
            self.channels[x], channels, size, stride, pad * (size // 2), 1, groups, False
        )
        return self.adopt(x, Conv(conv, nn.BatchNorm2d(channels), not depthwise), "neck")

    def add(self, a: str, b: str, drop_path: nn.Module | None = None) -> str:
        name = self._append("add", "add", (a, b), self.channels[a])
        self.drop_paths[name] = drop_path or nn.Identity()
        return name

    def upsample(self, x: str) -> str:
        return self._append("upsample", "upsample", (x,), self.channels[x])

    def freeze(self) -> None:
        """Keep the layers so far as they are."""
        self.frozen = list(self.convs)
        self.convs.requires_grad_(False)

    def streams(self) -> dict[str, set[str]]:
        """For each tensor, those that share its channels, through sums and upsampling."""
        streams = {name: {name} for name in self.channels}
        for name, operator, inputs in self.nodes:
            if operator != "conv":
                joined = set().union(*(streams[own] for own in (name, *inputs)))
                streams |= dict.fromkeys(joined, joined)
        return streams

    @torch.no_grad()
    def scale(self, name: str, factor: Tensor) -> None:
        """Multiply a tensor's channels, and divide where they are read."""
        stream = self.streams()[name]
        for node in self.nodes:
            if node.operator == "conv" and node.name in stream:
                self.convs[node.name].norm.weight *= factor
                self.convs[node.name].norm.bias *= factor
            if node.operator == "conv" and node.inputs[0] in stream:
                self.convs[node.name].conv.weight /= self.convs[node.name].by_input(factor)

    @torch.no_grad()
    def renormalise(self, pixels: Tensor) -> None:
        """Give folded layers their batch normalisation back, without changing what they compute."""
        values = self.eval().tensors(pixels)
        for name, _, inputs in self.nodes:
            if name in self.convs and name not in self.frozen:
                conv = self.convs[name].conv
                norm = self.convs[name].norm
                weight, bias = self.convs[name].folded()
                gain = weight.square().mean((1, 2, 3)).sqrt().clamp_min(1e-12) / WEIGHT_RMS
                conv.weight.copy_(weight / gain[:, None, None, None])
                variance, mean = torch.var_mean(conv(values[inputs[0]]), (0, 2, 3))
                norm.running_mean.copy_(mean)
                norm.running_var.copy_(variance)
                norm.weight.copy_(gain * (variance + norm.eps).sqrt())
                norm.bias.copy_(bias + gain * mean)

    def train(self, mode: bool = True) -> "Layers":
        super().train(mode)
        for name in self.frozen:
            self.convs[name].eval()
        return self

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """From N×H×W×3 bytes."""
        with mixed_precision(pixels.device, self.training and not self.int8):
            values = self.tensors(pixels)
        return [values[name] for name in self.outputs]

    def tensors(self, pixels: Tensor) -> dict[str, Tensor]:
        kind = torch.bfloat16 if torch.is_autocast_enabled(pixels.device.type) else torch.float32
        values = {PIXELS: pixels.permute(0, 3, 1, 2).to(kind)}
        for name, operator, inputs in self.nodes:
            x = values[inputs[0]]
            if operator == "conv":
                x = self.convs[name](x, self.quantisers[inputs[0]] if self.int8 else None)
            elif operator == "add":
                x = x + self.drop_paths[name](values[inputs[1]])
            else:
                x = functional.interpolate(x, scale_factor=2.0)
            values[name] = self.quantisers[name](x) if self.int8 else x
        return values

    def _append(self, part: str, operator: Any, inputs: tuple[str, ...], channels: int) -> str:
        name = f"{part}{len(self.nodes)}"
        self.nodes.append(Node(name, operator, inputs))
        self.channels[name] = channels
        self.quantisers[name] = Quantiser(channels)
        return name


class _Depthwise(torch.autograd.Function):
    """A depthwise convolution whose gradients stay on oneDNN's fast kernels.

    Those need filters at most 3 wide, and float32 if strided. The others double a step's time.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride = stride
        return functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2, 1, len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight = context.saved_tensors
        channels, _, size, _ = weight.shape
        half = size // 2
        gradient = gradients[0].contiguous(memory_format=torch.channels_last)

        def backward(y: Tensor, x: Tensor, w: Tensor, pads: list[int], which: int) -> Tensor:
            geometry = [context.stride] * 2, pads, [1, 1], False, [0, 0], channels
            wanted = [index == which for index in range(3)]
            return torch.ops.aten.convolution_backward(y, x, w, None, *geometry, wanted)[which]

        kind = torch.float32 if context.stride > 1 else x.dtype
        of_x = backward(gradient.to(kind), x.to(kind), weight.to(kind), [half, half], 0)
        if size == 3:
            return of_x, backward(gradient, x, weight, [1, 1], 1), None
        of_weight = torch.empty_like(weight)
        for first in (*range(0, size - 3, 3), size - 3):
            shifted = functional.pad(x, (half - first, half + first + 3 - size, half, half))
            columns = weight[..., :3].contiguous()
            of_weight[..., first : first + 3] = backward(gradient, shifted, columns, [0, 0], 1)
        return of_x, of_weight, None


def _rounded(x: Tensor) -> Tensor:
    """With the gradient of the identity."""
    return x + (x.round() - x).detach()

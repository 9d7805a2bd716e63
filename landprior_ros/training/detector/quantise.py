"""Choosing how each tensor is held in INT8. Templates and heads stay in float.

Plain calibration ruins MobileNetV4, a few of whose channels and border cells are many times larger
than the rest. So channels are equalised, ranges are cut where that costs least, and training then
goes on with the rounding in place.
"""

import torch
from torch import Tensor

from landprior_ros.training.detector.layers import MAX_ACTIVATION, PIXELS, Layers

EVENNESS = 0.75  # 1 would give all channels one range, and move all the trouble into the weights
SMALLEST_CHANNEL = 0.1  # of the median one; what is nearly dead is not blown up
CUTS = torch.logspace(-1.2, 0, 13)  # of a tensor's extremes
POWER = 2.0  # of an error, in its cost
SAMPLED = 200_000


@torch.no_grad()
def quantise(layers: Layers, pixels: Tensor) -> None:
    """Calibrate on these training images, and round from now on."""
    values = layers.eval().tensors(pixels)
    for name, stream in layers.streams().items():
        if name == PIXELS:
            continue
        quantiser = layers.quantisers[name]
        if len(stream) > 1 or name not in layers.outputs:  # an output's would cost a pass
            ranges = torch.stack([_ranges(values[own]) for own in stream]).amax(0)
            ranges /= ranges.median().clamp_min(1e-6)
            quantiser.factor.copy_(ranges.clamp(SMALLEST_CHANNEL, 1e3) ** EVENNESS)
        step, zero = _best_grid(values[name] / quantiser.factor[:, None, None])
        quantiser.step.fill_(step)
        quantiser.zero.fill_(zero)
    for name, operator, inputs in layers.nodes:
        if operator == "upsample":  # it only copies
            layers.quantisers[name].load_state_dict(layers.quantisers[inputs[0]].state_dict())
    layers.int8 = True


def _ranges(values: Tensor) -> Tensor:
    """Of each channel: its mean extreme over a few parts of the batch."""
    return torch.stack([part.abs().amax((0, 2, 3)) for part in values.chunk(4)]).mean(0)


def _best_grid(values: Tensor) -> tuple[float, int]:
    sample = values.flatten()[:: values.numel() // SAMPLED | 1]
    low = min(float(values.min()), 0)
    span = max(float(values.max()) - low, 1e-6)
    zero = round(-low / span * MAX_ACTIVATION)

    def cost(step: float) -> float:
        rounded = torch.fake_quantize_per_tensor_affine(sample, step, zero, 0, MAX_ACTIVATION)
        return float((rounded - sample).abs().pow(POWER).sum())

    return min((CUTS * span / MAX_ACTIVATION).tolist(), key=cost), zero

"""An extractor in INT8. Templates and heads stay in float, so that the model can be taught.

Plain calibration ruins MobileNetV4, a few of whose channels and border cells are many times larger
than the rest. So channels are evened out, and ranges are cut where that costs least.
"""

from dataclasses import replace

import torch
from torch import Tensor

from landprior_ros.fewshot.features.cnn import Cnn
from landprior_ros.fewshot.model import Model
from landprior_ros.training.detector.int8_graph import PIXELS, Grid, Layers
from landprior_ros.training.detector.wide_stem import with_wide_stem

EVENNESS = 0.75  # 1 would give all channels one range, and move all the trouble into the weights
SMALLEST_CHANNEL = 0.1  # of the median one; what is nearly dead is not blown up
CUTS = torch.logspace(-1.2, 0, 13)  # of a tensor's extremes
POWER = 1.5  # of an error, in its cost: less cuts real signal, and more rounds too coarsely
SAMPLED = 200_000


@torch.no_grad()
def quantised(model: Model, pixels: Tensor) -> Model:
    """`pixels` are training images to calibrate on."""
    assert isinstance(model.features, Cnn)
    layers = Layers(model.features.extractor)
    _even_out(layers, layers.run(pixels))
    values = layers.run(pixels)
    grids = {name: _best_grid(values[name]) for name in layers.rounded}
    return replace(
        model, features=Cnn(with_wide_stem(layers.graph(grids)), model.features.channels)
    )


def _even_out(layers: Layers, values: dict[str, Tensor]) -> None:
    """Divide each channel by a factor where it is made, and multiply where it is read."""
    streams = {name: {name} for name in values}  # tensors that must share their factors
    for node in layers.nodes:
        if node.op_type != "Conv":
            joined = set().union(*(streams.get(name, ()) for name in (*node.input, *node.output)))
            streams |= dict.fromkeys(joined, joined)
    for name, stream in streams.items():
        if PIXELS not in stream and "neck" not in stream and name not in layers.factors:
            own = [values[n].abs().amax((2, 3)).mean(0) for n in stream if n in layers.rounded]
            sizes = torch.stack(own).amax(0) / torch.stack(own).amax(0).median().clamp_min(1e-6)
            layers.factors |= dict.fromkeys(stream, sizes.clamp(SMALLEST_CHANNEL, 1e3) ** EVENNESS)
    for node in layers.nodes:
        if node.op_type == "Conv":
            weight, bias = layers.weights[node.output[0]], layers.biases[node.output[0]]
            if (made := layers.factors.get(node.output[0])) is not None:
                weight /= made[:, None, None, None]
                bias /= made
            if (read := layers.factors.get(node.input[0])) is not None:
                weight *= read.reshape(-1, weight.shape[1], 1, 1)  # also right for depthwise ones


def _best_grid(values: Tensor) -> Grid:
    sample = values.flatten()[:: values.numel() // SAMPLED | 1]
    grids = (Grid.over(float(cut * values.min()), float(cut * values.max())) for cut in CUTS)
    return min(grids, key=lambda grid: float((grid(sample) - sample).abs().pow(POWER).sum()))

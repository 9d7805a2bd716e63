"""An extractor in INT8. Templates and heads stay in float, so that the model can be taught.

Plain calibration ruins MobileNetV4, a few of whose channels and border cells are many times larger
than the rest. So channels are evened out, ranges are cut where that costs least, and the rounded
network is then trained to imitate the float one.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from landprior_ros.learning.features.cnn import Cnn
from landprior_ros.learning.model import Model
from landprior_ros.progress import progress
from landprior_ros.training.detector.int8_graph import PIXELS, Grid, Layers
from landprior_ros.training.detector.network import Network

EVENNESS = 0.75  # 1 would give all channels one range, and move all the trouble into the weights
SMALLEST_CHANNEL = 0.1  # of the median one; what is nearly dead is not blown up
CUTS = torch.logspace(-1.2, 0, 13)  # of a tensor's extremes
SAMPLED = 200_000
CALIBRATION_BATCHES = 2
RATE = 1e-4  # of each filter's size
BACKGROUND_WEIGHT = 0.03


def quantised(model: Model, network: Network, pixels: Callable[[int], Tensor], steps: int) -> Model:
    """`pixels` gives a training batch for each step."""
    assert isinstance(model.features, Cnn)
    graph = model.features.extractor
    layers = Layers(graph)
    with torch.no_grad():
        images = torch.cat([pixels(steps + index) for index in range(CALIBRATION_BATCHES)])
        _even_out(layers, layers(images))
        values = layers(images)
        layers.grids = {name: _best_grid(values[name]) for name in layers.rounded}
        del values
    tapped = next(node.input[0] for node in graph.node if node.op_type == "BatchNormalization")
    _imitate(layers.to(memory_format=torch.channels_last), network, tapped, pixels, steps)
    return replace(model, features=Cnn(layers.graph(), model.features.channels))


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
    return min(grids, key=lambda grid: float((grid(sample) - sample).abs().pow(1.5).sum()))


def _imitate(
    layers: Layers, network: Network, tapped: str, pixels: Callable[[int], Tensor], steps: int
) -> None:
    """Match the features, most of all where the float network sees an object."""
    network.extractor.to(memory_format=torch.channels_last).requires_grad_(False)
    groups = [{"params": [p], "lr": RATE * float(p.detach().std())} for p in layers.parameters()]
    optimiser = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, steps)
    for step in progress(range(steps), "quantising"):
        images = pixels(step)
        with torch.no_grad():
            neck, trunk = network.extractor(images)
            seen = network.view_logits(neck, trunk).logsumexp(2).amax(1, keepdim=True).sigmoid()
            weights = BACKGROUND_WEIGHT + torch.nn.functional.max_pool2d(seen, 3, 1, 1)
        values = layers(images)
        own_trunk = network.extractor.tapped(layers.restored(values, tapped))
        loss = (weights * (values["neck"] - neck).square()).mean()
        loss = loss + (weights[..., ::2, ::2] * (own_trunk - trunk).square()).mean()
        optimiser.zero_grad()
        (loss / weights.mean()).backward()
        optimiser.step()
        schedule.step()

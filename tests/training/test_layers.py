"""The plain network: its gradients, its INT8 form, and its way to ONNX and back."""

import numpy as np
import pytest
import torch
from onnx import numpy_helper

from landprior_ros.model.builder import FLOAT, UINT8, Builder, as_model
from landprior_ros.model.session import open_session
from landprior_ros.training.detector.graph import add_layers, read_layers
from landprior_ros.training.detector.layers import PIXELS, Layers
from landprior_ros.training.detector.quantise import quantise

IMAGES = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (4, 32, 48, 3), np.uint8))


def network(seed):
    """With a sum that is also an output, and channels of very different sizes."""
    torch.manual_seed(seed)
    n = Layers()
    fine = n.conv(n.conv(PIXELS, 8, 3, stride=2), 16)
    coarse = n.conv(n.conv(fine, 16, 5, stride=2, depthwise=True), 16)
    joined = n.add(fine, n.upsample(coarse))
    n.outputs = [n.conv(joined, 8, 3), joined]
    for _ in range(60):
        n.tensors(IMAGES)
    n.scale(joined, torch.logspace(-0.7, 0.7, 16))
    return n.eval()


def graph_of(layers):
    g = Builder("net")
    outputs = add_layers(g, layers, "images")
    return g.graph({"images": (UINT8, 4)}, dict.fromkeys(outputs, (FLOAT, 4)))


def error(found, expected):
    """Of the worst channel, against its own size."""
    pairs = ((torch.as_tensor(a), b) for a, b in zip(found, expected, strict=True))
    return max(((a - b).std((0, 2, 3)) / b.std((0, 2, 3))).max().item() for a, b in pairs)


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-4), (True, 0.15)])
@torch.no_grad()
def test_the_graph_computes_the_float_network_and_gives_it_back(int8, tolerance):
    layers = network(0)
    exact = layers(IMAGES)
    if int8:
        quantise(layers, IMAGES)
    graph = graph_of(layers)
    outputs = open_session(as_model(graph), "net", 1).run(None, {"images": IMAGES.numpy()})
    assert error(outputs, exact) < tolerance
    assert error(outputs, layers(IMAGES)) < tolerance / 5

    other = network(1)
    read_layers(other, {t.name: numpy_helper.to_array(t) for t in graph.initializer}, "net")
    other.renormalise(IMAGES)
    assert error(other(IMAGES), exact) < tolerance
    # On the images that it was renormalised on, training sees the same function.
    assert (
        error([other.train().tensors(IMAGES)[name] for name in other.outputs], exact)
        < 0.01 + tolerance
    )


@pytest.mark.parametrize("size", [3, 5, 7])
@pytest.mark.parametrize("stride", [1, 2])
def test_depthwise_gradients_are_torchs_own(size, stride):
    layers = Layers()
    conv = layers.convs[layers.conv(layers.conv(PIXELS, 16), 16, size, stride, depthwise=True)]
    x = torch.randn(2, 16, 11, 14, requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(y.sin().sum(), (x, conv.conv.weight))
        for y in (conv(x), conv.norm(conv.conv(x)))
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)

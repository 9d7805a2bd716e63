"""From a trained network to ONNX, checked against torch."""

import numpy as np
import onnx
import torch

from landprior_ros.arrays import Image
from landprior_ros.fewshot.features.cnn import CELLS, COARSEST_STRIDE, STRIDE, Cnn
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.weights import BIAS, Weights
from landprior_ros.model.card import VIEWS, DetectorCard
from landprior_ros.model.session import open_bytes
from landprior_ros.perception.detector import Detector
from landprior_ros.training.detector.network import Network
from landprior_ros.training.onnx_export import assert_same, exported


def export(network: Network, card: DetectorCard, check_on: Image) -> Model:
    """The card's categories are the network's first ones; the auxiliary ones are left out."""
    graph = exported(
        network.extractor, torch.zeros(1, 3, 96, 128), ["neck", "trunk"], (2, 3), fold=True
    )
    features = Cnn.around(graph, network.extractor.channels)
    model = Model(features, card, tuple(_weights(network, i) for i in range(len(card.categories))))
    _check_against_torch(model, network, check_on)
    return model


def _weights(network: Network, category: int) -> Weights:
    parts = network.templates, network.biases, network.heads, network.head_biases
    templates, biases, heads, head_biases = (part[category].detach().numpy() for part in parts)
    templates = np.c_[templates.reshape(len(VIEWS), -1), biases / BIAS]
    return Weights(
        templates, np.full(len(VIEWS), CELLS), heads, np.tile(head_biases, (len(VIEWS), 1))
    )


@torch.no_grad()
def _check_against_torch(model: Model, network: Network, image: Image) -> None:
    data = model.to_bytes()
    onnx.checker.check_model(data)
    found = Detector(open_bytes(data, "the exported model", device="cpu")).candidates(image)

    padding = [(0, -side % COARSEST_STRIDE) for side in image.shape[:2]]
    pixels = torch.from_numpy(np.pad(image, [*padding, (0, 0)])).permute(2, 0, 1)[None].float()
    maps, category = network.extractor(pixels), torch.arange(len(model.bank))
    cells = torch.from_numpy(found.anchor[..., [1, 0]] // STRIDE).long()
    logits = network.view_logits(*maps)[0].logsumexp(dim=1)[
        category[:, None], cells[..., 0], cells[..., 1]
    ]
    outputs = network.head_outputs(maps, torch.stack([0 * category, category], dim=1), cells)
    assert_same(found.score, logits.sigmoid())
    assert_same(found.heads, outputs)

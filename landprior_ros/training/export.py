"""From a trained network to ONNX, checked against torch."""

import logging
import warnings

import numpy as np
import onnx
import torch

from landprior_ros.learning import graph
from landprior_ros.learning.bank import STRIDE, Weights
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.detector import OUTPUTS
from landprior_ros.perception.model_card import ModelCard
from landprior_ros.perception.model_file import open_bytes
from landprior_ros.training.network import Network

TOLERANCE = 2e-3


def export(network: Network, card: ModelCard, check_on: Image) -> onnx.ModelProto:
    """The card's categories are the network's first ones; the auxiliary ones are left out."""
    parts = network.templates, network.biases, network.heads, network.head_biases
    bank = [Weights(*(p[i].detach().numpy() for p in parts)) for i in range(len(card.categories))]
    model = graph.assemble(_extractor_graph(network), bank, card)
    onnx.checker.check_model(model, full_check=True)
    _check_against_torch(model, network, check_on)
    return model


def _extractor_graph(network: Network) -> onnx.GraphProto:
    rows, columns = (graph.COARSEST_STRIDE * torch.export.Dim(name, min=1) for name in ("h", "w"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's notices about its own internals
        program = torch.onnx.export(
            network.extractor.to(memory_format=torch.contiguous_format),
            (torch.zeros(1, 3, 96, 128),),
            input_names=["pixels"],
            output_names=["neck", "trunk"],
            dynamic_shapes=({2: rows, 3: columns},),
            opset_version=graph.OPSET,
            verbose=False,
        )
    assert program is not None
    extractor = program.model_proto.graph
    for item in (*extractor.node, *extractor.initializer):
        del item.metadata_props[:]  # stack traces, with the paths of the machine that trained
    return extractor


@torch.no_grad()
def _check_against_torch(model: onnx.ModelProto, network: Network, image: Image) -> None:
    opened = open_bytes(model.SerializeToString(), "the exported model", device="cpu")
    score, category, _, anchor, outputs = opened.run(OUTPUTS, image=np.ascontiguousarray(image))

    padding = [(0, -side % graph.COARSEST_STRIDE) for side in image.shape[:2]]
    pixels = torch.from_numpy(np.pad(image, [*padding, (0, 0)])).permute(2, 0, 1)[None].float()
    maps = network.extractor(pixels)
    cells = torch.from_numpy(anchor[:, [1, 0]] // STRIDE).long()
    owners = torch.from_numpy(np.c_[np.zeros_like(category), category])
    logits = network.view_logits(*maps)[0].logsumexp(dim=1)[owners[:, 1], cells[:, 0], cells[:, 1]]
    expected = network.head_outputs(maps, owners, cells[:, None])[:, 0]
    for found, wanted in ((score, logits.sigmoid()), (outputs, expected)):
        np.testing.assert_allclose(found, wanted, TOLERANCE, TOLERANCE, err_msg="ONNX is not torch")

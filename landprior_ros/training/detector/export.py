"""From the trained networks to a model, and back."""

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from landprior_ros.arrays import Array, Image
from landprior_ros.fewshot.features.general import GeneralFeatures
from landprior_ros.fewshot.features.pyramid import PADDING, Pyramid, padded_image
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.weights import BIAS, Weights
from landprior_ros.model.builder import FLOAT, UINT8, Builder
from landprior_ros.model.card import ANY_OBJECT, VIEWS, DetectorCard, TaughtStage
from landprior_ros.model.session import open_bytes
from landprior_ros.model.stages import TAUGHT_STAGE
from landprior_ros.perception import crop_stage, taught_stage
from landprior_ros.perception.detector import Detector
from landprior_ros.training.detector.crops import CropNetwork
from landprior_ros.training.detector.dense import DenseNetwork
from landprior_ros.training.detector.graph import add_layers, read_layers
from landprior_ros.training.detector.layers import Layers

DENSE = "dense"
# Of scores, against torch's. In INT8 a sum that rounds the other way spreads.
FLOAT_TOLERANCE = 2e-3
INT8_TOLERANCE = 0.1


@torch.no_grad()
def dense_model(
    network: DenseNetwork, groups: list[str], card: DetectorCard, pixels: Tensor
) -> Model:
    """With the card's banks, of the network's `groups`. `pixels` are some training images."""
    g = Builder(DENSE)
    deviation, mean = torch.std_mean(network.eval().layers(pixels)[-1], (0, 2, 3))
    maps = add_layers(g, network.layers, padded_image(g))
    features = Pyramid.of(
        g, maps, network.templates.shape[-1], mean.numpy(), deviation.numpy() + 1e-3
    )

    def weights(group: str) -> Weights:
        parts = network.templates, network.biases, network.heads, network.head_biases
        filters, biases, heads, head_biases = (part[groups.index(group)].numpy() for part in parts)
        return Weights(
            features.from_levels(filters, biases),
            features.widths_for(np.ones(len(VIEWS))),
            np.pad(heads, [(0, features.channels[1]), (0, 0)]),
            np.tile(head_biases, (len(VIEWS), 1)),
        )

    any_object = weights(ANY_OBJECT) if ANY_OBJECT in groups else None
    card = card.model_copy(update={"any_object": bool(any_object)})
    return Model(features, card, tuple(map(weights, card.banks)), any_object=any_object)


@torch.no_grad()
def crop_graph(network: CropNetwork) -> onnx.GraphProto:
    g = Builder(crop_stage.STAGE)
    own = {
        name: value.numpy() for name, value in network.named_parameters() if "layers" not in name
    }
    own = {name: g.exactly(value, name) for name, value in own.items()}
    maps = [g.Flatten(x) for x in add_layers(g, network.eval().layers, "crops")]
    joined = g.Concat(*maps, "aspect", axis=1)
    features = g.Relu(g.Gemm(joined, own["hidden.weight"], own["hidden.bias"], transB=1))
    features = g.Pad(features, [0, 0, 0, 1], 1.0)

    def applied(weights: str, shape: torch.Size) -> str:
        return g.Reshape(g.Gemm(features, g.Flatten(weights, axis=2), transB=1), [0, *shape[:2]])

    shared = g.Gather(applied(own["shared"], network.shared.shape), network.bank.numpy(), axis=1)
    sizes = [len(VIEWS), 1, network.head_biases.shape[1]]
    views, score, outputs = g.Split(shared, sizes, axis=2, results=3)
    names = applied(own["names"], network.names.shape)
    logits, scores, heads = crop_stage.OUTPUTS
    g.Add(names, g.LogSoftmax(views), name=logits)
    g.Sigmoid(g.Squeeze(score, [2]), name=scores)
    g.Add(outputs, own["head_biases"], name=heads)
    inputs = {"crops": (UINT8, 4), "aspect": (FLOAT, 2)}
    return g.graph(inputs, {logits: (FLOAT, 3), scores: (FLOAT, 2), heads: (FLOAT, 3)})


@torch.no_grad()
def general_features(layers: Layers, crops: Tensor, settings: TaughtStage) -> GeneralFeatures:
    """`crops` are some hundreds, of things of every kind."""
    g = Builder(TAUGHT_STAGE)
    maps = add_layers(g, layers.eval(), taught_stage.INPUTS[0])
    values = zip(*map(layers, crops.split(32)), strict=True)
    return GeneralFeatures.of(g, maps, [torch.cat(own).numpy() for own in values], settings)


@torch.no_grad()
def check_against_torch(
    model: Model, dense: DenseNetwork, crops: CropNetwork, image: Image
) -> None:
    """The model's banks must be the network's first ones."""
    data = model.to_bytes()
    onnx.checker.check_model(data)
    detector = Detector(open_bytes(data, "the exported model", device="cpu"))
    found = detector.candidates(image)
    padding = [(0, -side % PADDING) for side in image.shape[:2]]
    logits = dense(torch.from_numpy(np.pad(image, [*padding, (0, 0)]))[None])[1][0].logsumexp(dim=1)
    dense_scores = logits.sigmoid().gather(1, torch.from_numpy(found.position))

    assert model.card.crops
    xyxy = found.detections(0, "").xyxy[:8]
    inputs = crop_stage.inputs_for(image, xyxy, model.card.crops)
    outputs = crop_stage.run_crops(detector.model, image, xyxy, model.card.crops)
    crop_scores = crops(*map(torch.from_numpy, inputs.values()))[2].sigmoid()
    tolerance = INT8_TOLERANCE if dense.layers.int8 else FLOAT_TOLERANCE
    for ours, torchs in ((found.score, dense_scores), (outputs.score, crop_scores)):
        np.testing.assert_allclose(ours, torchs, 0, tolerance, err_msg="ONNX is not torch")


@torch.no_grad()
def read_dense(network: DenseNetwork, groups: list[str], model: Model) -> None:
    """Take over the model's extractor, and its templates for the groups that it has."""
    read_layers(network.layers, constants_of(model.features.extractor), DENSE)
    trained = {c.bank for c in model.card.categories if not c.prior}
    banks = dict(zip(model.card.banks, model.bank, strict=True))
    known = {name: banks[name] for name in trained} | {ANY_OBJECT: model.any_object}
    width = network.templates.shape[-1]
    for index, weights in enumerate(map(known.get, groups)):
        if weights:
            network.templates[index] = torch.tensor(
                model.features.head_inputs(weights.templates)[:, :width]
            )
            network.biases[index] = torch.tensor(BIAS * weights.templates[:, -1])
            network.heads[index] = torch.tensor(weights.heads[:width])
            network.head_biases[index] = torch.tensor(weights.head_biases[0])


@torch.no_grad()
def read_crops(network: CropNetwork, categories: list[str], model: Model) -> None:
    """Likewise for the per-object stage."""
    assert model.card.crops
    constants = {
        name: value for graph in model.later_stages for name, value in constants_of(graph).items()
    }
    read_layers(network.layers, constants, crop_stage.STAGE)

    def stored(name: str) -> Tensor:
        return torch.tensor(constants[f"{crop_stage.STAGE}/{name}"])

    network.hidden.load_state_dict({name: stored(f"hidden.{name}") for name in ("weight", "bias")})
    banks = list(dict.fromkeys(model.card.crops.banks))
    for index, name in enumerate(categories):
        if name in model.card.crops.categories:
            old = model.card.crops.categories.index(name)
            network.shared[network.bank[index]] = stored("shared")[
                banks.index(model.card.crops.banks[old])
            ]
            network.names[index] = stored("names")[old]
            network.head_biases[index] = stored("head_biases")[old]


def constants_of(graph: onnx.GraphProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}

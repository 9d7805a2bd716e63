"""Starting from the weights of another model."""

import logging
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from landprior_ros.errors import InputError
from landprior_ros.model.card import Card, LandmarkCard
from landprior_ros.model.session import find_model, open_model

log = logging.getLogger(__name__)

Weights = dict[str, Tensor]

AVERAGE = "average/module."


def card_of(source: str | None) -> Card | None:
    """Of what a run starts from, if that is a model."""
    if not source or Path(source).suffix == ".checkpoint":
        return None
    return open_model(source, 1, "cpu").card


def read_weights(source: str) -> Weights:
    """From any run's checkpoint, or from a landmark model."""
    if Path(source).suffix == ".checkpoint":
        try:
            saved = load_file(source)
        except (SafetensorError, OSError) as error:
            raise InputError(f"{source}: not a readable checkpoint: {error}") from error
        return {k.removeprefix(AVERAGE): v for k, v in saved.items() if k.startswith(AVERAGE)}
    if not isinstance(card_of(source), LandmarkCard):
        raise InputError(f"{source} is a detector, and the recipe is for landmarks")
    graph = onnx.load(find_model(source), load_external_data=False).graph
    return {t.name: torch.tensor(numpy_helper.to_array(t)) for t in graph.initializer}


def inherit(network: nn.Module, weights: Weights) -> None:
    """Take over every tensor of the same name and shape."""
    own = network.state_dict()
    fitting = {k: v for k, v in weights.items() if k in own and v.shape == own[k].shape}
    share = sum(map(torch.numel, fitting.values())) / sum(map(torch.numel, own.values()))
    if share < 0.5:
        raise InputError("the model to start from has another backbone than the recipe")
    network.load_state_dict(fitting, strict=False)
    log.info("%.0f%% of the weights are inherited", 100 * share)

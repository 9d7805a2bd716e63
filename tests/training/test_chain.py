"""The paper's equations, against values worked out on paper."""

import math

import pytest
import torch

from landprior_ros.training.landmarks.chain import (
    chain_loss,
    decode,
    locations,
    radial_basis,
    step_loss,
)
from landprior_ros.training.landmarks.network import Network
from landprior_ros.training.recipe import read_recipe
from tests.support import ROOT

PLACES = torch.tensor([[8.0, 8], [24, 8]])


def two_locations():
    """Confidences ¼ and ¾. One offset is (50, −50), the other between (0, 0) and (0, 25)."""
    outputs = torch.full((2, 26), -100.0)
    outputs[:, 0] = torch.tensor([0, math.log(3)])
    outputs[0, 1 + 4] = outputs[1, 1 + 12] = outputs[1, 1 + 17] = 0
    return outputs


def test_offsets_are_decoded_from_the_grid():
    step = decode(two_locations(), PLACES, reach=50)
    assert step.estimates.tolist() == [pytest.approx([58, -42]), pytest.approx([24, 20.5])]
    assert step.latent.tolist() == pytest.approx([20, 8])
    assert step.prediction.tolist() == pytest.approx([32.5, 4.875])


def test_the_loss_has_both_huber_terms():
    # P is off by (0.5, −2.125): 0.125 + 1.625. The estimates are off by (26, −49) and (−8, 13.5):
    # 74 and 20.5.
    loss = step_loss(decode(two_locations(), PLACES, 50), torch.tensor([32.0, 7]))
    assert loss.item() == pytest.approx(1.75 + 0.1 * (74 / 4 + 20.5 * 3 / 4))


def test_an_inner_step_aims_at_the_next_latent_landmark_and_both_learn():
    first, second = (two_locations().requires_grad_() for _ in range(2))
    steps = [decode(first, PLACES, 50), decode(second, PLACES, 50)]
    target = torch.tensor([32.0, 7])
    # Against (20, 8), P is off by (12.5, −3.125), and the estimates by (38, −50) and (4, 12.5).
    inner = chain_loss(steps, target) - step_loss(steps[1], target)
    assert inner.item() == pytest.approx(0.1 * (14.625 + 0.1 * (87 / 4 + 15.5 * 3 / 4)), rel=1e-5)
    assert all(
        gradient.abs().max() > 0.01 for gradient in torch.autograd.grad(inner, (first, second))
    )


def test_the_radial_basis_is_centred_on_the_prediction():
    features = torch.zeros(1, 1, 2, 3)
    assert locations(features, 16)[4].tolist() == [24, 24]
    values = radial_basis(torch.tensor([[[24.0, 9]]]), features, 16, 15)[0, 0]
    assert values[1, 1].item() == pytest.approx(math.exp(-0.5))


def test_the_papers_own_network_has_its_layers():
    network = Network(read_recipe(ROOT / "training/recipes/pred_3_paper.yaml")).eval()
    assert [tuple(own[0].weight.shape) for own in network.chain.own] == [(128, 129, 5, 5)] * 3
    assert tuple(network.chain.outputs.weight.shape) == (26, 128, 5, 5)
    assert network(torch.zeros(1, 3, 64, 96))[3].shape == (1, 1, 3, 2)

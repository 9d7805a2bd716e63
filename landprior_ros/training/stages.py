"""Training one network of plain layers: in float, and then in INT8."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from landprior_ros.training.detector.quantise import quantise
from landprior_ros.training.loop import Job
from landprior_ros.training.recipe import Recipe
from landprior_ros.training.run import TrainingRun

CALIBRATION_BATCHES = 2
STATISTICS_BATCHES = 42
INT8_RATE = 0.04  # of the learning rate

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)


def fit_stage(
    job_for: Callable[[AnyRecipe], Job],
    recipe: AnyRecipe,
    network: Any,
    run: TrainingRun,
    fingerprint: str,
    phase: str = "",
    goes_on: bool = False,
) -> None:
    """`goes_on`: the network starts as a finished model of the recipe's categories."""
    start = deepcopy(network) if goes_on and recipe.keep else None
    job = job_for(recipe)
    run.fit(job, network, fingerprint, phase)
    if start is not None:
        _mix(network, start, recipe.keep, job, run.device)
    if recipe.quantise:
        job = job_for(int8_recipe(recipe))
        quantise(network.layers, some_pixels(job))
        run.fit(job, network, fingerprint, f"{phase}.int8")


@torch.no_grad()
def _mix(
    network: nn.Module, start: nn.Module, share: float, job: Job, device: torch.device
) -> None:
    """Between two sets of weights, batch normalisation needs its statistics anew."""
    for own, old in zip(network.parameters(), start.parameters(), strict=True):
        own.lerp_(old, share)
    network.to(device).train()
    for step in range(STATISTICS_BATCHES):
        generators = [np.random.default_rng([step, i]) for i in range(job.recipe.batch)]
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 1 / (step + 1)
        columns = [torch.from_numpy(column).to(device) for column in job.batch(step, generators)]
        job.losses(network, columns)
    network.cpu().eval()


def int8_recipe(recipe: AnyRecipe) -> AnyRecipe:
    rate = INT8_RATE * recipe.learning_rate
    return scaled(recipe, recipe.int8_share, learning_rate=rate, seed=recipe.seed + 1)


def scaled(recipe: AnyRecipe, steps: float, **changes: Any) -> AnyRecipe:
    return recipe.model_copy(update={"steps": math.ceil(steps * recipe.steps), **changes})


def some_pixels(job: Job, batches: int = CALIBRATION_BATCHES) -> Tensor:
    """Training images, the same in every process."""
    count = batches * job.recipe.batch
    return torch.from_numpy(job.batch(0, [np.random.default_rng(i) for i in range(count)])[0])

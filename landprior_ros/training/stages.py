"""Training one network of plain layers: in float, and then in INT8."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from landprior_ros.training.detector.quantise import quantise
from landprior_ros.training.loop import Job
from landprior_ros.training.recipe import Recipe
from landprior_ros.training.run import TrainingRun

CALIBRATION_BATCHES = 2
INT8_RATE = 0.04  # of the learning rate

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)


def fit_stage(
    job_for: Callable[[AnyRecipe], Job],
    recipe: AnyRecipe,
    network: Any,
    run: TrainingRun,
    fingerprint: str,
    phase: str = "",
) -> None:
    run.fit(job_for(recipe), network, fingerprint, phase)
    if recipe.quantise:
        job = job_for(int8_recipe(recipe))
        quantise(network.layers, some_pixels(job))
        run.fit(job, network, fingerprint, f"{phase}.int8")


def int8_recipe(recipe: AnyRecipe) -> AnyRecipe:
    rate = INT8_RATE * recipe.learning_rate
    return scaled(recipe, recipe.int8_share, learning_rate=rate, seed=recipe.seed + 1)


def scaled(recipe: AnyRecipe, steps: float, **changes: Any) -> AnyRecipe:
    return recipe.model_copy(update={"steps": math.ceil(steps * recipe.steps), **changes})


def some_pixels(job: Job, batches: int = CALIBRATION_BATCHES) -> Tensor:
    """Training images, the same in every process."""
    count = batches * job.recipe.batch
    return torch.from_numpy(job.batch(0, [np.random.default_rng(i) for i in range(count)])[0])

"""The training loop, which can be stopped at any moment and resumed."""

import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader
from tqdm import tqdm

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.training import distributed
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.recipe import Recipe
from landprior_ros.training.warm_start import Weights, inherit

log = logging.getLogger(__name__)

WARM_UP, COOL_DOWN = 0.02, 0.6  # shares of the steps in which the learning rate rises and falls
AVERAGE_EVERY = 8  # steps
AVERAGE_SPAN = 0.04  # the share of the steps so far that the average of the weights remembers
CHECKPOINT_SECONDS = 60
MAX_GRADIENT = 10.0
MAX_WORKERS = 12


class Job(Protocol):
    """What is particular to one kind of model."""

    @property
    def recipe(self) -> Recipe: ...

    @property
    def examples(self) -> Callable[[Sequence[np.random.Generator]], Sequence[Array]]:
        """Makes a batch with one image from each generator."""

    def network(self) -> Any: ...

    def losses(self, network: Any, columns: Sequence[Tensor]) -> dict[str, Tensor]: ...


class Batches(torch.utils.data.Dataset[Sequence[Array]]):
    """This process's share of each step. An image depends only on the seed, step and place."""

    def __init__(self, job: Job) -> None:
        self.job, self.places = job, range(distributed.rank(), job.recipe.batch, distributed.size())
        if job.recipe.batch % distributed.size():
            raise InputError(
                f"a batch of {job.recipe.batch} cannot be shared among {distributed.size()} processes"
            )

    def __getitem__(self, step: int) -> Sequence[Array]:
        seed = self.job.recipe.seed
        return self.job.examples([np.random.default_rng([seed, step, i]) for i in self.places])


class Objective(nn.Module):
    """A network whose forward pass is its losses, which is what DistributedDataParallel wraps."""

    def __init__(self, job: Job, network: nn.Module) -> None:
        super().__init__()
        self.job, self.network = job, network

    def forward(self, columns: Sequence[Tensor]) -> dict[str, Tensor]:
        with distributed.shared_statistics():
            return self.job.losses(self.network, columns)


def fit(
    job: Job, checkpoint: Checkpoint, device: torch.device, start: Weights | None = None
) -> Any:
    """Train to the recipe's last step, and return the running average of the weights."""
    recipe = job.recipe
    torch.manual_seed(recipe.seed)
    torch.set_flush_denormal(True)
    network = job.network().to(device)
    if start:
        inherit(network, start)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)
    average = AveragedModel(network, multi_avg_fn=_remember, use_buffers=True)
    optimiser = _optimiser(network, recipe)
    step = checkpoint.restore(network, average, optimiser)
    objective: nn.Module = Objective(job, network).train()
    if distributed.size() > 1:
        objective = DistributedDataParallel(objective)

    # On a CPU the cores are better spent on the network than on loading.
    workers = (
        0 if device.type == "cpu" else min(MAX_WORKERS, (os.cpu_count() or 1) // distributed.size())
    )
    loader = DataLoader(Batches(job), None, sampler=range(step, recipe.steps), num_workers=workers)
    history, saved_at, hidden = (
        defaultdict(list),
        time.monotonic(),
        True if distributed.rank() else None,
    )
    for batch in tqdm(loader, "training", recipe.steps, initial=step, unit="step", disable=hidden):
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * _schedule(step / recipe.steps)
        torch.manual_seed(hash((recipe.seed, step, distributed.rank())))  # the same after a resume
        terms = objective([column.to(device) for column in batch])
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT, error_if_nonfinite=True)
        optimiser.step()

        step += 1
        for name, term in terms.items():
            history[name].append(distributed.mean(term.detach()).item())
        if step % AVERAGE_EVERY == 0 or step == recipe.steps:
            average.update_parameters(network)
        if step == recipe.steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            if not distributed.rank():
                checkpoint.save(step, network, average, optimiser)
                means = (f"{name} {math.fsum(v) / len(v):.3f}" for name, v in history.items())
                log.info("step %d of %d: %s", step, recipe.steps, ", ".join(means))
            history, saved_at = defaultdict(list), time.monotonic()
    network.load_state_dict(average.module.state_dict())
    return network.cpu().eval()


def _schedule(progress: float) -> float:
    return min(0.05 + progress / WARM_UP, 1.0, 0.01 + (1 - progress) / COOL_DOWN)


@torch.no_grad()
def _remember(average: Sequence[Tensor], current: Sequence[Tensor], count: Tensor | int) -> None:
    for old, new in zip(average, current, strict=True):
        if old.is_floating_point():
            old.lerp_(new, 1 / (1 + AVERAGE_SPAN * int(count)))


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.AdamW:
    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        pretrained = recipe.pretrained and ".trunk." in name
        peak = recipe.learning_rate * (recipe.trunk_rate if pretrained else 1)
        # Templates have their own regulariser, and biases none.
        groups[peak, recipe.weight_decay if parameter.ndim == 4 else 0.0].append(parameter)
    return torch.optim.AdamW(
        [
            {"params": ps, "peak": peak, "weight_decay": decay}
            for (peak, decay), ps in groups.items()
        ],
        betas=(0.9, 0.99),
        fused=True,
    )

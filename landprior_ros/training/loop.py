"""The training loop, which can be stopped at any moment and resumed."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader
from tqdm import tqdm

from landprior_ros.arrays import Array
from landprior_ros.cores import usable_cores
from landprior_ros.errors import InputError
from landprior_ros.training import distributed
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.optimiser import Optimiser
from landprior_ros.training.recipe import Recipe

log = logging.getLogger(__name__)

# Shares of the steps in which the learning rate rises and falls.
WARM_UP = 0.02
COOL_DOWN = 0.6
AVERAGE_EVERY = 8  # steps
AVERAGE_SPAN = 0.04  # the share of the steps so far that the average of the weights remembers
CHECKPOINT_SECONDS = 60
MAX_GRADIENT = 10.0
MAX_WORKERS = 12
ECHO_LAG = 49  # new batches between two uses of one

Network = TypeVar("Network", bound=nn.Module)


class Job(Protocol):
    """What is particular to one kind of model."""

    @property
    def recipe(self) -> Recipe: ...

    def batch(self, step: int, generators: Sequence[np.random.Generator]) -> Sequence[Array]:
        """With one example from each generator."""

    def losses(self, network: Any, columns: Sequence[Tensor]) -> dict[str, Tensor]: ...


class Batches(torch.utils.data.Dataset[Sequence[Array]]):
    """This process's share of each step. An image depends only on the seed, step and place."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.places = range(distributed.rank(), job.recipe.batch, distributed.size())
        if job.recipe.batch % distributed.size():
            batch = f"a batch of {job.recipe.batch}"
            raise InputError(f"{batch} cannot be shared among {distributed.size()} processes")

    def __getitem__(self, step: int) -> Sequence[Array]:
        seed = self.job.recipe.seed
        return self.job.batch(step, [np.random.default_rng([seed, step, i]) for i in self.places])


def batches(job: Job, first_step: int, device: torch.device) -> Iterator[list[Tensor]]:
    """For each step. With `echo`, a batch stays on the device for later ones (Choi et al. 2019)."""
    echo = job.recipe.echo
    oldest = (echo - 1) * ECHO_LAG
    indices = range(max(first_step // echo - oldest, 0), -(-job.recipe.steps // echo))
    # On a CPU the cores are better spent on the network than on loading.
    workers = 0 if device.type == "cpu" else min(MAX_WORKERS, usable_cores() // distributed.size())
    loader = DataLoader(
        Batches(job), None, sampler=indices, num_workers=workers, pin_memory=workers > 0
    )
    kept = {}
    for index, batch in zip(indices, loader, strict=True):
        kept[index] = [column.to(device, non_blocking=True) for column in batch]
        for use in range(echo):
            if first_step <= index * echo + use < job.recipe.steps:
                yield kept[(index - use * ECHO_LAG) % (index + 1)]
        kept.pop(index - oldest, None)


class Objective(nn.Module):
    """A network whose forward pass is its losses, which is what DistributedDataParallel wraps."""

    def __init__(self, job: Job, network: nn.Module) -> None:
        super().__init__()
        self.job = job
        self.network = network

    def forward(self, columns: Sequence[Tensor]) -> dict[str, Tensor]:
        with distributed.shared_statistics():
            return self.job.losses(self.network, columns)


def fit(job: Job, network: Network, checkpoint: Checkpoint, device: torch.device) -> Network:
    """Train to the recipe's last step, and leave the network with the running average."""
    recipe = job.recipe
    torch.set_flush_denormal(True)
    network.to(device)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)
    average = AveragedModel(network, multi_avg_fn=_ema_update, use_buffers=True)
    optimiser = Optimiser(network, recipe)
    step = checkpoint.restore(network, average, optimiser)
    objective: nn.Module = Objective(job, network).train()
    if distributed.size() > 1:
        objective = DistributedDataParallel(objective)

    loader = batches(job, step, device)
    history = defaultdict(list)
    saved_at = time.monotonic()
    hidden = True if distributed.rank() else None
    for batch in tqdm(loader, "training", recipe.steps, initial=step, unit="step", disable=hidden):
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * _schedule(step / recipe.steps)
        torch.manual_seed(hash((recipe.seed, step, distributed.rank())))  # the same after a resume
        terms = objective(batch)
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT, error_if_nonfinite=True)
        optimiser.update()

        step += 1
        for name, term in terms.items():
            history[name].append(distributed.mean(term.detach()))
        if step % AVERAGE_EVERY == 0 or step == recipe.steps:
            average.update_parameters(network)
        if step == recipe.steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            if not distributed.rank():
                checkpoint.save(step, network, average, optimiser)
                means = (f"{name} {torch.stack(v).mean():.3f}" for name, v in history.items())
                log.info("step %d of %d: %s", step, recipe.steps, ", ".join(means))
            history = defaultdict(list)
            saved_at = time.monotonic()
    network.load_state_dict(average.module.state_dict())
    return network.cpu().eval()


def _schedule(progress: float) -> float:
    return min(0.05 + progress / WARM_UP, 1.0, 0.01 + (1 - progress) / COOL_DOWN)


@torch.no_grad()
def _ema_update(average: Sequence[Tensor], current: Sequence[Tensor], count: Tensor | int) -> None:
    for old, new in zip(average, current, strict=True):
        if old.is_floating_point():
            old.lerp_(new, 1 / (1 + AVERAGE_SPAN * int(count)))

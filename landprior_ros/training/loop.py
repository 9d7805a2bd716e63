"""The training loop, which can be stopped at any moment and resumed."""

import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader
from tqdm import tqdm

from landprior_ros.learning.regulariser import Regulariser
from landprior_ros.training.batches import Batch, Batches
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.losses import losses, template_penalty
from landprior_ros.training.network import Network
from landprior_ros.training.recipe import Recipe

log = logging.getLogger(__name__)

WARM_UP, COOL_DOWN = 0.02, 0.6  # shares of the steps in which the learning rate rises and falls
AVERAGE_EVERY = 8  # steps
AVERAGE_SPAN = 0.04  # the share of the steps so far that the average of the weights remembers
CHECKPOINT_SECONDS = 60
MAX_GRADIENT = 10.0
MAX_WORKERS = 12


def fit(recipe: Recipe, batches: Batches, checkpoint: Checkpoint, device: torch.device) -> Network:
    """Train to the recipe's last step, and return the running average of the weights."""
    torch.manual_seed(recipe.seed)
    torch.set_flush_denormal(True)
    network = Network(recipe).to(device)
    network.extractor.to(memory_format=torch.channels_last)
    average = AveragedModel(network, multi_avg_fn=_remember, use_buffers=True)
    optimiser, regulariser = _optimiser(network, recipe), Regulariser()
    step = checkpoint.restore(network, average, optimiser)

    # On a CPU the cores are better spent on the network than on loading.
    workers = 0 if device.type == "cpu" else min(MAX_WORKERS, (os.cpu_count() or 1) - 1)
    loader = DataLoader(batches, None, sampler=range(step, recipe.steps), num_workers=workers)
    history, saved_at = defaultdict(list), time.monotonic()
    network.train()
    for batch in tqdm(loader, "training", recipe.steps, initial=step, unit="step", disable=None):
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * _schedule(step / recipe.steps)
        terms = losses(network, Batch(*(part.to(device) for part in batch)))
        terms["prior"] = recipe.template_decay * template_penalty(network.templates, regulariser)
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT, error_if_nonfinite=True)
        optimiser.step()

        step += 1
        for name, term in terms.items():
            history[name].append(term.item())
        if step % AVERAGE_EVERY == 0 or step == recipe.steps:
            average.update_parameters(network)
        if step == recipe.steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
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


def _optimiser(network: Network, recipe: Recipe) -> torch.optim.AdamW:
    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        pretrained = recipe.pretrained and name.startswith("extractor.trunk")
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

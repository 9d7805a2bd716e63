"""AdamW, and Muon for the convolutions that mix channels."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from landprior_ros.training.recipe import Recipe

BFLOAT16 = torch.cpu._is_avx512_bf16_supported()  # elsewhere it is slower than float32
MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Jordan et al. (2024)
ADAM_RMS = 0.2  # of a typical AdamW update; Muon's are scaled to it, so one rate suits both


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return BFLOAT16


def mixed_precision(device: torch.device, training: bool) -> torch.autocast:
    """Training is in bfloat16 on a device that has it."""
    return torch.autocast(device.type, torch.bfloat16, training and has_bfloat16(device))


class Optimiser(torch.optim.AdamW):
    """torch's own Muon takes matrices only."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        groups = defaultdict(list)
        for name, parameter in network.named_parameters():
            pretrained = recipe.pretrained and ".trunk" in name
            peak = recipe.learning_rate * (recipe.trunk_rate if pretrained else 1)
            is_filter = parameter.ndim == 4  # templates have their own penalty, and biases none
            muon = recipe.optimiser == "muon" and is_filter and parameter.shape[1] > 1
            groups[peak, recipe.weight_decay * is_filter, muon].append(parameter)
        super().__init__(
            [
                {"params": parameters, "peak": peak, "weight_decay": decay, "muon": muon}
                for (peak, decay, muon), parameters in groups.items()
            ],
            betas=(0.9, 0.99),
            fused=True,
        )

    @torch.no_grad()
    def update(self) -> None:
        for group in filter(lambda group: group["muon"], self.param_groups):
            for weight in filter(lambda weight: weight.grad is not None, group["params"]):
                state = self.state[weight]
                if not state:
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                momentum = state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                direction = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                length = group["lr"] * ADAM_RMS * max(direction.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.view(weight.shape), alpha=length)
                weight.grad = None  # so that AdamW passes it by
        self.step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    a, b, c = NEWTON_SCHULZ
    x = matrix / matrix.norm().clamp_min(1e-7)
    x = x.bfloat16() if has_bfloat16(x.device) else x
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x

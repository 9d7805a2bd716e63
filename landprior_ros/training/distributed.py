"""Training in several processes under `torchrun`, with the result that one process would get."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from landprior_ros.errors import InputError


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def mean(value: Tensor) -> Tensor:
    """Over all processes."""
    return _Mean.apply(value) if size() > 1 else value


class _Mean(torch.autograd.Function):
    """Its gradient is the mean of the processes' gradients."""

    @staticmethod
    def forward(_: Any, value: Tensor) -> Tensor:
        total = value.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total / size()

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return mean(gradients[0])


@contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """Join the other processes, if `torchrun` started any, and give this one's device."""
    device = _own_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def _own_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"device is {name!r}; choose from auto, cpu, cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device cuda: torch finds no GPU")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():  # NCCL lets no two processes share a GPU
        raise InputError(
            f"there are more processes than this machine's {torch.cuda.device_count()} GPUs; "
            "give torchrun --nproc-per-node gpu, or train with --device cpu"
        )
    return torch.device("cuda", index)


@contextmanager
def shared_statistics() -> Iterator[None]:
    """Within this, batch normalisation sees the batch of all processes.

    torch's SyncBatchNorm needs GPUs, and would drop the activations that timm's layers hold.
    """
    with _SharedBatchNorm() if size() > 1 else nullcontext():
        yield


class _SharedBatchNorm(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_batch_norm if func is functional.batch_norm else func)(*args, **kwargs or {})


def _batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    if not training:
        return functional.batch_norm(x, running_mean, running_var, weight, bias, eps=eps)
    x = x.float()  # bfloat16 cannot sum this many
    axes = (0, 2, 3)
    count = mean(x.new_tensor(x[:, 0].numel()))
    middle = mean(x.sum(axes, keepdim=True)) / count
    variance = mean((x - middle).square().sum(axes, keepdim=True)) / count
    with torch.no_grad():
        running_mean.lerp_(middle.flatten(), momentum)
        running_var.lerp_(variance.flatten() / (1 - 1 / (count * size())), momentum)
    x = (x - middle) * torch.rsqrt(variance + eps)
    return x if weight is None or bias is None else x * weight[:, None, None] + bias[:, None, None]

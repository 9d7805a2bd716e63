"""The state of a training run, in one safetensors file: no pickle."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from landprior_ros.errors import InputError
from landprior_ros.files import staged

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str  # of the recipe and the data, which a resumed run must share

    def save(
        self, step: int, network: nn.Module, average: nn.Module, optimiser: torch.optim.Optimizer
    ) -> None:
        parts = {"network": network.state_dict(), "average": average.state_dict()}
        parts |= {str(index): state for index, state in optimiser.state_dict()["state"].items()}
        tensors = {f"{part}/{k}": v.contiguous() for part in parts for k, v in parts[part].items()}
        with staged(self.path) as draft:
            save_file(tensors, draft, {"step": str(step), "fingerprint": self.fingerprint})

    def steps_done(self) -> int:
        if not self.path.exists():
            return 0
        advice = "delete it or choose another --out to start afresh"
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
        except (SafetensorError, OSError) as error:
            raise InputError(f"{self.path}: not a readable checkpoint; {advice}") from error
        if metadata.get("fingerprint") != self.fingerprint:
            raise InputError(f"{self.path}: made with another recipe or other data; {advice}")
        return int(metadata["step"])

    def restore(
        self, network: nn.Module, average: nn.Module, optimiser: torch.optim.Optimizer
    ) -> int:
        """Load the saved state, if there is one, and return the steps done."""
        step = self.steps_done()
        if step:
            parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
            for key, tensor in load_file(self.path).items():
                part, name = key.split("/", 1)
                parts[part][name] = tensor
            network.load_state_dict(parts.pop("network"))
            average.load_state_dict(parts.pop("average"))
            parameters = [p for group in optimiser.param_groups for p in group["params"]]
            # The fused optimiser needs each moment laid out in memory as its parameter is.
            for index, state in parts.items():
                for name in state.keys() - {"step"}:
                    state[name] = torch.empty_like(parameters[int(index)]).copy_(state[name])
            states = {int(index): state for index, state in parts.items()}
            optimiser.load_state_dict({**optimiser.state_dict(), "state": states})
            log.info("resuming %s from step %d", self.path, step)
        return step

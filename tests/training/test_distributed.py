import pytest
import torch

from landprior_ros import InputError
from landprior_ros.training import distributed


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_process_without_a_gpu_of_its_own_names_the_cure(monkeypatch, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(InputError, match="--nproc-per-node gpu"), distributed.joined(device):
        pass

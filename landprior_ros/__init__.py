"""Cars with their viewpoint, door handles and light switches: on a CPU, with or without ROS 2."""

from __future__ import annotations

from typing import TYPE_CHECKING

from landprior_ros.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from landprior_ros.perception.detector import Detector
    from landprior_ros.perception.locator import Locator

__all__ = ["InputError", "load"]


def load(
    model: str | Path,
    *,
    threshold: float | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Detector | Locator:
    """Load `"cars"`, `"door_handles"`, `"light_switches"` or a file; call the result on an image.

    `threshold` defaults to the model's own, and 0 keeps every candidate. `threads` defaults to
    4 at most. `device` is `auto`, `cpu`, `cuda` or `tensorrt`.
    """
    # Imported here so that `landprior --help` does not wait for ONNX Runtime.
    from landprior_ros.model.session import open_model
    from landprior_ros.perception.detector import Detector
    from landprior_ros.perception.locator import Locator

    opened = open_model(model, threads, device)
    return (Locator if opened.card.kind == "landmarks" else Detector)(opened, threshold)

"""Cars with their viewpoint, on a CPU, with or without ROS 2."""

from __future__ import annotations

from typing import TYPE_CHECKING

from landprior_ros.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from landprior_ros.perception.detector import Detector

__all__ = ["InputError", "load"]


def load(
    model: str | Path,
    *,
    threshold: float | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Detector:
    """Load a shipped model by name (`"cars"`) or an `.onnx` file; call the result on an image.

    `threshold` defaults to the model's own, and 0 keeps every candidate. `threads` defaults to
    the physical cores. `device` is `auto`, `cpu`, `cuda` or `tensorrt`.
    """
    # Imported here so that `landprior --help` does not wait for ONNX Runtime.
    from landprior_ros.perception.detector import Detector
    from landprior_ros.perception.model_file import open_model

    return Detector(open_model(model, threads, device), threshold)

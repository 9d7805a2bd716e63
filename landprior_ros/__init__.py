"""Cars with their viewpoint, door handles and light switches: on a CPU, with or without ROS 2."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from landprior_ros.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from landprior_ros.perception.camera import Camera
    from landprior_ros.perception.detector import Detector
    from landprior_ros.perception.frame import Frame
    from landprior_ros.perception.locator import Locator
    from landprior_ros.perception.options import Categories, Threshold
    from landprior_ros.perception.pipeline import Pipeline, Result
    from landprior_ros.perception.viewpoint import up_from

__all__ = ["Camera", "Frame", "InputError", "Pipeline", "Result", "load", "up_from"]

_MODULES = {
    "Camera": "camera",
    "Frame": "frame",
    "Pipeline": "pipeline",
    "Result": "pipeline",
    "up_from": "viewpoint",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `landprior --help` does not wait for NumPy and OpenCV."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.perception.{_MODULES[name]}"), name)


def load(
    model: str | Path,
    *,
    threshold: Threshold = None,
    categories: Categories = None,
    max_pixels: int | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Detector | Locator:
    """Load a shipped model or a file; call the result on an image.

    The shipped ones are `"cars"`, `"door_handles"`, `"light_switches"` and `"room_door_handles"`.
    `threshold` is one score, or one for each named category; the default is the model's own.
    `categories` is a list or `"all"`; by default all but those that are on request. Larger images
    are shrunk to `max_pixels`. `threads` defaults to 4 at most.
    `device` is `auto`, `cpu` or `cuda`.
    """
    # Imported here so that `landprior --help` does not wait for ONNX Runtime.
    from landprior_ros.model.session import open_model
    from landprior_ros.perception.detector import Detector
    from landprior_ros.perception.locator import Locator

    opened = open_model(model, threads, device)
    kind = Locator if opened.card.kind == "landmarks" else Detector
    return kind(opened, threshold, categories, max_pixels)

"""Every shipped model on CUDA: does it agree with the CPU, and how fast is it beside YOLO11n?

Run `benchmarks/setup-peers` first. With the argument `cpu` it tries itself out without a GPU.
The status is 1 if a model disagrees.
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from timing import PEERS, frames, milliseconds

import landprior_ros
from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.model import cuda
from landprior_ros.model.float_twin import float_twin
from landprior_ros.model.session import SHIPPED, open_session
from landprior_ros.model.stages import FIRST_STAGE, parse_model, stages
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections

ROUNDS = {"cuda": 200, "cpu": 3}
AIM_MS = 2.0
# The GPU computes in float what the CPU rounds to INT8, so they are close and not equal.
MIN_IOU = 0.8
MAX_PIXELS_APART = 1.0
MAX_SCORE_APART = 0.1
MIN_AGREEING = 0.9
LOW = 0.05  # a threshold under which what is borderline on one device is kept on the other


def caller(
    name: str, device: str, images: list[Image], cars: list[Array], **options: float
) -> Callable[[int], Any]:
    """The public call on frame i. A model of a car's parts gets each frame's own count of cars."""
    model = landprior_ros.load(name, device=device, **options)
    if getattr(model.card, "within", None):
        return lambda i: model(images[i % len(images)], cars[i % len(images)])
    return lambda i: model(images[i % len(images)])


def agreeing(name: str, device: str, images: list[Image], cars: list[Array]) -> Array:
    """For each result of either device, whether the other has it too."""
    is_detector = landprior_ros.load(name, device="cpu").card.kind == "detector"
    agrees = []
    for one, other in (("cpu", device), (device, "cpu")):
        # A street has no switch, so a landmark model is compared on its best guesses.
        shown = caller(name, one, images, cars, **({} if is_detector else {"threshold": 0}))
        kept = caller(name, other, images, cars, threshold=LOW if is_detector else 0)
        for index in range(len(images)):
            a = shown(index) if is_detector else shown(index)[:3]
            b = kept(index)
            if isinstance(a, Detections):
                close = boxes.iou(a.xyxy, b.xyxy) > MIN_IOU
            else:
                close = np.linalg.norm(a.xy[:, None] - b.xy, axis=-1) < MAX_PIXELS_APART
            close &= np.abs(a.score[:, None] - b.score) < MAX_SCORE_APART
            agrees += list(close.any(axis=1))
    return np.array(agrees)


def yolo(device: str, images: list[Image]) -> Callable[[int], object]:
    """The bare network, without its resizing and NMS."""
    path = PEERS / "yolo11n_1248x384.onnx"
    session = open_session(path.read_bytes(), path.name, None, device)
    blobs = [cv2.dnn.blobFromImage(image, 1 / 255, (1248, 384), swapRB=True) for image in images]
    return lambda i: session.run(None, {"images": blobs[i % len(blobs)]})


def left_on_cpu(path: Path, device: str) -> Counter[str]:
    """The operators that CUDA does not take. Those that only compute shapes cost little."""
    operators: Counter[str] = Counter()
    card = landprior_ros.load(path, device="cpu").card
    for name, stage in stages(parse_model(path.read_bytes(), path.name)).items():
        width, height = card.crop if card.kind != "detector" else (256, 256)
        if name != FIRST_STAGE:
            width = height = card.crops.side
        with tempfile.TemporaryDirectory() as folder:
            options = onnxruntime.SessionOptions()
            options.enable_profiling = True
            options.profile_file_prefix = f"{folder}/profile"
            providers = cuda.PROVIDERS if device == "cuda" else [cuda.CPU]
            session = onnxruntime.InferenceSession(
                float_twin(stage.SerializeToString()), options, providers
            )
            session.run(
                None, {own.name: _zeros(own, width, height) for own in session.get_inputs()}
            )
            events = json.loads(Path(session.end_profiling()).read_text())
        ran = (event.get("args", {}) for event in events)
        operators.update(node["op_name"] for node in ran if node.get("provider") == cuda.CPU)
    return operators


def _zeros(given: onnxruntime.NodeArg, width: int, height: int) -> Array:
    """An image, a batch of one image, or one number for that image."""
    rank = len(given.shape)
    if "uint8" in given.type:
        return np.zeros((1, height, width, 3)[-rank:], np.uint8)
    return np.zeros((1,) * rank, np.float32)


def main(device: str) -> bool:
    images = frames(every=5 if device == "cuda" else 25)
    detector = landprior_ros.load("cars", device="cpu")
    cars = [detector(image).xyxy for image in images]
    paths = sorted(SHIPPED.glob("*.onnx"))
    calls = {path.stem: caller(path.stem, device, images, cars) for path in paths}
    calls["yolo11n"] = yolo(device, images)
    milliseconds(calls, len(images))  # each shape is planned once
    times = milliseconds(calls, ROUNDS[device])

    print(f"{device}, {len(images)} frames; yolo11n takes {times['yolo11n']:.2f} ms")
    good = True
    for path in paths:
        agrees = agreeing(path.stem, device, images, cars)
        good &= bool(len(agrees) and agrees.mean() >= MIN_AGREEING)
        own = times[path.stem]
        print(
            f"{path.stem}: {agrees.sum()} of {len(agrees)} results agree with the CPU; "
            f"{own:.2f} ms (the aim is {AIM_MS:g}), {own / times['yolo11n']:.2f} of yolo11n's; "
            f"on the CPU: {dict(left_on_cpu(path, device).most_common(8))}"
        )
    return good


if __name__ == "__main__":
    try:
        sys.exit(0 if main(sys.argv[1] if sys.argv[1:] else "cuda") else 1)
    except InputError as error:
        sys.exit(f"error: {error}")

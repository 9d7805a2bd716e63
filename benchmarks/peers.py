"""Our whole calls against YOLO's bare networks: in ONNX Runtime, in its INT8, and in OpenVINO."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from timing import PEERS, frames, milliseconds

import landprior_ros
from landprior_ros.arrays import Array, Image
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.model.session import open_session

sys.path.append(str(PEERS / "python"))
import openvino

ROUNDS = 40
EIGHT_CARS = np.array([[150 * i, 150, 150 * i + 180, 250] for i in range(8)])

Call = Callable[[int], object]
Size = tuple[int, int]


class Noise(CalibrationDataReader):
    def __init__(self, size: Size) -> None:
        self._feeds = iter([{"images": np.random.default_rng(0).random((1, 3, *size[::-1]), "f")}])

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def yolos(name: str, size: Size, images: list[Image], threads: int) -> dict[str, Call]:
    path = PEERS / f"{name}_{size[0]}x{size[1]}.onnx"
    if not (int8 := path.with_suffix(".int8.onnx")).exists():
        options = {"per_channel": True, "reduce_range": True, "activation_type": QuantType.QUInt8}
        quantize_static(path, int8, Noise(size), **options)
    feeds = [{"images": cv2.dnn.blobFromImage(im, 1 / 255, size, swapRB=True)} for im in images]
    exact, rounded = (open_session(p.read_bytes(), p.name, threads) for p in (path, int8))
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    return {
        name: lambda i: exact.run(None, feeds[i % len(feeds)]),
        f"{name} INT8": lambda i: rounded.run(None, feeds[i % len(feeds)]),
        f"{name} OpenVINO": lambda i: compiled(feeds[i % len(feeds)]),
    }


def report(title: str, calls: dict[str, Call]) -> None:
    """As multiples of the first one's time."""
    times = milliseconds(calls, ROUNDS)
    first = next(iter(times.values()))
    print(f"{title}:", *(f"{n} {t:.1f} ms ({t / first:.2f}×);" for n, t in times.items()))


def compare(strips: list[Image], dashcam: list[Image], threads: int) -> None:
    cv2.setNumThreads(threads)
    cars, handles, switches, room_handles = (
        landprior_ros.load(name, threads=threads, device="cpu")
        for name in ("cars", "door_handles", "light_switches", "room_door_handles")
    )
    for images, size in ((strips, (1248, 384)), (dashcam, (640, 384))):
        calls: dict[str, Call] = {"cars": lambda i, images=images: cars(images[i % len(images)])}
        for name in ("yolo11n", "yolo26n"):
            calls |= yolos(name, size, images, threads)
        height, width = images[0].shape[:2]
        report(f"threads {threads}, {width}×{height} against {size[0]}×{size[1]}", calls)

    room = cv2.resize(strips[0], (640, 480))
    calls = {
        "yolo11n": yolos("yolo11n", (640, 480), [room], threads)["yolo11n"],
        "light_switches": lambda _: switches(room),
        "room_door_handles": lambda _: room_handles(room),
        "8 door_handles": lambda i: handles(strips[i % len(strips)], EIGHT_CARS),
    }
    report(f"threads {threads}, 640×480", calls)


def dashcam_frames(strips: list[Image]) -> list[Image]:
    if data := os.environ.get("LANDPRIOR_DATA"):
        return [sample.image() for sample in read_dataset(Path(data, "roads"), "val")[:ROUNDS]]
    return [cv2.resize(strip[:, 288:954], (1280, 720)) for strip in strips]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    kitti = frames()
    for count in (1, 2):
        compare(kitti, dashcam_frames(kitti), count)

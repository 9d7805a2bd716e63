"""Our whole calls against YOLO's bare networks, in float and quantised as `cars` is."""

import logging
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from timing import PEERS, frames, milliseconds

import landprior_ros
from landprior_ros.arrays import Array, Image
from landprior_ros.model.session import open_session

ROUNDS = 33
EIGHT_CARS = np.array([[150 * i, 150, 150 * i + 180, 250] for i in range(8)])


class Noise(CalibrationDataReader):
    def __init__(self) -> None:
        self._feeds = iter([{"images": np.random.default_rng(0).random((1, 3, 384, 1248), "f")}])

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def in_int8(path: Path) -> Path:
    if not (out := path.with_suffix(".int8.onnx")).exists():
        options = {"per_channel": True, "reduce_range": True, "activation_type": QuantType.QUInt8}
        quantize_static(path, out, Noise(), **options)
    return out


def bare(path: Path, images: list[Image], threads: int) -> Callable[[int], object]:
    session = open_session(path.read_bytes(), path.name, threads)
    size = session.get_inputs()[0].shape[:1:-1]
    blobs = [cv2.dnn.blobFromImage(image, 1 / 255, size, swapRB=True) for image in images]
    return lambda i: session.run(None, {"images": blobs[i % len(blobs)]})


def compare(images: list[Image], threads: int) -> None:
    cv2.setNumThreads(threads)
    cars, handles, switches = (
        landprior_ros.load(name, threads=threads, device="cpu")
        for name in ("cars", "door_handles", "light_switches")
    )
    calls = {"cars": lambda i: cars(images[i % len(images)])}
    for name in ("yolo11n", "yolo26n"):
        calls[name] = bare(PEERS / f"{name}_1248.onnx", images, threads)
        calls[f"{name} INT8"] = bare(in_int8(PEERS / f"{name}_1248.onnx"), images, threads)
    times = milliseconds(calls, ROUNDS)
    print(
        f"threads {threads}, 1248×384:",
        *(f"{n} {t:.1f} ms ({t / times['cars']:.2f}×);" for n, t in times.items()),
    )

    room = cv2.resize(images[0], (640, 480))
    calls = {
        "yolo11n": bare(PEERS / "yolo11n_640.onnx", images, threads),
        "light_switches": lambda _: switches(room),
        "8 door_handles": lambda i: handles(images[i % len(images)], EIGHT_CARS),
    }
    times = milliseconds(calls, ROUNDS // 2)
    print(
        f"threads {threads}, 640×480:",
        *(f"{n} {t:.1f} ms ({t / times['yolo11n']:.2f});" for n, t in times.items()),
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for count in (1, 2):
        compare(frames(), count)

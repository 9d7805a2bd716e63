"""Every model through Python, the command and the node, over image sizes and numbers of cars.

Usage: scaling.py [PLOT.png]
"""

import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import rclpy
from live import LAUNCHES, as_message, camera_for, car_park, launched, python_call
from matplotlib.figure import Figure
from timing import frames, milliseconds

from landprior_ros.arrays import Image
from landprior_ros.io.recordings.bag_writer import new_bag
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header
from landprior_ros.messages.images import image_message
from landprior_ros.messages.without_ros import make

SIZES = ((320, 240), (640, 480), (1242, 375), (1920, 1080), (3840, 2160))
CARS = (0, 10, 50)
INTERFACES = ("Python", "landprior run", "node")
SHORT_BAG = 12
LONG_BAG = 600
ROUNDS = 7


def command(model: str, images: list[Image], count: int) -> tuple[float, float, float]:
    """Seconds until the output is begun, milliseconds a frame from then on, and peak megabytes."""
    with tempfile.TemporaryDirectory() as name:
        with new_bag(path := Path(name, "in.mcap")) as bag:
            size = images[0].shape[1::-1]
            for index, image in enumerate(islice(cycle(images), count), start=1):
                stamped = header(make, stamp := index * 10**8, "eye")
                bag.write("/camera_info", stamp, camera_info(make, stamped, camera_for(size), size))
                bag.write("/image", stamp, image_message(make, stamped, image))
        words = ["landprior", "run", path, "--model", model, "--out", f"{name}/out.jsonl"]
        started = time.time()
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
            while not list(path.parent.glob(".partial*")) and process.poll() is None:
                time.sleep(0.002)
            begun = time.time()
            peak = 0
            while not path.with_name("out.jsonl").exists() and process.poll() is None:
                status = Path(f"/proc/{process.pid}/status").read_text().split()
                peak = int(status[status.index("VmHWM:") + 1]) if "VmHWM:" in status else peak
                time.sleep(0.05)
        return (
            begun - started,
            1e3 * (path.with_name("out.jsonl").stat().st_mtime - begun) / count,
            peak / 1e3,
        )


def measure(model: str, cases: dict[str, Image]) -> np.ndarray:
    """Case × interface, in milliseconds."""
    call = python_call(model)
    times = []
    started = time.monotonic()
    with launched(model) as rig:
        rig.settle(as_message(next(iter(cases.values()))))
        print(f"\n{model}: the launch answers after {time.monotonic() - started:.1f} s")
        print("| Image | Python | `run` | Node | `run` starts in | Its peak | The nodes' memory |")
        for title, image in cases.items():
            rig.settle(message := as_message(image))
            calls = {"bare": lambda _, i=image: call(i), "node": lambda _, m=message: rig.ask(m)}
            bare, live = milliseconds(calls, ROUNDS).values()
            start, each, peak = command(model, [image], SHORT_BAG)
            times.append((bare, each, live))
            print(
                f"| {title} | {bare:.0f} ms | {each:.0f} ms | {live:.0f} ms "
                f"| {start:.1f} s | {peak:.0f} MB | {rig.megabytes:.0f} MB |"
            )
    return np.array(times)


def long_bag(images: list[Image]) -> None:
    call = python_call("cars")

    def bare() -> float:
        started = time.perf_counter()
        for image in images:
            call(image)
        return 1e3 * (time.perf_counter() - started) / len(images)

    before = bare()
    _, _, short_peak = command("cars", images, LONG_BAG // 10)
    _, each, peak = command("cars", images, LONG_BAG)
    print(
        f"\nlandprior run on {LONG_BAG} frames: {(before + bare()) / 2 / each:.0%} of the "
        f"pipeline's rate, in {peak:.0f} MB; on a tenth of them, {short_peak:.0f} MB"
    )


if __name__ == "__main__":
    rclpy.init()
    street = frames()[0]
    inputs = {f"{width}×{height}": cv2.resize(street, (width, height)) for width, height in SIZES}
    parks = {f"{count} cars": car_park(street, count) for count in CARS}
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for name, axes in zip(LAUNCHES, figure.subplots(1, len(LAUNCHES), sharey=True), strict=True):
        table = measure(name, inputs | (parks if name != "light_switches" else {}))
        axes.loglog(np.prod(SIZES, axis=1) / 1e6, table[: len(SIZES)], "o-", label=INTERFACES)
        axes.set(title=name, xlabel="megapixels", ylabel="milliseconds a frame")
        axes.legend()
    long_bag(frames(every=1))
    if sys.argv[1:]:
        figure.savefig(sys.argv[1], dpi=80)

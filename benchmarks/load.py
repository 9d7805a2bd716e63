"""The nodes at a camera's rate, and far beyond what they can do."""

import time

import cv2
import numpy as np
import rclpy
from live import Rig, as_message, launched
from timing import frames

import landprior_ros
from landprior_ros.arrays import Image

RATE, FRAMES = 10, 30
OVERLOAD, OVERLOAD_FRAMES = 3, 10_000


def latency(rig: Rig, images: list[Image]) -> float:
    """The bare call and the node take turns, each at 10 Hz."""
    cars, messages, bare, live = landprior_ros.load("cars"), list(map(as_message, images)), [], []
    rig.settle(messages[0])
    for _ in range(3):
        live += rig.play(messages, RATE, len(messages))
        for image in images:
            started = time.monotonic()
            cars(image)
            bare.append(1e3 * (time.monotonic() - started))
            rig.spin_until(started + 1 / RATE)
    height, width = images[0].shape[:2]
    print(
        f"{width}×{height} at {RATE} Hz: bare {np.median(bare):.1f} ms, "
        f"camera to detection {np.median(live):.1f} ms"
    )
    return float(np.median(bare))


def overload(rig: Rig, images: list[Image], bare_ms: float) -> None:
    messages, rate = list(map(as_message, images)), OVERLOAD * 1e3 / bare_ms
    rig.settle(messages[0])
    latencies, memory, processing = [], [], []
    for _ in range(10):
        latencies += rig.play(messages, rate, OVERLOAD_FRAMES // 10)
        memory.append(rig.megabytes)
        processing.append(float(rig.status["processing_ms_p50"]))
    rig.spin_until(time.monotonic() + 1.1)
    slowest, usual = np.percentile(latencies, 99), np.median(processing)
    print(
        f"{OVERLOAD_FRAMES} frames at {rate:.0f} Hz: {len(latencies)} answered, "
        f"{rig.status['dropped']} dropped; "
        f"99th-percentile latency {slowest:.1f} ms, {slowest / usual:.2f}× the median processing; "
        f"memory {min(memory):.0f} to {max(memory):.0f} MB"
    )


def keeping_up(images: list[Image]) -> None:
    with launched("door_handles") as rig:
        rig.settle((messages := list(map(as_message, images)))[0])
        latencies = rig.play(messages, RATE, count := 2 * len(messages))
    print(
        f"cars, tracking and handles at {RATE} Hz: {len(latencies)} of {count} frames answered, "
        f"in {np.median(latencies):.0f} ms (at most {max(latencies):.0f})"
    )


if __name__ == "__main__":
    rclpy.init()
    with launched("cars") as cars_rig:
        latency(cars_rig, [cv2.resize(image, (1920, 1080)) for image in frames()])
    with launched("cars") as cars_rig:
        overload(cars_rig, frames(), latency(cars_rig, frames()))
    keeping_up(frames(every=1))

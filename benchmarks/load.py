"""The nodes at a camera's rate and far beyond what they can do, and a model on shared cores."""

import itertools
import subprocess
import sys
import time

import cv2
import numpy as np
import rclpy
from live import Rig, as_message, car_park, launched, python_call
from nav_msgs.msg import Odometry
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage
from timing import frames, milliseconds, source
from vision_msgs.msg import Detection3DArray

from landprior_ros import load
from landprior_ros.arrays import Array, Image
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.messages.common import header
from landprior_ros.messages.points import point_cloud
from landprior_ros.messages.transforms import tf_message
from landprior_ros.nodes.health import WINDOW
from landprior_ros.nodes.messages import LATCHED, make

RATE = 10
OVERLOAD = 3
OVERLOAD_FRAMES = 10_000
CROWD = 50
REST_SECONDS = 0.06  # for the topics that follow `detections`
SCAN_POINTS = 120_000
FOR_PLANNERS = {"tracks": Odometry, "obstacles": PointCloud2}


def latency(rig: Rig, images: list[Image]) -> float:
    """Python and the node take turns, each at 10 Hz."""
    cars = python_call("cars")
    messages = list(map(as_message, images))
    bare = []
    live = []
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
        f"{width}×{height} at {RATE} Hz: Python {np.median(bare):.1f} ms, "
        f"camera to detection {np.median(live):.1f} ms"
    )
    return float(np.median(bare))


def overload(rig: Rig, images: list[Image], bare_ms: float) -> None:
    messages = list(map(as_message, images))
    rate = OVERLOAD * 1e3 / bare_ms
    rig.settle(messages[0])
    latencies = []
    memory = []
    processing = []
    for _ in range(10):
        latencies += rig.play(messages, rate, OVERLOAD_FRAMES // 10)
        memory.append(rig.megabytes)
        processing.append(float(rig.status["processing_ms_p50"]))
    rig.spin_until(time.monotonic() + 1.1)
    slowest = np.percentile(latencies, 99)
    usual = np.median(processing)
    print(
        f"{OVERLOAD_FRAMES} frames at {rate:.0f} Hz: {len(latencies)} answered, "
        f"{rig.status['dropped']} dropped; "
        f"99th-percentile latency {slowest:.1f} ms, {slowest / usual:.2f}× the median processing; "
        f"memory {min(memory):.0f} to {max(memory):.0f} MB"
    )


def crowd(rig: Rig, street: Image) -> None:
    """Python and the node take turns on one frame, first with few listeners and then with many."""
    image = car_park(street, CROWD)
    message = as_message(image)
    call = python_call("cars")
    calls = {
        "python": lambda _: call(image),
        "node": lambda _: rig.ask(message),
        "rest": lambda _: rig.spin_until(time.monotonic() + REST_SECONDS),
    }
    for topics in ({}, {"detections_3d": Detection3DArray}, FOR_PLANNERS):
        for topic, kind in topics.items():
            rig.listen(kind, topic)
        rig.settle(message)
        rig.spin_until(time.monotonic() + 1)
        bare, live, _ = milliseconds(calls, WINDOW).values()
        whole = float(rig.status["processing_ms_p50"])
        more = ", ".join(topics) or "nothing"
        print(
            f"{len(call(image).detections)} cars, listening also to {more}: "
            f"Python {bare:.1f} ms; `detections` takes {live - bare:.1f} ms more, "
            f"and the node's work for all topics {whole - bare:.1f} more"
        )


def beside_a_busy_core(images: list[Image]) -> None:
    models = {"default": load("cars"), "one": load("cars", threads=1)}
    calls = {name: lambda i, m=m: m(images[i % len(images)]) for name, m in models.items()}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            times = milliseconds(calls, 50)
        finally:
            busy.kill()
    print(f"beside a busy core: {times['default'] / times['one']:.2f} of one thread's time")


def keeping_up() -> None:
    """With the input's poses, and its scans filled up to a whole turn of a 64-beam LiDAR."""
    stream = open_input(source())
    recorded = list(stream.frames)
    messages = [as_message(frame.read()[0]) for frame in recorded]
    scans = [whole_turn(frame.scan()) for frame in recorded if frame.scan]
    camera = recorded[0].frame_id
    static = [t._replace(child="eye") if t.child == camera else t for t in stream.static_transforms]
    with launched("door_handles") as rig:
        rig.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(
            tf_message(make, 0, static)
        )
        tf = rig.node.create_publisher(TFMessage, "/tf", 100)
        points = rig.node.create_publisher(PointCloud2, "points", 5)
        for topic, kind in FOR_PLANNERS.items():
            rig.listen(kind, topic)
        rig.settle(messages[0])
        indices = itertools.cycle(range(len(recorded)))

        def send_pose_and_scan(stamp_ns: int) -> None:
            index = next(indices)
            tf.publish(tf_message(make, stamp_ns, recorded[index].transforms))
            if scans:
                scans[index].header = header(make, stamp_ns, stream.scan_frame)
                points.publish(scans[index])

        rig.before_image = send_pose_and_scan
        latencies = rig.play(messages, RATE, count := 2 * len(messages))
    print(
        f"cars, tracks and handles at {RATE} Hz, with range from {rig.status.get('range')}: "
        f"{len(latencies)} of {count} frames answered, "
        f"in {np.median(latencies):.0f} ms (at most {max(latencies):.0f})"
    )


def whole_turn(xyz: Array) -> PointCloud2:
    behind = np.resize(xyz * np.r_[-1, np.ones(xyz.shape[1] - 1)], (SCAN_POINTS, xyz.shape[1]))
    return point_cloud(make, header(make, 0, ""), np.r_[xyz, behind][:SCAN_POINTS])


if __name__ == "__main__":
    beside_a_busy_core(frames())
    rclpy.init()
    with launched("cars") as cars_rig:
        crowd(cars_rig, frames()[0])
    with launched("cars") as cars_rig:
        latency(cars_rig, [cv2.resize(image, (1920, 1080)) for image in frames()])
    with launched("cars") as cars_rig:
        overload(cars_rig, frames(), latency(cars_rig, frames()))
    keeping_up()

"""The shipped model against YOLO11n, over image sizes, and through the command and the node."""

import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import rclpy
from sensor_msgs.msg import Image as ImageMessage
from timing import PEERS, frames, milliseconds
from vision_msgs.msg import Detection2DArray

import landprior_ros
from landprior_ros.messages import without_ros
from landprior_ros.messages.common import header
from landprior_ros.messages.images import image_message
from landprior_ros.nodes.messages import make
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.model_file import open_session
from landprior_ros.streams.bag_writer import new_bag

SIZES = ((320, 240), (1242, 375), (1920, 1080), (3840, 2160))
BAG_FRAMES = 300


def against_yolo(images: list[Image], threads: int) -> None:
    cars = landprior_ros.load("cars", threads=threads, device="cpu")
    yolo = open_session((PEERS / "yolo11n.onnx").read_bytes(), "YOLO11n", threads)
    blobs = [cv2.dnn.blobFromImage(image, 1 / 255, (1248, 384), swapRB=True) for image in images]
    ours, theirs = milliseconds(
        {
            "ours": lambda i: cars(images[i % len(images)]),
            "yolo": lambda i: yolo.run(None, {"images": blobs[i % len(blobs)]}),
        },
        rounds=40,
    ).values()
    print(f"{threads} threads: ours {ours:.1f} ms, YOLO11n {theirs:.1f} ms: {theirs / ours:.2f}×")


def through_the_node(image: Image) -> None:
    """From publishing an image to receiving its detections, beside the bare call."""
    cars, node, answers = landprior_ros.load("cars"), rclpy.create_node("benchmark"), []
    node.create_subscription(Detection2DArray, "detections", answers.append, 10)
    publisher = node.create_publisher(ImageMessage, "image", 1)
    with subprocess.Popen(["car_detector", "--ros-args", "--log-level", "error"]) as process:

        def ask(message: ImageMessage) -> None:
            answers.clear()
            while not answers:  # sent again until the two have found each other
                publisher.publish(message)
                rclpy.spin_once(node, timeout_sec=2)

        for size in SIZES:
            frame = cv2.resize(image, size)
            message = image_message(make, header(make, 1, "eye"), frame)
            calls = {"bare": lambda _, f=frame: cars(f), "node": lambda _, m=message: ask(m)}
            bare, live = milliseconds(calls, rounds=15).values()
            memory = psutil.Process(process.pid).memory_info().rss / 1e6
            print(
                f"{size[0]}×{size[1]}: Python {bare:.1f} ms, node {live:.1f} ms in {memory:.0f} MB"
            )
        process.terminate()


def through_the_command(images: list[Image]) -> None:
    cars = landprior_ros.load("cars")
    with tempfile.TemporaryDirectory() as folder:
        seconds = []
        for count in (1, 1 + BAG_FRAMES):
            with new_bag(Path(folder, "in.mcap")) as bag:
                for i in range(count):
                    stamped = header(without_ros.make, i, "eye")
                    bag.write(
                        "/image",
                        i,
                        image_message(without_ros.make, stamped, images[i % len(images)]),
                    )
            started = time.perf_counter()
            subprocess.run(
                ["landprior", "run", f"{folder}/in.mcap", "--out", f"{folder}/out.jsonl"],
                check=True,
                capture_output=True,
            )
            seconds.append(time.perf_counter() - started)
    [bare] = milliseconds({"bare": lambda i: cars(images[i % len(images)])}, rounds=40).values()
    share = bare / (1e3 * np.diff(seconds).item() / BAG_FRAMES)
    print(f"landprior run: starts in {seconds[0]:.1f} s, then {share:.0%} of the bare call's rate")


if __name__ == "__main__":
    rclpy.init()
    pictures = frames()
    against_yolo(pictures, threads=1)
    against_yolo(pictures, threads=2)
    through_the_node(pictures[0])
    through_the_command(pictures)

"""A camera of the benchmark's own, in front of real nodes."""

import itertools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

import landprior_ros
from landprior_ros.arrays import Image
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header
from landprior_ros.messages.images import image_message
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.nodes.process import reuse_memory
from landprior_ros.perception import boxes, warps

# Each model's launch file, and the topic of its results.
LAUNCHES = {
    "cars": ("cars.launch.py", "detections"),
    "door_handles": ("door_handles.launch.py", "landmarks"),
    "light_switches": ("light_switches.launch.py", "landmarks"),
}
NAMESPACES = (f"/benchmark{number}" for number in itertools.count())


def as_message(image: Image) -> ImageMessage:
    return image_message(make, header(make, 0, "eye"), image)


def python_call(model: str) -> Callable[[Image], object]:
    """What the nodes do with a frame, without ROS."""
    pipeline = landprior_ros.Pipeline(model)
    return lambda image: pipeline.process(
        landprior_ros.Frame(image, time.monotonic(), camera_for(image.shape[1::-1]))
    )


def camera_for(size: tuple[int, int]) -> landprior_ros.Camera:
    focal = 0.58 * size[0]  # as wide as KITTI's
    return landprior_ros.Camera(
        np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
    )


def car_park(street: Image, count: int) -> Image:
    """A KITTI-sized frame with copies of the street's surest car that shows a side."""
    found = landprior_ros.load("cars")(street)
    box = found.xyxy[np.argmax(found.score * np.abs(np.cos(found.alpha)) * (found.xyxy[:, 0] > 5))]
    box = box + np.tile(boxes.sizes(box), 2) * (-0.1, -0.1, 0.1, 0.1)
    car = warps.warped(street, warps.filling(box, (124, 75)), (124, 75))
    image = np.full((375, 1242, 3), 128, np.uint8)
    for row, column in (divmod(index, 10) for index in range(count)):
        image[75 * row :, 124 * column :][:75, :124] = car
    return image


class Rig:
    def __init__(self, namespace: str, results: str, launch: psutil.Process) -> None:
        self.node = rclpy.create_node("camera", namespace=namespace)
        self.launch = launch
        self.before_image: Callable[[int], None] = lambda stamp_ns: None
        reuse_memory()  # as a camera's driver does with its buffers
        self.latencies: dict[int, float] = {}  # milliseconds, by stamp
        self.status: dict[str, str] = {}
        self._images = self.node.create_publisher(ImageMessage, "image", 5)
        self._infos = self.node.create_publisher(CameraInfo, "camera_info", LATCHED)
        self.node.create_subscription(Detection2DArray, results, self._on_result, 100, raw=True)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, 10)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)

    @property
    def megabytes(self) -> float:
        return sum(child.memory_info().rss for child in self.launch.children()) / 1e6

    def listen(self, kind: type, topic: str) -> None:
        """So that the node publishes it. Reading it is left out, as that is another's work."""
        self.node.create_subscription(kind, topic, lambda _: None, 100, raw=True)

    def settle(self, message: ImageMessage) -> None:
        """Until the nodes answer images of this size."""
        size = message.width, message.height
        self._infos.publish(camera_info(make, message.header, camera_for(size), size))
        while not self.ask(message, patience=0.5):
            pass

    def send(self, message: ImageMessage) -> int:
        message.header = header(make, stamp := time.monotonic_ns(), "eye")
        self.before_image(stamp)
        self._images.publish(message)
        return stamp

    def ask(self, message: ImageMessage, patience: float = 5) -> bool:
        stamp = self.send(message)
        while stamp not in self.latencies and time.monotonic() < stamp / 1e9 + patience:
            self._executor.spin_once(0.01)
        return stamp in self.latencies

    def play(self, messages: Sequence[ImageMessage], rate: float, count: int) -> list[float]:
        """The latencies of the frames that were answered."""
        stamps = []
        start = time.monotonic()
        for index in range(count):
            stamps.append(self.send(messages[index % len(messages)]))
            self.spin_until(start + (index + 1) / rate)
        self.spin_until(time.monotonic() + 0.3)
        return [self.latencies[stamp] for stamp in stamps if stamp in self.latencies]

    def spin_until(self, moment: float) -> None:
        self._executor.spin_once(0)
        while (left := moment - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def _on_result(self, serialised: bytes) -> None:
        """Only its header is read, which starts with the stamp."""
        stamp = Time.from_msg(deserialize_message(serialised, Header).stamp).nanoseconds
        self.latencies[stamp] = (time.monotonic_ns() - stamp) / 1e6

    def _on_report(self, report: DiagnosticArray) -> None:
        if report.status[0].name.endswith("car_detector"):
            self.status = {entry.key: entry.value for entry in report.status[0].values}


@contextmanager
def launched(model: str) -> Iterator[Rig]:
    file, results = LAUNCHES[model]
    namespace = next(NAMESPACES)
    command = ["ros2", "launch", "landprior_ros", file, f"namespace:={namespace}"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as launch:
        rig = Rig(namespace, results, launch)
        try:
            yield rig
        finally:
            os.killpg(launch.pid, signal.SIGINT)
            rig.node.destroy_node()

"""A camera of the benchmark's own, in front of real nodes."""

import itertools
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2DArray

from landprior_ros.arrays import Image
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header, stamp_of
from landprior_ros.messages.images import image_message
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.nodes.process import reuse_memory
from landprior_ros.synthetic.street import CAMERA

# Each model's launch file, and the topic that it answers on.
LAUNCHES = {
    "cars": ("cars.launch.py", "detections"),
    "door_handles": ("door_handles.launch.py", "landmarks"),
    "light_switches": ("light_switches.launch.py", "landmarks"),
}
NAMESPACES = (f"/benchmark{number}" for number in itertools.count())


def as_message(image: Image) -> ImageMessage:
    return image_message(make, header(make, 0, "eye"), image)


class Rig:
    def __init__(self, namespace: str, answers: str, launch: psutil.Process) -> None:
        self.node, self.launch = rclpy.create_node("camera", namespace=namespace), launch
        reuse_memory()  # as a camera's driver does with its buffers
        self.latencies: dict[int, float] = {}  # milliseconds, by stamp
        self.status: dict[str, str] = {}
        self._images = self.node.create_publisher(ImageMessage, "image", 5)
        self._infos = self.node.create_publisher(CameraInfo, "camera_info", LATCHED)
        self.node.create_subscription(Detection2DArray, answers, self._on_answer, 100)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, 10)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)

    @property
    def megabytes(self) -> float:
        return sum(child.memory_info().rss for child in self.launch.children()) / 1e6

    def settle(self, message: ImageMessage) -> None:
        """Until the nodes answer images of this size."""
        self._infos.publish(
            camera_info(make, message.header, CAMERA, (message.width, message.height))
        )
        while not self.ask(message, patience=0.5):
            pass

    def send(self, message: ImageMessage) -> int:
        message.header = header(make, stamp := time.monotonic_ns(), "eye")
        self._images.publish(message)
        return stamp

    def ask(self, message: ImageMessage, patience: float = 5) -> bool:
        stamp = self.send(message)
        while stamp not in self.latencies and time.monotonic() < stamp / 1e9 + patience:
            self._executor.spin_once(0.01)
        return stamp in self.latencies

    def play(self, messages: Sequence[ImageMessage], rate: float, count: int) -> list[float]:
        """The latencies of the frames that were answered."""
        stamps, start = [], time.monotonic()
        for index in range(count):
            stamps.append(self.send(messages[index % len(messages)]))
            self.spin_until(start + (index + 1) / rate)
        self.spin_until(time.monotonic() + 0.3)
        return [self.latencies[stamp] for stamp in stamps if stamp in self.latencies]

    def spin_until(self, moment: float) -> None:
        self._executor.spin_once(0)
        while (left := moment - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def _on_answer(self, message: Detection2DArray) -> None:
        self.latencies[stamp_of(message)] = (time.monotonic_ns() - stamp_of(message)) / 1e6

    def _on_report(self, report: DiagnosticArray) -> None:
        self.status = {entry.key: entry.value for entry in report.status[0].values}


@contextmanager
def launched(model: str) -> Iterator[Rig]:
    (file, answers), namespace = LAUNCHES[model], next(NAMESPACES)
    command = ["ros2", "launch", "landprior_ros", file, f"namespace:={namespace}"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as launch:
        rig = Rig(namespace, answers, launch)
        try:
            yield rig
        finally:
            os.killpg(launch.pid, signal.SIGINT)
            rig.node.destroy_node()

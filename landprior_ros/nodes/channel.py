"""One camera of a node: its topics, its thread, and the manners that both nodes share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.messages.camera_info import CAMERA_INFO, camera_from
from landprior_ros.messages.common import NANOSECONDS, Message, stamp_of
from landprior_ros.messages.images import IMAGE_TYPES, image_message, to_bgr
from landprior_ros.messages.markers import Shape, markers
from landprior_ros.messages.transforms import move_into
from landprior_ros.nodes.health import Health
from landprior_ros.nodes.messages import make
from landprior_ros.nodes.subscription import MatchingSubscription
from landprior_ros.nodes.worker import Worker
from landprior_ros.perception.camera import Camera

RECEIVING = 5  # messages that may wait in DDS for the executor, which only passes them on


class Frame(NamedTuple):
    header: Message
    seconds: float
    image: Image
    camera: Camera | None


class Channel(ABC):
    """A bad image is reported and skipped. Whatever else is bad or missing costs only the 3D."""

    def __init__(self, node: Any, camera: str, results: str) -> None:
        self.node, self.camera = node, camera
        self.health = Health(lambda problem: node.get_logger().warning(problem))
        self._depth = max(RECEIVING, node.settings.queue)
        self.flat = node.create_publisher(Detection2DArray, self.topic(results), 2 * self._depth)
        self._solid = node.create_publisher(
            Detection3DArray, self.topic(f"{results}_3d"), 2 * self._depth
        )
        self._markers = node.create_publisher(MarkerArray, self.topic("markers"), 10)
        self._debug_image = node.create_publisher(ImageMessage, self.topic("debug_image"), 2)
        self._subscriptions: list[MatchingSubscription] = []
        self._info: Message = None
        self._last: tuple[int, tuple[int, int]] | None = None  # the stamp and size

    @abstractmethod
    def answer(self, message: Message) -> None:
        """Publish the results for a message that was offered. Runs in the worker's thread."""

    def on_image(self, message: Message) -> None:
        self.offer(message)

    def start(self) -> None:
        self.health.heard()
        self._worker = Worker(self._work, self.node.settings.queue)
        # CameraInfo first: of two messages that wait together, the executor serves it first.
        self._infos = self.subscribe("camera_info", [CAMERA_INFO], self._on_info, take_latched=True)
        reliability = self.node.settings.reliability
        self.images = self.subscribe("image", IMAGE_TYPES, self.on_image, reliability=reliability)

    def stop(self) -> None:
        if self._subscriptions:
            self._worker.stop()
        while self._subscriptions:
            self._subscriptions.pop().destroy()

    def topic(self, name: str) -> str:
        return f"{self.camera.rstrip('/')}/{name}" if self.camera else name

    def subscribe(
        self, name: str, kinds: Sequence[str], callback: Callable[[Message], None], **options: Any
    ) -> MatchingSubscription:
        topic = self.topic(name)
        self._subscriptions.append(
            MatchingSubscription(self.node, topic, kinds, callback, self._depth, **options)
        )
        return self._subscriptions[-1]

    def offer(self, message: Message) -> None:
        self.health.heard()
        self.health.dropped += self._worker.offer(message)

    def explain_silence(self) -> str:
        stale = f"stale input: {self.images.topic} has a publisher, but no images arrive"
        return self.images.problem() or stale

    def frame(self, message: Message) -> Frame:
        image, stamp = to_bgr(message), stamp_of(message)
        size = image.shape[1], image.shape[0]
        last_stamp, last_size = self._last or (stamp, size)
        self._last = stamp, size
        if size != last_size:
            self.health.complain(f"the resolution of {self.images.topic} changed")
        if stamp < last_stamp and self.node.target_frame:
            self.node.target_frame.forget()
        camera = None
        with self.only_2d_if_it_fails(self._infos.topic):
            if self._info is None:
                raise InputError("no CameraInfo")
            camera = camera_from(
                self._info, size, self.images.topic, self.node.settings.rectification
            )
        return Frame(message.header, stamp / NANOSECONDS, image, camera)

    def publish_3d(self, solid: Message, shapes: Callable[[Message], Iterator[Shape]]) -> None:
        with self.only_2d_if_it_fails("target_frame"):
            if self.node.target_frame:
                move_into(make, solid, self.node.target_frame.mount_of(solid.header))
            self._solid.publish(solid)
            if self._markers.get_subscription_count():
                self._markers.publish(markers(make, solid, shapes))

    def publish_debug(self, frame: Frame, draw: Callable[[], Image]) -> None:
        if self._debug_image.get_subscription_count():
            self._debug_image.publish(image_message(make, frame.header, draw()))

    @contextmanager
    def only_2d_if_it_fails(self, source: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.health.complain(f"2D only: {source}: {error}")

    def _on_info(self, message: Message) -> None:
        self._info = message

    def _work(self, message: Message, came: float) -> None:
        started = time.monotonic()
        try:
            self.answer(message)
        except InputError as error:
            self.health.complain(f"skipped an image on {self.images.topic}: {error}")
        else:
            self.health.frame_done(came, started)

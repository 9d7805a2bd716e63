"""A node's `image` and `camera_info` topics, as arrays and a camera."""

import time
from collections.abc import Callable

from rclpy.node import Node

from landprior_ros.errors import InputError
from landprior_ros.messages.camera_info import Rectification, camera_from
from landprior_ros.messages.common import Message
from landprior_ros.messages.images import IMAGE_TYPES, to_bgr
from landprior_ros.nodes.health import Health
from landprior_ros.nodes.subscription import MatchingSubscription
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.camera import Camera

OnFrame = Callable[[Message, Image, Camera | None], None]  # the first is the image's header


class CameraInput:
    """A bad image is reported and skipped. A bad or missing calibration costs only the 3D."""

    def __init__(
        self, node: Node, on_frame: OnFrame, queue: int, rectification: Rectification
    ) -> None:
        self._on_frame, self._rectification = on_frame, rectification
        self._info: Message = None
        self.health = Health(node, self._explain_silence)
        # CameraInfo first: of two messages that wait together, the executor serves it first.
        kinds = ["sensor_msgs/msg/CameraInfo"]
        self._infos = MatchingSubscription(
            node, "camera_info", kinds, self._on_info, take_latched=True
        )
        self._images = MatchingSubscription(node, "image", IMAGE_TYPES, self._on_image, queue)

    def destroy(self) -> None:
        for part in (self._images, self._infos, self.health):
            part.destroy()

    def _on_info(self, message: Message) -> None:
        self._info = message

    def _on_image(self, message: Message) -> None:
        started = time.monotonic()
        try:
            image = to_bgr(message)
            self._on_frame(message.header, image, self._camera(image))
        except InputError as error:
            self.health.complain(f"skipped an image on {self._images.topic}: {error}")
        else:
            self.health.frame_done(started)

    def _camera(self, image: Image) -> Camera | None:
        if self._info is None:
            self.health.complain(f"2D only: no CameraInfo on {self._infos.topic}")
            return None
        try:
            size = image.shape[1], image.shape[0]
            return camera_from(self._info, size, self._images.topic, self._rectification)
        except InputError as error:
            self.health.complain(f"2D only: {self._infos.topic}: {error}")
            return None

    def _explain_silence(self) -> str:
        return (
            self._images.problem() or f"{self._images.topic} has a publisher, but no images arrive"
        )

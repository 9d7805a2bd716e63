"""One camera of a node: its topics, its thread and its pipeline."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.camera_info import CAMERA_INFO, calibration_from, frames_differ
from landprior_ros.messages.common import NANOSECONDS, Message, stamp_of
from landprior_ros.messages.depth import SLOP_NS, to_metres
from landprior_ros.messages.images import IMAGE_TYPES, image_message, to_bgr
from landprior_ros.messages.points import POINT_CLOUD, to_xyz
from landprior_ros.messages.transforms import (
    COMPENSATED_SLOP_NS,
    SCAN_SLOP_NS,
    fixed_and_base,
    pose_and_up,
    scan_to_camera,
)
from landprior_ros.nodes.health import Health
from landprior_ros.nodes.messages import make
from landprior_ros.nodes.parameters import AUTO
from landprior_ros.nodes.process import steady_clock
from landprior_ros.nodes.subscription import RECEIVING, MatchingSubscription
from landprior_ros.nodes.tf_buffer import move_detections
from landprior_ros.nodes.worker import Worker
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.frame import Frame, Scan
from landprior_ros.perception.pipeline import Pipeline, Result

OVERTAKING_SECONDS = 0.15
RECHECK_SECONDS = 0.25  # of the topics' publishers
LARGE_IMAGES = (
    "set FASTRTPS_DEFAULT_PROFILES_FILE to config/fastdds_large_images.xml for the camera's "
    "driver and this node, or have the driver publish reliably"
)


class CameraStream(ABC):
    """Each image is a frame; or, while `takes_boxes`, each message on `boxes` with its image.

    A bad image is reported and skipped. Whatever else is bad or missing costs only the 3D.
    """

    boxes: MatchingSubscription

    def __init__(self, node: Any, camera: str, results: str) -> None:
        self.node = node
        self.camera = camera
        self.health = Health(node.get_logger(), camera)
        self.backlog = 2 * max(RECEIVING, node.settings.queue)  # frames that a publisher keeps
        self.out_2d = self.publisher(Detection2DArray, results, self.backlog)
        self._out_3d = self.publisher(Detection3DArray, f"{results}_3d", self.backlog)
        self._markers = self.publisher(MarkerArray, "markers", 10)
        self._debug_image = self.publisher(ImageMessage, "debug_image", 2)
        self._subscriptions: list[MatchingSubscription] = []
        self._pipeline: Pipeline | None = None  # outlives the models, so that no id comes again
        self._last: tuple[int, tuple[int, int]] | None = None  # the stamp and size
        self._why_2d = ""
        self.fixed_frame = ""
        self._base_frame = ""

    @abstractmethod
    def takes_boxes(self) -> bool: ...

    @abstractmethod
    def uses_scans(self) -> bool: ...

    @abstractmethod
    def completed(self, frame: Frame, image: Message, boxes: Message) -> Frame:
        """The frame with this node's own inputs. `boxes` may be None."""

    @abstractmethod
    def publish(self, result: Result, image: Message, boxes: Message) -> None: ...

    @property
    def overtaking(self) -> float:
        """Seconds to wait for a message that was sent together with its partner, or before it."""
        return max(OVERTAKING_SECONDS, self.node.settings.sync_timeout)

    def start(self) -> None:
        """The image is subscribed last: of messages that wait together, it is then served last."""
        self.health.heard()
        self._worker = Worker(self._work, self.node.settings.queue)
        self._infos = self.subscribe(
            "camera_info", [CAMERA_INFO], lambda _: None, take_latched=True
        )
        self.scans: Any = None
        self._subscribe_to_scans()
        self.depths = self.subscribe_to_sensor("depth", IMAGE_TYPES)
        self.images = self.subscribe_to_sensor(
            "image", IMAGE_TYPES, self.on_image, on_lost=self._on_lost
        )
        self._timer = self.node.create_timer(RECHECK_SECONDS, self._follow, clock=steady_clock())

    def stop(self) -> None:
        if self._subscriptions:
            self._worker.stop()
            self.node.destroy_timer(self._timer)
        while self._subscriptions:
            self._subscriptions.pop().destroy()

    def release_models(self) -> None:
        if self._pipeline:
            self._pipeline.use()

    def publisher(self, kind: type, name: str, qos: int | QoSProfile) -> Any:
        return self.node.create_lifecycle_publisher(kind, self._topic(name), qos)

    def subscribe(
        self,
        name: str,
        kinds: Sequence[str],
        callback: Callable[[Message], None] | None = None,
        **options: Any,
    ) -> MatchingSubscription:
        subscription = MatchingSubscription(
            self.node, self._topic(name), kinds, self.node.settings.queue, callback, **options
        )
        self._subscriptions.append(subscription)
        return subscription

    def subscribe_to_sensor(self, *arguments: Any, **options: Any) -> MatchingSubscription:
        return self.subscribe(*arguments, reliability=self.node.settings.reliability, **options)

    def on_image(self, message: Message) -> None:
        if self.takes_boxes():
            self.images.cache.add(message)
        else:
            self.offer(message)

    def offer(self, message: Message) -> None:
        self.health.heard()
        self.health.dropped += self._worker.offer(message)

    def explain_silence(self) -> str:
        if problem := self.images.problem():
            return problem
        if self.takes_boxes() and self.images.latest is not None:
            stale = f"stale input: {self.boxes.topic} has a publisher, but nothing arrives"
            return self.boxes.problem() or stale
        return (
            f"stale input: {self.images.topic} has a publisher, but no images arrive; "
            f"if it is sending large ones, {LARGE_IMAGES}"
        )

    def publish_3d(
        self, image: Message, build: Callable[[], Message], draw: Callable[[Message], Message]
    ) -> None:
        """A Detection3DArray and its markers, in `target_frame`, for those who listen."""
        to_target = None
        if target := self.node.settings.target_frame:
            try:
                to_target = self.node.tf.stamped(target, image.header.frame_id, stamp_of(image))
            except InputError as error:
                self.health.warn(f"2D only: target_frame: {error}")
                return
        if self._out_3d.get_subscription_count() or self._markers.get_subscription_count():
            msg_3d = build()
            if to_target:
                move_detections(msg_3d, to_target)
            self._out_3d.publish(msg_3d)
            if self._markers.get_subscription_count():
                self._markers.publish(draw(msg_3d))

    def facts(self, result: Result) -> dict[str, str]:
        """What this frame was processed with, for the log and the diagnostics."""
        frame = result.frame
        level = self._base_frame if frame.pose is None else self.fixed_frame
        return {
            "mode": "detecting" if frame.camera else f"detecting in 2D: {self._why_2d}",
            "vertical": "a level camera's, without TF" if frame.up is None else f"that of {level}",
        }

    def _work(self, message: Message, arrived: float) -> None:
        started = time.monotonic()
        try:
            if hasattr(message, "detections"):
                self._process(self._image_of(message), message)
            else:
                self._process(message, None)
        except InputError as error:
            self.health.warn(f"skipped an image on {self.images.topic}: {error}")
        else:
            self.health.frame_done(arrived, started)

    def _process(self, image: Message, boxes: Message) -> None:
        frame = self.completed(self._frame_of(image), image, boxes)
        self._pipeline = self._pipeline or self.node.new_pipeline(self.node.models)
        self._pipeline.use(*self.node.models)
        result = self._pipeline.process(frame)
        self.publish(result, image, boxes)
        if self._debug_image.get_subscription_count():
            self._debug_image.publish(image_message(make, image.header, result.annotated()))
        for part, problem in result.problems.items():
            self.health.warn(f"{part} not used: {problem}")
        self.health.note(**self.facts(result))

    def _image_of(self, boxes: Message) -> Message:
        image = self.images.partner_of(self.boxes, stamp_of(boxes), self.overtaking)
        if frames_differ(boxes.header.frame_id, image.header.frame_id):
            raise InputError(
                f"{self.boxes.topic} is of another camera: its frame_id is "
                f"{boxes.header.frame_id[:80]!r}, and the image's {image.header.frame_id[:80]!r}"
            )
        return image

    def _frame_of(self, image: Message) -> Frame:
        stamp_ns = stamp_of(image)
        # A driver that does not stamp its images still sends them in order.
        frame = Frame(to_bgr(image), stamp_ns / NANOSECONDS if stamp_ns > 0 else time.monotonic())
        last_ns, last_size = self._last or (stamp_ns, frame.size)
        self._last = stamp_ns, frame.size
        if frame.size != last_size:
            self.health.warn(f"the resolution of {self.images.topic} changed")
        if stamp_ns < last_ns:
            self.node.tf.forget()
        pose, up = self._pose_and_up(image.header.frame_id, stamp_ns)
        depth = partial(self._depth_of, image) if self.depths.is_connected else None
        scanned = self.scans and self.scans.is_connected
        return replace(
            frame,
            camera=self._camera_of(image, frame),
            pose=pose,
            up=up,
            depth=depth,
            points=partial(self._scan_of, image) if scanned else None,
            fixed_frame=self.fixed_frame.lstrip("/"),
        )

    def _pose_and_up(self, frame_id: str, stamp_ns: int) -> tuple[Array | None, Array | None]:
        settings = self.node.settings
        ancestors = self.node.tf.ancestors(frame_id)
        fixed, base = fixed_and_base(ancestors)
        self.fixed_frame = fixed if settings.fixed_frame == AUTO else settings.fixed_frame
        self._base_frame = base if settings.base_frame == AUTO else settings.base_frame
        pose, up = pose_and_up(
            self.node.tf.lookup, frame_id, stamp_ns, self.fixed_frame, self._base_frame
        )
        expected = self.fixed_frame and self.fixed_frame in (*ancestors, settings.fixed_frame)
        if expected and pose is None:
            missing = f"no TF from {frame_id[:80]!r} to {self.fixed_frame!r} at the images' stamps"
            self.health.warn(f"pose not used: {missing}; do both use one clock?")
        return pose, up

    def _camera_of(self, image: Message, frame: Frame) -> Camera | None:
        settings = self.node.settings
        info = self._infos.latest
        try:
            if info is None:
                raise InputError("no CameraInfo")
            calibration = calibration_from(
                info,
                frame.size,
                self.images.topic,
                settings.rectification,
                image.header.frame_id,
            )
        except InputError as error:
            if info or settings.target_frame:  # otherwise 2D may be all that is wanted
                self.health.warn(f"2D only: {self._infos.topic}: {error}")
            self._why_2d = f"no {'usable ' if info else ''}CameraInfo on {self._infos.topic}"
            self.health.note(calibration="none")
            return None
        self.health.note(calibration=calibration.basis)
        return calibration.camera

    def _depth_of(self, image: Message) -> Array:
        timeout = self.node.settings.sync_timeout
        depth = self.depths.partner_of(self.images, stamp_of(image), timeout, SLOP_NS)
        return to_metres(depth, image.header.frame_id)

    def _scan_of(self, image: Message) -> Scan:
        settings = self.node.settings
        stamp_ns = stamp_of(image)
        cloud = self.scans.partner_of(
            self.images, stamp_ns, settings.sync_timeout, SCAN_SLOP_NS, COMPENSATED_SLOP_NS
        )
        to_camera = scan_to_camera(
            partial(self.node.tf.lookup, wait=bool(settings.sync_timeout)),
            cloud.header.frame_id,
            stamp_of(cloud),
            image.header.frame_id,
            stamp_ns,
            self.fixed_frame,
        ).astype(np.float32)
        xyz = (to_camera[:3, :3] @ to_xyz(cloud).T + to_camera[:3, 3:]).T
        return Scan(xyz, (stamp_ns - stamp_of(cloud)) / NANOSECONDS)

    def _subscribe_to_scans(self) -> None:
        """They are large, so not before there is a model that has a use for them."""
        if not self.scans and self.uses_scans():
            self.scans = self.subscribe_to_sensor("points", [POINT_CLOUD])

    def _follow(self) -> None:
        self._subscribe_to_scans()
        for subscription in self._subscriptions:
            subscription.follow()

    def _on_lost(self, event: Any) -> None:
        self.health.lost += event.total_count_change
        self.health.warn(f"images on {self.images.topic} are lost in transport: {LARGE_IMAGES}")

    def _topic(self, name: str) -> str:
        return f"{self.camera.rstrip('/')}/{name}" if self.camera else name

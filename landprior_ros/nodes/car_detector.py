"""The `car_detector` node."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import PointCloud2

from landprior_ros.messages.common import Message
from landprior_ros.messages.detections import (
    DETECTIONS_2D,
    boxes_from,
    detections_2d,
    detections_3d,
)
from landprior_ros.messages.markers import object_markers
from landprior_ros.messages.planning import field_of_view, obstacles, odometries
from landprior_ros.messages.transforms import (
    Transform,
    transform_stamped,
)
from landprior_ros.model.session import OpenModel
from landprior_ros.nodes.camera_stream import CameraStream
from landprior_ros.nodes.messages import make
from landprior_ros.nodes.parameters import DetectorSettings
from landprior_ros.nodes.perception_node import PerceptionNode
from landprior_ros.nodes.tf_buffer import move_odometry
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.frame import Frame
from landprior_ros.perception.pipeline import Pipeline, Result

BOXES_SECONDS = 2.0  # of images without `boxes`, after which `box_source: auto` detects again
KEPT_TRACKS = 1000  # messages, as a frame has one for each object


class CarStream(CameraStream):
    def __init__(self, node: PerceptionNode, camera: str) -> None:
        super().__init__(node, camera, "detections")
        self._tracks = self.publisher(Odometry, "tracks", KEPT_TRACKS)
        self._obstacles = self.publisher(PointCloud2, "obstacles", self.backlog)
        self._field_of_view = self.publisher(PointCloud2, "field_of_view", self.backlog)

    def start(self) -> None:
        self._boxes_due = -math.inf
        super().start()
        if self.node.settings.box_source != "model":
            self.boxes = self.subscribe("boxes", [DETECTIONS_2D], self._on_boxes)

    def takes_boxes(self) -> bool:
        return self.node.settings.box_source == "topic" or time.monotonic() < self._boxes_due

    def uses_scans(self) -> bool:
        return True

    def on_image(self, message: Message) -> None:
        self._boxes_due = min(self._boxes_due, time.monotonic() + BOXES_SECONDS)
        if self._boxes_due > -math.inf and not self.takes_boxes():
            self.health.warn(f"{self.boxes.topic} has stopped, so the model finds the boxes")
        super().on_image(message)

    def completed(self, frame: Frame, image: Message, boxes: Message) -> Frame:
        return replace(frame, boxes=None if boxes is None else boxes_from(boxes))

    def publish(self, result: Result, image: Message, boxes: Message) -> None:
        header = image.header
        found = result.detections
        frame = result.frame
        self.out_2d.publish(detections_2d(make, header, found))
        if not frame.camera:
            return
        if self._obstacles.get_subscription_count():
            self._obstacles.publish(obstacles(make, header, found))
        if self._field_of_view.get_subscription_count():
            view = field_of_view(make, header, frame.camera, np.array(frame.size), frame.vertical)
            self._field_of_view.publish(view)
        self.publish_3d(
            image,
            lambda: detections_3d(make, header, found),
            lambda msg_3d: object_markers(make, msg_3d, found),
        )
        # While a pose is missing for a moment, tracks do not change frame.
        if self._tracks.get_subscription_count() and result.over_ground == (frame.pose is not None):
            self._publish_tracks(result, header)

    def facts(self, result: Result) -> dict[str, str]:
        frame = result.frame
        facts = {"boxes": "the model's" if frame.boxes is None else self.boxes.topic}
        if frame.camera:
            over_ground = f"over the ground, in {self.fixed_frame}"
            facts["velocity"] = over_ground if result.over_ground else "relative to the camera"
        if frame.camera and len(result.detections):
            scanned = frame.points is not None and "points" not in result.problems
            sensor = self.scans.topic if scanned else self.depths.topic
            facts["range"] = sensor if result.detections.range_points.any() else "the camera's"
        return super().facts(result) | facts

    def _on_boxes(self, message: Message) -> None:
        self._boxes_due = math.inf
        self.offer(message)

    def _publish_tracks(self, result: Result, header: Message) -> None:
        tracks = odometries(make, header, result.detections)
        if (pose := result.frame.pose) is not None:
            fixed = self.fixed_frame.lstrip("/")
            to_fixed = transform_stamped(make, 0, Transform.from_matrix(fixed, "", pose))
            for track in tracks:
                move_odometry(track, to_fixed)
        for track in tracks:
            self._tracks.publish(track)


class CarDetector(PerceptionNode):
    NAME = "car_detector"
    LABELS = "label_info"
    SCHEMA = DetectorSettings
    STREAM = CarStream

    def load(
        self, settings: DetectorSettings, opened: Callable[[str], OpenModel]
    ) -> list[Detector]:
        model = opened(settings.model)
        detector = Detector(model, **settings.options_for(model.card))
        if settings.box_source == "topic":  # refuses a model that takes no boxes
            detector(np.zeros((1, 1, 3), np.uint8), boxes=np.zeros((0, 4)))
        return [detector]

    def new_pipeline(self, models: Sequence[Detector]) -> Pipeline:
        return Pipeline(*models, track=self.settings.track)


def main() -> None:
    CarDetector.serve()

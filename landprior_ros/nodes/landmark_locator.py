"""The `landmark_locator` node."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from landprior_ros.errors import InputError
from landprior_ros.messages.common import Message, beside, header, stamp_of
from landprior_ros.messages.detections import DETECTIONS_2D, DETECTIONS_3D, detections_from
from landprior_ros.messages.landmarks import (
    landmark_map,
    landmark_transforms,
    landmarks_2d,
    landmarks_3d,
)
from landprior_ros.messages.markers import landmark_markers
from landprior_ros.messages.transforms import tf_message
from landprior_ros.model.session import OpenModel, find_model
from landprior_ros.nodes.camera_stream import CameraStream
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.nodes.parameters import LocatorSettings
from landprior_ros.nodes.perception_node import PerceptionNode
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.frame import Frame
from landprior_ros.perception.landmark_map import LandmarkMap
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.pipeline import Pipeline, Result
from landprior_ros.perception.table import NONE

KEPT_IDS = 4000  # of the boxes on `detections`


class LandmarkStream(CameraStream):
    def __init__(self, node: PerceptionNode, camera: str) -> None:
        super().__init__(node, camera, "landmarks")
        self._met_objects = False
        self._map = self.publisher(Detection3DArray, "landmark_map", LATCHED)
        publishes_tf = node.settings.publish_tf
        self._tf = node.create_lifecycle_publisher(TFMessage, "/tf", 100) if publishes_tf else None
        numbers = count()
        self._track_of = lru_cache(KEPT_IDS)(lambda _: next(numbers))  # an id is any text

    def start(self) -> None:
        super().start()
        if not self.node.settings.detector:
            self._cuboids = self.subscribe("detections_3d", [DETECTIONS_3D])
            self.boxes = self.subscribe("detections", [DETECTIONS_2D], self._on_boxes)

    def takes_boxes(self) -> bool:
        return bool(self.node.models[0].card.within) and not self.node.settings.detector

    def uses_scans(self) -> bool:
        return bool(self.node.models[0].card.within)

    def completed(self, frame: Frame, image: Message, boxes: Message) -> Frame:
        if boxes is None:
            return frame
        objects = detections_from(boxes)
        if np.isfinite(objects.centre_xyz).any():
            with suppress(InputError):  # without sizes, only depth can place a landmark
                cuboids = self._cuboids.partner_of(self.boxes, stamp_of(boxes), self.overtaking)
                objects = detections_from(boxes, cuboids)
        within = self.node.models[0].card.within
        self._met_objects |= bool(objects.named(*within).any())
        if len(objects) and not self._met_objects:
            self.health.warn(f"no class_id on {self.boxes.topic} has been {' or '.join(within)}")
        tracks = [self._track_of(box.id) if box.id else NONE for box in boxes.detections]
        return replace(frame, detections=replace(objects, track=tracks))

    def publish(self, result: Result, image: Message, boxes: Message) -> None:
        def message(build: Callable[..., Message], found: Landmarks) -> Message:
            built = build(make, image.header, found, result.frame.vertical)
            for entry, row in zip(built.detections, found.box_index, strict=True):
                if boxes is not None and row != NONE:
                    entry.id = boxes.detections[row].id
            return built

        self.out_2d.publish(message(landmarks_2d, result.landmarks))
        if result.frame.camera:
            placed = result.landmarks[result.landmarks.is_placed]
            self.publish_3d(
                image,
                lambda: message(landmarks_3d, placed),
                lambda msg_3d: landmark_markers(make, msg_3d, placed),
            )
        if result.map_frame is not None:
            self._publish_map(result.landmark_map, result.map_frame, stamp_of(image))

    def facts(self, result: Result) -> dict[str, str]:
        facts = super().facts(result)
        frame = result.frame
        card = self.node.models[0].card
        if card.within:
            own = f"those of {self.node.settings.detector}"
            facts["boxes"] = own if frame.detections is None else self.boxes.topic
        if frame.camera and frame.depth is None and not card.on_side:
            mode = "detecting in 2D" if frame.pose is None else "triangulating"
            facts["mode"] = f"{mode}: nobody publishes {self.depths.topic}"
        unmapped = "none: it needs CameraInfo, and TF to a fixed frame"
        facts["map"] = unmapped if result.map_frame is None else f"in {result.map_frame}"
        return facts

    def _publish_map(self, known: LandmarkMap, fixed_frame: str, stamp_ns: int) -> None:
        self._map.publish(landmark_map(make, header(make, stamp_ns, fixed_frame), known))
        if self._tf and len(known):
            # All cameras and robots share /tf, so the frames take the topic's namespace.
            prefix = beside(self._map.topic_name, "").lstrip("/")
            frames = landmark_transforms(known, fixed_frame, prefix)
            self._tf.publish(tf_message(make, stamp_ns, frames))

    def _on_boxes(self, message: Message) -> None:
        if self.takes_boxes():
            self.offer(message)


class LandmarkLocator(PerceptionNode):
    NAME = "landmark_locator"
    LABELS = "landmark_label_info"
    SCHEMA = LocatorSettings
    STREAM = LandmarkStream

    def load(
        self, settings: LocatorSettings, opened: Callable[[str], OpenModel]
    ) -> list[Locator | Detector]:
        model = opened(settings.model)
        locator = Locator(model, **settings.options_for(model.card))
        if settings.detector and locator.card.within:
            return [locator, Detector(opened(settings.detector))]
        if settings.detector:
            find_model(settings.detector)  # the next `model` may need it
        return [locator]

    def new_pipeline(self, models: Sequence[Locator | Detector]) -> Pipeline:
        return Pipeline(*models, detect=bool(self.settings.detector))


def main() -> None:
    LandmarkLocator.serve()

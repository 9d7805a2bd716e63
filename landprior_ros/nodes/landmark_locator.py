"""The `landmark_locator` node."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.messages.common import Message, stamp_of
from landprior_ros.messages.detections import DETECTIONS_2D, DETECTIONS_3D, detections_from
from landprior_ros.messages.landmarks import landmarks_2d, landmarks_3d
from landprior_ros.messages.markers import landmark_markers
from landprior_ros.model.session import OpenModel, find_model
from landprior_ros.nodes.camera_stream import CameraStream
from landprior_ros.nodes.messages import make
from landprior_ros.nodes.parameters import LocatorSettings
from landprior_ros.nodes.perception_node import PerceptionNode
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.frame import Frame
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.pipeline import Pipeline, Result


class LandmarkStream(CameraStream):
    def __init__(self, node: PerceptionNode, camera: str) -> None:
        super().__init__(node, camera, "landmarks")
        self._met_objects = False

    def start(self) -> None:
        super().start()
        if not self.node.settings.detector:
            self._cuboids = self.subscribe("detections_3d", [DETECTIONS_3D])
            self.boxes = self.subscribe("detections", [DETECTIONS_2D], self._on_boxes)

    def takes_boxes(self) -> bool:
        return bool(self.node.models[0].card.within) and not self.node.settings.detector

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
        return replace(frame, detections=objects)

    def publish(self, result: Result, image: Message, boxes: Message) -> None:
        def message(build: Callable[..., Message]) -> Message:
            found = result.landmarks
            if boxes is None:
                return build(make, image.header, found, result.frame.vertical)
            # The boxes' ids are any text, so a row stands in until the message is built.
            found = replace(found, track=found.box_index)
            built = build(make, image.header, found, result.frame.vertical)
            for entry in built.detections:
                entry.id = boxes.detections[int(entry.id)].id if entry.id else ""
            return built

        self.out_2d.publish(message(landmarks_2d))
        if result.frame.camera:
            self.publish_3d(
                image, lambda: message(landmarks_3d), lambda msg_3d: landmark_markers(make, msg_3d)
            )

    def facts(self, result: Result) -> dict[str, str]:
        facts = super().facts(result)
        frame = result.frame
        card = self.node.models[0].card
        if card.within:
            own = f"those of {self.node.settings.detector}"
            facts["boxes"] = own if frame.detections is None else self.boxes.topic
        if frame.camera and frame.depth is None and not card.on_side:
            facts["mode"] = f"detecting in 2D: nobody publishes {self.depths.topic}"
        return facts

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

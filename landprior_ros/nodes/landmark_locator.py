"""The `landmark_locator` node."""

from dataclasses import replace
from functools import cache

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Message, stamp_of
from landprior_ros.messages.depth import SLOP_NS, to_metres
from landprior_ros.messages.detections import detections_from
from landprior_ros.messages.images import IMAGE_TYPES
from landprior_ros.messages.landmarks import landmarks_2d, landmarks_3d
from landprior_ros.messages.markers import landmark_shapes
from landprior_ros.model.session import open_model
from landprior_ros.nodes.channel import Channel, Frame
from landprior_ros.nodes.inbox import Inbox
from landprior_ros.nodes.messages import make
from landprior_ros.nodes.perception_node import PerceptionNode, serve
from landprior_ros.nodes.settings import LocatorSettings
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.drawing import annotated
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.placement import landmarks_in, placed
from landprior_ros.perception.tracking import Tracker


class LandmarkChannel(Channel):
    """A model that needs boxes is driven by `detections`, and any other by the images."""

    def __init__(self, node: PerceptionNode, camera: str) -> None:
        super().__init__(node, camera, "landmarks")
        self._track, self._met_objects = Tracker(), False
        self._pictures, self._depths, self._cuboids = (Inbox(node.settings.queue) for _ in range(3))

    def start(self) -> None:
        super().start()
        reliability = self.node.settings.reliability
        self._depth_topic = self.subscribe(
            "depth", IMAGE_TYPES, self._depths.add, reliability=reliability
        )
        self._cuboid_topic = self.subscribe(
            "detections_3d", ["vision_msgs/msg/Detection3DArray"], self._cuboids.add
        )
        self._box_topic = self.subscribe(
            "detections", ["vision_msgs/msg/Detection2DArray"], self._on_boxes
        )

    def on_image(self, message: Message) -> None:
        if self._takes_boxes():
            self._pictures.add(message)
        else:
            self.offer(message)

    def explain_silence(self) -> str:
        if self._takes_boxes() and not self.images.problem():
            stale = f"stale input: {self._box_topic.topic} has a publisher, but nothing arrives"
            return self._box_topic.problem() or stale
        return super().explain_silence()

    def answer(self, message: Message) -> None:
        locator, given = self.node.model, hasattr(message, "detections")
        frame = self.frame(self._image_of(message) if given else message)
        objects = self._given(message, locator) if given else self._detected(frame, locator)
        found = landmarks_in(locator, frame.image, objects)
        if given:  # its ids are any text, so a row stands in until the messages are built
            found = replace(found, track=found.box_index)
        with self.only_2d_if_it_fails(self._depth_topic.topic):
            size, depth = frame.image.shape[1::-1], self._depth_of(frame, stamp_of(message))
            found = placed(found, locator, objects, size, frame.camera, depth)

        flat, solid = (build(make, frame.header, found) for build in (landmarks_2d, landmarks_3d))
        if given:
            for entry in (*flat.detections, *solid.detections):
                entry.id = message.detections[int(entry.id)].id if entry.id else ""
        self.flat.publish(flat)
        if frame.camera:
            self.publish_3d(solid, landmark_shapes)
        self.publish_debug(frame, lambda: annotated(frame.image, objects, found))

    def _takes_boxes(self) -> bool:
        from_topic = self._box_topic.is_published or not self.node.settings.detector
        return bool(self.node.model.card.within) and from_topic

    def _on_boxes(self, message: Message) -> None:
        if self._takes_boxes():
            self.offer(message)

    def _image_of(self, boxes: Message) -> Message:
        if (image := self._pictures.partner_of(stamp_of(boxes))) is None:
            unpaired = f"the stamps of {self._box_topic.topic} never pair with the images'"
            raise InputError(self.images.problem() or unpaired)
        return image

    def _given(self, boxes: Message, locator: Locator) -> Detections:
        objects = detections_from(boxes)
        if np.isfinite(objects.centre_xyz).any() and self._cuboid_topic.is_published:
            objects = detections_from(boxes, self._cuboids.partner_of(stamp_of(boxes)))
        self._met_objects |= bool(objects.named(*locator.card.within).any())
        if len(objects) and not self._met_objects:
            names = " or ".join(locator.card.within)
            self.health.complain(f"no class_id on {self._box_topic.topic} has been {names}")
        return objects

    def _detected(self, frame: Frame, locator: Locator) -> Detections:
        settings = self.node.settings
        if not (locator.card.within and settings.detector):
            return Detections.empty()
        detect = _detector(settings.detector, settings.threads or None, settings.device)
        return self._track(detect(frame.image, frame.camera), frame.image, frame.seconds)

    def _depth_of(self, frame: Frame, stamp_ns: int) -> Array | None:
        if not (frame.camera and self._depth_topic.is_published):
            if frame.camera and not self.node.model.card.on_side:
                raise InputError(self._depth_topic.problem() or "no depth yet")
            return None
        if (depth := self._depths.partner_of(stamp_ns, SLOP_NS)) is None:
            raise InputError(
                self._depth_topic.problem() or "its stamps never pair with the images'"
            )
        return to_metres(depth, frame.header.frame_id)


@cache
def _detector(name: str, threads: int | None, device: str) -> Detector:
    """Loaded when it is first needed, once for all cameras."""
    return Detector(open_model(name, threads, device))


def main() -> None:
    serve("landmark_locator", LocatorSettings, Locator, LandmarkChannel, "landmark_label_info")

"""The `car_detector` node."""

from landprior_ros.messages.common import Message
from landprior_ros.messages.detections import detections_2d, detections_3d
from landprior_ros.messages.markers import object_shapes
from landprior_ros.nodes.channel import Channel
from landprior_ros.nodes.messages import make
from landprior_ros.nodes.perception_node import PerceptionNode, serve
from landprior_ros.nodes.settings import DetectorSettings
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.drawing import annotated
from landprior_ros.perception.tracking import Tracker


class CarChannel(Channel):
    def __init__(self, node: PerceptionNode, camera: str) -> None:
        super().__init__(node, camera, "detections")
        self._track = Tracker(node.settings.track)

    def answer(self, message: Message) -> None:
        frame = self.frame(message)
        found = self._track(self.node.model(frame.image, frame.camera), frame.image, frame.seconds)
        self.flat.publish(detections_2d(make, frame.header, found))
        if frame.camera:
            self.publish_3d(detections_3d(make, frame.header, found), object_shapes)
        self.publish_debug(frame, lambda: annotated(frame.image, found))


def main() -> None:
    serve("car_detector", DetectorSettings, Detector, CarChannel, "label_info")

"""The `car_detector` node."""

from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray, LabelInfo
from visualization_msgs.msg import MarkerArray

from landprior_ros.errors import InputError
from landprior_ros.messages.common import Message, header
from landprior_ros.messages.detections import detections_2d, detections_3d, label_info
from landprior_ros.messages.images import image_message
from landprior_ros.messages.markers import markers
from landprior_ros.nodes.camera_input import CameraInput
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.nodes.parameters import Parameters
from landprior_ros.nodes.process import Process
from landprior_ros.nodes.settings import DetectorSettings
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.drawing import annotated
from landprior_ros.perception.model_file import open_model

NAME = "car_detector"
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class CarDetector(LifecycleNode):
    """Configuring loads the model; activating subscribes to the camera."""

    def __init__(self) -> None:
        super().__init__(NAME)
        self._detector: Detector | None = None
        self._input: CameraInput | None = None
        self._settings = Parameters(self, DetectorSettings, self._reconfigure)
        self._detections = self.create_publisher(Detection2DArray, "detections", 10)
        self._detections_3d = self.create_publisher(Detection3DArray, "detections_3d", 10)
        self._markers = self.create_publisher(MarkerArray, "markers", 10)
        self._debug_image = self.create_publisher(ImageMessage, "debug_image", 2)
        self._label_info = self.create_publisher(LabelInfo, "label_info", LATCHED)

    def autostart(self) -> None:
        if self._settings.current.autostart:
            if self.trigger_configure() != SUCCESS:
                raise InputError("cannot start without a model")
            self.trigger_activate()

    def on_configure(self, _: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._load(self._settings.current)
        except InputError as error:
            self.get_logger().error(str(error))
            return FAILURE
        return SUCCESS

    def on_activate(self, _: LifecycleState) -> TransitionCallbackReturn:
        settings = self._settings.current
        self._input = CameraInput(self, self._on_frame, settings.queue, settings.rectification)
        self._announce()
        return SUCCESS

    def on_deactivate(self, _: LifecycleState) -> TransitionCallbackReturn:
        if self._input:
            self._input.destroy()
        self._input = None
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._detector = None
        return self.on_deactivate(state)

    on_shutdown = on_cleanup

    def _on_frame(self, stamped: Message, image: Image, camera: Camera | None) -> None:
        assert self._detector
        found = self._detector(image, camera)
        self._detections.publish(detections_2d(make, stamped, found))
        if camera:
            self._detections_3d.publish(detections_3d(make, stamped, found))
        if camera and self._markers.get_subscription_count():
            self._markers.publish(markers(make, stamped, found))
        if self._debug_image.get_subscription_count():
            self._debug_image.publish(image_message(make, stamped, annotated(image, found)))

    def _load(self, settings: DetectorSettings) -> None:
        model = open_model(settings.model, settings.threads or None, settings.device)
        self._detector = Detector(model, settings.threshold if settings.threshold >= 0 else None)

    def _reconfigure(self, settings: DetectorSettings) -> None:
        if self._detector:
            self._load(settings)
            self._announce()

    def _announce(self) -> None:
        if self._detector and self._input:
            model, now = self._detector.model, self.get_clock().now().nanoseconds
            self._input.health.facts = {"model": model.origin, "provider": model.provider}
            self._label_info.publish(label_info(make, header(make, now, ""), self._detector))
            self.get_logger().info(f"finding {', '.join(model.card.names)} on {model.provider}")


def main() -> None:
    process = Process()

    def serve() -> None:
        node = CarDetector()
        node.autostart()
        process.spin_until(node, lambda: False)

    process.run(NAME, serve)

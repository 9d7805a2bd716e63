"""The `replay` node: plays any input into a detector, and loses no frame on the way."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from rclpy.duration import Duration
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, LabelInfo

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.files import check_output
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.io.recordings.stream import Reading, RecordedFrame, Stream
from landprior_ros.io.recordings.video import new_video
from landprior_ros.messages import common
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import NANOSECONDS, Message
from landprior_ros.messages.images import image_message, to_bgr
from landprior_ros.messages.transforms import tf_message
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.nodes.parameters import Parameters
from landprior_ros.nodes.process import Process, Stopped
from landprior_ros.nodes.settings import ReplaySettings
from landprior_ros.perception.camera import Camera

NAME = "replay"
ANSWER_SECONDS = 60.0
LONGEST_GAP_SECONDS = 2.0  # longer pauses in a recording are cut short
ACKNOWLEDGEMENT = Duration(seconds=1)


class Replay(Node):
    """Sends a frame when it is due and the one before it has been answered."""

    def __init__(self, process: Process) -> None:
        super().__init__(NAME)
        self._process, self._settings = process, Parameters(self, ReplaySettings)
        self._images = self.create_publisher(ImageMessage, "image", 2)
        self._infos = self.create_publisher(CameraInfo, "camera_info", 2)
        self._mounts = self.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._clock_topic = (
            self.create_publisher(Clock, "/clock", 10) if self._simulates() else None
        )

        self._latest: dict[str, Message] = {}
        self._announcements = ["label_info"]
        self._answers = {"detections": Detection2DArray}
        if self._settings.current.landmarks:
            self._announcements.append("landmark_label_info")
            self._answers["landmarks"] = Detection2DArray
        self._answers |= {"debug_image": ImageMessage} if self._settings.current.video else {}
        for topic, kind in self._answers.items():
            self._listen(topic, kind, 10)
        # Last: once these arrive, the nodes are active and know of the subscriptions above.
        for topic in self._announcements:
            self._listen(topic, LabelInfo, LATCHED)

    def play(self) -> None:
        settings, stream = self._settings.current, self._open()
        with ExitStack() as stack:
            record = None
            if settings.video:
                check_output(Path(settings.video), Path(settings.input))
                record = stack.enter_context(new_video(Path(settings.video), stream.rate))
            self.get_logger().info("waiting for the detector")
            self._process.spin_until(self, self._detector_is_ready)
            # Nobody can tell whether a recorder or RViz is still being discovered.
            self._wait(lambda: False, until=time.monotonic() + settings.delay)
            with suppress(Stopped):  # Ctrl-C keeps the video so far
                self._play_once(stream, record)
                while self._settings.current.loop:
                    self._play_once(self._open(), record)
        if settings.video:
            self.get_logger().info(f"wrote {settings.video}")

    def _play_once(self, stream: Stream, record: Callable[[Image], None] | None) -> None:
        reading, due, previous = Reading(stream, shown=False), time.monotonic(), None
        for frame, image, camera in reading:
            if previous is None and stream.static_transforms:
                self._mounts.publish(tf_message(make, frame.stamp_ns, stream.static_transforms))
            gap = 0 if previous is None else (frame.stamp_ns - previous) / NANOSECONDS
            due += min(max(gap, 0), LONGEST_GAP_SECONDS) / self._settings.current.rate
            due, previous = max(due, time.monotonic()), frame.stamp_ns
            self._wait(lambda: False, until=due)
            self._send(frame, image, camera)
            if not self._wait(self._answered, until=time.monotonic() + ANSWER_SECONDS):
                raise InputError(f"the detector did not answer frame {frame.name}")
            if record:
                record(to_bgr(self._latest["debug_image"]))
        self.get_logger().info(f"replayed {reading.good} frames, and each was answered")

    def _send(self, frame: RecordedFrame, image: Image, camera: Camera | None) -> None:
        self._latest.clear()
        stamped = common.header(make, frame.stamp_ns, frame.frame_id)
        if self._clock_topic:
            self._clock_topic.publish(Clock(clock=stamped.stamp))
        if camera:
            self._infos.publish(
                camera_info(make, stamped, camera, (image.shape[1], image.shape[0]))
            )
            self._infos.wait_for_all_acked(ACKNOWLEDGEMENT)  # or the image might overtake it
        self._images.publish(image_message(make, stamped, image))

    def _wait(self, done: Callable[[], bool], until: float) -> bool:
        self._process.spin_until(self, lambda: done() or time.monotonic() >= until, poll=0.005)
        return done()

    def _open(self) -> Stream:
        return open_input(Path(self._settings.current.input), self._settings.current.topic or None)

    def _listen(self, topic: str, kind: type, qos: object) -> None:
        self.create_subscription(
            kind, topic, lambda message: self._latest.update({topic: message}), qos
        )

    def _simulates(self) -> bool:
        return bool(self.get_parameter("use_sim_time").value)

    def _detector_is_ready(self) -> bool:
        listeners = min(topic.get_subscription_count() for topic in (self._images, self._infos))
        nodes = self._announcements
        return listeners >= len(nodes) and all(topic in self._latest for topic in nodes)

    def _answered(self) -> bool:
        return self._answers.keys() <= self._latest.keys()


def main() -> None:
    process = Process()
    process.run(NAME, lambda: Replay(process).play())

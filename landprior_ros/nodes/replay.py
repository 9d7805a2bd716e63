"""The `replay` node: plays any input into a detector, and loses no frame on the way."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from rclpy.duration import Duration
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, LabelInfo

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.files import check_output, expanded
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.io.recordings.stream import RENDERED, Reading, RecordedFrame, Stream
from landprior_ros.io.recordings.video import new_video
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import NANOSECONDS, Message, header
from landprior_ros.messages.images import image_message, to_bgr
from landprior_ros.messages.landmarks import landmarks_from
from landprior_ros.messages.points import point_cloud
from landprior_ros.messages.transforms import tf_message
from landprior_ros.nodes.health import REPEAT_SECONDS
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.nodes.parameters import Parameters
from landprior_ros.nodes.process import Process, Stopped
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.drawing import annotated

NAME = "replay"
RESULT_SECONDS = 60.0
LONGEST_GAP_SECONDS = 2.0  # longer pauses in a recording are cut short
ACKNOWLEDGEMENT = Duration(seconds=5)


class ReplaySettings(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    input: str = Field(RENDERED, frozen=True, description="What `landprior run` takes.")
    topic: str = Field("", frozen=True, description="The image topic, if the bag has several.")
    rate: float = Field(1.0, ge=0.01, le=1000, description="Speed, as a multiple of real time.")
    delay: float = Field(
        2.0, ge=0, le=3600, description="Seconds for other nodes to connect first."
    )
    landmarks: str = Field("", frozen=True, description="If set, also wait for the locator.")
    loop: bool = Field(False, description="Start again at the end.")
    video: str = Field("", frozen=True, description="An .mp4 file to record `debug_image` to.")


class Replay(Node):
    """Sends a frame when it is due and the results of the one before it have come."""

    def __init__(self, process: Process) -> None:
        super().__init__(NAME)
        self._process = process
        self._settings = Parameters(self, ReplaySettings)
        self._images = self.create_publisher(ImageMessage, "image", 2)
        self._ahead = {"camera_info": self.create_publisher(CameraInfo, "camera_info", 2)}
        self._tf_static = self.create_publisher(TFMessage, "/tf_static", LATCHED)
        simulates = self.get_parameter("use_sim_time").value
        self._clock_topic = self.create_publisher(Clock, "/clock", 10) if simulates else None
        self._confirmed: dict[str, tuple[float, ...]] = {}

        self._latest: dict[str, Message] = {}
        self._announcements = ["label_info"]
        self._results = {"detections": Detection2DArray}
        if self._settings.current.landmarks:
            self._announcements.append("landmark_label_info")
            self._results["landmarks"] = Detection2DArray
        if self._settings.current.video:
            self._results["debug_image"] = ImageMessage
        for topic, kind in self._results.items():
            self._listen(topic, kind, 10)
        # Last: once these arrive, the nodes are active and know of the subscriptions above.
        for topic in self._announcements:
            self._listen(topic, LabelInfo, LATCHED)

    def play(self) -> None:
        settings = self._settings.current
        stream = self._open()
        with ExitStack() as stack:
            record = None
            if settings.video:
                video = expanded(Path(settings.video))
                check_output(video, Path(settings.input), *stream.files, suffixes=[".mp4"])
                record = stack.enter_context(new_video(video, stream.rate))
            # At once, since a latched message is gone when its publisher ends.
            if stream.static_transforms:
                self._tf_static.publish(tf_message(make, 0, stream.static_transforms))
            self.get_logger().info("waiting for the detector")
            self._process.spin_until(self, self._nodes_are_ready)
            # Nobody can tell whether a recorder or RViz is still being discovered.
            begin = time.monotonic() + settings.delay
            self._tf_static.wait_for_all_acked(ACKNOWLEDGEMENT)
            self._wait(lambda: False, until=begin)
            with suppress(Stopped):  # Ctrl-C keeps the video so far
                self._play_once(stream, record)
                while self._settings.current.loop:
                    self._play_once(self._open(), record)
        if settings.video:
            self.get_logger().info(f"wrote {settings.video}")

    def _play_once(self, stream: Stream, record: Callable[..., None] | None) -> None:
        reading = Reading(stream, shown=False)
        due = time.monotonic()
        previous_ns = None
        for frame, image, camera in reading:
            gap = 0 if previous_ns is None else (frame.stamp_ns - previous_ns) / NANOSECONDS
            previous_ns = frame.stamp_ns
            due += min(max(gap, 0), LONGEST_GAP_SECONDS) / self._settings.current.rate
            due = max(due, time.monotonic())
            self._wait(lambda: False, until=due)
            self._send(stream, frame, image, camera)
            if not self._wait(self._has_results, until=time.monotonic() + RESULT_SECONDS):
                raise InputError(f"the detector did not answer frame {frame.name}")
            if record:
                record(self._annotated(), frame.stamp_ns)
        self.get_logger().info(f"replayed {reading.good} frames, and each was answered")

    def _send(
        self, stream: Stream, frame: RecordedFrame, image: Image, camera: Camera | None
    ) -> None:
        """The image goes last, so that the rest is there when it arrives."""
        self._latest.clear()
        stamped = header(make, frame.stamp_ns, frame.frame_id)
        if self._clock_topic:
            self._clock_topic.publish(Clock(clock=stamped.stamp))
        if frame.transforms:
            self._send_ahead("/tf", tf_message(make, frame.stamp_ns, frame.transforms))
        if (xyz := self._read(frame.scan)) is not None:
            in_scanner = header(make, frame.stamp_ns, stream.scan_frame)
            self._send_ahead("points", point_cloud(make, in_scanner, xyz))
        if (metres := self._read(frame.depth)) is not None:
            self._send_ahead("depth", _depth_message(stamped, metres))
        if camera:
            info = camera_info(make, stamped, camera, (image.shape[1], image.shape[0]))
            self._send_ahead("camera_info", info, (*info.k, *info.d, info.width, info.height))
        self._images.publish(image_message(make, stamped, image))

    def _send_ahead(self, topic: str, message: Message, version: tuple[float, ...] = ()) -> None:
        """The nodes wait for a frame's partners, but not for a topic's first or a new calibration.

        Only those are confirmed, since that takes up to a second on Humble.
        """
        if topic not in self._ahead:  # so that no topic is offered that the input lacks
            self._ahead[topic] = self.create_publisher(type(message), topic, 10)
        self._ahead[topic].publish(message)
        if self._confirmed.get(topic) != version:
            self._confirmed[topic] = version
            self._ahead[topic].wait_for_all_acked(ACKNOWLEDGEMENT)

    def _read(self, part: Callable[[], Array] | None) -> Array | None:
        try:
            return part() if part else None
        except InputError as error:
            self.get_logger().warning(str(error), throttle_duration_sec=REPEAT_SECONDS)
            return None

    def _annotated(self) -> Image:
        image = to_bgr(self._latest["debug_image"])
        if "landmarks" not in self._results:
            return image
        return annotated(image, Detections.empty(), landmarks_from(self._latest["landmarks"]))

    def _wait(self, done: Callable[[], bool], until: float) -> bool:
        self._process.spin_until(self, lambda: done() or time.monotonic() >= until, poll=0.005)
        return done()

    def _open(self) -> Stream:
        return open_input(Path(self._settings.current.input), self._settings.current.topic or None)

    def _listen(self, topic: str, kind: type, qos: object) -> None:
        self.create_subscription(
            kind, topic, lambda message: self._latest.update({topic: message}), qos
        )

    def _nodes_are_ready(self) -> bool:
        publishers = self._images, self._ahead["camera_info"]
        listeners = min(publisher.get_subscription_count() for publisher in publishers)
        nodes = self._announcements
        return listeners >= len(nodes) and all(topic in self._latest for topic in nodes)

    def _has_results(self) -> bool:
        return self._results.keys() <= self._latest.keys()


def _depth_message(stamped: Message, metres: Array) -> Message:
    height, width = metres.shape
    data = np.ascontiguousarray(metres, "<f4").ravel().view(np.uint8)
    layout = {"height": height, "width": width, "encoding": "32FC1", "step": 4 * width}
    return make("sensor_msgs/Image", header=stamped, data=data, **layout)


def main() -> None:
    process = Process()
    process.run(NAME, lambda: Replay(process).play())

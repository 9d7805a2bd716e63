"""Going through a whole stream without ROS: detecting in it, or writing it as a bag."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from landprior_ros.errors import InputError
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header
from landprior_ros.messages.images import image_message
from landprior_ros.messages.transforms import tf_message
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.streams.bag_writer import new_bag
from landprior_ros.streams.outputs import Result, open_output
from landprior_ros.streams.stream import Frame, Stream

log = logging.getLogger(__name__)

IMAGE_TOPIC, INFO_TOPIC = "/camera/image_rect_color", "/camera/camera_info"


class Reading:
    """A stream's readable frames. The others are reported and counted, and stop nothing."""

    def __init__(self, stream: Stream, progress: bool = True) -> None:
        self._stream, self._progress = stream, progress
        self.good = self.bad = 0

    def __iter__(self) -> Iterator[tuple[Frame, Image, Camera | None]]:
        hidden = None if self._progress else True  # None hides it where there is no terminal
        try:
            for frame in tqdm(
                self._stream.frames, total=self._stream.count, unit="frame", disable=hidden
            ):
                try:
                    image, camera = frame.read()
                except InputError as error:
                    self._report(error)
                else:
                    self.good += 1
                    yield frame, image, camera
        except InputError as error:  # the input itself broke off; what came before it stands
            self._report(error)
        if not self.good:
            raise InputError("no frame could be read, so nothing was written")

    def _report(self, error: InputError) -> None:
        self.bad += 1
        log.error("%s", error)


def detect_all(stream: Stream, detectors: Sequence[Detector], out: Path) -> Reading:
    reading = Reading(stream)
    with open_output(out, stream) as write:
        for frame, image, camera in reading:
            found = Detections.concatenate([detect(image, camera) for detect in detectors])
            write(Result(frame, image, camera, found))
    return reading


def write_bag(stream: Stream, out: Path) -> Reading:
    reading = Reading(stream)
    with new_bag(out) as bag:
        for frame, image, camera in reading:
            stamp, stamped = frame.stamp_ns, header(make, frame.stamp_ns, frame.frame_id)
            if reading.good == 1 and stream.mounts:
                bag.write("/tf_static", stamp, tf_message(make, stamp, stream.mounts), latched=True)
            if camera:
                size = image.shape[1], image.shape[0]
                bag.write(INFO_TOPIC, stamp, camera_info(make, stamped, camera, size))
            bag.write(IMAGE_TOPIC, stamp, image_message(make, stamped, image))
    return reading

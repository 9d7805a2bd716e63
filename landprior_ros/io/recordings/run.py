"""Going through a whole stream without ROS: running models on it, or writing it as a bag."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.files import check_output
from landprior_ros.io.recordings.bag_writer import new_bag
from landprior_ros.io.recordings.calibration import calibrated
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.io.recordings.outputs import open_output
from landprior_ros.io.recordings.result import Result
from landprior_ros.io.recordings.stream import Frame, Stream, warn_once
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import NANOSECONDS, header
from landprior_ros.messages.images import image_message
from landprior_ros.messages.without_ros import make
from landprior_ros.model.session import open_model
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.placement import landmarks_in, placed
from landprior_ros.perception.tracking import Tracker
from landprior_ros.progress import progress

log = logging.getLogger(__name__)

IMAGE_TOPIC, INFO_TOPIC = "/camera/image_rect_color", "/camera/camera_info"

Item = TypeVar("Item")


class Reading:
    """A stream's readable frames. The others are reported and counted, and stop nothing."""

    def __init__(self, stream: Stream, shown: bool = True) -> None:
        self._stream, self._shown = stream, shown
        self.good = self.bad = 0

    def __iter__(self) -> Iterator[tuple[Frame, Image, Camera | None]]:
        frames = self._stream.frames
        try:
            for frame in progress(frames, "frames", self._stream.count) if self._shown else frames:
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


@dataclass(frozen=True)
class Run:
    """The options of `landprior run`."""

    models: Sequence[str] = ("cars",)
    threshold: float | None = None
    calib: Path | None = None
    topic: str | None = None
    depth: str | None = None
    track: bool = True
    threads: int | None = None
    device: str = "auto"

    def __call__(self, source: Path, out: Path) -> tuple[int, int]:
        """Write one input's results, and return how many frames were good and bad."""
        check_output(out, source)
        stream = open_input(source, self.topic, self.depth)
        stream = calibrated(stream, self.calib) if self.calib else stream
        detectors, locators = self.load()
        reading, track = Reading(stream), Tracker(self.track and stream.continuous)
        with open_output(out, stream, bool(locators), bool(detectors)) as write:
            for frame, image, camera in _read_ahead(reading):
                found = Detections.concatenate([detect(image, camera) for detect in detectors])
                found = track(found, image, frame.stamp_ns / NANOSECONDS)
                points = [_landmarks(locator, frame, image, camera, found) for locator in locators]
                write(
                    Result(
                        frame,
                        image,
                        camera,
                        found,
                        Landmarks.concatenate(points) if points else None,
                    )
                )
        return reading.good, reading.bad

    def load(self) -> tuple[list[Detector], list[Locator]]:
        """A model of cars' parts brings `cars` along if no detector is named."""
        opened = [open_model(name, self.threads, self.device) for name in self.models]
        detectors = [Detector(m, self.threshold) for m in opened if m.card.kind == "detector"]
        locators = [Locator(m, self.threshold) for m in opened if m.card.kind != "detector"]
        if not detectors and any(locator.card.within for locator in locators):
            detectors = [Detector(open_model("cars", self.threads, self.device))]
        offered = Detections([name for detector in detectors for name in detector.card.names])
        for locator in locators:
            if locator.card.within and not offered.named(*locator.card.within).any():
                raise InputError(
                    f"{locator.model.origin} needs a model that finds a {locator.card.within[0]}"
                )
        return detectors, locators


def _landmarks(
    locator: Locator, frame: Frame, image: Image, camera: Camera | None, objects: Detections
) -> Landmarks:
    found = landmarks_in(locator, image, objects)
    try:
        if frame.depth and not camera:
            raise InputError("depth needs a calibration")
        depth = frame.depth() if frame.depth else None
        return placed(found, locator, objects, (image.shape[1], image.shape[0]), camera, depth)
    except InputError as error:
        warn_once(f"landmarks are not placed in 3D: {error}")
        return found


def _read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The next frame is decoded while this one is worked on."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, iterator, None)
            yield item


def write_bag(stream: Stream, out: Path) -> tuple[int, int]:
    reading = Reading(stream)
    with new_bag(out, stream.mounts) as bag:
        for frame, image, camera in reading:
            stamp, stamped = frame.stamp_ns, header(make, frame.stamp_ns, frame.frame_id)
            if camera:
                size = image.shape[1], image.shape[0]
                bag.write(INFO_TOPIC, stamp, camera_info(make, stamped, camera, size))
            bag.write(IMAGE_TOPIC, stamp, image_message(make, stamped, image))
    return reading.good, reading.bad

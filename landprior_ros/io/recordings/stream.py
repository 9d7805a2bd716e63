"""What every input looks like once it is open."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.messages.common import NANOSECONDS
from landprior_ros.messages.transforms import Transform
from landprior_ros.perception.camera import Camera
from landprior_ros.progress import progress

log = logging.getLogger(__name__)

DEFAULT_RATE = 10.0  # Hz, for inputs that have no clock
CAMERA_FRAME = "camera_optical"
RENDERED = "rendered"  # the built-in street's name as an input


@dataclass(frozen=True)
class RecordedFrame:
    """Its parts are read on demand. Each may raise an InputError, which costs only that part."""

    name: str  # unique in its stream
    stamp_ns: int
    read: Callable[[], tuple[Image, Camera | None]]
    frame_id: str = CAMERA_FRAME
    depth: Callable[[], Array] | None = None  # metres, aligned with the image
    scan: Callable[[], Array] | None = (
        None  # N×3 or N×4, in the stream's `scan_frame` at this stamp
    )
    scan_age: float = 0.0  # seconds from the scan to the image
    transforms: Sequence[Transform] = ()  # those that move, at this stamp
    file: str = ""  # its name, if it is an image file


@dataclass(frozen=True)
class Stream:
    frames: Iterable[RecordedFrame]
    count: int | None
    rate: float = DEFAULT_RATE
    static_transforms: Sequence[Transform] = ()
    scan_frame: str = ""
    continuous: bool = True  # each frame follows the last, so that objects can be tracked
    name: str = ""
    topic: str = ""  # of a bag's images
    files: Sequence[Path] = ()  # that its results depend on

    def file_name(self, frame: RecordedFrame) -> str:
        """For a frame that is saved by itself."""
        return f"{self.name}_{frame.name}.jpg"


class Reading:
    """A stream's readable frames. The others are reported and counted, and stop nothing."""

    def __init__(self, stream: Stream, shown: bool = True) -> None:
        self._stream = stream
        self._shown = shown
        self._last_problem = ""
        self.good = 0
        self.bad = 0

    def __iter__(self) -> Iterator[tuple[RecordedFrame, Image, Camera | None]]:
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
        if str(error) != self._last_problem:
            log.error("%s", error)
        self._last_problem = str(error)


def stamp_at(index: float, rate: float = DEFAULT_RATE) -> int:
    """A made-up stamp. They start at one second, since TF takes zero to mean "the latest"."""
    return round((1 + index / rate) * NANOSECONDS)


def say_once(level: int = logging.WARNING) -> Callable[[str], None]:
    """Logs each text once, for what would otherwise be reported at every frame."""
    return cache(lambda text: log.log(level, "%s", text))

"""What every input looks like once it is open."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from landprior_ros.arrays import Array, Image
from landprior_ros.messages.common import NANOSECONDS
from landprior_ros.messages.transforms import Transform
from landprior_ros.perception.camera import Camera

DEFAULT_RATE = 10.0  # Hz, for inputs that have no clock
CAMERA_FRAME = "camera_optical"


@dataclass(frozen=True)
class Frame:
    name: str  # unique in its stream
    stamp_ns: int
    read: Callable[[], tuple[Image, Camera | None]]  # so that one bad frame does not end the stream
    frame_id: str = CAMERA_FRAME
    depth: Callable[[], Array] | None = None  # metres
    file: str = ""  # its name, if it is an image file


@dataclass(frozen=True)
class Stream:
    frames: Iterable[Frame]
    count: int | None
    rate: float = DEFAULT_RATE
    mounts: Sequence[Transform] = ()
    continuous: bool = True  # each frame follows the last, so that objects can be tracked
    name: str = ""

    def file_name(self, frame: Frame) -> str:
        """For a frame that is saved by itself."""
        return f"{self.name}_{frame.name}.jpg"


def stamp_at(index: int, rate: float = DEFAULT_RATE) -> int:
    """A made-up stamp. They start at one second, since TF takes zero to mean "the latest"."""
    return round((1 + index / rate) * NANOSECONDS)


@cache
def warn_once(message: str) -> None:
    """For a problem that would otherwise be reported at every frame."""
    logging.getLogger(__name__).warning(message)

"""What is found in one frame."""

from collections.abc import Callable
from typing import NamedTuple

from landprior_ros.arrays import Image
from landprior_ros.io.recordings.stream import Frame
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks


class Result(NamedTuple):
    frame: Frame
    image: Image
    camera: Camera | None
    found: Detections
    landmarks: Landmarks | None  # none if no model looks for any


Write = Callable[[Result], object]

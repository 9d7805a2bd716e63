"""The data model that every label format is read into."""

from dataclasses import dataclass
from pathlib import Path

from landprior_ros.perception.arrays import Array, Image
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections, column
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.images import read_image, shrunk

DONT_CARE = "DontCare"  # a region in which nothing counts, for or against


@dataclass(frozen=True, eq=False)
class Labels(Detections):
    """Ground truth: detections, and how hard each is to see."""

    truncation: Array = column(default=0.0)  # the share outside the image
    occlusion: Array = column(default=0.0)  # 0 none, 1 partly, 2 largely, 3 unknown


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled image."""

    name: str
    source: Path | Image
    labels: Labels
    scene: str  # samples of one scene look alike, so a split keeps them together
    camera: Camera | None = None

    @property
    def origin(self) -> str:
        """For messages."""
        return str(self.source) if isinstance(self.source, Path) else self.name

    def image(self) -> Image:
        return read_image(self.source) if isinstance(self.source, Path) else self.source

    def as_seen(self, max_pixels: int) -> tuple[Image, Labels]:
        """The image and its labels at the size that a detector would see them."""
        whole = self.image()
        image = shrunk(whole, max_pixels)
        scale = image.shape[1] / whole.shape[1], image.shape[0] / whole.shape[0]
        return image, moved(self.labels, scale)

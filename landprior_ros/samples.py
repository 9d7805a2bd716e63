"""The data model that every label format is read into."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.model.card import Unit
from landprior_ros.perception import boxes
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.images import read_image, shrunk
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.names import canonical
from landprior_ros.perception.table import NONE, column

DONT_CARE = "DontCare"  # a region in which nothing counts, for or against
BARE_POINT_UNIT = 0.05  # of the image's size, for a point that has no box to measure errors by


@dataclass(frozen=True, eq=False)
class Labels(Detections):
    """Ground truth: detections, and how hard each is to see."""

    truncation: Array = column(default=0.0)  # the share outside the image
    occlusion: Array = column(default=0.0)  # 0 none, 1 partly, 2 largely, 3 unknown


@dataclass(frozen=True, eq=False)
class Keypoints(Landmarks):
    """Ground truth: landmarks, whose `box_index` is a row of the sample's labels."""

    unit: Array = column()  # pixels that an error is divided by, where the data set defines that
    deviation: Array = column()  # pixels, between the annotators who clicked it


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled image."""

    name: str
    source: Path | Image
    labels: Labels
    scene: str  # samples of one scene look alike, so a split keeps them together
    camera: Camera | None = None
    keypoints: Keypoints = field(default_factory=Keypoints.empty)
    split: str = ""  # the part of its data set, if that has parts

    @property
    def key(self) -> str:
        """Tells it from the samples of other data sets, wherever its folder is moved."""
        numbers = np.r_[self.labels.xyxy.ravel(), self.keypoints.xy.ravel()].round()
        return f"{self.name} {zlib.crc32(numbers.tobytes()):08x}"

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

    def landmarks(self, kinds: Sequence[str], unit: Unit) -> Keypoints:
        """The keypoints of these names, and the centres of the boxes of these names."""
        points = self.keypoints[self.keypoints.named(*kinds)]
        pointed = set(zip(points.box_index, map(canonical, points.category), strict=True))
        boxed = np.flatnonzero(self.labels.named(*kinds))
        rows = [row for row in boxed if (row, canonical(self.labels.category[row])) not in pointed]
        own = self.labels[rows]
        centres = Keypoints(
            own.category, boxes.centres(own.xyxy), box_index=rows, size_xy=boxes.sizes(own.xyxy)
        )
        points = Keypoints.concatenate([points, centres])

        bare = ((points.box_index == NONE) & np.isnan(points.unit)).any()
        fallback = BARE_POINT_UNIT * np.array(self.image().shape[1::-1] if bare else (0, 0))
        sizes = np.r_[boxes.sizes(self.labels.xyxy), [fallback]][points.box_index]
        by_box = np.maximum(sizes[:, 1] if unit == "height" else sizes.max(axis=1), 1)
        return replace(points, unit=np.where(np.isnan(points.unit), by_box, points.unit))

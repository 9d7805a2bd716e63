"""The one type for little landmarks in an image, found or labelled."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.model.card import MAX_STEPS
from landprior_ros.perception.table import NONE, Table, column

Points = TypeVar("Points", bound="Landmarks")

NORMAL_ERROR = np.radians(5)  # the least deviation that is claimed for a normal


@dataclass(frozen=True, eq=False)
class Landmarks(Table):
    """Parallel arrays with one row per point, in the units and frames of `Detections`."""

    xy: Array = column(2)
    score: Array = column(default=1.0)
    box_index: Array = column(default=NONE)  # the box that it belongs to
    covariance: Array = column(2, 2)  # of xy, in pixels²
    size_xy: Array = column(2)  # pixels of its box, if the model was trained with boxes
    chain: Array = column(MAX_STEPS, 2)  # the latent landmarks that led to it
    xyz: Array = column(3)  # needs a camera, and depth or its object's 3D box
    covariance_xyz: Array = column(3, 3)  # metres²
    normal: Array = column(3)  # of the wall or door that it is on, toward the camera
    track: Array = column(default=NONE)  # its object's
    id: Array = column(default=NONE)  # its own, the same in every frame; needs a pipeline
    size_wh: Array = column(2)  # metres along its surface, across and up; needs size_xy and xyz
    normal_variance: Array = column()  # radians²

    @property
    def is_placed(self) -> Array:
        return np.isfinite(self.xyz.sum(axis=1) + self.covariance_xyz.sum(axis=(1, 2)))

    def mapped(self: Points, affine: Array) -> Points:
        """The points after their image goes through a 2×3 matrix, or each through its own."""
        linear = affine[..., :2]
        shift = affine[..., 2]
        transposed = linear.swapaxes(-1, -2)
        return replace(
            self,
            xy=(linear @ self.xy[..., None])[..., 0] + shift,
            covariance=linear @ self.covariance @ transposed,
            size_xy=(abs(linear) @ self.size_xy[..., None])[..., 0],
            chain=self.chain @ transposed + shift[..., None, :],
        )

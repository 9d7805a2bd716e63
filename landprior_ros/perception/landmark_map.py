"""The landmarks that are remembered."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial.transform import Rotation

from landprior_ros.arrays import Array
from landprior_ros.perception.extents import surface_axes
from landprior_ros.perception.fusion import UP
from landprior_ros.perception.motion import Motion
from landprior_ros.perception.table import NONE, Table, column


@dataclass(frozen=True, eq=False)
class LandmarkMap(Table):
    """Parallel arrays with one row per landmark, in the fixed frame. What is not known is NaN."""

    id: Array = column(default=NONE)
    score: Array = column()  # the mean of its recent sightings'
    xyz: Array = column(3)
    covariance_xyz: Array = column(3, 3)
    normal: Array = column(3)  # of its surface, outward
    normal_variance: Array = column()
    size_wh: Array = column(2)
    track: Array = column(default=NONE)  # of its object, while that is seen
    seen_at: Array = column()  # the stamp of its last sighting
    ray: Array = column(3)  # along which it was then seen

    @property
    def axes(self) -> Array:
        """N×3×3: x is the normal, or else points back to where it was seen from; z is up."""
        return surface_axes(np.where(np.isnan(self.normal), -self.ray, self.normal), UP)

    @property
    def orientation(self) -> Array:
        """`axes` as N×4 quaternions: x, y, z, w."""
        return Rotation.from_matrix(self.axes).as_quat() if len(self) else np.zeros((0, 4))


@dataclass(frozen=True, eq=False)
class Entries(LandmarkMap, Motion):
    """All that a `Mapper` keeps, which changes it in place. The motion is that of the object."""

    evidence: Array = column(default=0.0)  # sightings, less a little for each miss
    confirmed: Array = column(default=False)
    missed: Array = column(default=0.0)  # seconds in plain view since it was last seen
    alive_at: Array = column()  # when it was last seen, or in the map
    # In the image, at its last sighting.
    xy: Array = column(2)
    pixel_velocity: Array = column(2, default=0.0)
    surroundings: Array = column(3)  # their colour
    # From the camera's poses.
    eye: Array = column(3)  # where `ray` starts
    odometer: Array = column()  # when `xyz` was last set
    nearest: Array = column()  # of the ranges at which it was seen
    farthest: Array = column()
    has_depth: Array = column(default=False)
    noise: Array = column(default=1.0)  # the variance of its sightings, over what was assumed
    conflicts: Array = column(default=0)  # sightings in a row that disagree with `xyz`
    # On an object.
    is_part: Array = column(default=False)
    offset: Array = column(3)  # along the object's axes, from its middle
    object_axes: Array = column(3, 3)
    object_at: Array = column()  # when the object was last placed

    @property
    def is_placed(self) -> Array:
        return np.isfinite(self.xyz[:, 0])

    @property
    def in_map(self) -> Array:
        return self.confirmed & self.is_placed

    def as_map(self) -> LandmarkMap:
        rows = self.in_map
        return LandmarkMap(**{f.name: getattr(self, f.name)[rows] for f in fields(LandmarkMap)})

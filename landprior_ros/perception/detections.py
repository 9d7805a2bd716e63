"""The one type for objects in an image, found or labelled."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import numpy as np

from landprior_ros.perception.arrays import Array
from landprior_ros.perception.names import canonical

Rows = TypeVar("Rows", bound="Detections")


def column(*shape: int, default: float = np.nan) -> Any:
    """A column of floats with one entry of `shape` per object, `default` where it is left out."""
    return field(default=None, metadata={"shape": shape, "default": default})


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays with one row per object. What is not known is NaN.

    Pixels are continuous, from the top-left corner of the top-left pixel. Metres are in the
    camera's optical frame: x right, y down, z forward. Angles are KITTI's, in radians.
    """

    category: Array
    xyxy: Array = column(4)
    score: Array = column(default=1.0)
    alpha: Array = column()  # heading against the line of sight: 0 faces right, -π/2 away
    size_lwh: Array = column(3)  # metres
    centre_xy: Array = column(2)  # where the middle of the 3D box appears
    pixels_per_metre: Array = column()  # the image's scale at that point
    centre_xyz: Array = column(3)  # the middle of the 3D box; needs a camera
    rotation_y: Array = column()  # heading about the camera's y axis, 0 facing +x; needs a camera

    def __post_init__(self) -> None:
        object.__setattr__(self, "category", np.asarray(self.category, dtype=str))
        for spec in fields(self)[1:]:
            shape, given = (len(self), *spec.metadata["shape"]), getattr(self, spec.name)
            values = np.full(shape, spec.metadata["default"]) if given is None else given
            object.__setattr__(self, spec.name, np.asarray(values, dtype=float).reshape(shape))

    def __len__(self) -> int:
        return len(self.category)

    def __getitem__(self: Rows, rows: Any) -> Rows:
        """The rows picked by an index, a slice, a mask or a list of indices."""
        picked = np.atleast_1d(np.arange(len(self))[rows])
        return type(self)(**{spec.name: getattr(self, spec.name)[picked] for spec in fields(self)})

    @classmethod
    def empty(cls: type[Rows]) -> Rows:
        return cls(np.array([], dtype=str))

    @classmethod
    def concatenate(cls: type[Rows], parts: Sequence[Rows]) -> Rows:
        parts = [cls.empty(), *parts]
        names = [spec.name for spec in fields(cls)]
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})

    def named(self, *names: str) -> Array:
        """Which rows are of one of these categories, in any letter case."""
        wanted = {canonical(name) for name in names}
        return np.array([canonical(name) in wanted for name in self.category], dtype=bool)

    @property
    def has_cuboid(self) -> Array:
        """Which rows have a whole 3D box: place, size and heading."""
        return np.isfinite(np.c_[self.centre_xyz, self.size_lwh, self.rotation_y]).all(axis=1)

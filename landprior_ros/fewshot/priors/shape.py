"""The 3D surface through which the cells of different views correspond."""

from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.perception.viewpoint import VIEW_CENTRES, body_axes

# Of the fixed camera, in lengths of the shape.
DISTANCE = 4.0
ELEVATION = 0.3
SAME_PATCH = 0.05  # likewise
MAX_TRIANGLES = 200_000
MAX_MESH_BYTES = 256 << 20


def ellipsoid(size_lwh: Array, rings: int = 16) -> Array:
    turn, tilt = np.meshgrid(
        np.linspace(0, 2 * np.pi, 2 * rings + 1), np.linspace(0, np.pi, rings + 1)
    )
    points = np.dstack([np.cos(turn) * np.sin(tilt), np.sin(turn) * np.sin(tilt), np.cos(tilt)])
    a = points[:-1, :-1]
    b = points[:-1, 1:]
    c = points[1:, 1:]
    d = points[1:, :-1]
    return (
        np.stack([np.stack([a, b, c], 2), np.stack([a, c, d], 2)]).reshape(-1, 3, 3) * size_lwh / 2
    )


def read_mesh(path: Path) -> Array:
    """The triangles of an OBJ, STL, PLY or other file, with x forward, y left and z up."""
    import trimesh  # slow to import

    try:
        if path.stat().st_size > MAX_MESH_BYTES:
            raise ValueError(f"it is larger than {MAX_MESH_BYTES >> 20} MB")
        triangles = np.array(trimesh.load_mesh(path, skip_materials=True).triangles)
    except Exception as error:  # each format's parser has its own
        raise InputError(f"{path}: not a readable mesh: {error}") from error
    if not 0 < len(triangles) <= MAX_TRIANGLES:
        raise InputError(f"{path}: has {len(triangles)} triangles; give 1 to {MAX_TRIANGLES:,}")
    if not (np.ptp(triangles.reshape(-1, 3), axis=0) > 0).all():
        raise InputError(f"{path}: the mesh is flat, or holds a value that is not a number")
    return triangles


class Viewer:
    """The shape in one view, framed as a template frames its object: 0 to 1 across and down."""

    def __init__(self, shape: Array, view: int) -> None:
        low = shape.min(axis=(0, 1))
        high = shape.max(axis=(0, 1))
        self._middle = (low + high) / 2
        self._length = (high - low).max()
        self._axes = body_axes(VIEW_CENTRES[view])
        self._triangles = self._to_camera(shape)
        self._flat = self._triangles[..., :2] / self._triangles[..., 2:]
        self._corner = self._flat.min(axis=(0, 1))
        self.extent = np.ptp(self._flat, axis=(0, 1))

    def project(self, points: Array) -> Array:
        seen = self._to_camera(points)
        return (seen[..., :2] / seen[..., 2:] - self._corner) / self.extent

    def back_project(self, place: Array) -> Array:
        """The nearest point of the surface that appears there, or NaN."""
        ray = place * self.extent + self._corner
        a, b = (np.roll(self._flat, shift, axis=1) - ray for shift in (-1, -2))
        opposite_areas = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
        whole = opposite_areas.sum(axis=1, keepdims=True)
        covers = (opposite_areas * whole >= 0).all(axis=1) & (np.abs(whole[:, 0]) > 1e-15)
        if not covers.any():
            return np.full(3, np.nan)
        nearness = (opposite_areas[covers] / whole[covers] / self._triangles[covers, :, 2]).sum(
            axis=1
        )
        seen = np.r_[ray, 1] / nearness.max() - (0, ELEVATION, DISTANCE)
        return seen @ self._axes * self._length + self._middle

    def depths(self) -> Array:
        """Of each triangle."""
        return self._triangles[..., 2].mean(axis=1)

    def sees(self, point: Array) -> bool:
        hit = self.back_project(self.project(point))
        return bool(np.linalg.norm(hit - point) < SAME_PATCH * self._length)

    def _to_camera(self, points: Array) -> Array:
        return (points - self._middle) / self._length @ self._axes.T + (0, ELEVATION, DISTANCE)


def cell_at(place: Array, used: Array) -> tuple[Array, Array]:
    """The rows and columns of places in a view whose cells `used` marks."""
    columns = np.flatnonzero(used[0])
    column, row = np.moveaxis(
        (np.clip(place, 0, 0.999) * (len(columns), len(used))).astype(int), -1, 0
    )
    return row, columns[column]


def cell_centre(row: int, column: int, used: Array) -> Array:
    columns = np.flatnonzero(used[0])
    return (np.array([column - columns[0], row]) + 0.5) / (len(columns), len(used))


def cell_correspondences(used: Array, shape: Array) -> Array:
    """Pairs of flat cell indices: a cell, and the one that shows its middle in the next view."""
    viewers = [Viewer(shape, view) for view in range(len(used))]
    pairs = []
    for view, row, column in np.argwhere(used):
        following = (view + 1) % len(used)
        point = viewers[view].back_project(cell_centre(row, column, used[view]))
        if np.isfinite(point).all() and viewers[following].sees(point):
            partner = following, *cell_at(viewers[following].project(point), used[following])
            pairs.append(
                [np.ravel_multi_index(cell, used.shape) for cell in ((view, row, column), partner)]
            )
    return np.reshape(pairs, (-1, 2)).astype(int)

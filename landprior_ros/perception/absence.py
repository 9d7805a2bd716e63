"""Whether a remembered landmark is in plain view, so that not finding it means that it is gone."""

from collections.abc import Callable

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.frame import Frame
from landprior_ros.perception.landmark_map import Entries
from landprior_ros.perception.surfaces import depth_noise

USUAL_SIZE = 0.1  # metres, of a landmark that has no box
EASY_SIZES = (0.05, 0.2)  # of the image's shorter side: found even if it was never seen so
RANGE_MARGIN = 1.1  # beyond the ranges at which it was seen
FACING = np.cos(np.radians(45))  # of the line of sight, with the normal or the last such line
# Where the image and the depth are read, in sizes from the landmark.
WITHIN = np.dstack(np.meshgrid(*[np.linspace(-0.3, 0.3, 5)] * 2)).reshape(-1, 2)
AROUND = 3 * WITHIN[np.abs(WITHIN).max(axis=1) > 0.2]
CLEARANCE = 0.03  # metres in front of it, from which a surface is another thing's
MAX_HIDDEN = 0.2
SAME_COLOUR = 0.2  # of the brightness
DARK = 0.5  # of the brightness that it was seen in


def surroundings(image: Image, xy: Array, pixels: Array) -> Array:
    """N×3: the colour around landmarks that are this many pixels large."""
    return np.median(_read(image, xy[:, None] + pixels[:, None, None] * AROUND), axis=1)


def apparent_sizes(entries: Entries, ranges: Array, camera: Camera) -> Array:
    """In pixels."""
    return _sizes(entries) * camera.matrix[0, 0] / ranges


def in_plain_view(
    entries: Entries, frame: Frame, objects_xyxy: Array, depth: Callable[[], Array | None]
) -> Array:
    """Whole in the image, from a range and a side at which it is found, with nothing in front."""
    plain = np.zeros(len(entries), bool)
    if frame.pose is None or not frame.camera:
        return plain
    offsets = entries.xyz - frame.pose[:3, 3]
    xyz = offsets @ frame.pose[:3, :3]
    ranges = np.maximum(np.linalg.norm(offsets, axis=1), 1e-6)
    xy = frame.camera.project(xyz)
    pixels = apparent_sizes(entries, ranges, frame.camera)
    error = np.sqrt(entries.covariance_xyz.trace(axis1=1, axis2=2))

    inside = np.minimum(xy, frame.size - xy).min(axis=1) > pixels / 2
    as_before = (entries.nearest / RANGE_MARGIN < ranges) & (
        ranges < entries.farthest * RANGE_MARGIN
    )
    share = pixels / min(frame.size)
    easy = (EASY_SIZES[0] < share) & (share < EASY_SIZES[1]) & ~entries.is_part
    cosines = np.fmax((offsets * entries.ray).sum(axis=1), -(offsets * entries.normal).sum(axis=1))
    covered = boxes.contain(objects_xyxy, xy).any(axis=0) & entries.is_part
    for row in np.flatnonzero(inside & (as_before | easy) & (cosines > FACING * ranges) & ~covered):
        z = xyz[row, 2]
        # A lens model may fold a point from far outside the view back into the image.
        if not np.allclose(frame.camera.rays(xy[[row]]), xyz[row] / z, atol=0.01):
            continue
        points = xy[row] + pixels[row] * WITHIN
        colour = np.median(_read(frame.image, points), axis=0)
        before = entries.surroundings[row]
        if entries.has_depth[row] and frame.depth is not None:
            if (metres := depth()) is None:
                continue
            behind = _read(metres, points * np.divide(metres.shape[::-1], frame.size)) - z
            behind[behind <= -z] = np.nan
            margin = CLEARANCE + 0.3 * _sizes(entries)[row] + 3 * (error[row] + depth_noise(z))
            clear = np.mean(behind > -margin) > 0.5 and np.mean(behind < -margin) < MAX_HIDDEN
            lit = colour.mean() > DARK * before.mean() or np.mean(behind > margin) > 0.5
            plain[row] = clear and lit
        elif entries.is_part[row]:  # no object is there any more
            plain[row] = colour.mean() > DARK**2 * before.mean()
        else:  # without depth, the wall's colour must show in its place
            plain[row] = np.abs(colour - before).max() < SAME_COLOUR * before.mean()
    return plain


def _sizes(entries: Entries) -> Array:
    return np.nan_to_num(entries.size_wh.max(axis=1), nan=USUAL_SIZE)


def _read(image: Array, xy: Array) -> Array:
    x, y = np.moveaxis(xy.clip(0, np.subtract(image.shape[1::-1], 1)).astype(int), -1, 0)
    return image[y, x].astype(float)

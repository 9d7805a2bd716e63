"""Remembered landmarks that are parts of objects, such as a car's handle, and move with them.

An object's error is much the same in every frame, so a part's sightings are not averaged. It is
where the newest frame puts it, unless its object stands and an earlier look was clearly better.
"""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import motion
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.fusion import ANGLE_JITTER, POSITION_JITTER, UP
from landprior_ros.perception.landmark_map import Entries
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.placement import BOX_ERROR, is_sure, object_covariance
from landprior_ros.perception.table import NONE
from landprior_ros.perception.tracking import FORGET_SECONDS

STANDING = 0.5  # m/s
SETTLED = 5  # frames, before which an object is not known to stand
BETTER = 2.0  # the ratio of variances


def follow_objects(
    entries: Entries, rows: Array, found: Landmarks, objects: Detections, pose: Array, now: float
) -> Array:
    """Move the parts with their objects, and return the entries that were moved.

    `rows` are the entries of `found`.
    """
    owner_of = np.full(len(entries), NONE)
    for index in np.flatnonzero(objects.track != NONE):
        owner_of[entries.track == objects.track[index]] = index
    owner_of[rows] = found.box_index
    owned = np.flatnonzero(np.isin(owner_of, np.flatnonzero(objects.has_cuboid)))
    if not len(owned):
        return owned

    turn = pose[:3, :3]
    owners = objects[owner_of[owned]]
    centres = owners.centre_xyz @ turn.T + pose[:3, 3]
    covariances = turn @ object_covariance(owners) @ turn.T
    _follow_motion(entries, owned, centres, covariances, now)
    stands = _stands(entries)
    sighting_of = dict(zip(rows.tolist(), range(len(found)), strict=True))
    moved = []
    for index, row in enumerate(owned):
        centre = centres[index]
        axes = turn @ owners[index].axes[0]
        # A box is the same when its front is taken for its back, and its parts stay put.
        if axes[:, 0] @ entries.object_axes[row, :, 0] < 0:
            axes *= (-1, -1, 1)
        xyz = centre + axes @ entries.offset[row]
        swing = np.cross(UP, xyz - centre)
        covariance = covariances[index] + BOX_ERROR**2 * np.eye(3)
        covariance += np.nan_to_num(owners.yaw_variance[index]) * np.outer(swing, swing)
        normal = axes @ entries.object_axes[row].T @ entries.normal[row]
        own = found[sighting_of.get(row, [])]
        sighted = np.isfinite(own.covariance_xyz).all(axis=(1, 2)).any()
        if sighted:
            xyz = turn @ own.xyz[0] + pose[:3, 3]
            jitter = POSITION_JITTER**2 + ANGLE_JITTER**2 * (own.xyz**2).sum()
            covariance = turn @ own.covariance_xyz[0] @ turn.T + jitter * np.eye(3)
            normal = turn @ own.normal[0]
        if stands[row] and _outweighs(entries, row, xyz, covariance):
            continue
        if sighted:
            entries.offset[row] = (xyz - centre) @ axes
            entries.normal_variance[row] = own.normal_variance[0]
            entries.size_wh[row] = own.size_wh[0]
        entries.xyz[row] = xyz if is_sure(covariance) else np.nan
        entries.covariance_xyz[row] = covariance
        entries.normal[row] = normal
        entries.object_axes[row] = axes
        moved.append(row)
    return np.array(moved, int)


def drop_lost(entries: Entries, now: float) -> None:
    """Where a moving object has gone unseen is not known. One that stood is taken to stay."""
    lost = entries.object_at < now
    if lost.any():
        entries.xyz[lost & ~_stands(entries)] = np.nan
    # A detector that is started again uses its ids again.
    entries.track[now - np.fmax(entries.object_at, entries.seen_at) > FORGET_SECONDS] = NONE


def _follow_motion(
    entries: Entries, rows: Array, centres: Array, covariances: Array, now: float
) -> None:
    """Objects that come from a topic bring no velocity, so it is estimated here for all."""
    zeros = np.zeros(len(rows))
    seen = motion.Measurement(centres, covariances, zeros > 0, zeros, zeros[:, None] + UP, zeros)
    own = motion.filtered(entries[rows], seen, now - entries.object_at[rows])
    for name, values in vars(own).items():
        getattr(entries, name)[rows] = values
    entries.object_at[rows] = now


def _stands(entries: Entries) -> Array:
    speed = np.linalg.norm(entries.velocity(over_ground=True)[0], axis=1)
    return (speed < STANDING) & (entries.updates >= SETTLED)


def _outweighs(entries: Entries, row: int, xyz: Array, covariance: Array) -> bool:
    """Whether the entry's place agrees with a new one, and is clearly more exact."""
    old = entries.covariance_xyz[row]
    step = xyz - entries.xyz[row]
    if not (np.isfinite(step).all() and BETTER * np.trace(old) < np.trace(covariance)):
        return False
    return bool(step @ np.linalg.solve(old + covariance, step) < motion.GATE)

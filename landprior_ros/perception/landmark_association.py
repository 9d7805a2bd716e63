"""Which sighting is of which remembered landmark: by its object, its bearing, or its pixel."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from landprior_ros.arrays import Array
from landprior_ros.perception.fusion import Keyframes
from landprior_ros.perception.landmark_map import Entries
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.table import NONE
from landprior_ros.perception.tracking import FORGET_SECONDS
from landprior_ros.perception.viewpoint import outer

GATE = 16.0  # costs are squared Mahalanobis distances
UNCONFIRMED = 2.0  # added, so that a stray double does not take a landmark's sightings
# Deviations that are allowed beside the stated ones, since a lost id costs more than an outlier.
ANGLE_SLACK = 0.025  # radians
PLACE_SLACK = 0.02  # metres
RANGE_SLACK = 0.05  # of the range
INVERSE_RANGE = 1.0  # per metre: the mean and the deviation, of a landmark that is not yet placed
FROM_BEHIND = 0.3  # the cosine between a ray and the normal of a surface that it cannot see
IMAGE_SLACK = 0.025  # of the image's longer side, without a pose
SIZE_SLACK = 0.3  # of a landmark's box


def matches(
    found: Landmarks,
    seen: Keyframes,
    entries: Entries,
    tracks: Array,
    now: float,
    size: tuple[int, int],
) -> tuple[Array, Array]:
    """Rows of `found`, whose sightings are `seen`, and of their entries.

    `tracks` are those of all objects in this frame. Matrices are sighting × entry.
    """
    if not (len(found) and len(entries)):
        return np.zeros(0, int), np.zeros(0, int)
    recent = now - entries.seen_at <= FORGET_SECONDS
    cost = _in_space(seen, entries, recent)
    cost = np.where(np.isnan(cost) & recent, _in_image(found, entries, now, size), cost)
    tracked = entries.track != NONE
    same_object = tracked & (found.track[:, None] == entries.track)
    of_another = tracked & np.isin(entries.track, tracks) & (found.track[:, None] != NONE)
    cost = np.where(same_object, 0, np.where(of_another, np.inf, cost))

    possible = (cost < GATE) & (found.category[:, None] == entries.category)
    possible &= ~(seen.ray @ entries.normal.T > FROM_BEHIND)
    # Of a car's two handles, it is the one on the same side.
    possible &= ~(same_object & (seen.normal @ entries.normal.T < 0))
    affinity = np.where(possible, GATE - cost + UNCONFIRMED * entries.confirmed, 0)
    rows, columns = linear_sum_assignment(affinity, maximize=True)
    return rows[possible[rows, columns]], columns[possible[rows, columns]]


def _in_space(seen: Keyframes, entries: Entries, recent: Array) -> Array:
    """NaN where either has no bearing in the fixed frame."""
    placed = entries.is_placed
    offsets = entries.xyz - seen.eye[0]
    ranges = np.linalg.norm(offsets, axis=1)
    # One that is not placed lies somewhere on its last ray.
    parallax = INVERSE_RANGE * (entries.eye - seen.eye[0])
    expected = np.where(placed[:, None], offsets, entries.ray + parallax)
    lengths = np.maximum(np.linalg.norm(expected, axis=1), 1e-6)
    expected /= lengths[:, None]
    spread = entries.covariance_xyz + PLACE_SLACK**2 * np.eye(3)
    spread = np.where(placed[:, None, None], spread, outer(parallax))
    across = np.eye(3) - outer(expected)
    spread = across @ spread @ across / lengths[:, None, None] ** 2
    own = ANGLE_SLACK**2 + seen.variance[:, 1:].max(axis=1)
    covariance = np.nan_to_num(spread + own[:, None, None, None] * np.eye(3)) + 1e-9 * np.eye(3)
    miss = (seen.ray[:, None] - expected)[..., None]
    cost = (miss * np.linalg.solve(covariance, np.nan_to_num(miss))).sum(axis=(2, 3))

    # One bad depth does not end an id, but a landmark in the next room is another.
    variance = np.einsum("ni,nij,nj->n", expected, entries.covariance_xyz, expected)
    variance = variance + (RANGE_SLACK * ranges) ** 2 + seen.variance[:, :1]
    elsewhere = ~recent & ((seen.range[:, None] - ranges) ** 2 > GATE * variance)
    return np.where(elsewhere | (seen.ray @ expected.T < 0), np.inf, cost)


def _in_image(found: Landmarks, entries: Entries, now: float, size: tuple[int, int]) -> Array:
    expected = entries.xy + entries.pixel_velocity * (now - entries.seen_at)[:, None]
    slack = np.fmax(IMAGE_SLACK * max(size), SIZE_SLACK * found.size_xy.max(axis=1))
    return ((found.xy[:, None] - expected) ** 2).sum(axis=2) / slack[:, None] ** 2

"""Moving each cuboid onto its points, so that the camera says what it is and a scan says where.

A search along the line of sight finds the object among occluders and background. A grid over
place and yaw then gives the posterior, whose mean and covariance are the result. All objects are
fitted at once, each in its own frame: x along the ground away from the camera, y left, z up.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.covariance import in_front
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.frustums import Frustums
from landprior_ros.perception.viewpoint import bearing, is_sideways, outer, sight_axes, wrap

# The search: in deviations of the camera's range, but no further than this factor.
RANGES = np.sinh(np.linspace(-1, 1, 45, dtype=np.float32) * np.float32(np.arcsinh(2))) / 2
REACH = 5
MAX_FACTOR = 2
DOUBTFUL = 3.5  # deviations from the camera's range, at which points are as likely another thing's
# The grid: metres, and radians that are closest together where the camera's yaw is.
OFFSETS = np.linspace(-1.2, 1.2, 19, dtype=np.float32)
TURN_SCALE = 0.11
TURNS = TURN_SCALE * np.sinh(np.linspace(-2.6, 2.6, 13, dtype=np.float32))
ANY_TURN = np.linspace(-np.pi / 2, np.pi / 2, len(TURNS), endpoint=False, dtype=np.float32)
CELLS = np.array(np.meshgrid(OFFSETS, OFFSETS, indexing="ij")).reshape(2, -1)
POWERS = np.r_[np.ones_like(CELLS[:1]), CELLS]
MOMENTS = (POWERS[:, None] * POWERS).reshape(9, -1).T
FITTED_POINTS = 32
MIN_POINTS = 2
STEEPEST = np.sin(np.radians(50))  # from higher up, the points are on the roof
MIN_SUPPORT = 0.1  # of the weight of a box's points, after what speaks against it

# A vehicle within its cuboid. Heights are shares of its own, and the rest is metres.
GROUND = 0.14
WAIST = 0.68  # above it are windows, which are set back and let rays through
INSET = (0.12, 0.07)  # of an end and of a side
UPPER_INSET = (0.45, 0.22)
FACE_WIDTH = (0.25, 0.16)
UNSEEN = 1000  # where a face is put that the camera cannot see
EDGE = 0.2  # over which a point outside loses its support
INSIDE = 0.4  # the support of a point within the cuboid, against 1 for one on a face
SIZE_FOLLOWS = (0.3, 0.2, 0.6)  # powers: what is farther than it looked is also larger

BEHIND_ANOTHER = 0.25  # the weight of a point in a nearer object's box
INDEPENDENT_POINTS = 10  # a body is no cuboid, so more points than this tell no more
EVIDENCE = 5  # the log-likelihood of a point on a face, against a stray one
POINT_ERROR = 0.7  # metres, as a lone point may be on a bumper, a bonnet or a window
FACE_ERROR = 0.1  # metres, that no number of points removes
YAW_ERROR = 0.02  # radians, likewise
SLIDING = 0.7  # of the camera's error to the side, that becomes one along the body


class CameraEstimate(NamedTuple):
    """What the camera says, in each object's own frame. Every array is N×1."""

    range: Array
    rise: Array  # of the centre over the camera, for each metre of range
    yaw: Array
    length: Array
    width: Array
    height: Array
    range_sigma: Array
    across_sigma: Array
    yaw_sigma: Array

    @property
    def depth(self) -> Array:
        """From the nearest corner to the centre."""
        return (self.length * np.abs(np.cos(self.yaw)) + self.width * np.abs(np.sin(self.yaw))) / 2


def fitted(objects: Detections, frustums: Frustums, size_error: float) -> Detections:
    """An object whose points are too few, or say something else, keeps the camera's estimate."""
    below = np.abs((objects.centre_xyz * objects.up).sum(axis=1))
    from_the_side = below < STEEPEST * np.linalg.norm(objects.centre_xyz, axis=1)
    enough = frustums.valid.sum(axis=1) >= MIN_POINTS
    rows = np.flatnonzero(objects.is_placed & from_the_side & enough)
    if not len(rows):
        return objects
    own = objects[rows]
    axes = sight_axes(own.centre_xyz, own.up, on_ground=True)
    points = (frustums.xyz[rows] @ axes).astype(np.float32)
    covered = (frustums.in_boxes & in_front(objects)[:, None]).any(axis=-1)
    weights = (frustums.valid * np.where(covered, BEHIND_ANOTHER, 1))[rows].astype(np.float32)

    prior = _prior(own, axes)
    distance, ambiguity, supported = _search(points, weights, prior)
    mean, covariance, count = _refine(points, weights, prior, distance)
    noise = np.minimum(frustums.noise[rows], prior.range_sigma[:, 0])
    ambiguity = ambiguity + noise**2 + POINT_ERROR**2 / np.maximum(count, 1)

    size = own.size_lwh * (mean[:, :1] / prior.range) ** SIZE_FOLLOWS
    centre = np.c_[mean[:, :2], prior.rise * mean[:, :1]]
    spread = _covariance(own, prior, mean[:, 2], covariance, ambiguity, size_error)
    centre_xyz = (axes @ centre[..., None])[..., 0]
    rotation_y = wrap(own.rotation_y - mean[:, 2])
    own = replace(
        own,
        centre_xyz=centre_xyz,
        size_lwh=size,
        rotation_y=rotation_y,
        alpha=wrap(rotation_y - bearing(centre_xyz, own.up)),
        covariance_xyz=axes @ spread @ axes.swapaxes(1, 2),
        yaw_variance=covariance[:, 2, 2] + YAW_ERROR**2 + 0 * rotation_y,
        range_points=count,
    )
    good = supported & (count >= MIN_POINTS)
    return objects.updated(rows[good], own[good])


def measured(objects: Detections, frustums: Frustums, camera: Camera) -> Detections:
    """Objects of no known size, placed where most of their points are, and as deep as wide."""
    for row in np.flatnonzero(np.isnan(objects.size_lwh[:, 0]) & frustums.valid.any(axis=1)):
        own = objects[row]
        corners = own.xyxy.reshape(2, 2)
        ray, *ends = camera.rays(np.r_[boxes.centres(own.xyxy), corners])
        span = np.abs(ends[1] - ends[0])[:2]
        xyz = frustums.xyz[row, frustums.valid[row]]
        central = (np.abs(xyz[:, :2] / xyz[:, 2:] - ray[:2]) < span / 3).all(axis=1)
        if central.sum() <= MIN_POINTS:
            continue
        z = np.quantile(xyz[central, 2], 0.3)  # what is seen past a thin object lies behind it
        width, height = z * (span[::-1] if is_sideways(own.up[0]) else span)
        on_it = np.abs(xyz[central, 2] - z) < width / 2 + EDGE
        if on_it.mean() >= 0.5:
            own = replace(
                own,
                centre_xyz=ray * z + ray / np.linalg.norm(ray) * width / 2,
                size_lwh=[width, width, height],
                covariance_xyz=np.eye(3) * ((width / 3) ** 2 + FACE_ERROR**2),
                range_points=on_it.sum(),
            )
            objects = objects.updated([row], own)
    return objects


def _prior(objects: Detections, axes: Array) -> CameraEstimate:
    distance, _, height = (objects.centre_xyz[:, None] @ axes)[:, 0].T
    variances = ((objects.covariance_xyz @ axes) * axes).sum(axis=1)
    columns = [
        distance,
        height / distance,
        np.nan_to_num(-objects.alpha - np.pi / 2),
        *objects.size_lwh.T,
        *np.sqrt(variances[:, :2].T),
        np.sqrt(np.nan_to_num(objects.yaw_variance, nan=100)),
    ]
    return CameraEstimate(*np.array(columns, np.float32)[..., None])


def _search(points: Array, weights: Array, prior: CameraEstimate) -> tuple[Array, Array, Array]:
    """The best range (N×1), the variance that others add, and whether the points support it."""
    x, y, z = points.transpose(2, 0, 1)
    # A point's height on the object, if the object were at that point.
    level = 0.5 + (z / np.maximum(x + prior.depth, 1e-3) - prior.rise) * prior.range / prior.height
    weights = weights * (level > GROUND)
    total = weights.sum(axis=1, keepdims=True) + 1e-6

    reach = np.minimum(REACH * prior.range_sigma / prior.range, math.log(MAX_FACTOR))
    ranges = prior.range * np.exp(reach * RANGES)
    cos = np.cos(prior.yaw)
    sin = np.sin(prior.yaw)
    slack = EDGE + prior.across_sigma

    def apart(of_points: Array, of_ranges: Array) -> Array:
        return of_points[:, None] - of_ranges[..., None]  # N × range × point

    past_end = np.abs(apart(x * cos + y * sin, ranges * cos)) - prior.length[..., None] / 2
    past_side = np.abs(apart(y * cos - x * sin, -ranges * sin)) - prior.width[..., None] / 2
    within = (1.5 - np.maximum(past_end, past_side) / slack[..., None]).clip(0, 1)
    # Points lie on the near side. An occluder in front says nothing, but a body stops all rays.
    behind = apart(x / (4 * prior.depth), ranges / (4 * prior.depth))
    support = within * (0.75 - behind).clip(0.5, 1)
    passed = behind > ((prior.depth + 2 * slack) / (4 * prior.depth))[..., None]
    breadth = np.abs(prior.length * sin) + np.abs(prior.width * cos)
    on_body = (level < WAIST) & (np.abs(y) * prior.range < 0.35 * breadth * x)
    share = ((support - (passed & on_body[:, None])) @ (weights / total)[..., None])[..., 0]

    surprise = (np.log(ranges / prior.range) * prior.range / prior.range_sigma) ** 2
    score = EVIDENCE / 2 * np.minimum(total, INDEPENDENT_POINTS) * share - _heavy_tailed(surprise)
    best = score.argmax(axis=1)[:, None]
    distance = np.take_along_axis(ranges, best, axis=1)
    gaps = np.abs(ranges - distance)
    ambiguity = (_normalised(score) * gaps**2 * (gaps > 2 * prior.depth)).sum(axis=1)
    mistaken = 1 / (1 + np.exp((DOUBTFUL**2 - np.take_along_axis(surprise, best, axis=1)) / 2))
    ambiguity += (mistaken * (distance - prior.range) ** 2)[:, 0]
    return distance, ambiguity, np.take_along_axis(share, best, axis=1)[:, 0] > MIN_SUPPORT


def _refine(
    points: Array, weights: Array, prior: CameraEstimate, distance: Array
) -> tuple[Array, Array, Array]:
    """The mean and covariance of x, y and the turn from the prior's yaw; and the points' count."""
    length, width, height = (
        size * (distance / prior.range) ** power
        for size, power in zip((prior.length, prior.width, prior.height), SIZE_FOLLOWS, strict=True)
    )
    x = points[..., 0] - distance
    level = 0.5 + (points[..., 2] - prior.rise * distance) / height
    near = (level > GROUND) & (level < 1.1) & (np.abs(x) < prior.depth + OFFSETS[-1])
    near &= weights > 0
    picked = np.arange(len(x))[:, None], np.argsort(~near, axis=1, kind="stable")[:, :FITTED_POINTS]
    upper = (level > WAIST)[picked]
    weights = (weights * near)[picked] * np.where(upper, np.float32(0.3), 1)
    weights *= EVIDENCE * INDEPENDENT_POINTS / weights.sum(axis=1)[:, None].clip(INDEPENDENT_POINTS)

    turns = np.where(prior.yaw_sigma > np.pi, ANY_TURN, TURNS)
    cos = np.cos(prior.yaw + turns)[..., None]  # N × turn × 1
    sin = np.sin(prior.yaw + turns)[..., None]
    x = x[picked][:, None]
    y = points[..., 1][picked][:, None]
    eye = -distance[..., None]
    within_u, off_end = _profile(x * cos + y * sin, eye * cos, length, upper, 0)
    within_v, off_side = _profile(y * cos - x * sin, -eye * sin, width, upper, 1)
    # A point is supported within the outline, less so if it is on neither face. Both terms are
    # products of one factor for each axis, so matrix products sum them over the whole grid.
    weights = weights[:, None, None]
    score = (within_u * weights) @ within_v.swapaxes(2, 3)
    score -= (off_end * ((1 - INSIDE) * weights)) @ off_side.swapaxes(2, 3)

    score = score.reshape(*turns.shape, -1)  # N × turn × cell
    across = np.concatenate([sin, cos], axis=2) / prior.across_sigma[..., None]
    score -= _heavy_tailed(np.square(across @ CELLS))
    steps = np.where(prior.yaw_sigma > np.pi, 0, np.log(np.hypot(TURNS, TURN_SCALE)))
    score += (steps - _heavy_tailed((turns / prior.yaw_sigma) ** 2))[..., None]
    chance = _normalised(score.reshape(len(score), -1)).reshape(score.shape)

    # The moments of (1, u, v) at each turn give those of (x, y, turn, 1).
    to_frame = np.zeros((*turns.shape, 4, 3))
    to_frame[..., 0, 1:] = np.concatenate([cos, -sin], axis=2)
    to_frame[..., 1, 1:] = np.concatenate([sin, cos], axis=2)
    to_frame[..., 2, 0] = turns
    to_frame[..., 3, 0] = 1
    moments = (chance @ MOMENTS).reshape(*turns.shape, 3, 3)
    moments = (to_frame @ moments @ to_frame.swapaxes(2, 3)).sum(axis=1)
    mean = moments[:, 3, :3]
    return mean + distance * [1, 0, 0], moments[:, :3, :3] - outer(mean), near.sum(axis=1)


def _profile(
    along: Array, eye: Array, extent: Array, upper: Array, axis: int
) -> tuple[Array, Array]:
    """How far each point is within the body along one axis, and how far also off the near face.

    Both are object × turn × offset × point.
    """
    half = extent[..., None] / 2
    inset = np.where(upper, np.float32(UPPER_INSET[axis]), np.float32(INSET[axis]))[:, None]
    face = np.sign(eye) * (half - np.minimum(inset, half / 2))
    face += np.where(np.abs(eye) < half, np.float32(UNSEEN), np.float32(0))

    # In place, since these arrays take most of the time.
    within = np.abs((along / EDGE)[:, :, None] - OFFSETS[:, None] / EDGE)
    np.subtract(half[..., None] / EDGE + 1, within, out=within).clip(0, 1, out=within)
    off_face = ((along - face) / FACE_WIDTH[axis])[:, :, None] - OFFSETS[:, None] / FACE_WIDTH[axis]
    np.minimum(np.square(off_face, out=off_face), 1, out=off_face)
    return within, np.multiply(within, off_face, out=off_face)


def _covariance(
    objects: Detections,
    prior: CameraEstimate,
    turn: Array,
    posterior: Array,
    ambiguity: Array,
    size_error: float,
) -> Array:
    """The points fix the near faces, so an error of the size moves the centre by half of it."""
    yaw = prior.yaw[:, 0] + turn
    body = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]).T
    variances = (size_error * objects.size_lwh[:, None, :2] / 2) ** 2 + FACE_ERROR**2
    # Where the near end is out of sight, only the camera's bearing stops it sliding along its side.
    variances[..., 0] += (SLIDING * prior.across_sigma) ** 2
    above = sight_axes(objects.centre_xyz, objects.up)[..., 2:]
    covariance = np.zeros((len(objects), 3, 3))
    covariance[:, :2, :2] = posterior[:, :2, :2] + (body * variances) @ body.swapaxes(1, 2)
    covariance[:, 0, 0] += ambiguity
    covariance[:, 2, 2] = (above * (objects.covariance_xyz @ above)).sum(axis=(1, 2))
    return covariance


def _heavy_tailed(mahalanobis_sq: Array) -> Array:
    """The negative log-density of Student's t with 4 degrees of freedom."""
    return 2.5 * np.log1p(mahalanobis_sq / 4)


def _normalised(log_chance: Array) -> Array:
    chance = np.exp((log_chance - log_chance.max(axis=-1, keepdims=True)).clip(-30))
    return chance / chance.sum(axis=-1, keepdims=True)

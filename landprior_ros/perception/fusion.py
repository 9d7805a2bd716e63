"""One still landmark's place from many sightings, with or without depth.

Sightings from one place repeat each other's errors, so they are averaged into one keyframe, which
never counts for much more than one. The place is the robust least-squares fit to the keyframes'
bearings, ranges and apparent heights. All is in the fixed frame.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.extents import metric_sizes, surface_axes
from landprior_ros.perception.frame import Frame
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.table import Table, column

UP = np.array([0.0, 0.0, 1.0])

# TF states no covariance, so these deviations are assumed of the camera's pose.
POSITION_JITTER = 0.005  # metres, anew in each frame
ANGLE_JITTER = 0.005  # radians, likewise
DRIFT = 0.005  # of the distance travelled
LASTING = 0.5  # the share of a sensor's variance that is the same in every sighting
MIN_PIXEL_VARIANCE = 0.5**2
# Of a box's size: the deviation of its middle, and that if the image's edge cuts it.
MIDDLE_ERROR = 0.01
CUT_OFF_ERROR = 0.25
HEIGHT_ERROR = 0.1  # of a box's height
HEIGHT_TREND = 0.05  # and its bias, for each factor of e in range

SAME_PLACE = 0.1  # of the range
SAME_BEARING = 0.05  # radians
USUAL_RANGE = 1.0  # metres, until it is known
MAX_KEYFRAMES = 24
MAX_COUNT = 30  # beyond which a keyframe's mean is a moving one

ITERATIONS = 4
CAUCHY = 3.0  # deviations at which a residual has half its weight
MIN_RANGE = 0.02  # metres
MAX_RANGE_ERROR = 0.2  # of the nearest range; with more, there is too little parallax
SIZE = 3  # residuals are the range, two bearings and then this one


@dataclass(frozen=True, eq=False)
class Keyframes(Table):
    """Sightings, or means of them."""

    eye: Array = column(3)  # the camera's place
    ray: Array = column(3)  # of unit length
    range: Array = column()
    variance: Array = column(3)  # the sensors': m² along the ray, and rad² to its left and above
    apparent_wh: Array = column(2)  # the size over the range
    normal: Array = column(3)
    normal_variance: Array = column()
    odometer: Array = column()  # metres that the camera had travelled
    count: Array = column(default=1)


class Estimate(NamedTuple):
    xyz: Array
    covariance: Array


def sightings(found: Landmarks, frame: Frame, odometer: float) -> Keyframes:
    """One for each landmark; NaN without a camera and its pose."""
    if frame.pose is None or not (frame.camera and len(found)):
        return Keyframes(found.category)
    turn = frame.pose[:3, :3]
    pixels = found.xy[:, None] + np.array([[0, 0], [1, 0], [0, 1]])
    rays = frame.camera.rays(pixels.reshape(-1, 2)).reshape(-1, 3, 3)
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    ray = rays[:, 0]

    cut = np.minimum(found.xy, frame.size - found.xy) < found.size_xy / 2 + 1
    of_box = np.where(cut, CUT_OFF_ERROR, MIDDLE_ERROR) * np.nan_to_num(found.size_xy)
    doubt = MIN_PIXEL_VARIANCE + of_box**2
    in_pixels = np.nan_to_num(found.covariance) + doubt[:, None] * np.eye(2)
    per_pixel = (rays[:, 1:] - ray[:, None]) @ turn.T @ surface_axes(ray @ turn.T, UP)
    variance = np.einsum("nia,nij,nja->na", per_pixel, in_pixels, per_pixel)
    variance[:, 0] = np.einsum("ni,nij,nj->n", ray, found.covariance_xyz, ray)
    whole = np.where(cut.any(axis=1, keepdims=True), np.nan, found.size_xy)
    return Keyframes(
        found.category,
        eye=np.tile(frame.pose[:3, 3], (len(found), 1)),
        ray=ray @ turn.T,
        range=np.where(np.isnan(variance[:, 0]), np.nan, (found.xyz * ray).sum(axis=1)),
        variance=variance,
        apparent_wh=metric_sizes(whole, ray, found.normal, frame.camera, frame.vertical),
        normal=found.normal @ turn.T,
        normal_variance=found.normal_variance,
        odometer=np.full(len(found), odometer),
    )


def added(keyframes: Keyframes, new: Keyframes, xyz: Array) -> Keyframes:
    """With one more sighting, of a landmark that is thought to be at `xyz`, which may be NaN."""
    distance = np.nan_to_num(np.linalg.norm(xyz - new.eye), nan=USUAL_RANGE)
    apart = np.maximum(
        np.linalg.norm(keyframes.eye - new.eye, axis=1) / (SAME_PLACE * distance),
        np.linalg.norm(keyframes.ray - new.ray, axis=1) / SAME_BEARING,
    )
    alike = np.isnan(keyframes.range) == np.isnan(new.range)
    alike &= DRIFT * (new.odometer - keyframes.odometer) < POSITION_JITTER
    alike &= np.abs(np.log(keyframes.variance[:, 1:] / new.variance[:, 1:])).max(axis=1) < 2
    apart[~alike] = np.inf
    if apart.min(initial=np.inf) < 1:
        row = apart.argmin()
        return keyframes.updated([row], _mean(keyframes[row], new))
    if len(keyframes) == MAX_KEYFRAMES:
        ranges = np.nan_to_num(np.linalg.norm(xyz - keyframes.eye, axis=1), nan=USUAL_RANGE)
        variance = _variances(keyframes, ranges, new.odometer[0], 1)[0]
        keyframes = keyframes[np.argsort(variance[:, 1] * ranges**2)[:-1]]
    return Keyframes.concatenate([keyframes, new])


def fused(keyframes: Keyframes, noise: float, before: Array) -> Estimate | None:
    """None while the range is unsure, and no surer than the covariance `before`, which may be NaN.

    `noise` multiplies the variance of the poses' jitter.
    """
    axes = surface_axes(keyframes.ray, UP)
    state = _linear_solution(keyframes, axes)
    for _ in range(ITERATIONS):
        ranges, residuals, jacobian = _linearised(keyframes, axes, state)
        if not (ranges > MIN_RANGE).all():
            return None
        variance, bias = _variances(keyframes, ranges, keyframes.odometer.max(), noise)
        weights = np.nan_to_num(1 / (variance + residuals**2 / CAUCHY**2))
        information = np.einsum("nki,nk,nkj->ij", jacobian, weights, jacobian)
        covariance = np.linalg.inv(information + 1e-6 * np.eye(4))
        gain = np.einsum("ij,nkj,nk->nki", covariance, jacobian, weights)
        state = state - np.einsum("nki,nk->i", gain, np.nan_to_num(residuals))
    # What all keyframes have in common does not average out: it shifts the solution.
    shifts = np.einsum("nki,nk->ki", gain, np.nan_to_num(bias))
    covariance = (covariance + shifts.T @ shifts)[:3, :3]
    measured = np.isfinite(keyframes.range).any()
    limit = np.fmax((MAX_RANGE_ERROR * ranges.min()) ** 2, np.trace(before))
    sure = measured or np.trace(covariance) < limit
    return Estimate(state[:3], covariance) if sure else None


def mahalanobis_sq(new: Keyframes, estimate: Estimate) -> float:
    """Of one sighting, for each of its degrees of freedom."""
    axes = surface_axes(new.ray, UP)
    ranges, residuals, jacobian = _linearised(new, axes, np.r_[estimate.xyz, 0])
    if not ranges[0] > MIN_RANGE:
        return np.inf
    known = np.flatnonzero(np.isfinite(residuals[0, :SIZE]))
    variance = _variances(new, ranges, new.odometer[0], 1)[0][0, known]
    model = jacobian[0, known, :3]
    expected = model @ estimate.covariance @ model.T + np.diag(variance)
    return float(residuals[0, known] @ np.linalg.solve(expected, residuals[0, known]) / len(known))


def surface(keyframes: Keyframes, xyz: Array) -> tuple[Array, float, Array]:
    """The normal, its variance, and the width and height. Near keyframes count most."""
    ranges = np.linalg.norm(xyz - keyframes.eye, axis=1, keepdims=True)
    weights = np.sqrt(keyframes.count[:, None]) / ranges**2
    normal = _weighted_mean(keyframes.normal, weights / keyframes.normal_variance[:, None])
    size = _weighted_mean(keyframes.apparent_wh * ranges, weights)
    return normal / np.linalg.norm(normal), np.fmin.reduce(keyframes.normal_variance), size


def _mean(old: Keyframes, new: Keyframes) -> Keyframes:
    count = min(old.count[0] + 1, MAX_COUNT)
    means = {
        name: _weighted_mean(np.r_[values, getattr(new, name)].reshape(2, -1), [[count - 1], [1]])
        for name, values in vars(old).items()
        if values.dtype.kind == "f"
    }
    means["ray"] /= np.linalg.norm(means["ray"])
    return replace(old, count=count, **means)


def _weighted_mean(values: Array, weights: Array) -> Array:
    """Over the rows, leaving out NaN."""
    weights = np.where(np.isfinite(values), weights, 0)
    with np.errstate(invalid="ignore"):
        return (weights * np.nan_to_num(values)).sum(axis=0) / weights.sum(axis=0)


def _variances(
    keyframes: Keyframes, ranges: Array, odometer: float, noise: float
) -> tuple[Array, Array]:
    """N×4 for the residuals; and the deviations of the errors that all keyframes share."""
    per_metre = np.c_[np.ones_like(ranges), 1 / ranges, 1 / ranges]
    drift = DRIFT * (odometer - keyframes.odometer)[:, None] * per_metre
    jitter = (POSITION_JITTER * per_metre) ** 2 + np.array([0, 1, 1]) * ANGLE_JITTER**2
    lasting = LASTING * keyframes.variance + drift**2
    passing = ((1 - LASTING) * keyframes.variance + noise * jitter) / keyframes.count[:, None]
    variance = np.c_[lasting + passing, np.full(len(ranges), HEIGHT_ERROR**2)]
    return variance, np.c_[np.sqrt(lasting), HEIGHT_TREND * np.log(ranges)]


def _linear_solution(keyframes: Keyframes, axes: Array) -> Array:
    """A start for x, y, z and the logarithm of the height: the point nearest to all rays."""
    apparent = keyframes.apparent_wh[:, 1:]
    model = np.zeros((len(keyframes), 4, 4))
    model[:, :SIZE, :3] = axes.swapaxes(1, 2)
    model[:, SIZE] = np.c_[keyframes.ray * apparent, -np.ones_like(apparent)]
    origin = keyframes.eye[-1]
    target = (model[..., :3] @ (keyframes.eye - origin)[..., None])[..., 0]
    target[:, 0] += keyframes.range
    known = np.isfinite(target)
    *xyz, height = np.linalg.lstsq(model[known], target[known], rcond=None)[0]
    return np.r_[origin + xyz, np.log(max(height, 1e-3))]


def _linearised(keyframes: Keyframes, axes: Array, state: Array) -> tuple[Array, Array, Array]:
    """The ranges, the N×4 residuals, which are NaN where nothing is measured, and their slopes."""
    local = np.einsum("ni,nij->nj", state[:3] - keyframes.eye, axes)
    ranges = np.maximum(local[:, :1], MIN_RANGE)
    bearings = local[:, 1:] / ranges
    height = state[SIZE] - np.log(ranges * keyframes.apparent_wh[:, 1:])
    residuals = np.c_[ranges[:, 0] - keyframes.range, bearings, height]
    across = axes.swapaxes(1, 2)[:, 1:] - bearings[..., None] * keyframes.ray[:, None]
    jacobian = np.zeros((len(keyframes), 4, 4))
    jacobian[:, 0, :3] = keyframes.ray
    jacobian[:, 1:SIZE, :3] = across / ranges[..., None]
    jacobian[:, SIZE] = np.c_[-keyframes.ray / ranges, np.ones_like(ranges)]
    return ranges[:, 0], residuals, jacobian

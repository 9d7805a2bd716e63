"""Position and velocity over time: a Kalman filter for each track, at constant velocity.

Most of a measurement's error lasts: a car that is larger than it looks is too near in every
frame. Only the rest counts as noise, and the lasting part lets the position drift. (Estimating
that part from bearings instead pulls every range toward the camera.)
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import expit

from landprior_ros.arrays import Array
from landprior_ros.perception.table import Table, column
from landprior_ros.perception.viewpoint import outer

POSITION = slice(0, 3)
VELOCITY = slice(3, 6)
EYE = np.eye(3)

# Shares of a measurement's variance, from its least axis to its greatest.
LASTING = np.array([0.5, 0.5, 0.85])
LASTING_OF_SCAN = 0.5
LASTING_SECONDS = 10.0
SCAN_SECONDS = 0.35  # for which a scan's place outweighs the camera's
FIRST_SPEED = 15.0  # m/s, the deviation before a second sighting
JUMP_SPEED = 3.0  # m/s, that are added to it after a jump
ACCELERATION = 1.5  # m²/s³
VERTICAL = 0.02  # of the variance of horizontal motion
SWING = 0.05  # m/s² for each metre of range, from the turns of a camera whose pose is not known
# Squared Mahalanobis distances: of an outlier, and of a velocity that is as likely noise as not.
GATE = 14.0
MOVING = 5.0
MAX_OUTLIERS = 2  # in a row, that are taken for a jump

Filters = TypeVar("Filters", bound="Motion")


class Measurement(NamedTuple):
    """One row for each filter, in the frame that they work in."""

    xyz: Array
    covariance: Array
    from_points: Array
    age: Array  # seconds
    up: Array
    lever: Array  # the range, if the frame turns with the camera; else 0


@dataclass(frozen=True, eq=False)
class Motion(Table):
    state: Array = column(6)
    covariance: Array = column(6, 6)
    lasting: Array = column(3, 3)  # the covariance of the error that the position carries along
    since_points: Array = column(default=np.inf)  # seconds
    updates: Array = column(default=0)
    outliers: Array = column(default=0)  # in a row

    def velocity(self, over_ground: bool) -> tuple[Array, Array]:
        """With its covariance. Over the ground most things stand, so noise is drawn to zero."""
        known = np.where(self.updates > 1, 1, np.nan)[:, None]
        velocity = self.state[:, VELOCITY] * known
        covariance = self.covariance[:, VELOCITY, VELOCITY]
        if not over_ground:
            return velocity, covariance * known[..., None]
        standing = expit(MOVING - _mahalanobis_sq(velocity, covariance))[:, None]
        return (1 - standing) * velocity, covariance + outer(standing * velocity)


def filtered(filters: Filters, seen: Measurement, seconds: Array) -> Filters:
    """The filters `seconds` later. One starts afresh if no time has passed."""
    variances, axes = np.linalg.eigh(seen.covariance)
    shares = np.where(seen.from_points[:, None], LASTING_OF_SCAN, LASTING)
    lasting = (axes * (shares * variances)[:, None]) @ axes.swapaxes(1, 2)
    noise = seen.covariance - lasting
    level = EYE - (1 - VERTICAL) * outer(seen.up)

    # A scan's lasting error is not the camera's, so the step from one to the other is no motion.
    since_points = np.where(seen.from_points, 0, filters.since_points + seconds)
    on_scan = since_points < SCAN_SECONDS
    switched = (on_scan != (filters.since_points < SCAN_SECONDS))[:, None, None]
    bridging = (on_scan & ~seen.from_points)[:, None, None]
    carried = np.where(bridging, filters.lasting, lasting)
    drift = 2 * seconds[:, None, None] / LASTING_SECONDS * carried
    drift += switched * (lasting + filters.lasting)

    state, covariance = _predicted(filters, seconds, drift, level, seen.lever)
    state, covariance, excess = _corrected(state, covariance, seen, noise + bridging * lasting)
    # A second sighting can be anywhere: it is all that is known of the speed.
    outliers = np.where((excess > 1) & (filters.updates > 1), filters.outliers + 1, 0)
    running = (filters.updates > 0) & (seconds > 0)
    followed = running & (outliers < MAX_OUTLIERS)

    # A jump is a better fit, or odometry's correction, rather than motion.
    velocity = np.where(running[:, None], filters.state[:, VELOCITY], 0)
    doubt = filters.covariance[:, VELOCITY, VELOCITY] + JUMP_SPEED**2 * level + outer(velocity)
    doubt = np.where(running[:, None, None], doubt, FIRST_SPEED**2 * level)
    first_state, first_covariance = _started(seen, noise, velocity, doubt)
    return replace(
        filters,
        state=np.where(followed[:, None], state, first_state),
        covariance=np.where(followed[:, None, None], covariance, first_covariance),
        lasting=np.where(followed[:, None, None], carried, lasting),
        since_points=np.where(followed | seen.from_points, since_points, np.inf),
        updates=np.where(followed, filters.updates, running) + 1,
        outliers=followed * outliers,
    )


def _started(seen: Measurement, noise: Array, velocity: Array, doubt: Array) -> tuple[Array, Array]:
    """`doubt` is the velocity's covariance."""
    age = seen.age[:, None, None]
    state = np.hstack([seen.xyz + age[:, 0] * velocity, velocity])
    return state, _blocks(noise + age**2 * doubt, age * doubt, doubt)


def _predicted(
    filters: Motion, seconds: Array, drift: Array, level: Array, lever: Array
) -> tuple[Array, Array]:
    dt = seconds[:, None, None]
    step = np.eye(6) + dt * np.eye(6, k=3)
    push = ACCELERATION * level + (SWING * lever[:, None, None]) ** 2 * EYE
    noise = _blocks(push * dt**3 / 3 + drift, push * dt**2 / 2, push * dt)
    state = (step @ filters.state[..., None])[..., 0]
    return state, step @ filters.covariance @ step.swapaxes(1, 2) + noise


def _corrected(
    state: Array, covariance: Array, seen: Measurement, noise: Array
) -> tuple[Array, Array, Array]:
    """Also how far out each measurement was, in gates. Beyond one, it counts for less."""
    model = np.eye(3, 6) - seen.age[:, None, None] * np.eye(3, 6, k=3)
    innovation = seen.xyz - (model @ state[..., None])[..., 0]
    cross = model @ covariance
    expected = cross @ model.swapaxes(1, 2) + noise
    excess = _mahalanobis_sq(innovation, expected) / GATE
    gain = cross.swapaxes(1, 2) @ _inverse(expected) / np.maximum(excess, 1)[:, None, None] ** 2
    covariance = covariance - gain @ cross
    state = state + (gain @ innovation[..., None])[..., 0]
    return state, (covariance + covariance.swapaxes(1, 2)) / 2, excess


def _blocks(position: Array, between: Array, velocity: Array) -> Array:
    return np.hstack([np.dstack([position, between]), np.dstack([between, velocity])])


def _mahalanobis_sq(vectors: Array, covariance: Array) -> Array:
    return np.einsum("ni,nij,nj->n", vectors, _inverse(covariance), vectors)


def _inverse(covariance: Array) -> Array:
    """That of a filter which has not started is NaN, and its result is not used."""
    return np.linalg.inv(np.where(np.isnan(covariance), EYE, covariance))

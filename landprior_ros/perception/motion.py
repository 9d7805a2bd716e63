"""Position and velocity over time: a Kalman filter for each track, at constant velocity.

Most of a measurement's error lasts: a car that is larger than it looks is too near in every
frame. So the state is position, velocity, and that lasting error in standard deviations.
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
BIAS = slice(6, 9)
EYE = np.eye(3)

LASTING = np.array([0.5, 0.5, 0.88])  # shares of the variance, from its least axis to its greatest
BIAS_SECONDS = 10.0
FIRST_SPEED = 15.0  # m/s, the deviation before a second sighting
ACCELERATION = 1.0  # m²/s³
VERTICAL = 0.02  # of the variance of horizontal motion
SWING = 0.05  # m/s² for each metre of range, from the turns of a camera whose pose is not known
# Squared Mahalanobis distances: of an outlier, and of a velocity that is as likely noise as not.
GATE = 14.0
MOVING = 5.0
MAX_OUTLIERS = 2  # in a row, after which a filter starts again

Filters = TypeVar("Filters", bound="Motion")


class Measurement(NamedTuple):
    """One row for each filter, in the frame that they work in."""

    xyz: Array
    covariance: Array
    from_points: Array  # a scan's errors are not the camera's
    age: Array  # seconds
    up: Array
    lever: Array  # the range, if the frame turns with the camera; else 0


@dataclass(frozen=True, eq=False)
class Motion(Table):
    state: Array = column(9)
    covariance: Array = column(9, 9)
    from_points: Array = column(default=False)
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
    """The filters `seconds` later. One starts afresh if it is lost, or if no time has passed."""
    variances, axes = np.linalg.eigh(seen.covariance)
    lasting = (axes * np.sqrt(LASTING * variances)[:, None]) @ axes.swapaxes(1, 2)
    level = EYE - (1 - VERTICAL) * outer(seen.up)

    state, covariance = _predicted(filters, seen, seconds, level)
    state, covariance, excess = _corrected(state, covariance, seen, lasting)
    # A second sighting can be anywhere: it is all that is known of the speed.
    outliers = np.where((excess > 1) & (filters.updates > 1), filters.outliers + 1, 0)
    followed = (filters.updates > 0) & (seconds > 0) & (outliers < MAX_OUTLIERS)

    first_state, first_covariance = _started(seen, lasting, level)
    return replace(
        filters,
        state=np.where(followed[:, None], state, first_state),
        covariance=np.where(followed[:, None, None], covariance, first_covariance),
        from_points=seen.from_points,
        updates=followed * filters.updates + 1,
        outliers=followed * outliers,
    )


def _started(seen: Measurement, lasting: Array, level: Array) -> tuple[Array, Array]:
    speed = FIRST_SPEED**2 * level
    age = seen.age[:, None, None]
    covariance = np.zeros((len(level), 9, 9))
    covariance[:, POSITION, POSITION] = seen.covariance + age**2 * speed
    covariance[:, POSITION, VELOCITY] = covariance[:, VELOCITY, POSITION] = age * speed
    covariance[:, POSITION, BIAS] = covariance[:, BIAS, POSITION] = -lasting
    covariance[:, VELOCITY, VELOCITY] = speed
    covariance[:, BIAS, BIAS] = EYE
    return np.hstack([seen.xyz, np.zeros((len(level), 6))]), covariance


def _predicted(
    filters: Motion, seen: Measurement, seconds: Array, level: Array
) -> tuple[Array, Array]:
    dt = seconds[:, None, None]
    kept = np.exp(-dt / BIAS_SECONDS) * (seen.from_points == filters.from_points)[:, None, None]
    step = np.tile(np.eye(9), (len(filters), 1, 1))
    step[:, POSITION, VELOCITY] = dt * EYE
    step[:, BIAS, BIAS] = kept * EYE

    push = ACCELERATION * level + (SWING * seen.lever[:, None, None]) ** 2 * EYE
    noise = np.zeros_like(step)
    noise[:, POSITION, POSITION] = push * dt**3 / 3
    noise[:, POSITION, VELOCITY] = noise[:, VELOCITY, POSITION] = push * dt**2 / 2
    noise[:, VELOCITY, VELOCITY] = push * dt
    noise[:, BIAS, BIAS] = (1 - kept**2) * EYE
    state = (step @ filters.state[..., None])[..., 0]
    return state, step @ filters.covariance @ step.swapaxes(1, 2) + noise


def _corrected(
    state: Array, covariance: Array, seen: Measurement, lasting: Array
) -> tuple[Array, Array, Array]:
    """Also how far out each measurement was, in gates. Beyond one, it counts for less."""
    ones = np.broadcast_to(EYE, lasting.shape)
    model = np.concatenate([ones, -seen.age[:, None, None] * ones, lasting], axis=2)
    innovation = seen.xyz - (model @ state[..., None])[..., 0]
    cross = model @ covariance
    expected = cross @ model.swapaxes(1, 2) + seen.covariance - lasting @ lasting
    excess = _mahalanobis_sq(innovation, expected) / GATE
    gain = cross.swapaxes(1, 2) @ _inverse(expected) / np.maximum(excess, 1)[:, None, None] ** 2
    covariance = covariance - gain @ cross
    state = state + (gain @ innovation[..., None])[..., 0]
    return state, (covariance + covariance.swapaxes(1, 2)) / 2, excess


def _mahalanobis_sq(vectors: Array, covariance: Array) -> Array:
    return np.einsum("ni,nij,nj->n", vectors, _inverse(covariance), vectors)


def _inverse(covariance: Array) -> Array:
    """That of a filter which has not started is NaN, and its result is not used."""
    return np.linalg.inv(np.where(np.isnan(covariance), EYE, covariance))

"""Vehicles in one lane, or in one row of parking, mostly face the same way."""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.detections import Detections

# From KITTI's train labels: 95% of parallel vehicles agree, up to about 3 m to either side.
SAME_WAY = 0.95
LANE_SIGMA = 2.0  # metres
PARALLEL = 0.9  # a cosine
AXIS_SIGMA = 0.03  # radians, of the direction of a lane that two vehicles give


def lane_log_odds(vehicles: Detections) -> Array:
    """What the others say for each one's heading against its reverse. They all have cuboids."""
    forward, left = np.moveaxis(vehicles.axes[..., :2], 2, 0)
    cosine = forward @ forward.T
    agrees = np.sign(cosine)
    across = left[:, None] + agrees[..., None] * left
    apart = vehicles.centre_xyz - vehicles.centre_xyz[:, None]
    sideways_sq = (apart * across).sum(axis=-1) ** 2 / (across**2).sum(axis=-1)
    variance = LANE_SIGMA**2 + AXIS_SIGMA**2 * (apart**2).sum(axis=-1)
    in_lane = LANE_SIGMA / np.sqrt(variance) * np.exp(-sideways_sq / variance / 2)
    in_lane *= (np.abs(cosine) > PARALLEL) & ~np.eye(len(vehicles), dtype=bool)
    # Neighbours err alike, so all of them together say no more than one sure one.
    belief = (in_lane * agrees) @ (2 * vehicles.heading_confidence - 1)
    belief /= np.maximum(in_lane.sum(axis=1), 1)
    return 2 * np.arctanh((2 * SAME_WAY - 1) * belief)

"""Landmarks in 3D from a depth image: each on the plane that the depth around it fits.

On a plane, 1/z is linear in a ray's x and y, so planes are fitted to that.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.landmarks import Landmarks

RADIUS = 0.035  # radians around a landmark: 18 pixels of a Kinect's
MIN_RADIUS = 5  # depth pixels
SAMPLES = 18  # the most that are read along a radius
CORE = 0.15  # of the radius: the pixels that say which surface the landmark is on
MIN_PIXELS = 8
HYPOTHESES = 64
# Where the core is a hole, the plane must be all that there is, and lie all around it.
UNANIMOUS = 0.8
SURROUNDING = 0.25
FLAT = 0.5  # the share of the pixels that a plane must hold to have its normal published
GRAZING = 0.1  # the cosine below which a plane is an artefact of an edge


class Plane(NamedTuple):
    coefficients: Array  # ray · coefficients = 1/z
    sigma: float  # metres along z
    share: float


def depth_noise(z: Array) -> Array:
    """Metres: a depth camera's deviation, and the bias that no averaging removes."""
    return 0.002 + 0.0015 * z * z


def on_surfaces(found: Landmarks, depth: Array, size: tuple[int, int], camera: Camera) -> Landmarks:
    """`depth` is metres along z, NaN where there is none, aligned with an image of `size`."""
    scale = np.divide(depth.shape[::-1], size)
    xyz, normals = np.full((2, len(found), 3), np.nan)
    covariances = np.full((len(found), 3, 3), np.nan)
    for row, xy in enumerate(found.xy):
        if plane := _plane_at(xy, depth, scale, camera):
            rays = camera.rays(xy + np.array([[0, 0], [1, 0], [0, 1]]))
            point, *beside = rays / (rays @ plane.coefficients)[:, None]
            sliding = (np.array(beside) - point).T  # along the plane, for a pixel in x and in y
            along_ray = plane.sigma**2 * np.outer(rays[0], rays[0])
            xyz[row] = point
            covariances[row] = sliding @ found.covariance[row] @ sliding.T + along_ray
            if plane.share >= FLAT:
                normals[row] = -plane.coefficients / np.linalg.norm(plane.coefficients)
    return replace(found, xyz=xyz, covariance_xyz=covariances, normal=normals)


def _plane_at(xy: Array, depth: Array, scale: Array, camera: Camera) -> Plane | None:
    radius = max(MIN_RADIUS, RADIUS * camera.matrix[0, 0] * scale[0])
    steps = np.unique(np.linspace(-radius, radius, 2 * SAMPLES + 1).round())
    window = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)
    pixels = (np.floor(xy * scale) + window).astype(int)
    pixels = pixels[((pixels >= 0) & (pixels < depth.shape[::-1])).all(axis=1)]
    z = depth[pixels[:, 1], pixels[:, 0]].astype(float)
    centres = pixels + 0.5
    rays = camera.rays(centres / scale)  # NaN where the lens model has no inverse
    valid = np.isfinite(z + rays.sum(axis=1)) & (z > 0)
    if valid.sum() < MIN_PIXELS:
        return None
    z = z[valid]
    rays = rays[valid]
    offsets = (centres[valid] - xy * scale) / radius
    core = np.linalg.norm(offsets, axis=1) <= max(CORE, 1.5 / radius)
    weights = 0.02 + np.exp(-(offsets**2).sum(axis=1) / (2 * (CORE / 1.5) ** 2)) * 10

    def misfit(coefficients: Array) -> Array:
        return np.abs(coefficients @ rays.T - 1 / z) * z * z / depth_noise(z)

    # RANSAC, in which the nearest pixels count most, so that an edge nearby does not win.
    rng = np.random.default_rng(0)
    own_ray = camera.rays(xy[None])[0]
    triples = np.r_[
        rng.choice(len(z), (HYPOTHESES, 3)),
        rng.choice(len(z), (HYPOTHESES, 3), p=weights / weights.sum()),
    ]
    planes = (np.linalg.pinv(rays[triples]) @ (1 / z[triples, None]))[..., 0]
    facing = planes @ own_ray > GRAZING * np.linalg.norm(planes, axis=1) * np.linalg.norm(own_ray)
    if not facing.any():
        return None
    plane = max(planes[facing], key=lambda p: np.clip(1 - (misfit(p) / 3) ** 2, 0, 1) @ weights)
    for _ in range(3):
        inliers = misfit(plane) < 3
        plane, _, rank, _ = np.linalg.lstsq(rays[inliers], 1 / z[inliers], rcond=None)

    if core.sum() >= 3:
        supported = inliers[core].mean() > 1 / 3
    else:
        lopsided = np.linalg.norm(offsets[inliers].mean(axis=0))
        supported = inliers.mean() >= UNANIMOUS and lopsided <= SURROUNDING
    if not supported or rank < 3 or inliers.sum() < MIN_PIXELS or plane @ own_ray <= 0:
        return None
    return Plane(plane, float(depth_noise(1 / (plane @ own_ray))), float(inliers.mean()))

"""Landmarks in 3D from a depth image: each on the plane that the depth around it fits.

On a plane, 1/z is linear in a ray's x and y, so planes are fitted to that. For a landmark with a
box, the wall or door is fitted around the box, and the depth within says how far it stands off.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.landmarks import NORMAL_ERROR, Landmarks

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

MARGIN = 0.3  # of a box's longer side, that is read around it
MIN_AROUND = 0.2  # the share of the pixels outside the box, below which those within help out
MIDDLE = 0.4  # of a box's sides
STAND_OFF = (0.015, 0.15)  # metres by which a handle is proud of its door
MIN_PROUD = 0.1  # the share of its box that it fills
UNSEEN_STAND_OFF = 0.03  # metres: the deviation where it returns no depth, as bare metal may


class Plane(NamedTuple):
    coefficients: Array  # ray · coefficients = 1/z
    sigma: float  # metres along z
    share: float


class Patch(NamedTuple):
    """The valid depth pixels around a landmark."""

    rays: Array
    z: Array
    offsets: Array  # from the landmark, in depth pixels


def depth_noise(z: Array) -> Array:
    """Metres: a depth camera's deviation, and the bias that no averaging removes."""
    return 0.002 + 0.0015 * z * z


def on_surfaces(found: Landmarks, depth: Array, size: tuple[int, int], camera: Camera) -> Landmarks:
    """`depth` is metres along z, NaN where there is none, aligned with an image of `size`."""
    scale = np.divide(depth.shape[::-1], size)
    radius = max(MIN_RADIUS, RADIUS * camera.matrix[0, 0] * scale[0])
    xyz, normals = np.full((2, len(found), 3), np.nan)
    covariances = np.full((len(found), 3, 3), np.nan)
    for row, xy in enumerate(found.xy):
        rays = camera.rays(xy + np.array([[0, 0], [1, 0], [0, 1]]))
        half = found.size_xy[row] * scale / 2
        plane = None
        if (half > 0).all():
            reach = half + max(radius, 2 * MARGIN * half.max())
            plane = _plane_of_box(_patch(xy, reach, depth, scale, camera), rays[0], half)
        if not plane:
            patch = _patch(xy, np.full(2, radius), depth, scale, camera)
            plane = _plane_at_point(patch, rays[0], radius)
        if plane:
            point, *beside = rays / (rays @ plane.coefficients)[:, None]
            sliding = (np.array(beside) - point).T  # along the plane, for a pixel in x and in y
            along_ray = plane.sigma**2 * np.outer(rays[0], rays[0])
            xyz[row] = point
            covariances[row] = sliding @ found.covariance[row] @ sliding.T + along_ray
            if plane.share >= FLAT:
                normals[row] = -plane.coefficients / np.linalg.norm(plane.coefficients)
    tilt = depth_noise(xyz[:, 2]) / (2 * RADIUS * xyz[:, 2])  # of noise across the whole patch
    variance = np.where(np.isnan(normals[:, 0]), np.nan, np.maximum(tilt, NORMAL_ERROR) ** 2)
    return replace(
        found, xyz=xyz, covariance_xyz=covariances, normal=normals, normal_variance=variance
    )


def _patch(xy: Array, reach: Array, depth: Array, scale: Array, camera: Camera) -> Patch:
    """Up to `reach` depth pixels to each side, in x and in y."""
    steps = (np.unique(np.linspace(-r, r, 2 * SAMPLES + 1).round()) for r in reach)
    window = np.dstack(np.meshgrid(*steps)).reshape(-1, 2)
    pixels = (np.floor(xy * scale) + window).astype(int)
    pixels = pixels[((pixels >= 0) & (pixels < depth.shape[::-1])).all(axis=1)]
    z = depth[pixels[:, 1], pixels[:, 0]].astype(float)
    centres = pixels + 0.5
    rays = camera.rays(centres / scale)  # NaN where the lens model has no inverse
    valid = np.isfinite(z + rays.sum(axis=1)) & (z > 0)
    return Patch(rays[valid], z[valid], centres[valid] - xy * scale)


def _plane_at_point(patch: Patch, own_ray: Array, radius: float) -> Plane | None:
    offsets = patch.offsets / radius
    core = np.linalg.norm(offsets, axis=1) <= max(CORE, 1.5 / radius)
    # The nearest pixels count most, so that an edge nearby does not win.
    weights = 0.02 + np.exp(-(offsets**2).sum(axis=1) / (2 * (CORE / 1.5) ** 2)) * 10
    if not (fit := _ransac(patch.rays, patch.z, weights, own_ray)):
        return None
    plane, inliers = fit
    supported = inliers[core].mean() > 1 / 3 if core.sum() >= 3 else _surrounds(offsets, inliers)
    sigma = float(depth_noise(1 / (plane @ own_ray)))
    return Plane(plane, sigma, float(inliers.mean())) if supported else None


def _plane_of_box(patch: Patch, own_ray: Array, half: Array) -> Plane | None:
    """Through the landmark, parallel to what is around its box; None if it is not on that."""
    if len(patch.z) < MIN_PIXELS:
        return None
    beyond = (np.abs(patch.offsets) - half).max(axis=1)
    inside = beyond <= 0
    around = ~inside | (np.mean(~inside) < MIN_AROUND)
    weights = 1 / (1 + beyond[around].clip(0) / half.max())
    if not (fit := _ransac(patch.rays[around], patch.z[around], weights, own_ray)):
        return None
    plane, inliers = fit
    distance = 1 / np.linalg.norm(plane)  # of the plane from the camera
    heights = (1 - patch.z * (patch.rays @ plane)) * distance
    sigma = float(depth_noise(1 / (plane @ own_ray)))
    noise = max(sigma, 1.5 * np.median(np.abs(heights[around])))

    # A lever need not pass through the middle of its box.
    proud = heights[inside & (heights > max(STAND_OFF[0], 3 * noise))]
    middle = heights[(np.abs(patch.offsets) <= np.maximum(MIDDLE * half, 1.5)).all(axis=1)]
    if len(proud) >= max(3, MIN_PROUD * inside.sum()):
        front = proud[proud >= np.quantile(proud, 0.75) - 3 * noise]
        stand_off = np.median(front)
    elif len(middle) >= 3:
        stand_off = np.median(middle)
    elif _surrounds(patch.offsets[around] / np.abs(patch.offsets).max(axis=0), inliers):
        stand_off = 0
        sigma = float(np.hypot(sigma, UNSEEN_STAND_OFF))
    else:
        return None
    if abs(stand_off) > min(STAND_OFF[1], distance / 2):
        return None
    return Plane(plane * distance / (distance - stand_off), sigma, float(inliers.mean()))


def _ransac(rays: Array, z: Array, weights: Array, own_ray: Array) -> tuple[Array, Array] | None:
    """The coefficients of the best plane that faces `own_ray`, and which pixels lie on it."""
    if len(z) < MIN_PIXELS:
        return None

    def misfit(coefficients: Array) -> Array:
        return np.abs(coefficients @ rays.T - 1 / z) * z * z / depth_noise(z)

    rng = np.random.default_rng(0)
    triples = np.r_[
        rng.choice(len(z), (HYPOTHESES, 3)),
        rng.choice(len(z), (HYPOTHESES, 3), p=weights / weights.sum()),
    ]
    planes = (np.linalg.pinv(rays[triples]) @ (1 / z[triples, None]))[..., 0]
    facing = planes @ own_ray > GRAZING * np.linalg.norm(planes, axis=1) * np.linalg.norm(own_ray)
    if not facing.any():
        return None
    planes = planes[facing]
    plane = planes[(np.clip(1 - (misfit(planes) / 3) ** 2, 0, 1) @ weights).argmax()]
    for _ in range(3):
        inliers = misfit(plane) < 3
        plane, _, rank, _ = np.linalg.lstsq(rays[inliers], 1 / z[inliers], rcond=None)
    sound = rank == 3 and inliers.sum() >= MIN_PIXELS and plane @ own_ray > 0
    return (plane, inliers) if sound else None


def _surrounds(offsets: Array, inliers: Array) -> bool:
    """`offsets` are shares of the patch's reach."""
    lopsided = np.linalg.norm(offsets[inliers].mean(axis=0))
    return bool(inliers.mean() >= UNANIMOUS and lopsided <= SURROUNDING)

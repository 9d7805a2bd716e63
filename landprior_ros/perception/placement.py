"""Landmarks of one frame, tied to their objects and placed in 3D."""

from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.extents import metric_sizes, surface_axes
from landprior_ros.perception.frame import Frame, Scan
from landprior_ros.perception.landmarks import NORMAL_ERROR, Landmarks
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.surfaces import on_surfaces
from landprior_ros.perception.table import NONE
from landprior_ros.perception.viewpoint import outer

END_ON = np.radians(10)  # a vehicle seen within this of its axis shows neither side
OVERFLOWING = 0.6  # of the image's height; a lower box is no close view
RANGE_ERROR = 0.06  # of a 3D box's distance, if it comes with no covariance
BOX_ERROR = 0.1  # metres, of where its side is
# Beyond these deviations a part is not placed: it may as well be on the next car, or another side.
MAX_ERROR = 2.0  # metres
MAX_YAW_ERROR = np.radians(20)
WITHIN = (0.4, 0.45)  # of the length and the height, from the middle; beyond, the ray has missed
# Metres from a landmark, outward, along the side and up, between which a scan hits its panel.
PANEL = np.array([[-0.35, -0.5, -0.3], [0.35, 0.5, 0.1]])
MIN_POINTS = 4


def landmarks_in(locator: Locator, image: Image, objects: Detections) -> Landmarks:
    """`box_index` is a row of `objects`, which a model of whole images does not look at."""
    card = locator.card
    if not card.within:
        return locator(image)
    end_on = card.on_side & (np.abs(np.cos(objects.alpha)) < np.sin(END_ON))
    found = locator(image, objects.xyxy, only=objects.is_a(*card.within) & ~end_on)
    if card.close_views:
        # No object is found around a door that fills the frame, or only a part of one.
        close = locator(image)
        answered = boxes.heights(objects.xyxy) < OVERFLOWING * len(image)
        answered[found.box_index] = True
        on_object = boxes.contain(objects.xyxy[answered & objects.is_a(*card.within)], close.xy)
        found = Landmarks.concatenate([found, close[~on_object.any(axis=0)]])
    return replace(found, track=np.r_[objects.track, NONE][found.box_index])


def placed(
    found: Landmarks,
    locator: Locator,
    objects: Detections,
    frame: Frame,
    depth: Array | None,
    scan: Scan | None,
) -> Landmarks:
    """By the depth image, or on the side of each one's object: with a scan, the more exact."""
    card = locator.card
    if not (camera := frame.camera):
        return found
    result = found
    if depth is not None:
        result = on_surfaces(found, depth, frame.size, camera)
        if not (card.on_wall or card.on_side):
            result = replace(result, normal=None, normal_variance=None)
    if card.on_side and (depth is None or scan):
        rows = np.flatnonzero(found.box_index != NONE)
        owners = objects[found.box_index[rows]]
        own = on_sides(found[rows], owners, camera)
        if scan:
            own = on_sides(found[rows], owners, camera, _scanned_sides(own, owners, scan.xyz))
        new, old = (t.covariance_xyz.trace(axis1=1, axis2=2) for t in (own, result[rows]))
        better = _is_credible(own, owners) & ~(old < new)
        result = result.updated(rows[better], own[better])
    sizes = metric_sizes(result.size_xy, result.xyz, result.normal, camera, frame.vertical)
    return replace(result, size_wh=sizes)


def object_covariance(objects: Detections) -> Array:
    """Of their middles, also if they come with none."""
    assumed = RANGE_ERROR**2 * outer(objects.centre_xyz) + BOX_ERROR**2 * np.eye(3)
    return np.where(np.isnan(objects.covariance_xyz), assumed, objects.covariance_xyz)


def is_sure(covariance: Array) -> Array:
    """Whether a part's place is known well enough to be reported."""
    return covariance.trace(axis1=-2, axis2=-1) < MAX_ERROR**2


def on_sides(
    found: Landmarks, owners: Detections, camera: Camera, half_widths: Array | float = np.nan
) -> Landmarks:
    """Where each point's ray meets the near side of its owner's box, or else comes closest.

    `half_widths`, where they are not NaN, say how far from the box's middle a scan has that side.
    """
    scanned = np.broadcast_to(np.isfinite(half_widths), len(found))
    axes = np.where(owners.has_cuboid[:, None, None], owners.axes, np.nan)
    half = owners.size_lwh / 2
    half[:, 1] = np.where(scanned, half_widths, half[:, 1])
    rays = camera.rays(found.xy)
    # In each body's own frame: forward, left, up.
    eye, ray = (np.einsum("ni,nij->nj", v, axes) for v in (-owners.centre_xyz, rays))
    side = np.where(eye[:, 1] < 0, -1, 1) * half[:, 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        z = (side - eye[:, 1]) / ray[:, 1]
        ends = (half[:, :1] * [-1, 1] - eye[:, :1]) / ray[:, :1]
        # A grazing ray may meet the side's plane far beyond the box, or behind the camera.
        z = np.clip(np.where(z > 0, z, np.inf), ends.min(axis=1), ends.max(axis=1))
        own = np.clip(eye + z[:, None] * ray, -half, half)
        sliding = np.minimum(
            BOX_ERROR * np.linalg.norm(ray, axis=1) / np.abs(ray[:, 1]), half[:, 0]
        )
    own[:, 1] = side
    xyz = owners.centre_xyz + np.einsum("nij,nj->ni", axes, own)

    along_ray = outer(xyz / np.linalg.norm(xyz, axis=1, keepdims=True))
    metres_per_pixel = xyz[:, 2] / camera.matrix[0, 0]
    covariance = np.where(scanned[:, None, None], 0, object_covariance(owners))
    covariance += sliding[:, None, None] ** 2 * along_ray
    covariance[:, :2, :2] += found.covariance * metres_per_pixel[:, None, None] ** 2
    return replace(
        found,
        xyz=xyz,
        covariance_xyz=covariance + BOX_ERROR**2 * np.eye(3),
        normal=np.sign(side)[:, None] * axes[..., 1],
        normal_variance=np.nan_to_num(owners.yaw_variance) + NORMAL_ERROR**2,
    )


def _scanned_sides(found: Landmarks, owners: Detections, points: Array) -> Array:
    """The owners' half widths, by the scan's points on the panel around each landmark; or NaN."""
    half_widths = np.full(len(found), np.nan)
    for row in np.flatnonzero(found.is_placed):
        near = points[np.abs(points[:, 2] - found.xyz[row, 2]) < 2 * PANEL.max()]
        axes = surface_axes(found.normal[[row]], owners.up[row])[0]
        with np.errstate(invalid="ignore"):
            local = (near - found.xyz[row]) @ axes
        outward = local[((PANEL[0] < local) & (local < PANEL[1])).all(axis=1), 0]
        if len(outward) >= MIN_POINTS:
            low, middle, high = np.quantile(outward, [0.25, 0.5, 0.75])
            if high - low < BOX_ERROR:
                half_widths[row] = owners.size_lwh[row, 1] / 2 + middle
    return half_widths


def _is_credible(found: Landmarks, owners: Detections) -> Array:
    """Whether each lies well within a side that surely faces the camera, at a sure place."""
    own = np.einsum("ni,nij->nj", found.xyz - owners.centre_xyz, owners.axes)
    within = (np.abs(own / owners.size_lwh)[:, ::2] < WITHIN).all(axis=1)
    facing = -(found.normal * found.xyz).sum(axis=1) / np.linalg.norm(found.xyz, axis=1)
    yaw_error = np.sqrt(np.nan_to_num(owners.yaw_variance))
    sure_side = (yaw_error < MAX_YAW_ERROR) & (facing > np.sin(yaw_error))
    return within & sure_side & is_sure(found.covariance_xyz)

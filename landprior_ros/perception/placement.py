"""Landmarks of one frame, tied to their objects and placed in 3D."""

from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.surfaces import on_surfaces
from landprior_ros.perception.viewpoint import outer

END_ON = np.radians(10)  # a vehicle seen within this of its axis shows neither side
RANGE_ERROR = 0.06  # of a 3D box's distance, if it comes with no covariance
BOX_ERROR = 0.1  # metres, of where its side is


def landmarks_in(locator: Locator, image: Image, objects: Detections) -> Landmarks:
    """`box_index` is a row of `objects`, which a model of whole images does not look at."""
    card = locator.card
    if not card.within:
        return locator(image)
    end_on = card.on_side & (np.abs(np.cos(objects.alpha)) < np.sin(END_ON))
    found = locator(image, objects.xyxy, only=objects.named(*card.within) & ~end_on)
    return replace(found, track=objects.track[found.box_index])


def placed(
    found: Landmarks,
    locator: Locator,
    objects: Detections,
    size: tuple[int, int],
    camera: Camera | None,
    depth: Array | None,
) -> Landmarks:
    """By the depth image if there is one, and otherwise on the side of each one's 3D box."""
    if camera and depth is not None:
        found = on_surfaces(found, depth, size, camera)
        return found if locator.card.on_wall else replace(found, normal=None)
    if camera and locator.card.on_side:
        return on_sides(found, objects[found.box_index], camera)
    return found


def on_sides(found: Landmarks, owners: Detections, camera: Camera) -> Landmarks:
    """Where each point's ray meets the near side of its owner's box, or else comes closest."""
    axes = np.where(owners.has_cuboid[:, None, None], owners.axes, np.nan)
    half = owners.size_lwh / 2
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

    distance = np.linalg.norm(xyz, axis=1)
    direction = xyz / distance[:, None]
    metres_per_pixel = xyz[:, 2] / camera.matrix[0, 0]
    along_ray = outer(direction)
    assumed = (RANGE_ERROR * distance[:, None, None]) ** 2 * along_ray
    covariance = np.where(np.isnan(owners.covariance_xyz), assumed, owners.covariance_xyz)
    covariance += sliding[:, None, None] ** 2 * along_ray
    covariance[:, :2, :2] += found.covariance * metres_per_pixel[:, None, None] ** 2
    return replace(found, xyz=xyz, covariance_xyz=covariance + BOX_ERROR**2 * np.eye(3))

"""A walk up to a switch on a wall, with noisy depth and poses. The fixed frame's z is up."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from landprior_ros.perception.camera import Camera
from landprior_ros.perception.surfaces import depth_noise

SIZE = (640, 480)
CAMERA = Camera(np.array([[525.0, 0, 319.5], [0, 525, 239.5], [0, 0, 1]]))

TARGET = np.array([4.0, 1.0, 1.2])
NORMAL = np.array([-1.0, 0, 0])
PLATE = 0.115  # metres high
DRAWN = 200  # pixels high
WALL = (135, 148, 158)
OPTICAL_TO_LINK = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


class View(NamedTuple):
    image: np.ndarray
    depth: np.ndarray
    pose: np.ndarray  # as odometry has it


def pose_at(offset, yaw=0.0):
    """Of a level camera at this offset from the target, which faces the wall at a yaw of 0."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", yaw).as_matrix() @ OPTICAL_TO_LINK
    pose[:3, 3] = TARGET + offset
    return pose


def approach(start=(-3.0, 0.7, -0.2), end=(-0.3, -0.03, -0.04), steps=45):
    """It slows down as it comes near."""
    left = np.linspace(1, 0, steps)[:, None] ** 1.5
    return [pose_at(offset) for offset in end + left * np.subtract(start, end)]


def turn_away(pose, steps=15):
    return [pose_at(pose[:3, 3] - TARGET, yaw) for yaw in np.linspace(0.15, 2.2, steps)]


def jittered(pose, rng, metres=0.003, degrees=0.3):
    noisy = pose.copy()
    turn = Rotation.from_rotvec(rng.normal(0, np.radians(degrees), 3))
    noisy[:3, :3] = turn.as_matrix() @ pose[:3, :3]
    noisy[:3, 3] += rng.normal(0, metres, 3)
    return noisy


@cache
def plate():
    """A rocker switch, as factors of the wall's colour. It is drawn in shares of its height."""
    y, x = (np.mgrid[-DRAWN:DRAWN, -DRAWN:DRAWN] + 0.5) / DRAWN
    tint = np.ones((*x.shape, 3), np.float32)
    tint[(abs(x) < 0.33) & (abs(y) < 0.52)] = 0.7
    tint[(abs(x) < 0.31) & (abs(y) < 0.5)] = 1.4
    tint[(abs(x) < 0.16) & (abs(y) < 0.31)] = 1
    tint[(abs(x) < 0.14) & (abs(y) < 0.285)] = 1.35
    return cv2.GaussianBlur(tint, (0, 0), DRAWN / 50)


def view(pose, rng, with_switch=True):
    x, y = np.meshgrid(*(np.arange(side) + 0.5 for side in SIZE))
    rays = CAMERA.rays(np.c_[x.ravel(), y.ravel()]) @ pose[:3, :3].T
    with np.errstate(divide="ignore"):
        z = ((TARGET - pose[:3, 3]) @ NORMAL / (rays @ NORMAL)).reshape(x.shape)
    on_wall = (z > 0) & (z < 10)
    z = np.where(on_wall, z, 10)
    offsets = pose[:3, 3] - TARGET + z[..., None] * rays.reshape(*z.shape, 3)

    image = (1 - 0.05 * offsets[..., 2:].clip(-2, 2)) * WALL
    image[(offsets[..., 1] > 0.25) & (offsets[..., 1] < 1.1)] = (60, 80, 120)  # a door
    if with_switch:
        # Shrunk to about its size in the image first, so that it does not alias.
        scale = min(1, CAMERA.matrix[0, 0] * PLATE / np.linalg.norm(pose[:3, 3] - TARGET) / DRAWN)
        whole = np.array(plate().shape[1::-1])
        small = (1.5 * scale * whole).round().astype(int)
        tint = cv2.resize(plate(), small.tolist(), interpolation=cv2.INTER_AREA)
        where = (0.5 - offsets[..., 1:] * DRAWN / PLATE / whole) * small - 0.5
        where = where.astype(np.float32)
        image *= cv2.remap(tint, where, None, cv2.INTER_LINEAR, borderValue=(1, 1, 1))
    image[~on_wall] = (90, 95, 100)
    image += rng.normal(0, 1.5, image.shape)

    # Each pixel's noise, a bias of the whole frame, and holes.
    depth = z + depth_noise(z) * (rng.normal(0, 1, z.shape) + 0.5)
    depth[rng.random(z.shape) < 0.05] = np.nan
    return View(image.clip(0, 255).astype(np.uint8), depth.astype(np.float32), jittered(pose, rng))

"""More landmarks than were labelled: real and rendered ones, and decoys, put on smooth walls."""

import cv2
import numpy as np

from landprior_ros.datasets.samples import Keypoints
from landprior_ros.perception import boxes, warps
from landprior_ros.perception.arrays import Array
from landprior_ros.scene import plates
from landprior_ros.training.landmarks.views import View, Views
from landprior_ros.training.photometric import log_uniform

HEIGHTS, CLOSE_HEIGHTS, CLOSE_SHARE = (10, 36), (36, 110), 0.1  # pixels
PLACES_TRIED = 40
SMOOTH = 3.0  # grey levels: the mean fine detail of a wall
DARKEST = 25


def with_pasted(view: View, views: Views, rng: np.random.Generator) -> View:
    recipe = views.recipe
    grey = cv2.cvtColor(view.image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    grey = cv2.blur(grey, (3, 3))
    detail = np.abs(grey - cv2.blur(grey, (9, 9))) + 4 * SMOOTH * ((grey < DARKEST) | (grey > 250))
    walls = cv2.integral(detail**2)
    real = rng.poisson(recipe.pasted) if views.landmarks else 0
    jobs = ["real"] * real + ["switch", "decoy"] * rng.poisson(recipe.plates)
    for job in rng.permutation(jobs):
        height = log_uniform(*(CLOSE_HEIGHTS if rng.random() < CLOSE_SHARE else HEIGHTS), rng)
        if job == "real":
            name, (tint, height) = _real(views, rng)
        else:
            name = recipe.categories[0] if job == "switch" else ""
            tint = (plates.switch if name else plates.decoy)(height, rng)
        corner = _smooth_place(view, walls, np.array(tint.shape[1::-1]), rng)
        if corner is None:
            continue
        (left, top), (right, bottom) = corner, corner + tint.shape[1::-1]
        region = view.image[top:bottom, left:right]
        region[:] = np.clip(region * tint, 0, 255)
        middle = corner + np.divide(tint.shape[1::-1], 2)
        if name:
            point = Keypoints([name], middle, unit=[height])
            view = view._replace(points=Keypoints.concatenate([view.points, point]))
    return view


def _real(views: Views, rng: np.random.Generator) -> tuple[str, tuple[Array, float]]:
    """A labelled landmark's name, what it multiplies its wall's colour by, and its unit."""
    index, row = views.landmarks[rng.integers(len(views.landmarks))]
    point, (image, shrinking) = views.points[index][row], views.load(index)
    owner = views.samples[index].labels.xyxy[point.box_index[point.box_index >= 0]]
    extent = boxes.sizes(owner[0]) if len(owner) else np.repeat(point.unit, 2)
    scale = log_uniform(0.7, 1.6, rng) * np.exp(rng.normal(0, (0.15, 0.03))) * shrinking
    size = np.maximum(extent * scale * 1.3 + 6, 8).astype(int)
    scale[0] *= rng.choice([-1, 1])
    affine = warps.scaling(scale / shrinking, size / 2 - scale * point.xy[0])
    patch = warps.warped(image, affine, tuple(size.tolist())).astype(np.float32) + 8
    rim = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])
    x, y = (
        np.clip(np.minimum(np.arange(n), np.arange(n)[::-1]) / (1 + 0.08 * n), 0, 1) for n in size
    )
    strength = np.outer(y, x)[..., None] * rng.uniform(0.7, 1.2)
    tint = np.clip(patch / np.median(rim, axis=0), 0.1, 3) ** strength
    return point.category[0], (tint, float(point.unit[0] * scale[1]))


def _smooth_place(view: View, walls: Array, size: Array, rng: np.random.Generator) -> Array | None:
    """The corner of a free piece of wall, if there is one."""
    room = view.image.shape[1::-1] - size
    if room.min() <= 0:
        return None
    corners = rng.integers(0, room, (PLACES_TRIED, 2))
    left, top, right, bottom = (places := np.c_[corners, corners + size]).T
    detail = walls[bottom, right] - walls[top, right] - walls[bottom, left] + walls[top, left]
    reach = view.points.unit[:, None]
    taken = np.r_[np.c_[view.points.xy - reach, view.points.xy + reach], view.unsure]
    free = (detail < SMOOTH**2 * size.prod()) & ~boxes.intersections(places, taken).any(axis=1)
    free &= top < view.floor
    return corners[free.argmax()] if free.any() else None

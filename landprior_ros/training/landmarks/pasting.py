"""More landmarks than were labelled: real and rendered ones, and decoys, put on smooth walls."""

import cv2
import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes, warps
from landprior_ros.samples import Keypoints
from landprior_ros.synthetic import plates
from landprior_ros.training.landmarks.views import (
    ANY_SIZE_HEIGHTS,
    ANY_SIZE_SHARES,
    View,
    Views,
    any_height,
)
from landprior_ros.training.photometric import log_uniform

# Pixels.
HEIGHTS = (10, 36)
MAX_ENLARGED = 2.5
PLACES_TRIED = 60
MARGIN = 0.2  # of a tint, on each side, is bare wall
CROWDED_SHARE = 0.5
PAIR_SHARE = 0.18
SMOOTH = 2.0  # grey levels: the mean fine detail of a wall
TILED = 5  # times as much, of a tiled one
TILED_SHARE = 0.2
DARK_SHARE = 0.2
DARKEST = 25


def with_pasted(view: View, views: Views, rng: np.random.Generator) -> View:
    recipe = views.recipe
    grey = cv2.blur(cv2.cvtColor(view.image, cv2.COLOR_BGR2GRAY).astype(np.float32), (3, 3))
    unlit = (grey < DARKEST) | (grey > 250)
    detail = cv2.integral((np.abs(grey - cv2.blur(grey, (5, 5))) + 4 * SMOOTH * unlit) ** 2)
    taken = view.unsure
    real = rng.poisson(recipe.pasted) if views.landmarks else 0
    for job in rng.permutation(["real"] * real + ["switch", "decoy"] * rng.poisson(recipe.plates)):
        rows = len(view.image)
        any_size = recipe.pyramid and rng.random() < np.interp(
            rows, ANY_SIZE_HEIGHTS, ANY_SIZE_SHARES
        )
        height = 0.65 * any_height(rows, rng) + 4 if any_size else log_uniform(*HEIGHTS, rng)
        if job == "real":
            name, (tint, extent) = _real(views, height, rng)
        else:
            name = recipe.categories[0] if job == "switch" else ""
            tint, extent = (plates.switch if name else plates.decoy)(height, rng)
        size = np.array(tint.shape[1::-1])
        limit = SMOOTH * (TILED if rng.random() < TILED_SHARE else 1)
        if (place := _smooth_place(view, detail, taken, size, limit, rng)) is None:
            continue
        corner: Array = place
        for _ in range(1 + (rng.random() < PAIR_SHARE)):
            if (corner + size > view.image.shape[1::-1]).any():
                break
            region = view.image[corner[1] :, corner[0] :][: size[1], : size[0]]
            wall = region.astype(np.float32)
            if limit > SMOOTH:  # the tiles do not show through it
                colour = np.quantile(region, 0.7, axis=(0, 1))
                wall += _rectangle(size, 0.92 * extent) * (colour - wall)
            region[:] = np.clip(wall * tint, 0, 255)
            if name:
                point = Keypoints([name], corner + size / 2, unit=extent[1:], size_xy=extent)
                view = view._replace(points=Keypoints.concatenate([view.points, point]))
            else:
                taken = np.r_[taken, [np.r_[corner, corner + size]]]
            corner = corner + (extent * np.eye(2)[rng.integers(2)] * rng.uniform(1.05, 1.5)).astype(
                int
            )
    return view


def _real(views: Views, height: float, rng: np.random.Generator) -> tuple[str, plates.Plate]:
    """A labelled landmark, and its name."""
    index, point = views.landmarks.any(rng)
    image, shrinking = views.load(index)
    owner = views.samples[index].labels.xyxy[point.box_index[point.box_index >= 0]]
    extent = boxes.sizes(owner[0]) if len(owner) else np.repeat(point.unit, 2)
    scale = min(height / point.unit[0], MAX_ENLARGED) * np.exp(rng.normal(0, (0.15, 0.03)))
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
    extent = extent * np.abs(scale)
    if views.recipe.plates and rng.random() < DARK_SHARE:  # a dark plate, around the same key
        key = _rectangle(size, extent * rng.uniform((0.15, 0.25), (0.6, 0.65)))
        tint *= 1 - (_rectangle(size, 0.95 * extent) - key) * rng.uniform(0.4, 0.85)
    return point.category[0], plates.Plate(tint, extent)


def _rectangle(size: Array, extent: Array) -> Array:
    """H×W×1: a soft mask of that extent, in the middle."""
    x, y = (
        np.clip((side / 2 - np.abs(np.arange(n) + 0.5 - n / 2)) / (1.5 + 0.04 * side) + 0.5, 0, 1)
        for n, side in zip(size, extent, strict=True)
    )
    return np.outer(y, x)[..., None]


def _smooth_place(
    view: View, detail: Array, taken: Array, size: Array, limit: float, rng: np.random.Generator
) -> Array | None:
    """The corner of a free piece of wall, if there is one: often the one with most around it."""

    def roughness(places: Array) -> Array:
        left, top, right, bottom = places.T
        total = (
            detail[bottom, right] - detail[top, right] - detail[bottom, left] + detail[top, left]
        )
        return np.sqrt(np.maximum(total, 0) / boxes.areas(places))

    room = view.image.shape[1::-1] - size
    if room.min() <= 0:
        return None
    corners = rng.integers(0, room, (PLACES_TRIED, 2))
    margin = (MARGIN * size).astype(int)
    covered = np.c_[corners + margin, corners + size - margin]
    reach = 0.7 * np.fmax(view.points.unit[:, None], view.points.size_xy)
    taken = np.r_[np.c_[view.points.xy - reach, view.points.xy + reach], taken]
    free = (roughness(covered) < limit) & ~boxes.intersections(covered, taken).any(axis=1)
    free &= corners[:, 1] < view.floor
    appeal = 1 + roughness(np.c_[corners, corners + size]) * (rng.random() < CROWDED_SHARE)
    return corners[(appeal * free).argmax()] if free.any() else None

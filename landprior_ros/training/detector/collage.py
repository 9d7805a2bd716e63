"""Training images that are dense with objects: a backdrop with windows pasted on it.

A CPU spends as long on empty road as on a car, so whole frames would waste most of the time.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes
from landprior_ros.perception.image_plane import moved
from landprior_ros.samples import DONT_CARE, Labels
from landprior_ros.training.detector.occluders import occluded
from landprior_ros.training.detector.windows import Source, Window
from landprior_ros.training.photometric import degraded
from landprior_ros.training.recipe import DetectorRecipe

EMPTY_SHARE = 0.2  # of windows are cut anywhere, so that their seams say nothing about objects
PLACES_TRIED = 12
MAX_HIDDEN = 0.15  # an object that a seam hides more of no longer counts
MIN_IN_CANVAS = 0.3  # the canvas's edge truncates objects as an image's does, down to this share


def collage(
    sources: Sequence[Source], shares: Array, recipe: DetectorRecipe, rng: np.random.Generator
) -> Window:
    def window(fill: bool) -> Window:
        source = sources[rng.choice(len(sources), p=shares)]
        if rng.random() < EMPTY_SHARE:
            return source.anywhere(size if fill else size * rng.uniform(0.12, (0.3, 0.6)), rng)
        return source.around_object(size, fill, rng)

    size = np.array(recipe.canvas)
    canvas = Window(np.zeros((size[1], size[0], 3), np.uint8), Labels.empty())
    for index in range(1 + recipe.patches):
        canvas = _paste(canvas, window(fill=index == 0), recipe, rng)
    for _ in range(rng.integers(recipe.occluders + 1)):
        canvas = occluded(canvas, sources[0], recipe.categories, rng)
    return Window(degraded(canvas.image, rng), canvas.labels)


def _paste(
    canvas: Window, window: Window, recipe: DetectorRecipe, rng: np.random.Generator
) -> Window:
    """Put the window where it hides the least, or leave it out if it would spoil an object."""
    limit, size = np.array(recipe.canvas), np.array(window.image.shape[1::-1])
    corners = np.clip(
        rng.integers(-size // 4, limit - size * 3 // 4 + 1, (PLACES_TRIED, 2)), 0, limit - size
    )
    places = np.c_[corners, corners + size]
    hidden = boxes.coverage(canvas.labels.xyxy, places)
    damage = np.minimum(hidden[canvas.labels.named(*recipe.learned)] / MAX_HIDDEN, 1).sum(axis=0)
    best = damage.argmin()
    if damage[best] >= 1:
        return canvas
    left, top, right, bottom = places[best]
    canvas.image[top:bottom, left:right] = window.image

    below = _uncounted(canvas.labels, hidden[:, best] > MAX_HIDDEN)[hidden[:, best] < 0.95]
    whole = moved(window.labels, (1, 1), (left, top))
    above = replace(whole, xyxy=boxes.clipped(whole.xyxy, *limit))
    shown = boxes.coverage(above.xyxy, places[best, None])[:, 0]
    lost = (shown < 1 - MAX_HIDDEN) | (
        boxes.areas(above.xyxy) < MIN_IN_CANVAS * boxes.areas(whole.xyxy)
    )
    in_window = np.clip(above.xyxy, [left, top] * 2, [right, bottom] * 2)
    above = replace(above, xyxy=np.where(lost[:, None], in_window, above.xyxy))
    return Window(canvas.image, Labels.concatenate([below, _uncounted(above, lost)[shown > 0]]))


def _uncounted(labels: Labels, rows: Array) -> Labels:
    return replace(labels, category=np.where(rows, DONT_CARE, labels.category))

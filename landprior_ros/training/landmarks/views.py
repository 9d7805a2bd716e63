"""Training views of labelled images: crops of objects, or windows on whole images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes, warps
from landprior_ros.perception.images import shrunk
from landprior_ros.perception.names import canonical
from landprior_ros.samples import DONT_CARE, Keypoints, Sample
from landprior_ros.training.detector.windows import draw
from landprior_ros.training.photometric import CACHED_IMAGES, log_uniform
from landprior_ros.training.recipe import LandmarkRecipe

LOOSENESS = 0.028  # of a box's size: the deviation of each of its sides
TILT = np.radians(2)
ASKEW = np.radians(15)  # as a hand or an arm holds a camera
ASKEW_SHARE = 0.08
EMPTY_WEIGHT = 2.0  # objects that show no landmark are rare, and come up more often
ZOOM = (0.7, 1.5)
CLOSE_ZOOM = (1.5, 5.0)
CLOSE_SHARE = 0.06
# From afar, doors and pictures are hard negatives.
FAR_ZOOM = (0.4, 0.7)
FAR_SHARE = 0.2
# On a pyramid: a view with room for it often shows a landmark at any size, or is as close to none.
ANY_SIZE_SHARES = (0.25, 0.8)  # in a view of the first height or less, and of the second
ANY_SIZE_HEIGHTS = (160, 384)
MIN_UNIT = 10  # pixels
MIN_SIZE = 5  # of a box's longer side
MAX_ZOOM = 16
AIMED_SHARE = 0.4  # of windows hold a labelled landmark; the rest are cut anywhere
WALL_SHARE = 0.65  # of an image, from the top
MAX_SOURCE_PIXELS = 2_000_000  # of an image that objects are cropped from
OPPOSITES = {"left": "right", "right": "left"}


class View(NamedTuple):
    image: Image
    points: Keypoints  # named as the recipe names them, with `unit` in the view's pixels
    unsure: Array  # boxes in which nothing counts
    floor: float = np.inf  # the row below which there is little wall


class Views:
    def __init__(
        self, samples: Sequence[Sample], recipe: LandmarkRecipe, weights: Sequence[float] = ()
    ) -> None:
        """`weights` say how often each sample is drawn."""
        self.samples = samples
        self.recipe = recipe
        self.points = [s.landmarks(recipe.categories, recipe.unit) for s in samples]
        opposites = [opposite(name) for name in recipe.categories]
        self._opposite_points = [s.landmarks(opposites, recipe.unit) for s in samples]
        self.landmarks = [(i, row) for i, own in enumerate(self.points) for row in range(len(own))]
        by_image = np.array(weights if len(weights) else np.ones(len(samples)), float)
        self._images = np.cumsum(by_image)
        self._landmarks = np.cumsum(
            [by_image[i] / len(self.points[i]) ** 0.5 for i, _ in self.landmarks]
        )
        self.objects = [
            (index, row)
            for index, s in enumerate(samples)
            for row in np.flatnonzero(s.labels.named(*recipe.within))
            if boxes.sizes(s.labels.xyxy[row]).min() >= recipe.min_height
        ]
        # The paper's methods always answer, so an empty view teaches them nothing.
        self.may_be_empty = recipe.answer == "map"
        shown = np.array([row in self.points[i].box_index for i, row in self.objects], bool)
        self.weights = np.where(shown, 1, EMPTY_WEIGHT * self.may_be_empty + 1e-9)
        self.weights *= by_image[[index for index, _ in self.objects]]

    def crop(self, rng: np.random.Generator) -> View:
        """An object in a box that is as loose as a detector's."""
        index, row = self.objects[
            rng.choice(len(self.objects), p=self.weights / self.weights.sum())
        ]
        box = self.samples[index].labels.xyxy[row]
        size = self.recipe.view
        looseness = LOOSENESS * rng.uniform(0.3, 1.5)
        box = box + np.tile(boxes.sizes(box), 2) * rng.normal(0, looseness, 4)
        distant = rng.random() < self.recipe.distant_share
        if distant and rng.random() < 0.2:  # the image's edge cuts it off
            side = 2 * rng.integers(2)
            box[side] += rng.uniform(0, 0.5) * (box[2 - side] - box[side])
        view = self._through(index, warps.filling(box, size), size, rng, owner=row)
        if distant:
            height = log_uniform(min(self.recipe.min_height, size[1]), size[1], rng)
            small = np.maximum(boxes.sizes(box) * height / boxes.heights(box), 2).astype(int)
            coarse = cv2.resize(view.image, small.tolist(), interpolation=cv2.INTER_AREA)
            view = view._replace(image=cv2.resize(coarse, size))
        return view

    def any_landmark(self, rng: np.random.Generator) -> tuple[int, int]:
        """A sample, and a row of its points."""
        return self.landmarks[draw(self._landmarks, rng)]

    def window(self, canvas: warps.Size, rng: np.random.Generator) -> View:
        size = np.array(canvas)
        aimed = rng.random() < AIMED_SHARE
        aimed = bool(self.landmarks) and (aimed or not self.may_be_empty)
        index, row = self.any_landmark(rng) if aimed else (draw(self._images, rng), 0)
        image, shrinking = self.load(index)
        zoom = log_uniform(*(CLOSE_ZOOM if rng.random() < CLOSE_SHARE else ZOOM), rng)
        zoom = log_uniform(*FAR_ZOOM, rng) if not aimed and rng.random() < FAR_SHARE else zoom
        if self.recipe.pyramid and rng.random() < np.interp(
            size[1], ANY_SIZE_HEIGHTS, ANY_SIZE_SHARES
        ):
            if aimed:
                unit = self.points[index].unit[row] * shrinking[1]
                zoom = min(any_height(size[1], rng) / unit, MAX_ZOOM)
            else:
                zoom = log_uniform(1, MAX_ZOOM * size[1] / ANY_SIZE_HEIGHTS[1] / 2, rng)
        scale = zoom * shrinking * np.exp(rng.normal(0, (0.1, 0.03)))
        whole = image.shape[1::-1] / shrinking
        half = size / scale / 2
        focus = rng.uniform(0, whole)
        if aimed:
            focus = self.points[index].xy[row] + rng.uniform(-0.85, 0.85, 2) * half
        focus = np.clip(focus, np.minimum(half, whole / 2), np.maximum(whole - half, whole / 2))
        view = self._through(index, warps.scaling(scale, size / 2 - scale * focus), canvas, rng)
        return view._replace(floor=size[1] / 2 + scale[1] * (WALL_SHARE * whole[1] - focus[1]))

    def load(self, index: int) -> tuple[Image, Array]:
        """An image, and by how much it was shrunk along x and y."""
        limit = MAX_SOURCE_PIXELS if self.recipe.within else self.recipe.max_pixels
        return _load(self.samples[index], limit)

    def _through(
        self,
        index: int,
        affine: Array,
        size: warps.Size,
        rng: np.random.Generator,
        owner: int | None = None,
    ) -> View:
        """The view through an affine, tilted a little and perhaps mirrored."""
        sample = self.samples[index]
        names = self.recipe.categories
        middle = np.divide(size, 2)
        mirror = rng.random() < 0.5
        tilt = ASKEW if self.recipe.pyramid and rng.random() < ASKEW_SHARE else TILT
        turn = cv2.getRotationMatrix2D(middle.tolist(), np.degrees(rng.normal(0, tilt)), 1)
        affine = warps.then(affine, turn)
        if mirror:
            affine = warps.then(affine, warps.scaling((-1, 1), (size[0], 0)))
        own = {canonical(opposite(name) if mirror else name): name for name in names}
        points = (self._opposite_points if mirror else self.points)[index].mapped(affine)
        points = replace(
            points,
            category=[own[canonical(name)] for name in points.category],
            unit=points.unit * abs(affine[1, 1]),
        )
        inside = boxes.contain(np.array([[0, 0, *size]]), points.xy)[0]
        regions = sample.labels.xyxy[sample.labels.named(DONT_CARE)]
        regions = Keypoints(
            [""] * len(regions), boxes.centres(regions), size_xy=boxes.sizes(regions)
        )
        # What shows of a landmark whose middle is out of view is no background, nor is a speck.
        inside &= ~(points.size_xy.max(axis=1) < MIN_SIZE)
        regions = Keypoints.concatenate([regions.mapped(affine), points[~inside]])
        unsure = np.c_[regions.xy - regions.size_xy / 2, regions.xy + regions.size_xy / 2]
        unsure = unsure[boxes.intersections(unsure, np.array([[0, 0, *size]]))[:, 0] > 0]
        image, shrinking = self.load(index)
        image = warps.warped(image, warps.then(warps.scaling(1 / shrinking, (0, 0)), affine), size)
        return View(image, points[inside & (owner is None or points.box_index == owner)], unsure)


def any_height(view: int, rng: np.random.Generator) -> float:
    """Pixels, of a landmark in a view so high. The high views are kept for the large ones."""
    return log_uniform(max(MIN_UNIT, (view - ANY_SIZE_HEIGHTS[0]) / 3), 0.9 * view, rng)


def opposite(name: str) -> str:
    """What a mirror makes of a name: a left wrist is then a right one."""
    return " ".join(OPPOSITES.get(word, word) for word in canonical(name).split())


@lru_cache(CACHED_IMAGES)
def _load(sample: Sample, max_pixels: int) -> tuple[Image, Array]:
    whole = sample.image()
    image = shrunk(whole, max_pixels)
    return image, np.divide(image.shape[1::-1], whole.shape[1::-1])

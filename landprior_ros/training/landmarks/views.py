"""Training views of labelled images: crops of objects, or windows on whole images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.model.card import Zoom
from landprior_ros.perception import boxes, warps
from landprior_ros.perception.images import shrunk
from landprior_ros.perception.names import canonical, opposite
from landprior_ros.perception.table import NONE
from landprior_ros.samples import DONT_CARE, Keypoints, Sample
from landprior_ros.training.detector.windows import draw
from landprior_ros.training.photometric import CACHED_IMAGES, log_uniform
from landprior_ros.training.recipe import LandmarkRecipe

LOOSENESS = 0.028  # of a box's size: the deviation of each of its sides
TILT = np.radians(2)
ASKEW = np.radians(15)  # as a hand or an arm holds a camera
ASKEW_SHARE = 0.08
EMPTY_WEIGHT = 2.0  # objects that show no landmark are rare, and come up more often
PART_HEIGHTS = (0.4, 1.4)  # of a close view, in its object's
FRAME_ASPECTS = (0.75, 1.9)
AIMED_PART_SHARE = 0.85
GUESS_ERROR = 0.045  # of a zoomed window's height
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
AIMED_SHARE = 0.4  # of windows hold a labelled landmark
DECOY_SHARE = 0.3  # of the rest hold a decoy, if any is labelled
WALL_SHARE = 0.65  # of an image, from the top
MAX_SOURCE_PIXELS = 2_000_000  # of an image that objects are cropped from

Shares = Sequence[tuple[int, float]]  # of each data set in turn: its samples, and its share


class View(NamedTuple):
    image: Image
    points: Keypoints  # named as the recipe names them, with `unit` in the view's pixels
    unsure: Array  # boxes in which nothing counts
    floor: float = np.inf  # the row below which there is little wall


class Aims:
    """Points to cut windows around. A crowded image comes up more, but not by their number."""

    def __init__(self, points: Sequence[Keypoints], shares: Shares) -> None:
        self._points = points
        self._images = np.cumsum(_weights(np.sqrt([len(own) for own in points]), shares))

    def __bool__(self) -> bool:
        return bool(self._images[-1:].any())

    def any(self, rng: np.random.Generator) -> tuple[int, Keypoints]:
        """A sample, and one of its points."""
        index = draw(self._images, rng)
        return index, self._points[index][rng.integers(len(self._points[index]))]


class Views:
    def __init__(
        self, samples: Sequence[Sample], recipe: LandmarkRecipe, shares: Shares = ()
    ) -> None:
        self.samples = samples
        self.recipe = recipe
        self.points = [s.landmarks(recipe.categories, recipe.unit) for s in samples]
        opposites = [opposite(name) for name in recipe.categories]
        self._opposite_points = [s.landmarks(opposites, recipe.unit) for s in samples]
        shares = shares or [(len(samples), 1)]
        by_image = _weights(np.ones(len(samples)), shares)
        self._images = np.cumsum(by_image)
        self.landmarks = Aims(self.points, shares)
        self._decoys = Aims([s.landmarks(recipe.decoys, recipe.unit) for s in samples], shares)
        self.objects = [
            (index, row)
            for index, s in enumerate(samples)
            for row in np.flatnonzero(s.labels.named(*recipe.within))
            if boxes.sizes(s.labels.xyxy[row]).min() >= recipe.min_height
        ]
        if recipe.close_share:
            bare = [not s.labels.named(*recipe.within).any() for s in samples]
            self.objects += [(index, NONE) for index in np.flatnonzero(bare)]
        # The paper's methods always answer, so an empty view teaches them nothing.
        self.may_be_empty = recipe.answer == "map"
        shown = np.array([row in self.points[i].box_index for i, row in self.objects], bool)
        by_object = np.where(shown, 1, EMPTY_WEIGHT * self.may_be_empty + 1e-9)
        self._objects = np.cumsum(by_object * by_image[[index for index, _ in self.objects]])

    def crop(self, rng: np.random.Generator) -> View:
        """An object in a box that is as loose as a detector's, or a close view."""
        index, row = self.objects[draw(self._objects, rng)]
        size = self.recipe.view
        if row == NONE or rng.random() < self.recipe.close_share:
            return self._close(index, row, rng)
        box = self.samples[index].labels.xyxy[row]
        looseness = LOOSENESS * rng.uniform(0.3, 1.5)
        box = boxes.jittered(box[None], looseness, rng)[0]
        distant = rng.random() < self.recipe.distant_share
        if distant and rng.random() < 0.2:  # the image's edge cuts it off
            side = 2 * rng.integers(2)
            box[side] += rng.uniform(0, 0.5) * (box[2 - side] - box[side])
        view = self._through(index, warps.filling(box, size), size, rng, owner=row)
        if distant:
            height = log_uniform(min(self.recipe.min_height, size[1]), size[1], rng)
            view = _coarse(view, boxes.sizes(box) * height / boxes.heights(box))
        return view

    def zoomed(self, zoom: Zoom, rng: np.random.Generator) -> View:
        """Around a landmark, as far off as a first guess."""
        index, point = self.landmarks.any(rng)
        height = zoom.height * point.unit[0] * np.exp(rng.normal(0, 0.15))
        error = np.clip(GUESS_ERROR * rng.standard_t(2, 2), -zoom.reach, zoom.reach)
        scale = zoom.canvas[1] / height * np.exp(rng.normal(0, (0.08, 0)))
        shift = np.divide(zoom.canvas, 2) - scale * (point.xy[0] + height * error)
        affine = warps.scaling(scale, shift)
        view = self._through(index, affine, zoom.canvas, rng, owner=point.box_index[0])
        if rng.random() < self.recipe.distant_share:
            rows = zoom.height * log_uniform(
                self.recipe.min_height, 3 * self.recipe.min_height, rng
            )
            view = _coarse(view, np.multiply(zoom.canvas, min(rows / zoom.canvas[1], 1)))
        return view

    def _close(self, index: int, row: int, rng: np.random.Generator) -> View:
        """A frame that the object overflows, or one with no object."""
        image, shrinking = self.load(index)
        whole = image.shape[1::-1] / shrinking
        box = np.r_[0, 0, whole] if row == NONE else self.samples[index].labels.xyxy[row]
        extent = boxes.heights(box) * log_uniform(*PART_HEIGHTS, rng)
        extent = np.minimum(extent * np.array([log_uniform(*FRAME_ASPECTS, rng), 1]), whole)
        focus = rng.uniform(box[:2], box[2:])
        own = self.points[index].xy[self.points[index].box_index == row]
        if len(own) and rng.random() < AIMED_PART_SHARE:
            focus = rng.choice(own) + extent * rng.triangular(-0.5, 0, 0.5, 2)
        corner = np.clip(focus - extent / 2, 0, whole - extent)
        affine = warps.filling(np.r_[corner, corner + extent], self.recipe.view)
        return self._through(index, affine, self.recipe.view, rng, owner=row)

    def window(self, canvas: warps.Size, rng: np.random.Generator) -> View:
        size = np.array(canvas)
        on_landmark = rng.random() < AIMED_SHARE or not self.may_be_empty
        aims = self.landmarks if on_landmark else self._decoys
        aimed = bool(aims) and (on_landmark or rng.random() < DECOY_SHARE)
        on_decoy = aimed and not on_landmark
        index, point = aims.any(rng) if aimed else (draw(self._images, rng), Keypoints([""]))
        image, shrinking = self.load(index)
        zoom = log_uniform(*(CLOSE_ZOOM if rng.random() < CLOSE_SHARE else ZOOM), rng)
        zoom = log_uniform(*FAR_ZOOM, rng) if not aimed and rng.random() < FAR_SHARE else zoom
        any_size = rng.random() < np.interp(size[1], ANY_SIZE_HEIGHTS, ANY_SIZE_SHARES)
        # A decoy that is magnified is only a blur, like any landmark.
        if self.recipe.pyramid and any_size and not on_decoy:
            if aimed:
                unit = point.unit[0] * shrinking[1]
                zoom = min(any_height(size[1], rng) / unit, MAX_ZOOM)
            else:
                zoom = log_uniform(1, MAX_ZOOM * size[1] / ANY_SIZE_HEIGHTS[1] / 2, rng)
        if on_decoy:  # it fits
            zoom = min(zoom, size[1] / np.fmax(point.size_xy[0, 1] * shrinking[1], 1))
        scale = zoom * shrinking * np.exp(rng.normal(0, (0.1, 0.03)))
        whole = image.shape[1::-1] / shrinking
        half = size / scale / 2
        focus = rng.uniform(0, whole)
        if aimed:
            focus = point.xy[0] + rng.uniform(-0.85, 0.85, 2) * half
        focus = np.clip(focus, np.minimum(half, whole / 2), np.maximum(whole - half, whole / 2))
        view = self._through(index, warps.scaling(scale, size / 2 - scale * focus), canvas, rng)
        return view._replace(floor=size[1] / 2 + scale[1] * (WALL_SHARE * whole[1] - focus[1]))

    def load(self, index: int) -> tuple[Image, Array]:
        """An image, and by how much it was shrunk along x and y."""
        has_object = self.samples[index].labels.named(*self.recipe.within).any()
        limit = MAX_SOURCE_PIXELS if has_object else self.recipe.max_pixels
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
        by_hand = self.recipe.pyramid and not self.recipe.within
        tilt = ASKEW if by_hand and rng.random() < ASKEW_SHARE else TILT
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


def _coarse(view: View, size: Array) -> View:
    """With no more detail than an image of this size."""
    pixels = np.maximum(size, 2).astype(int).tolist()
    small = cv2.resize(view.image, pixels, interpolation=cv2.INTER_AREA)
    return view._replace(image=cv2.resize(small, view.image.shape[1::-1]))


def _weights(own: Array, shares: Shares) -> Array:
    """The samples' `own` weights, scaled so that each set's add up to its share."""
    parts = np.split(own, np.cumsum([count for count, _ in shares])[:-1])
    sets = zip(parts, shares, strict=True)
    return np.concatenate([share * part / (part.sum() or 1) for part, (_, share) in sets])


def any_height(view: int, rng: np.random.Generator) -> float:
    """Pixels, of a landmark in a view so high. The high views are kept for the large ones."""
    return log_uniform(max(MIN_UNIT, (view - ANY_SIZE_HEIGHTS[0]) / 3), 0.9 * view, rng)


@lru_cache(CACHED_IMAGES)
def _load(sample: Sample, max_pixels: int) -> tuple[Image, Array]:
    whole = sample.image()
    image = shrunk(whole, max_pixels)
    return image, np.divide(image.shape[1::-1], whole.shape[1::-1])

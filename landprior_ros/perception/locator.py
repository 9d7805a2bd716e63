"""The locator: an image in, little landmarks out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.model.card import MAX_STEPS, LandmarkCard
from landprior_ros.model.session import OpenModel
from landprior_ros.perception import boxes as rectangles
from landprior_ros.perception import warps
from landprior_ros.perception.images import check_image, shrunk
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.options import Categories, Threshold, checked_pixels, thresholds_for

BATCH = 32  # crops in one run, which bounds the memory
SAME_POINT = 6.0  # pixels of a view
BODY = 0.8  # the share of a box's width and height that its object surely hides


class Guesses(NamedTuple):
    """What a model's graph returns. All arrays start view × kind."""

    logit: Array  # … × candidate
    xy: Array
    covariance: Array
    chain: Array  # … × step × 2
    size: Array | None = None  # … × candidate × 2, if the card says so


class Locator:
    def __init__(
        self,
        model: OpenModel,
        threshold: Threshold = None,
        categories: Categories = None,
        max_pixels: int | None = None,
    ) -> None:
        self.model = model
        self.card = model.card_as(LandmarkCard)
        self.thresholds = thresholds_for(self.card, threshold, categories)
        self.names = list(self.thresholds)  # the categories that it reports
        self.max_pixels = checked_pixels(self.card, max_pixels)

    def __call__(
        self, image: Image, boxes: ArrayLike | None = None, only: Array | bool = True
    ) -> Landmarks:
        """Landmarks in an H×W×3 uint8 BGR image, best first.

        A model of an object's parts needs the objects' N×4 `boxes`, and gives each at most one
        point of a kind. `only` marks the boxes to look at; the others can still hide a point.
        """
        check_image(image)
        if bool(self.card.within) == (boxes is None):
            raise InputError(
                f"{self.model.origin} looks at each {self.card.within[0]}: give their boxes=xyxy"
                if self.card.within
                else f"{self.model.origin} looks at whole images: give no boxes"
            )
        found = (
            self._in_image(image)
            if boxes is None
            else self._in_boxes(image, rectangles.checked(boxes), only)
        )
        found = found[rectangles.contain(np.array([[0, 0, *image.shape[1::-1]]]), found.xy)[0]]
        return found[np.argsort(-found.score, kind="stable")]

    def warm_up(self) -> None:
        self._in_views(np.zeros((1, *self.card.crop[::-1], 3), np.uint8))

    def _in_image(self, image: Image) -> Landmarks:
        small = np.ascontiguousarray(shrunk(image, self.max_pixels))
        found = self._in_views(small[None])
        scale = np.divide(image.shape[1::-1], small.shape[1::-1])
        found = _distinct(found).mapped(warps.scaling(scale, (0, 0)))
        return replace(found, box_index=None)

    def _in_boxes(self, image: Image, xyxy: Array, only: Array | bool) -> Landmarks:
        xyxy = rectangles.clipped(xyxy, *image.shape[1::-1])
        crop = self.card.crop
        parts = []
        large = np.flatnonzero(
            only & (rectangles.sizes(xyxy) >= (1, self.card.min_height)).all(axis=1)
        )
        for start in range(0, len(large), BATCH):
            rows = large[start : start + BATCH]
            affines = [warps.filling(box, crop) for box in xyxy[rows]]
            found = self._in_views(np.stack([warps.warped(image, a, crop) for a in affines]))
            found = found.mapped(np.stack([warps.inverse(a) for a in affines])[found.box_index])
            parts.append(replace(found, box_index=rows[found.box_index]))
        found = Landmarks.concatenate(parts)
        return found if not any(self.thresholds.values()) else found[~_hidden(found, xyxy)]

    def _in_views(self, views: Array) -> Landmarks:
        """`box_index` says which view."""
        kinds = self.card.categories
        guesses = Guesses(*self.model.run(Guesses._fields[: 4 + self.card.has_size], images=views))
        slope, shift, spread = np.array([kind.calibration for kind in kinds]).T
        score = 0.5 + 0.5 * np.tanh((guesses.logit * slope[:, None] + shift[:, None]) / 2)
        thresholds = [self.thresholds.get(kind.name, np.inf) for kind in kinds]
        kept = score >= np.array(thresholds)[:, None]
        if self.card.within:
            kept &= np.arange(score.shape[2]) == score.argmax(axis=2)[..., None]
        view, kind, _ = rows = np.nonzero(kept)
        chain = np.full((len(view), MAX_STEPS, 2), np.nan)
        chain[:, : self.card.steps] = guesses.chain[view, kind, : self.card.steps]
        return Landmarks(
            np.array(self.card.names)[kind],
            guesses.xy[rows],
            score[rows],
            box_index=view,
            covariance=guesses.covariance[rows] * spread[kind, None, None],
            size_xy=None if guesses.size is None else guesses.size[rows],
            chain=chain,
        )


def _distinct(found: Landmarks) -> Landmarks:
    """Without the points that are close to a better one of their kind, or share its box."""
    found = found[np.argsort(-found.score, kind="stable")]
    apart = np.abs(found.xy[:, None] - found.xy)
    half = np.fmax(found.size_xy[:, None], found.size_xy) / 2
    same = (np.linalg.norm(apart, axis=-1) < SAME_POINT) | (apart < half).all(axis=-1)
    same &= found.category[:, None] == found.category
    kept = np.ones(len(found), bool)
    for row in range(len(found)):
        kept[row + 1 :] &= ~(kept[row] & same[row, row + 1 :])
    return found[kept]


def _hidden(found: Landmarks, xyxy: Array) -> Array:
    """Which points lie on another object that stands in front of their own."""
    own = xyxy[found.box_index]
    middle = rectangles.centres(xyxy)
    half = rectangles.sizes(xyxy) / 2
    on_body = rectangles.contain(np.c_[middle - BODY * half, middle + BODY * half], found.xy)
    nearer = xyxy[:, 3, None] > own[:, 3]
    return (on_body & nearer & (rectangles.iou(xyxy, own) < BODY)).any(axis=0)

"""The locator: an image in, little landmarks out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from landprior_ros.arrays import Array, Image, sigmoid
from landprior_ros.cores import serial_blas
from landprior_ros.errors import InputError
from landprior_ros.model.card import MAX_STEPS, LandmarkCard, Recheck, Zoom
from landprior_ros.perception import boxes as rectangles
from landprior_ros.perception import warps
from landprior_ros.perception.images import check_image, shrunk
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.options import Configured

BATCH = 32  # crops in one run, which bounds the memory
SAME_POINT = 6.0  # pixels of a view
UNSEEN = -12.0  # the logit of a point that a window does not show
TINY = 1e-12
BODY = 0.8  # the share of a box's width and height that its object surely hides


class Guesses(NamedTuple):
    """What a model's graph returns. All arrays start view × kind."""

    logit: Array  # … × candidate
    xy: Array
    covariance: Array
    chain: Array  # … × step × 2
    size: Array | None = None  # … × candidate × 2, if the card says so


class Locator(Configured[LandmarkCard]):
    card_type = LandmarkCard

    @serial_blas()
    def __call__(
        self, image: Image, boxes: ArrayLike | None = None, only: Array | bool = True
    ) -> Landmarks:
        """Landmarks in an H×W×3 uint8 BGR image, best first.

        A model of an object's parts needs the objects' N×4 `boxes`, and gives each at most one
        point of a kind. `only` marks the boxes to look at; the others can still hide a point.
        One that takes close views needs none for an image that its object overflows.
        """
        check_image(image)
        if boxes is None and self.card.close_views:
            return replace(self(image, [0, 0, *image.shape[1::-1]]), box_index=None)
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
        scale = np.divide(image.shape[1::-1], small.shape[1::-1])
        recheck = self.card.rechecks
        found = _distinct(self._in_views(small[None], recheck.min_logit if recheck else np.inf))
        found = found.mapped(warps.scaling(scale, (0, 0)))
        if recheck:
            found = self._rechecked(image, found, recheck, 1 / scale[1])
        found = replace(found, box_index=None)
        return found[found.passing(self.thresholds)]

    def _rechecked(
        self, image: Image, found: Landmarks, recheck: Recheck, seen: float
    ) -> Landmarks:
        """The best points' logits, averaged with those in windows. `seen` is the first scale."""
        kind = self._kinds(found)
        slope, shift, _ = self._calibrations[kind].T
        score = found.score.clip(TINY, 1 - TINY)
        logit = (np.log(score / (1 - score)) - shift) / slope
        scale = recheck.scale * seen
        extent = scale * np.sqrt(np.nan_to_num(found.size_xy).prod(axis=1))
        rows = np.flatnonzero(
            (logit >= recheck.min_logit) & (extent < recheck.share * recheck.side)
        )
        if not len(rows := rows[: recheck.most]):
            return found
        mirrored = np.tile([-scale, scale], (len(rows), 1))
        guesses = self._around(image, found.xy[rows], mirrored, (recheck.side,) * 2)
        own = np.arange(len(rows)), kind[rows]
        reach = np.maximum(extent[rows, None] / 2, SAME_POINT * recheck.scale)
        near = np.linalg.norm(guesses.xy[own], axis=-1) < reach
        logit[rows] += np.where(near, guesses.logit[own], UNSEEN).max(axis=1)
        logit[rows] /= 2
        return replace(found, score=sigmoid(slope * logit + shift))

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
            found = replace(found, box_index=rows[found.box_index])
            if self.card.zoom and len(found):
                found = self._zoomed(image, found, xyxy[found.box_index], self.card.zoom)
            parts.append(found)
        found = Landmarks.concatenate(parts)
        return found if not any(self.thresholds.values()) else found[~_hidden(found, xyxy)]

    def _zoomed(self, image: Image, found: Landmarks, owners: Array, zoom: Zoom) -> Landmarks:
        """Each point moved to the best guess near it, in a magnified window."""
        scales = zoom.canvas[1] / (zoom.height * rectangles.heights(owners))[:, None]
        guesses = self._around(image, found.xy, scales.repeat(2, axis=1), zoom.canvas)
        own = np.arange(len(found)), self._kinds(found)
        near = np.linalg.norm(guesses.xy[own], axis=-1) < zoom.reach * zoom.canvas[1]
        best = *own, np.where(near, guesses.logit[own], -np.inf).argmax(axis=1)
        spread = self._calibrations[own[1], 2:]
        closer = replace(
            found,
            xy=found.xy + guesses.xy[best] / scales,
            covariance=guesses.covariance[best] * (spread / scales**2)[..., None],
        )
        rows = np.flatnonzero(near.any(axis=1))
        return found.updated(rows, closer[rows])

    def _around(self, image: Image, xy: Array, scales: Array, canvas: warps.Size) -> Guesses:
        """In a window on each point, with `xy` from the window's middle."""
        middle = np.divide(canvas, 2)
        affines = map(warps.scaling, scales, middle - scales * xy)
        guesses = self._guesses(np.stack([warps.warped(image, a, canvas) for a in affines]))
        return guesses._replace(xy=guesses.xy - middle)

    def _kinds(self, found: Landmarks) -> Array:
        return np.array([self.card.names.index(name) for name in found.category], int)

    @property
    def _calibrations(self) -> Array:
        return np.array([kind.calibration for kind in self.card.categories])

    def _guesses(self, views: Array) -> Guesses:
        return Guesses(*self.model.run(Guesses._fields[: 4 + self.card.has_size], images=views))

    def _in_views(self, views: Array, min_logit: float = np.inf) -> Landmarks:
        """Those that pass their threshold, or this logit. `box_index` says which view."""
        guesses = self._guesses(views)
        slope, shift, spread = self._calibrations.T
        score = sigmoid(guesses.logit * slope[:, None] + shift[:, None])
        thresholds = [self.thresholds.get(name, np.inf) for name in self.card.names]
        kept = (score >= np.array(thresholds)[:, None]) | (guesses.logit >= min_logit)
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

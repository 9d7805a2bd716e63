"""The locator: an image in, little landmarks out."""

from dataclasses import replace
from functools import cached_property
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
from landprior_ros.perception.names import canonical, opposite
from landprior_ros.perception.options import Configured

BATCH = 32  # crops in one run, which bounds the memory
SAME_POINT = 6.0  # pixels of a view
UNSEEN = -12.0  # the logit of a point that a window does not show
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
        found = self._calibrated(replace(found, box_index=None))
        return found[found.passing(self.thresholds)]

    def _rechecked(
        self, image: Image, found: Landmarks, recheck: Recheck, seen: float
    ) -> Landmarks:
        """The best points' logits, averaged with those in windows. `seen` is the first scale."""
        scale = recheck.scale * seen
        extent = scale * np.sqrt(np.nan_to_num(found.size_xy).prod(axis=1))
        wanted = (found.score >= recheck.min_logit) & (extent < recheck.share * recheck.side)
        if not len(rows := np.flatnonzero(wanted)[: recheck.most]):
            return found
        mirrored = np.tile([-scale, scale], (len(rows), 1))
        logit, xy, _ = self._around(image, found[rows], mirrored, (recheck.side,) * 2)
        reach = np.maximum(extent[rows, None] / 2, SAME_POINT * recheck.scale)
        again = np.where(np.linalg.norm(xy, axis=-1) < reach, logit, UNSEEN).max(axis=1)
        return found.updated(rows, replace(found[rows], score=(found.score[rows] + again) / 2))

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
        found = self._calibrated(Landmarks.concatenate(parts))
        return found if not any(self.thresholds.values()) else found[~_hidden(found, xyxy)]

    def _zoomed(self, image: Image, found: Landmarks, owners: Array, zoom: Zoom) -> Landmarks:
        """Each point moved to the best guess near it, in a magnified window."""
        scale = zoom.canvas[1] / (zoom.height * rectangles.heights(owners))[:, None]
        logit, xy, covariance = self._around(image, found, scale.repeat(2, axis=1), zoom.canvas)
        near = np.linalg.norm(xy, axis=-1) < zoom.reach * zoom.canvas[1]
        best = np.arange(len(found)), np.where(near, logit, -np.inf).argmax(axis=1)
        closer = replace(
            found,
            xy=found.xy + xy[best] / scale,
            covariance=covariance[best] / scale[..., None] ** 2,
        )
        rows = np.flatnonzero(near.any(axis=1))
        return found.updated(rows, closer[rows])

    def _around(
        self, image: Image, found: Landmarks, scales: Array, canvas: warps.Size
    ) -> tuple[Array, Array, Array]:
        """The logits, offsets and covariances of each point's kind, in a window centred on it."""
        middle = np.divide(canvas, 2)
        affines = map(warps.scaling, scales, middle - scales * found.xy)
        guesses = self._guesses(np.stack([warps.warped(image, a, canvas) for a in affines]))
        kind = self._kinds(found)
        own = np.arange(len(found)), np.where(scales[:, 0] < 0, self._opposites[kind], kind)
        return guesses.logit[own], guesses.xy[own] - middle, guesses.covariance[own]

    def _calibrated(self, found: Landmarks) -> Landmarks:
        slope, shift, spread = self._calibrations[self._kinds(found)].T
        return replace(
            found,
            score=sigmoid(slope * found.score + shift),
            covariance=spread[:, None, None] * found.covariance,
        )

    def _kinds(self, found: Landmarks) -> Array:
        return np.array([self.card.names.index(name) for name in found.category], int)

    @cached_property
    def _opposites(self) -> Array:
        """Each kind's in a mirror."""
        kinds = {canonical(name): kind for kind, name in enumerate(self.card.names)}
        return np.array([kinds.get(opposite(name), kind) for name, kind in kinds.items()])

    @property
    def _calibrations(self) -> Array:
        return np.array([kind.calibration for kind in self.card.categories])

    def _guesses(self, views: Array) -> Guesses:
        return Guesses(*self.model.run(Guesses._fields[: 4 + self.card.has_size], images=views))

    def _in_views(self, views: Array, min_logit: float = np.inf) -> Landmarks:
        """Those that pass their threshold or this logit, uncalibrated. `box_index` is the view."""
        guesses = self._guesses(views)
        slope, shift, _ = self._calibrations.T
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
            guesses.logit[rows],
            box_index=view,
            covariance=guesses.covariance[rows],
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

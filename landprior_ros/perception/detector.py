"""The detector: an image in, objects with their viewpoint out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.model.card import Category, DetectorCard, check_threshold
from landprior_ros.model.session import OpenModel
from landprior_ros.perception import boxes, heads
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.candidates import Candidates
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.images import check_image, shrunk
from landprior_ros.perception.suppression import (
    CROWDED,
    SAME_OBJECT,
    VOTER_SCORE,
    outvoted,
    suppress,
    with_close_ups,
)

MIN_SIDE = 1.0  # pixels of a box that must lie in the image
# The CNN sees objects up to LARGEST pixels high. A second, small look at the whole image finds
# those above CLOSE_UP.
LARGEST, CLOSE_UP = 220, 190
OVERVIEW_SIDE, OVERVIEW_SCALE = 176, 0.4
DOUBT = 1.5  # the power that its scores are raised to: from afar, furniture resembles vehicles
STRIP, GLIMPSE, FILLING = 2.5, 0.2, 0.7  # width over height, a score, and a share of the height


class Detector:
    def __init__(self, model: OpenModel, threshold: float | None = None) -> None:
        self.model, self.card = model, model.card_as(DetectorCard)
        self.threshold = check_threshold(threshold)

    def __call__(self, image: Image, camera: Camera | None = None) -> Detections:
        """Objects in an H×W×3 uint8 BGR image, best first. A camera also places them in 3D."""
        check_image(image)
        small = shrunk(image, self.card.max_pixels)
        candidates = self.candidates(small)
        found = self._objects(candidates)
        if self.card.features == "cnn" and _may_hold_close_ups(small, candidates):
            scale = min(OVERVIEW_SIDE / min(small.shape[:2]), OVERVIEW_SCALE)
            overview = shrunk(small, int(scale**2 * small.shape[0] * small.shape[1]))
            doubted = self.candidates(overview)
            doubted = doubted._replace(score=doubted.score**DOUBT)
            whole = _rescaled(self._objects(doubted), overview, small)
            found = with_close_ups(found, whole[boxes.heights(whole.xyxy) > CLOSE_UP])
        found = _rescaled(found, small, image)
        found = found[boxes.sizes(found.xyxy).min(axis=1) >= MIN_SIDE]
        return camera.locate(found) if camera else found

    def warm_up(self) -> None:
        self(np.zeros((128, 128, 3), np.uint8))

    def candidates(self, image: Image) -> Candidates:
        return Candidates(*self.model.run(Candidates._fields, image=np.ascontiguousarray(image)))

    def _objects(self, candidates: Candidates) -> Detections:
        overlap = CROWDED if self.card.features == "cnn" else SAME_OBJECT
        return objects_among(candidates, self.card.categories, self.threshold, overlap)


def _may_hold_close_ups(image: Image, candidates: Candidates) -> bool:
    """In a strip as wide as KITTI's, an object that large would at least have been glimpsed."""
    if min(image.shape[:2]) <= LARGEST:
        return False
    if image.shape[1] < STRIP * image.shape[0]:
        return True
    seen = candidates.score > GLIMPSE
    glimpses = heads.boxes_of(candidates.heads[seen], candidates.anchor[seen])
    tall = boxes.heights(boxes.clipped(glimpses, *image.shape[1::-1])) > FILLING * len(image)
    return bool(tall.any())


def _rescaled(found: Detections, seen: Image, whole: Image) -> Detections:
    (height, width), (rows, columns) = whole.shape[:2], seen.shape[:2]
    found = moved(found, (width / columns, height / rows))
    return replace(found, xyxy=boxes.clipped(found.xyxy, width, height))


def objects_among(
    candidates: Candidates,
    categories: Sequence[Category],
    threshold: float | None,
    overlap: float = SAME_OBJECT,
) -> Detections:
    """Each object once, under one name.

    A threshold of 0 keeps the names that lost as well, scored just below their own threshold.
    """
    bars = [threshold or category.threshold for category in categories]
    # A category contests objects even below its own bar, so that a weak car is no weaker van.
    lowest = 0 if threshold == 0 else min(bars)
    parts: list[Detections] = []
    for index, category in enumerate(categories):
        if parts and candidates.score[index].max(initial=0) < lowest:
            parts.append(Detections.empty())
            continue
        own = candidates.detections(index, category.name, VOTER_SCORE * lowest)
        parts.append(_without_guesses(suppress(own, lowest, overlap), category))
    if not any(map(len, parts[1:])):
        return parts[0] if threshold == 0 else parts[0][parts[0].score >= bars[0]]

    found, counts = Detections.concatenate(parts), [len(part) for part in parts]
    bar = np.repeat(bars, counts)
    taught = np.repeat([category.prior is not None for category in categories], counts)
    lost = outvoted(found, found.score >= min(bars), taught)
    if threshold == 0:
        demoted = np.minimum(found.score, bar * (0.9 + 0.09 * found.score))
        found = replace(found, score=np.where(lost, demoted, found.score))
    else:
        found = found[~lost & (found.score >= bar)]
    return found[np.argsort(-found.score, kind="stable")]


def _without_guesses(found: Detections, category: Category) -> Detections:
    """Blank what the category was never told."""
    unknown = ["alpha"] * (not category.has_heading)
    unknown += ["size_lwh", "centre_xy", "pixels_per_metre"] * (not category.has_size)
    return replace(found, **{name: getattr(found, name) * np.nan for name in unknown})

"""The detector: an image in, objects with their viewpoint out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.perception import boxes
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.candidates import Candidates
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.images import check_image, shrunk
from landprior_ros.perception.model_card import Category
from landprior_ros.perception.model_file import OpenModel
from landprior_ros.perception.suppression import VOTER_SCORE, outvoted, suppress

MIN_SIDE = 1.0  # pixels of a box that must lie in the image


class Detector:
    def __init__(self, model: OpenModel, threshold: float | None = None) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"threshold is {threshold}; give a score from 0 to 1")
        self.model, self.card, self.threshold = model, model.card, threshold

    def __call__(self, image: Image, camera: Camera | None = None) -> Detections:
        """Objects in an H×W×3 uint8 BGR image, best first. A camera also places them in 3D."""
        check_image(image)
        height, width = image.shape[:2]
        small = np.ascontiguousarray(shrunk(image, self.card.max_pixels))
        found = objects_among(self.model.candidates(small), self.card.categories, self.threshold)
        found = moved(found, (width / small.shape[1], height / small.shape[0]))
        found = replace(found, xyxy=boxes.clipped(found.xyxy, width, height))
        found = found[boxes.sizes(found.xyxy).min(axis=1) >= MIN_SIDE]
        return camera.locate(found) if camera else found


def objects_among(
    candidates: Candidates, categories: Sequence[Category], threshold: float | None
) -> Detections:
    """Each object once, under one name.

    A threshold of 0 keeps the names that lost as well, scored just below their own threshold.
    """
    bars = [threshold or category.threshold for category in categories]
    # A category contests objects even below its own bar, so that a weak car is no weaker van.
    lowest, parts = 0 if threshold == 0 else min(bars), []
    for index, category in enumerate(categories):
        own = candidates.detections(index, category.name, VOTER_SCORE * lowest)
        parts.append(_without_guesses(suppress(own, lowest), category))
    if len(parts) == 1:
        return parts[0]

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

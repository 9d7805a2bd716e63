"""The detector: an image in, objects with their viewpoint out."""

from dataclasses import replace

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.perception import boxes, heads
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.images import check_image, shrunk
from landprior_ros.perception.model_file import Model
from landprior_ros.perception.suppression import VOTER_SCORE, suppress

OUTPUTS = ["score", "category", "view", "anchor", "heads"]  # one row for each candidate cell
MIN_SIDE = 1.0  # pixels of a box that must lie in the image


class Detector:
    def __init__(self, model: Model, threshold: float | None = None) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"threshold is {threshold}; give a score from 0 to 1")
        self.model, self.card = model, model.card
        categories = self.card.categories
        self._names = np.array(self.card.names)
        self.thresholds = np.array(
            [c.threshold if threshold is None else threshold for c in categories]
        )

    def __call__(self, image: Image, camera: Camera | None = None) -> Detections:
        """Objects in an H×W×3 uint8 BGR image, best first. A camera also places them in 3D."""
        check_image(image)
        height, width = image.shape[:2]
        small = np.ascontiguousarray(shrunk(image, self.card.max_pixels))
        found = moved(self._detect(small), (width / small.shape[1], height / small.shape[0]))
        found = replace(found, xyxy=boxes.clipped(found.xyxy, width, height))
        found = self._without_guesses(found[boxes.sizes(found.xyxy).min(axis=1) >= MIN_SIDE])
        return camera.locate(found) if camera else found

    def _detect(self, image: Image) -> Detections:
        score, category, view, anchor, outputs = self.model.run(OUTPUTS, image=image)
        if not (np.isfinite(score).all() and np.isfinite(outputs).all()):
            raise InputError(f"{self.model.origin}: the model is damaged: it computes NaN")
        thresholds = self.thresholds[category]
        rows = score >= VOTER_SCORE * thresholds
        names = self._names[category[rows]]
        candidates = heads.decode(outputs[rows], anchor[rows], view[rows], names, score[rows])
        return suppress(candidates, thresholds[rows])

    def _without_guesses(self, found: Detections) -> Detections:
        """Blank what a category was never told."""
        heading = found.named(*(c.name for c in self.card.categories if c.has_heading))
        size = found.named(*(c.name for c in self.card.categories if c.has_size))
        return replace(
            found,
            alpha=np.where(heading, found.alpha, np.nan),
            size_lwh=np.where(size[:, None], found.size_lwh, np.nan),
            centre_xy=np.where(size[:, None], found.centre_xy, np.nan),
            pixels_per_metre=np.where(size, found.pixels_per_metre, np.nan),
        )

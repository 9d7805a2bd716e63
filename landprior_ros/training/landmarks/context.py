"""What a locator takes from context: samples that hide their landmarks, and a picture of it."""

from dataclasses import replace

import cv2
import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.perception import boxes, drawing, warps
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.locator import Locator
from landprior_ros.samples import Sample
from landprior_ros.synthetic.street import Street

PAINTED = (0.13, 0.06)  # the half axes of what is painted over, in heights of the object
TILE = (320, 160)
SHEET = (3, 4)  # rows and columns
MIN_HEIGHT = 70  # pixels, of a car on the sheet


def painted_out(sample: Sample) -> Sample:
    """With each keypoint and its near surroundings filled in from farther out."""
    image = sample.image()
    mask = np.zeros(image.shape[:2], np.uint8)
    heights = boxes.heights(sample.labels.xyxy[sample.keypoints.box_index])
    for xy, height in zip(sample.keypoints.xy, heights, strict=True):
        axes = np.multiply(PAINTED, height).round().astype(int).tolist()
        cv2.ellipse(mask, xy.round().astype(int).tolist(), axes, 0, 0, 360, (1,), cv2.FILLED)
    return replace(sample, source=cv2.inpaint(image, mask, 3, cv2.INPAINT_TELEA))


def from_afar(sample: Sample, height: int) -> Sample:
    """Scaled until its highest box has this many pixels."""
    scale = height / boxes.heights(sample.labels.xyxy).max()
    return replace(
        sample,
        source=cv2.resize(sample.image(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
        labels=moved(sample.labels, (scale, scale)),
        keypoints=sample.keypoints.mapped(warps.scaling((scale, scale), (0, 0))),
    )


def latent_sheet(locator: Locator) -> Image:
    """The chain on the first whole rendered cars whose handles show."""
    tiles: list[Image] = []
    streets = (Street(seed).sample() for seed in range(1000))
    while len(tiles) < np.prod(SHEET):
        street = next(streets)
        cars = street.labels[street.keypoints.box_index]
        whole = (cars.truncation < 0.01) & (cars.occlusion == 0)
        for box in cars.xyxy[whole & (boxes.heights(cars.xyxy) > MIN_HEIGHT)]:
            scale = 0.9 * min(TILE / boxes.sizes(box))
            affine = warps.scaling((scale, scale), np.divide(TILE, 2) - scale * boxes.centres(box))
            found = locator(street.image(), box[None]).mapped(affine)
            tile = warps.warped(street.image(), affine, TILE)
            tiles.append(drawing.annotated(tile, Detections.empty(), landmarks=found))
    grid = np.reshape(tiles[: np.prod(SHEET)], (*SHEET, *tiles[0].shape))
    return np.hstack(np.hstack(grid))

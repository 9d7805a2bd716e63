"""Large objects, for a model whose card asks for a second pass over a small copy of the image."""

import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.model.card import CloseUps
from landprior_ros.perception import boxes, heads
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.images import shrunk


def overview_of(image: Image, candidates: heads.Candidates, settings: CloseUps) -> Image | None:
    """The small copy, if the image may hold a close-up."""
    height, width = image.shape[:2]
    strip, min_score, filling = settings.strip
    seen = candidates.score > min_score
    xyxy = heads.boxes_of(candidates.heads[seen], candidates.anchor[seen])
    tall = boxes.heights(boxes.clipped(xyxy, width, height)) > filling * height
    if min(height, width) <= settings.largest or (width >= strip * height and not tall.any()):
        return None
    scale = min(settings.side / min(height, width), settings.scale)
    return shrunk(image, int(scale**2 * height * width))


def with_close_ups(
    found: Detections, from_afar: Detections, settings: CloseUps, overlap: float
) -> Detections:
    """Both, without the weaker of two boxes on one object, and without parts taken for wholes."""
    close_ups = from_afar[boxes.heights(from_afar.xyxy) > settings.smallest]
    same = boxes.iou(found.xyxy, close_ups.xyxy) > overlap
    beaten = found.score[:, None] < close_ups.score
    kept = ~(same & ~beaten).any(axis=0)
    within = same | (boxes.coverage(found.xyxy, close_ups.xyxy) > settings.part)
    both = Detections.concatenate([found[~(within & beaten & kept).any(axis=1)], close_ups[kept]])
    return both[np.argsort(-both.score, kind="stable")]

"""How objects follow their image when it is scaled, shifted or mirrored."""

from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.perception.detections import Rows
from landprior_ros.perception.viewpoint import mirrored

Pair = tuple[float, float]


def moved(objects: Rows, scale: Pair, shift: Pair = (0, 0)) -> Rows:
    """Objects after each pixel p goes to p·scale + shift. A negative x scale mirrors them.

    What needs a camera is dropped: the new image has another.
    """
    corners = objects.xyxy.reshape(-1, 2, 2) * scale + shift
    return replace(
        objects,
        xyxy=np.sort(corners, axis=1),
        alpha=mirrored(objects.alpha) if scale[0] < 0 else objects.alpha,
        centre_xy=objects.centre_xy * scale + shift,
        pixels_per_metre=objects.pixels_per_metre * scale[1],
        centre_xyz=np.full_like(objects.centre_xyz, np.nan),
        rotation_y=np.full_like(objects.rotation_y, np.nan),
    )


def flipped(image: Image, objects: Rows) -> tuple[Image, Rows]:
    """An image and its objects, mirrored left to right."""
    return image[:, ::-1], moved(objects, (-1, 1), (image.shape[1], 0))

"""Detections drawn on their image."""

import colorsys
import zlib

import cv2
import numpy as np

from landprior_ros.perception import boxes
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.names import canonical

ARROW = (0, 230, 255)
FORESHORTENING = 0.55  # arrows lie on the ground, seen from a little above: up is away


def colour_of(category: str) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1; the same for a name in every model and run."""
    return colorsys.hls_to_rgb(zlib.crc32(canonical(category).encode()) % 353 / 353, 0.68, 1)


def annotated(image: Image, found: Detections) -> Image:
    """A copy with each object's box, name, score and distance, and an arrow the way it faces."""
    canvas, weight = image.copy(), max(1, round(min(image.shape[:2]) / 400))
    for row in np.argsort(found.xyxy[:, 3]):  # near objects last, so on top
        box, alpha = found.xyxy[row], found.alpha[row]
        colour = [255 * part for part in reversed(colour_of(found.category[row]))]
        left, top, right, bottom = box.round().astype(int).tolist()
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, 2 * weight)

        distance = np.linalg.norm(found.centre_xyz[row])
        text = f"{found.category[row]} {found.score[row]:.2f}"
        text += f" {distance:.0f} m" if np.isfinite(distance) else ""
        font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.38 * weight
        (wide, high), _ = cv2.getTextSize(text, font, scale, weight)
        base = max(top, high + 4)
        cv2.rectangle(canvas, (left, base - high - 4), (left + wide, base), colour, cv2.FILLED)
        cv2.putText(canvas, text, (left, base - 2), font, scale, (0, 0, 0), weight, cv2.LINE_AA)

        if np.isfinite(alpha):
            tail = boxes.centres(box)
            reach = (
                0.75 * (bottom - top) * np.array([np.cos(alpha), FORESHORTENING * np.sin(alpha)])
            )
            ends = np.round([tail, tail + reach]).astype(int).tolist()
            for shade, width in (((0, 0, 0), 4 * weight), (ARROW, 2 * weight)):
                cv2.arrowedLine(canvas, ends[0], ends[1], shade, width, cv2.LINE_AA, tipLength=0.35)
    return canvas

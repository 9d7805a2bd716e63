"""Detections and landmarks drawn on their image."""

import colorsys
import zlib

import cv2
import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.names import canonical
from landprior_ros.perception.table import NONE

BLACK, WHITE, ARROW, RING = (0, 0, 0), (255, 255, 255), (0, 230, 255), (255, 0, 255)
STEPS = ((0, 0, 255), (0, 200, 0), (255, 80, 0))  # the paper's red, green and blue
FORESHORTENING = 0.55  # arrows lie on the ground, seen from a little above: up is away


def colour_of(category: str) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1; the same for a name in every model and run."""
    return colorsys.hls_to_rgb(zlib.crc32(canonical(category).encode()) % 353 / 353, 0.68, 1)


def annotated(image: Image, found: Detections, landmarks: Landmarks | None = None) -> Image:
    canvas, weight = image.copy(), max(1, round(min(image.shape[:2]) / 400))
    _draw_objects(canvas, found, weight)
    _draw_landmarks(canvas, landmarks or Landmarks.empty(), weight)
    return canvas


def _draw_landmarks(canvas: Image, found: Landmarks, weight: int) -> None:
    """Each point in a ring as wide as its uncertainty, after the latent landmarks before it."""
    for xy, chain, covariance in zip(found.xy, found.chain, found.covariance, strict=True):
        path = np.r_[chain[np.isfinite(chain[:, 0])], [xy]].astype(np.int32)
        cv2.polylines(canvas, [path], False, WHITE, weight, cv2.LINE_AA)
        for latent, colour in zip(path[:-1].tolist(), STEPS, strict=False):
            cv2.circle(canvas, latent, 3 * weight, colour, cv2.FILLED, cv2.LINE_AA)
        variances, axes = np.linalg.eigh(np.nan_to_num(covariance))
        radii = (2 * np.sqrt(variances) + 5 * weight).astype(int).tolist()
        angle = float(np.degrees(np.arctan2(axes[1, 0], axes[0, 0])))
        for shade, width in ((BLACK, 4 * weight), (RING, 2 * weight)):
            cv2.ellipse(canvas, path[-1].tolist(), radii, angle, 0, 360, shade, width, cv2.LINE_AA)


def _draw_objects(canvas: Image, found: Detections, weight: int) -> None:
    """Each object's box, name, id, score and distance, and an arrow the way it faces."""
    for row in np.argsort(found.xyxy[:, 3]):  # near objects last, so on top
        box, alpha = found.xyxy[row], found.alpha[row]
        colour = [255 * part for part in reversed(colour_of(found.category[row]))]
        left, top, right, bottom = box.round().astype(int).tolist()
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, 2 * weight)

        distance = np.linalg.norm(found.centre_xyz[row])
        track = "" if found.track[row] == NONE else f" #{found.track[row]}"
        text = f"{found.category[row]}{track} {found.score[row]:.2f}"
        text += f" {distance:.0f} m" if np.isfinite(distance) else ""
        font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.38 * weight
        (wide, high), _ = cv2.getTextSize(text, font, scale, weight)
        base = max(top, high + 4)
        cv2.rectangle(canvas, (left, base - high - 4), (left + wide, base), colour, cv2.FILLED)
        cv2.putText(canvas, text, (left, base - 2), font, scale, BLACK, weight, cv2.LINE_AA)

        if np.isfinite(alpha):
            tail = boxes.centres(box)
            reach = (
                0.75 * (bottom - top) * np.array([np.cos(alpha), FORESHORTENING * np.sin(alpha)])
            )
            ends = np.round([tail, tail + reach]).astype(int).tolist()
            for shade, width in ((BLACK, 4 * weight), (ARROW, 2 * weight)):
                cv2.arrowedLine(canvas, ends[0], ends[1], shade, width, cv2.LINE_AA, tipLength=0.35)

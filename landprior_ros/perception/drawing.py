"""Detections and landmarks drawn on their image."""

import colorsys
import zlib
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes, cuboids
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.names import canonical
from landprior_ros.perception.table import NONE
from landprior_ros.perception.viewpoint import level_axes

Colour = tuple[float, ...]  # blue, green and red, from 0 to 255

BLACK = (0, 0, 0)
WHITE = (255, 255, 255)
GRID = (90, 90, 90)
HEADING = (0, 230, 255)
VELOCITY = (80, 255, 80)
RING = (255, 0, 255)
STEPS = ((0, 0, 255), (0, 200, 0), (255, 80, 0))  # the paper's red, green and blue
FORESHORTENING = 0.55  # arrows lie on the ground, seen from a little above: up is away
FONT = cv2.FONT_HERSHEY_SIMPLEX
MIN_SPEED = 1.0  # m/s that are shown
ARROW_SECONDS = 0.5
MAP_SHARE = 0.42  # of the image's shorter side
MAP_METRES = 60
MAP_MIN_SIDE = 64  # pixels


def colour_of(category: str) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1; the same for a name in every model and run."""
    return colorsys.hls_to_rgb(zlib.crc32(canonical(category).encode()) % 353 / 353, 0.68, 1)


def annotated(
    image: Image,
    found: Detections,
    landmarks: Landmarks | None = None,
    camera: Camera | None = None,
) -> Image:
    """A camera adds arrows of velocity, and a bird's-eye view."""
    canvas = image.copy()
    weight = max(1, round(min(image.shape[:2]) / 400))
    taken = found.xyxy
    if camera and (side := int(MAP_SHARE * min(image.shape[:2]))) >= MAP_MIN_SIDE:
        _draw_birds_eye(canvas[:side, :side], found, weight)
        taken = np.r_[taken, [[0, 0, side, side]]]
    _draw_objects(canvas, found, weight)
    if camera:
        _draw_velocities(canvas, found, camera, weight)
    _draw_labels(canvas, found, taken, weight)
    _draw_landmarks(canvas, landmarks or Landmarks.empty(), weight)
    return canvas


def _draw_landmarks(canvas: Image, found: Landmarks, weight: int) -> None:
    """Each point in its box and a ring as wide as its uncertainty, after its latent landmarks."""
    for row in np.flatnonzero(np.isfinite(found.size_xy).all(axis=1)):
        corners = found.xy[row] + found.size_xy[row] * [[-0.5], [0.5]]
        cv2.rectangle(canvas, *_pixels(corners), RING, weight)
    for row in np.flatnonzero((found.id != NONE) & (found.box_index == NONE)):
        origin = _pixels(found.xy[row] + np.fmax(found.size_xy[row] / 2, 8 * weight) * (1, -1))
        for shade, width in ((BLACK, 3 * weight), (WHITE, weight)):
            text = f"#{found.id[row]}"
            cv2.putText(canvas, text, origin, FONT, 0.38 * weight, shade, width, cv2.LINE_AA)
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
    """Each object's box, and an arrow the way it faces."""
    for row in np.argsort(found.xyxy[:, 3]):  # near objects last, so on top
        box = found.xyxy[row]
        line = weight if boxes.heights(box) < 40 * weight else 2 * weight
        cv2.rectangle(canvas, *_pixels(box.reshape(2, 2)), _bgr(found.category[row]), line)
        if np.isfinite(alpha := found.alpha[row]):
            direction = np.array([np.cos(alpha), FORESHORTENING * np.sin(alpha)])
            rolled = level_axes(found.up[row])[:2, :2] @ direction
            tail = boxes.centres(box)
            _draw_arrow(canvas, tail, tail + 0.75 * boxes.sizes(box).min() * rolled, HEADING, line)


def _draw_velocities(canvas: Image, found: Detections, camera: Camera, weight: int) -> None:
    """On the ground, to where each object will be."""
    moving = found[_is_moving(found)]
    start = moving.centre_xyz - moving.up * moving.size_lwh[:, 2:] / 2
    step = ARROW_SECONDS * moving.velocity_xyz
    step /= np.maximum(-2 * step[:, 2:] / start[:, 2:], 1)  # so that it ends before the camera
    for tail, tip in zip(camera.project(start), camera.project(start + step), strict=True):
        _draw_arrow(canvas, tail, tip, VELOCITY, 2 * weight)


def _draw_labels(canvas: Image, found: Detections, taken: Array, weight: int) -> None:
    """Each above or below its box, where it covers no object and no other label if that can be."""
    scale = 0.38 * weight
    room = np.array(canvas.shape[1::-1])
    for row in np.argsort(-boxes.areas(found.xyxy)):
        text = _label(found[row])
        (wide, high), _ = cv2.getTextSize(text, FONT, scale, weight)
        size = np.array([wide + 2, high + 4])
        left, top, right, bottom = found.xyxy[row]
        # Best first; further tiers are tied to the box by a line.
        tiers = np.arange(5) * (size[1] + 1)
        tops = np.c_[top - size[1] - 1 - tiers, bottom + 1 + tiers].ravel()
        corners = np.array([(x, y) for y in tops for x in (left, right - size[0])])
        corners = corners.clip(0, np.maximum(room - size, 0))
        places = np.c_[corners, corners + size]
        covered = boxes.coverage(taken, places).sum(axis=0)
        place = places[(covered + 0.002 * np.arange(len(places))).argmin()]
        taken = np.r_[taken, [place]]

        colour = _bgr(found.category[row])
        foot = boxes.centres(place).clip((left, top), (right, bottom))
        cv2.line(canvas, *_pixels([foot, foot.clip(place[:2], place[2:])]), colour, weight)
        cv2.rectangle(canvas, *_pixels(place.reshape(2, 2)), colour, cv2.FILLED)
        origin = _pixels([place[0] + 1, place[3] - 3])
        cv2.putText(canvas, text, origin, FONT, scale, BLACK, weight, cv2.LINE_AA)


def _label(one: Detections) -> str:
    """Name, id, score, distance and speed."""
    distance = np.linalg.norm(one.centre_xyz)
    words = [one.category[0]]
    words += [f"#{one.track[0]}"] if one.track[0] != NONE else []
    words += [f"{one.score[0]:.2f}"]
    words += [f"{distance:.0f} m"] if np.isfinite(distance) else []
    words += [f"{np.linalg.norm(one.velocity_xyz):.0f} m/s"] if _is_moving(one)[0] else []
    return " ".join(words)


def _draw_birds_eye(panel: Image, found: Detections, weight: int) -> None:
    """The camera is at the bottom, and the rings are 10 m apart."""
    panel //= 4
    scale = len(panel) / MAP_METRES
    eye = np.array([len(panel) / 2, len(panel) - 1])
    for metres in range(10, MAP_METRES + 1, 10):
        cv2.circle(panel, _pixels(eye), round(metres * scale), GRID, 1, cv2.LINE_AA)
    cv2.circle(panel, _pixels(eye), 3 * weight, WHITE, cv2.FILLED, cv2.LINE_AA)

    placed = found[found.is_placed]
    to_panel = level_axes(placed.up)[..., ::2] * (scale, -scale)
    footprints = eye + cuboids.corners(placed)[:, cuboids.FOOTPRINT] @ to_panel
    steps = ARROW_SECONDS * (placed.velocity_xyz[:, None] @ to_panel)[:, 0]
    for row, footprint in enumerate(footprints):
        outline = np.array(_pixels(footprint), np.int32)
        cv2.fillConvexPoly(panel, outline, _bgr(placed.category[row]), cv2.LINE_AA)
        if np.isfinite(placed.rotation_y[row]):
            cv2.line(panel, *_pixels(footprint[:2]), HEADING, 2 * weight)
    for row in np.flatnonzero(_is_moving(placed)):
        tail = footprints[row].mean(axis=0)
        _draw_arrow(panel, tail, tail + steps[row], VELOCITY, weight)


def _draw_arrow(canvas: Image, tail: Array, tip: Array, colour: Colour, width: int) -> None:
    if np.isfinite([tail, tip]).all():
        for shade, line in ((BLACK, 2 * width), (colour, width)):
            cv2.arrowedLine(canvas, *_pixels([tail, tip]), shade, line, cv2.LINE_AA, tipLength=0.3)


def _is_moving(found: Detections) -> Array:
    """Beyond doubt, so that a parked car's noise is not drawn."""
    variance = np.nan_to_num(found.covariance_velocity.trace(axis1=1, axis2=2))
    return (found.velocity_xyz**2).sum(axis=1) > np.maximum(MIN_SPEED**2, variance)


def _bgr(category: str) -> Colour:
    return tuple(255 * part for part in reversed(colour_of(category)))


def _pixels(xy: ArrayLike) -> list[Any]:
    """Whole numbers that OpenCV can take, however far outside the image."""
    return np.clip(np.round(xy), -1e5, 1e5).astype(int).tolist()

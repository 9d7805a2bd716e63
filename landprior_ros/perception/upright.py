"""Models know upright objects only, so the image of a rolled camera is turned for them."""

from dataclasses import replace

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks

QUARTER = np.pi / 2
TOLERATED_ROLL = np.radians(8)  # models cope with this much, and a warp costs time and sharpness
MIN_HORIZONTAL = np.sin(np.radians(15))  # a camera this close to vertical has no roll to speak of
QUARTER_TURNS = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}
GREY = (114, 114, 114)


class UprightView:
    """An image turned until `up` points to its top, and the way between the two.

    With `keep_boxes` it is turned by right angles only, under which a box stays a box.
    """

    def __init__(self, image: Image, up: Array, keep_boxes: bool = False) -> None:
        roll = np.arctan2(-up[0], -up[1]) if np.hypot(up[0], up[1]) > MIN_HORIZONTAL else 0.0
        quarters = round(roll / QUARTER)
        square = keep_boxes or abs(roll - quarters * QUARTER) <= TOLERATED_ROLL
        turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
        if square:
            turn = np.linalg.matrix_power(np.array([[0, -1], [1, 0]]), quarters % 4)
        self._size = np.array(image.shape[1::-1])
        size = np.ceil(np.abs(turn) @ self._size).astype(int)
        self._forth = np.c_[turn, (size - turn @ self._size) / 2]
        self._back = np.c_[turn.T, (self._size - turn.T @ size) / 2]
        self._turned = not square or quarters != 0
        self.padding = float(size.prod() / self._size.prod())  # its area, over the original's

        if not square:
            # OpenCV puts (0, 0) at the middle of a pixel.
            affine = np.c_[turn, self._forth[:, 2] + (turn.sum(axis=1) - 1) / 2]
            image = cv2.warpAffine(image, affine, size.tolist(), borderValue=GREY)
        elif quarters:
            image = cv2.rotate(image, QUARTER_TURNS[quarters % 4])
        self.image = image

    def boxes_from_original(self, xyxy: Array) -> Array:
        return _turned_boxes(xyxy, self._forth) if self._turned else xyxy

    def objects_in_original(self, objects: Detections) -> Detections:
        if not self._turned:
            return objects
        return replace(
            objects,
            xyxy=boxes.clipped(_turned_boxes(objects.xyxy, self._back), *self._size),
            centre_xy=objects.centre_xy @ self._back[:, :2].T + self._back[:, 2],
        )

    def landmarks_in_original(self, landmarks: Landmarks) -> Landmarks:
        if not self._turned:
            return landmarks
        landmarks = landmarks.mapped(self._back)
        return landmarks[boxes.contain(np.array([[0, 0, *self._size]]), landmarks.xy)[0]]


def _turned_boxes(xyxy: Array, affine: Array) -> Array:
    """An object's corners are rounded: its box lies between a rectangle's and an ellipse's."""
    turn = affine[:, :2]
    sizes = boxes.sizes(xyxy)
    half = (sizes @ np.abs(turn).T + np.sqrt(sizes**2 @ turn.T**2)) / 4
    centres = boxes.centres(xyxy) @ turn.T + affine[:, 2]
    return np.c_[centres - half, centres + half]

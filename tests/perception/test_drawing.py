from dataclasses import replace

import numpy as np

from landprior_ros.perception.detections import Detections
from landprior_ros.perception.drawing import RING, VELOCITY, annotated
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.synthetic.street import CAMERA

GREY = np.full((384, 1248, 3), 128, np.uint8)


def test_labels_cover_no_small_car_even_at_the_top_of_the_image():
    xyxy = [(600, 0, 630, 20), (640, 200, 670, 220), (675, 185, 700, 203), (610, 180, 636, 198)]
    drawn = annotated(GREY, Detections(["car"] * 4, xyxy, track=range(4)))
    assert (drawn != GREY).any(axis=2).sum() > 3000
    for left, top, right, bottom in xyxy:
        inside = drawn[top + 2 : bottom - 2, left + 2 : right - 2]
        assert (inside != 128).any(axis=2).mean() < 0.1


def test_a_moving_car_has_an_arrow_in_the_image_and_in_the_birds_eye_view():
    parked = Detections(["car"], (700, 170, 800, 240), size_lwh=(4, 2, 1.5), centre_xyz=(4, 1, 20))
    moving = replace(parked, velocity_xyz=(-12, 0, -60))
    for found, arrows in ((parked, False), (moving, True)):
        green = np.abs(annotated(GREY, found, None, CAMERA) - np.array(VELOCITY)).max(axis=2) < 70
        assert green[:161, :161].any() == green[:, 161:].any() == arrows


def test_a_landmarks_box_is_drawn_where_it_has_a_size():
    point = Landmarks(["switch"], (600, 200), covariance=np.eye(2))
    for found, boxed in ((point, False), (replace(point, size_xy=(80, 120)), True)):
        drawn = annotated(GREY, Detections.empty(), found)
        assert (drawn[140, 560:640] == RING).all() == (drawn[140:260, 640] == RING).all() == boxed

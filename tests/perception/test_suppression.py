import numpy as np
import pytest

from landprior_ros.perception import heads
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.suppression import suppress
from landprior_ros.perception.viewpoint import view_of

BOX, NEARLY, ELSEWHERE = [0, 0, 100, 50], [2, 0, 102, 50], [200, 0, 300, 50]


def test_one_object_gets_one_category():
    found = suppress(
        Detections(["car", "van", "van"], [BOX, NEARLY, ELSEWHERE], [0.6, 0.9, 0.5]), 0.3
    )
    assert found.category.tolist() == ["van", "van"]
    assert found.xyxy.tolist() == [NEARLY, ELSEWHERE]


def test_a_front_and_a_rear_are_never_averaged():
    candidates = Detections(["car"] * 3, [BOX] * 3, [0.8, 0.7, 0.7], alpha=[1.5, -1.5, -1.7])
    assert suppress(candidates, 0.3).alpha == pytest.approx([-1.6])


def test_headings_average_across_the_wrap():
    candidates = Detections(["car"] * 2, [BOX] * 2, [0.8, 0.8], alpha=[3.1, -3.1])
    assert abs(suppress(candidates, 0.3).alpha) == pytest.approx([np.pi])


def test_heads_decode_what_they_encode(street):
    truth = street[0].labels
    anchors = np.c_[truth.xyxy[:, :2] + 3, np.full(len(truth), 8)]
    view = (view_of(truth.alpha) + 1) % 8  # a neighbouring view gives the same angle
    found = heads.decode(heads.encode(truth, anchors), anchors, view, truth.category, truth.score)
    for name in ("xyxy", "alpha", "size_lwh", "centre_xy", "pixels_per_metre"):
        assert getattr(found, name) == pytest.approx(getattr(truth, name))

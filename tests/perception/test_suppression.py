import numpy as np
import pytest

from landprior_ros.model.card import Category
from landprior_ros.perception import heads
from landprior_ros.perception.candidates import Candidates
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import objects_among
from landprior_ros.perception.suppression import suppress
from landprior_ros.perception.viewpoint import view_of

BOX = [0, 0, 100, 50]


def named(car, van, threshold=None):
    """What one object is called when a trained car and a taught van both score on it."""
    both = np.zeros((2, 1), int)
    candidates = Candidates(
        np.array([[car], [van]]), both, both, np.full((2, 1, 3), 8.0), np.zeros((2, 1, 18))
    )
    common = {"threshold": 0.3, "has_heading": True, "has_size": True}
    categories = [Category(name="car", **common), Category(name="van", prior="auto", **common)]
    return objects_among(candidates, categories, threshold)


@pytest.mark.parametrize(
    ("car", "van", "name"),
    [(0.9, 0.4, "car"), (0.35, 0.4, "van"), (0.9, 0.6, "van"), (0.2, 0.31, "van")],
)
def test_one_object_gets_one_name(car, van, name):
    assert named(car, van).category.tolist() == named(car, van, 0.1).category.tolist() == [name]


def test_threshold_zero_keeps_the_name_that_lost_below_its_threshold():
    found = named(0.9, 0.6, threshold=0)
    assert found.category.tolist() == ["van", "car"]
    assert found.score[0] == 0.6
    assert 0.2 < found.score[1] < 0.3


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

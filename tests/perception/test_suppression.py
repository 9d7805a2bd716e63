import numpy as np
import pytest

from landprior_ros.model.card import Category, DetectorCard, Suppression
from landprior_ros.perception import heads
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import objects_among
from landprior_ros.perception.options import thresholds_for
from landprior_ros.perception.suppression import suppress
from landprior_ros.perception.viewpoint import view_of

BOX = [0, 0, 100, 50]


def named(car, van, threshold=None, taught_threshold=0.3):
    """What one object is called when a trained car and a taught van both score on it."""
    both = np.zeros((2, 1), int)
    candidates = heads.Candidates(
        np.array([[car], [van]]), both, both, np.full((2, 1, 3), 8.0), np.zeros((2, 1, 18))
    )
    told = {"has_heading": True, "has_size": True}
    categories = [
        Category(name="car", threshold=0.3, **told),
        Category(name="van", threshold=taught_threshold, prior="auto", **told),
    ]
    card = DetectorCard(features="cnn", categories=categories, max_pixels=10_000)
    found = objects_among(candidates, card, thresholds_for(card, threshold, None))
    return dict(zip(found.category.tolist(), found.score.tolist(), strict=True))


@pytest.mark.parametrize("threshold", [None, 0.1, 0])
@pytest.mark.parametrize(
    ("car", "van", "expected"),
    [
        (0.9, 0.4, {"car": 0.9}),
        (0.35, 0.4, {"van": 0.4}),
        (0.9, 0.6, {"van": 0.6}),
        (0.2, 0.31, {"van": 0.31}),
    ],
)
def test_one_object_gets_one_name_and_its_own_score(car, van, expected, threshold):
    assert named(car, van, threshold) == expected


@pytest.mark.parametrize(
    ("threshold", "taught_threshold"), [(None, 0.7), (0.7, 0.3), ({"van": 0.7}, 0.3), (0, 0.7)]
)
def test_a_category_below_its_threshold_removes_no_other(threshold, taught_threshold):
    assert named(0.95, 0.55, threshold, taught_threshold) == {"car": 0.95}


def test_a_front_and_a_rear_are_never_averaged():
    candidates = Detections(["car"] * 3, [BOX] * 3, [0.8, 0.7, 0.7], alpha=[1.5, -1.5, -1.7])
    assert suppress(candidates, 0.3, Suppression())[0].alpha == pytest.approx([-1.6])


def test_headings_average_across_the_wrap():
    candidates = Detections(["car"] * 2, [BOX] * 2, [0.8, 0.8], alpha=[3.1, -3.1])
    assert abs(suppress(candidates, 0.3, Suppression())[0].alpha) == pytest.approx([np.pi])


def test_heads_decode_what_they_encode(street):
    truth = street[0].labels
    anchors = np.c_[truth.xyxy[:, :2] + 3, np.full(len(truth), 8)]
    view = (view_of(truth.alpha) + 1) % 8  # a neighbouring view gives the same angle
    found = heads.decode(heads.encode(truth, anchors), anchors, view, truth.category, truth.score)
    for name in ("xyxy", "alpha", "size_lwh", "centre_xy", "pixels_per_metre"):
        assert getattr(found, name) == pytest.approx(getattr(truth, name))

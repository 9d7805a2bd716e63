"""Files of each released format, which every later release must open. Never write them again.

`model_1` and the priors were learned from rendered cars, on HOG, and `landmarks_1` from rendered
walls. The others were shipped models: `landmarks_2` as `light_switches`.
"""

from pathlib import Path

import cv2
import numpy as np
import pytest

import landprior_ros
from landprior_ros.fewshot.examples import shots_of
from landprior_ros.fewshot.model import read_model
from landprior_ros.fewshot.teach import teach
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.perception import boxes
from tests import rooms
from tests.fewshot.conftest import with_taxis
from tests.support import degrees_apart, pair_with_easy

HERE = Path(__file__).parent


def test_a_model_of_format_1_runs_and_is_saved_again_unchanged(street, tmp_path):
    read_model(HERE / "model_1.onnx").save(tmp_path / "again.onnx")
    stored, again = (
        landprior_ros.load(p)(street[0].image())
        for p in (HERE / "model_1.onnx", tmp_path / "again.onnx")
    )
    truth, found = pair_with_easy(street[0].labels, stored, min_iou=0.5)
    assert degrees_apart(found.alpha, truth.alpha).min() < 20
    assert again.xyxy.tolist() == stored.xyxy.tolist()


# What release 0.2.0 reports: the box, the score and alpha.
IN_THE_STREET = [
    [39.78, 179.96, 355.09, 301.64, 0.88, -0.75],
    [446.04, 177.69, 503.44, 211.43, 0.87, -1.3],
    [766.64, 185.26, 998.24, 270.65, 0.85, -2.95],
    [358.31, 179.56, 427.82, 234.72, 0.77, 1.69],
    [681.64, 178.4, 760.42, 210.07, 0.75, -2.4],
    [488.55, 176.71, 546.59, 202.78, 0.74, -3.12],
    [733.38, 179.87, 832.93, 221.57, 0.74, -2.46],
    [536.57, 177.19, 585.31, 194.58, 0.71, -0.36],
    [666.05, 177.38, 714.49, 197.86, 0.71, -2.34],
    [507.87, 176.69, 556.37, 198.94, 0.64, -2.41],
    [655.76, 177.9, 693.93, 194.35, 0.56, 0.09],
]
CLOSE_UP = [
    [590.06, 115.72, 708.43, 183.7, 0.85, -1.2],
    [769.06, 116.23, 866.02, 151.05, 0.79, -0.24],
    [3.9, 122.87, 406.68, 341.51, 0.78, -0.85],
    [413.5, 123.44, 550.24, 222.4, 0.68, -1.61],
    [681.46, 113.75, 807.37, 165.19, 0.63, -2.66],
]


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_cnn_of_format_1_gives_the_results_that_it_gave(street, tmp_path, saved_again):
    path = HERE / "cars_1.onnx"
    if saved_again:
        read_model(path).save(path := tmp_path / "again.onnx")
    cars = landprior_ros.load(path)
    image = street[0].image()
    enlarged = cv2.resize(image[120:, 150:650], None, fx=2, fy=2)
    for found, expected in ((cars(image), IN_THE_STREET), (cars(enlarged), CLOSE_UP)):
        assert found.xyxy == pytest.approx(np.array(expected)[:, :4], abs=0.5)
        assert np.c_[found.score, found.alpha] == pytest.approx(np.array(expected)[:, 4:], abs=0.02)
    with pytest.raises(landprior_ros.InputError, match="no per-object stage"):
        cars(image, boxes=[0, 0, 50, 50])


NEAREST_BY_FORMAT_2 = [
    [49.32, 181.61, 347.09, 298.86, 0.93, -0.96],
    [446.29, 178.19, 504.22, 210.43, 0.83, -1.29],
    [357.99, 182.16, 423.94, 232.71, 0.82, 1.63],
    [759.15, 185.17, 992.18, 272.88, 0.74, 2.88],
]


def test_a_detector_of_format_2_gives_the_results_that_it_gave_also_once_taught(street, tmp_path):
    model = read_model(HERE / "cars_2.onnx")
    assert [p.category for p in model.priors if p.crops] == [
        "car",
        "person",
        "cyclist",
        "any object",
    ]
    photos = [with_taxis(sample) for sample in street[1:3]]
    training_set = TrainingSet(model, photos, [], np.random.default_rng(0), mirror=False)
    teach(training_set, {"taxi": shots_of(photos, "taxi")}).model.save(tmp_path / "taught.onnx")
    expected = np.array(NEAREST_BY_FORMAT_2)
    for path in (HERE / "cars_2.onnx", tmp_path / "taught.onnx"):
        found = landprior_ros.load(path, categories=["car"])(street[0].image())
        found = found[boxes.iou(expected[:, :4], found.xyxy).argmax(axis=1)]
        assert found.xyxy == pytest.approx(expected[:, :4], abs=0.5)
        assert np.c_[found.score, found.alpha] == pytest.approx(expected[:, 4:], abs=0.02)


@pytest.mark.parametrize("prior", ["prior_1.npz", "prior_2.npz"])
def test_a_stored_prior_teaches(landprior, kitti_object, street, tmp_path, prior):
    options = ("--from", "hog", "--prior-file", HERE / prior, "--shots", 1, "--backgrounds", 6)
    landprior("teach", kitti_object, "--category", "car", *options, "--out", tmp_path / "m.onnx")
    found = landprior_ros.load(tmp_path / "m.onnx", threshold=0)(street[0].image())
    pair_with_easy(street[0].labels, found[:8], min_iou=0.5)


def test_landmarks_of_format_1_run():
    image, truth = rooms.painted((160, 128), [(90, 60)], 18, np.random.default_rng(5))
    found = landprior_ros.load(HERE / "landmarks_1.onnx", threshold=0)(image)
    assert found.xy[0] == pytest.approx(truth[0], abs=4)


def test_handles_of_format_1_give_the_results_that_they_gave(street):
    handles = landprior_ros.load(HERE / "door_handles_1.onnx")
    found = handles(street[0].image(), street[0].labels.xyxy)
    expected = [[270.01, 230.67], [764.2, 201.17], [884.24, 227.31]]
    assert np.array(sorted(found.xy.tolist())) == pytest.approx(np.array(expected), abs=0.1)
    with pytest.raises(landprior_ros.InputError, match="give their boxes"):
        handles(street[0].image())


def test_landmarks_of_format_2_give_the_results_that_they_gave():
    found = landprior_ros.load(HERE / "landmarks_2.onnx")(rooms.wall().image)
    assert np.r_[found.xy[0], found.size_xy[0]] == pytest.approx(
        [379.5, 209.8, 20.3, 25.2], abs=0.3
    )
    assert found.score == pytest.approx([0.63], abs=0.02)

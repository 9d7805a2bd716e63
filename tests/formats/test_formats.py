"""Files of each released format, which every later release must open. Never write them again.

The detector and the prior were learned from rendered cars, on HOG, and the locator from rendered
walls.
"""

from pathlib import Path

import numpy as np
import pytest

import landprior_ros
from landprior_ros.fewshot.model import read_model
from tests import rooms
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


def test_a_prior_of_format_1_teaches(landprior, kitti_object, street, tmp_path):
    options = (
        "--from",
        "hog",
        "--prior-file",
        HERE / "prior_1.npz",
        "--shots",
        1,
        "--backgrounds",
        6,
    )
    landprior("teach", kitti_object, "--category", "car", *options, "--out", tmp_path / "m.onnx")
    found = landprior_ros.load(tmp_path / "m.onnx", threshold=0)(street[0].image())
    pair_with_easy(street[0].labels, found[:8], min_iou=0.5)


def test_landmarks_of_format_1_run():
    image, truth = rooms.painted((160, 128), [(90, 60)], 18, np.random.default_rng(5))
    found = landprior_ros.load(HERE / "landmarks_1.onnx", threshold=0)(image)
    assert found.xy[0] == pytest.approx(truth[0], abs=4)

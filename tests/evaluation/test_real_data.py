import json

import numpy as np
import pytest

from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.messages.transforms import Transform


def test_scores_equal_the_official_devkits(landprior, real_data):
    kitti = real_data / "kitti"
    words = ["eval", "--results", kitti / "reference/monodle_val", "--data", kitti / "object"]
    official = json.loads((kitti / "reference/monodle_val_scores.json").read_text())["car"]
    ours = json.loads(landprior(*words, "--json"))["car"]
    assert {key: ours[key] for key in official} == official


def test_the_shipped_model_keeps_its_accuracy(landprior, real_data):
    scores = json.loads(landprior("eval", "cars", "--data", real_data / "kitti/object", "--json"))
    assert scores["car"]["ap_2d"]["r40"][1] >= 87
    assert scores["car"]["aos"]["r40"][1] >= 85


def test_kittis_own_angles_follow_our_convention(real_data):
    for sample in read_dataset(real_data / "kitti/object", "train")[:50]:
        cars = sample.labels[sample.labels.named("car") & (sample.labels.centre_xyz[:, 2] > 10)]
        error = sample.camera.locate(cars).rotation_y - cars.rotation_y
        assert (np.cos(error) > np.cos(np.radians(2))).all()


def test_a_raw_drive_and_its_tracking_sequence_have_one_rig(real_data):
    raw = open_input(real_data / "kitti/raw")
    tracking = open_input(real_data / "kitti/tracking/training/image_02/0001")
    assert raw.count == tracking.count == 51
    assert raw.frames[0].stamp_ns == 1_317_042_504_967_930_880
    for a, b in zip(raw.static_transforms, tracking.static_transforms, strict=True):
        assert a == Transform(b.parent, b.child, pytest.approx(b.xyz), pytest.approx(b.xyzw))
    # KITTI's drawing: the camera is 0.27 m ahead of the scanner, 0.06 m left and 0.08 m lower.
    assert raw.static_transforms[-1].xyz == pytest.approx((0.27, 0.06, -0.08), abs=0.01)

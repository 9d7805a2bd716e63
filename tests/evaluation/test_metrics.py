from dataclasses import replace

import numpy as np
import pytest

from landprior_ros.evaluation import overlaps
from landprior_ros.evaluation.kitti import precision_and_orientation
from landprior_ros.evaluation.protocol import EASY, MODERATE, UNOCCLUDED, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.evaluation.summary import summarise
from landprior_ros.perception.detections import Detections
from landprior_ros.samples import Labels

CAR = Task.usual("Car")
BOX, OTHER = [0, 0, 100, 50], [200, 0, 300, 50]


def frames(label=None, detection=None, turn=0.0):
    """A hundred frames with one found car each, and one more label and detection if given."""
    truth = Labels.concatenate([Labels(["Car"], [BOX], alpha=[0]), label or Labels.empty()])
    found = [Detections(["car"], [BOX], [0.9 - i / 1000], alpha=[turn]) for i in range(100)]
    return [(truth, Detections.concatenate([f, detection or Detections.empty()])) for f in found]


@pytest.mark.parametrize(
    ("label", "box", "expected"),
    [
        (None, OTHER, 50),
        (Labels(["Truck"], [OTHER]), OTHER, 50),
        (Labels(["Van"], [OTHER]), OTHER, 100),
        (Labels(["DontCare"], [[190, 0, 400, 90]]), OTHER, 100),
        (Labels(["Car"], [OTHER], occlusion=[2]), OTHER, 100),
        (Labels(["Car"], [OTHER], truncation=[0.4]), OTHER, 100),
        (None, [200, 0, 300, 24], 100),
    ],
)
def test_which_detections_are_false_alarms(label, box, expected):
    scored = frames(label, Detections(["car"], [box], [0.95]))
    assert precision_and_orientation(scored, CAR, MODERATE)[0].r40 == expected
    assert rank(scored, CAR, MODERATE).ap == expected


def test_a_car_is_found_only_once():
    twice = Detections(["car"] * 2, [BOX] * 2, [0.8, 0.9])
    assert rank([(Labels(["Car"], [BOX]), twice)], CAR, EASY).hit.tolist() == [True, False]


def test_a_miss_counts_only_at_its_difficulty():
    scored = frames(Labels(["Car"], [OTHER], occlusion=[1]))
    assert precision_and_orientation(scored, CAR, EASY)[0].r40 == 100
    assert precision_and_orientation(scored, CAR, MODERATE)[0].r40 == 50
    assert precision_and_orientation(scored, CAR, MODERATE)[0].r11 == pytest.approx(100 * 6 / 11)


@pytest.mark.parametrize(
    ("degrees", "aos", "vp", "continuous"), [(10, 99.24, 100, 100), (90, 50, 0, 25), (180, 0, 0, 0)]
)
def test_measures_of_viewpoint(degrees, aos, vp, continuous):
    scored = frames(turn=np.radians(degrees))
    ranking = rank(scored, CAR, UNOCCLUDED)
    assert precision_and_orientation(scored, CAR, EASY)[1].r40 == pytest.approx(aos, abs=0.01)
    assert (ranking.ap, ranking.vp, ranking.ap_vp_discrete) == (100, vp, vp)
    assert ranking.ap_vp_continuous == continuous
    assert ranking.confusion[0, round(degrees / 45)] == 100


def test_overlaps_of_3d_boxes():
    box = Detections(["car"], size_lwh=[4, 2, 2], centre_xyz=[3, 1, 20], rotation_y=[0])
    crossed = replace(box, rotation_y=[np.pi / 2], centre_xyz=[3, 2, 20])
    assert overlaps.in_space(box, box).item() == pytest.approx(1)
    assert overlaps.from_above(box, crossed).item() == pytest.approx(4 / 12)
    assert overlaps.in_space(box, crossed).item() == pytest.approx(4 / 28)
    assert overlaps.in_space(box, Detections(["car"])).item() == 0


def test_what_was_not_reported_is_not_scored():
    summary = summarise([(Labels(["Car"], [BOX], alpha=[0]), Detections.empty())], CAR)
    assert summary["ap_2d"]["r40"] == [0, 0, 0]
    assert not {"aos", "ap_3d", "view_confusion"} & summary.keys()

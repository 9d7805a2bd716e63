from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from landprior_ros.evaluation import overlaps
from landprior_ros.evaluation.assessment import assess_detections
from landprior_ros.evaluation.kitti import precision_and_orientation
from landprior_ros.evaluation.protocol import EASY, MODERATE, UNOCCLUDED, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.evaluation.summary import summarise
from landprior_ros.perception.detections import Detections
from landprior_ros.samples import Labels, Sample

CAR = Task.usual("Car")
BOX = [0, 0, 100, 50]
OTHER = [200, 0, 300, 50]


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


def assessed(labels, found, scenes="a"):
    samples = [Sample(str(i), Path(), labels, scene) for i, scene in enumerate(scenes)]
    thresholds = {"car": 0.5, "van": 0.8, "person": 0.5}
    return assess_detections(samples, [(labels, found)] * len(samples), thresholds, None, None)


def test_what_a_user_gets_is_counted_at_each_categorys_threshold(caplog):
    xyxy = [[x, 0, x + 100, 50] for x in range(0, 1400, 200)]
    labels = Labels(["Car"] * 4 + ["Pedestrian", "Tram"], xyxy[:6])
    names = ["car", "van", "van", "car", "person", "car", "car"]
    found = Detections(names, xyxy, [0.9, 0.9, 0.7, 0.4, 0.6, 0.6, 0.6])
    with caplog.at_level("INFO"):
        results = assessed(labels, found)
    expected = {"threshold": 0.5, "precision": 33.33, "recall": 25, "false_alarms_per_frame": 2}
    assert results["car"].numbers["at_threshold"] == expected
    assert results["car"].numbers["reported_as"] == {"(missed)": 2, "car": 1, "van": 1}
    assert results["pedestrian"].numbers["at_threshold"]["recall"] == 100
    assert "not among the categories: tram" in caplog.text


def test_unknown_occlusion_counts_outside_kittis_table():
    [car] = assessed(Labels(["Car"], [BOX], occlusion=[3]), Detections(["car"], [BOX])).values()
    assert "ap_2d" not in car.numbers
    assert car.numbers["paper"]["0.5"]["ap"] == 100
    assert "whose occlusion is known" in car.text


def test_a_difficulty_with_no_object_has_no_figure():
    summary = summarise([(Labels(["Car"], [[0, 0, 60, 30]]), Detections.empty())], CAR)
    assert summary["ap_2d"]["r40"] == [None, 0, 0]


def test_the_worst_cases_come_from_different_scenes():
    [car] = assessed(Labels(["Car"], [BOX]), Detections.empty(), "a" * 20 + "bc").values()
    assert [case.sample.scene for case in car.worst()[:4]] == ["a", "b", "c", "a"]

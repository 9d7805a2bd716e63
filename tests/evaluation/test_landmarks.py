import base64
import json
import re
from html.parser import HTMLParser

import numpy as np

from landprior_ros.evaluation.landmarks import Trial, share, summarise
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.samples import Keypoints
from tests import rooms


def trial(truth, *found):
    """True points have a unit of 10 pixels; each found one is x, y and a score."""
    x, y, score = np.reshape(found, (-1, 3)).T
    labels = Keypoints(
        ["a"] * len(truth), truth, unit=[10] * len(truth), deviation=[2] * len(truth)
    )
    return Trial(
        None,
        labels,
        Landmarks(["a"] * len(x), np.c_[x, y], score, covariance=[np.eye(2) * 4] * len(x)),
    )


def test_each_rate_is_what_one_counts_by_hand():
    trials = [
        trial([(0, 0)], (2, 0, 0.9)),
        trial([(0, 0), (50, 0)], (50, 4, 0.3), (0, 0, 0.2)),
        trial([(0, 0)], (0, 8, 0.8)),
        trial([(0, 0)]),
        trial([], (1, 1, 0.7)),
        trial([], (1, 1, 0.1)),
    ]
    summary = summarise(trials, threshold=0.5, tolerance=0.5)
    rates = summary["detection_rate"]
    assert [rates[d]["percent"] for d in ("0.125", "0.25", "0.5", "1")] == [0, 25, 50, 75]
    percents = [
        summary[key]["percent"] for key in ("reported", "false_alarms", "found", "right", "pcp")
    ]
    assert percents == [50, 50, 20, 33.3, 25]
    assert summary["coverage"]["50%"] == share([True, False])


def test_the_interval_is_wilsons():
    assert share([True] * 8 + [False] * 2)["interval"] == [49.0, 94.3]


def test_the_report_stands_alone_and_names_stay_text(landprior, kitti_object, tmp_path):
    hostile = tmp_path / "<img src=x onerror=alert(1)> $x_{$"
    landprior("run", kitti_object, "--out", hostile, "--threshold", 0.2)
    words = ["--results", hostile, "--category", "car", "--report", tmp_path / "r.html"]
    landprior("eval", "cars", "--data", kitti_object, *words, "--plot", tmp_path / "r.png")
    page = (tmp_path / "r.html").read_text()
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    sources = [attributes["src"] for tag, attributes in tags if tag == "img"]
    assert base64.b64decode(sources[0].split(",")[1]).startswith(b"\x89PNG")
    assert all(source.startswith("data:") for source in sources)
    assert [tag for tag, _ in tags].count("table") == 2
    assert "&lt;img src=x" in page
    assert not re.search("<script|<link|http://", page)


def test_two_landmark_models_are_shown_side_by_side(landprior, tmp_path):
    data = rooms.write_yolo_rooms(tmp_path / "rooms", "Light Switch", val=10)
    other = "LIGHT_SWITCHES"
    printed = landprior(
        "eval",
        "light_switches",
        "--against",
        other,
        "--data",
        data,
        "--report",
        tmp_path / "r.html",
    )
    assert printed.count("the best guess is within") == 2
    assert (tmp_path / "r.html").read_text().count("<figure>") >= 16
    assert "no labels of door handle" in landprior(
        "eval", "door_handles", "--data", data, fails=True
    )


def summary_of(landprior, model, data, kind):
    return json.loads(landprior("eval", model, "--data", data, "--json"))[kind]


def test_the_shipped_handles_keep_their_promises(landprior, real_data):
    summary = summary_of(landprior, "door_handles", real_data / "car_handles", "door handle")
    assert summary["detection_rate"]["0.02"]["percent"] >= 85
    assert summary["reported"]["percent"] >= 90
    assert summary["false_alarms"]["percent"] <= 20
    assert 85 <= summary["coverage"]["90%"]["percent"] <= 95


def test_the_shipped_switches_keep_their_promises(landprior, real_data):
    summary = summary_of(landprior, "light_switches", real_data / "light_switches", "light switch")
    assert summary["detection_rate"]["0.5"]["percent"] >= 65
    assert summary["found"]["percent"] >= 50
    assert summary["false_alarms"]["percent"] <= 10

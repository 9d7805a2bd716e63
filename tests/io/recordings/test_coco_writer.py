"""CVAT imports with Datumaro, whose pinned NumPy keeps it in an environment of its own."""

import json
import os
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest

from landprior_ros import Frame, Pipeline
from landprior_ros.io.recordings.outputs import open_output
from landprior_ros.io.recordings.stream import RecordedFrame, Stream
from landprior_ros.perception.landmarks import Landmarks
from tests import rooms

IMPORT = """
import sys, datumaro
print(sum(len(item.annotations) for item in datumaro.Dataset.import_from(*sys.argv[1:])))
"""


@pytest.fixture
def labels(landprior, street, tmp_path):
    (images := tmp_path / "images/default").mkdir(parents=True)
    cv2.imwrite(str(images / "street.png"), street[0].image())
    cv2.imwrite(str(images / "wall.png"), rooms.wall().image)
    models = "--model", "door_handles", "--model", "light_switches"
    landprior("run", images, *models, "--out", path := tmp_path / "annotations/labels.json")
    return path


def test_every_entry_has_the_fields_that_cvat_needs(labels):
    coco = json.loads(labels.read_text())
    assert {
        entry["name"]: (entry["keypoints"], entry["skeleton"]) for entry in coco["categories"]
    } == {
        "car": (["door_handle"], []),
        "light_switch": ([], []),
    }
    assert all(
        entry["segmentation"] == [] and "keypoints" in entry for entry in coco["annotations"]
    )


def test_a_landmarks_size_is_its_box_in_coco_and_is_in_json_lines(switches, tmp_path):
    pipeline = Pipeline(switches)
    found = Landmarks(["a", "b"], [(100, 50), (200, 80)], size_xy=[(30, 40), (np.nan, np.nan)])
    result = replace(pipeline.process(Frame(np.zeros((120, 240, 3), np.uint8))), landmarks=found)
    stream = Stream([RecordedFrame("0", 1, None)], 1)
    for suffix in (".json", ".jsonl"):
        with open_output(tmp_path / f"a{suffix}", suffix, stream, pipeline) as write:
            write(stream.frames[0], result)
    coco, line = (json.loads((tmp_path / name).read_text()) for name in ("a.json", "a.jsonl"))
    assert [entry["bbox"] for entry in coco["annotations"]] == [[85, 30, 30, 40], [192, 72, 16, 16]]
    assert [entry.get("size_xy") for entry in line["landmarks"]] == [[30, 40], None]


@pytest.mark.skipif("DATUMARO_PYTHON" not in os.environ, reason="DATUMARO_PYTHON is not set")
@pytest.mark.parametrize("task", ["instances", "person_keypoints"])
def test_datumaro_imports_it(labels, tmp_path, task):
    written = len(json.loads(labels.read_text())["annotations"])
    labels.rename(labels.with_name(f"{task}_default.json"))
    command = [os.environ["DATUMARO_PYTHON"], "-I", "-c", IMPORT, tmp_path, f"coco_{task}"]
    assert int(subprocess.check_output(command)) >= written > 1

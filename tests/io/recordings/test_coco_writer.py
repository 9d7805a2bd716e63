"""CVAT imports with Datumaro, whose pinned NumPy keeps it in an environment of its own."""

import json
import os
import subprocess

import cv2
import pytest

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


@pytest.mark.skipif("DATUMARO_PYTHON" not in os.environ, reason="DATUMARO_PYTHON is not set")
@pytest.mark.parametrize("task", ["instances", "person_keypoints"])
def test_datumaro_imports_it(labels, tmp_path, task):
    written = len(json.loads(labels.read_text())["annotations"])
    labels.rename(labels.with_name(f"{task}_default.json"))
    command = [os.environ["DATUMARO_PYTHON"], "-I", "-c", IMPORT, tmp_path, f"coco_{task}"]
    assert int(subprocess.check_output(command)) >= written > 1

import json

import cv2
import numpy as np
import pytest

from landprior_ros import InputError
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.samples import Labels


def write(folder, **annotation):
    file = {
        "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b.jpg"}],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [10, 20, 30, 40]} | annotation],
        "categories": [{"id": 3, "name": "car"}],
    }
    for name in ("a.jpg", "b.jpg"):
        cv2.imwrite(str(folder / name), np.zeros((80, 80), np.uint8))
    (folder / "train.json").write_text(json.dumps(file), encoding="utf-8-sig")
    return folder


def test_boxes_and_images_without_any(tmp_path):
    first, second = read_dataset(write(tmp_path), "train")
    assert first.labels.xyxy.tolist() == [[10, 20, 40, 60]]
    assert first.source == tmp_path / "a.jpg"
    assert len(second.labels) == 0


def test_a_crowd_counts_for_nothing(tmp_path):
    assert read_dataset(write(tmp_path, iscrowd=1), "train")[0].labels.category.tolist() == [
        "DontCare"
    ]


@pytest.mark.parametrize("fault", [{"bbox": [1, 2, 3]}, {"bbox": [1, 2, -3, 4]}, {"image_id": 9}])
def test_a_fault_is_named_with_its_entry(tmp_path, fault):
    with pytest.raises(InputError, match=r"train\.json: annotations\.0"):
        read_dataset(write(tmp_path, **fault), "train")


@pytest.mark.parametrize("spelling", ["Café Sign", " café_sign ", "CAFE\u0301  SIGN"])
def test_a_name_matches_however_it_was_typed(spelling):
    assert Labels([spelling, "cafe sign"]).named("café sign").tolist() == [True, False]

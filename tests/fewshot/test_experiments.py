import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from landprior_ros.experiments import few_shot
from landprior_ros.experiments.catalogue import EXPERIMENTS
from landprior_ros.experiments.fine_grained import TYPES, fine_grained
from landprior_ros.experiments.naming import naming
from landprior_ros.experiments.report import TableCell, tables
from landprior_ros.experiments.runner import Setup, run
from landprior_ros.experiments.teaching import teaching
from landprior_ros.experiments.testbed import SOURCE
from landprior_ros.samples import Labels
from tests.fewshot.conftest import with_sign, with_taxis
from tests.support import write_kitti_object


@pytest.fixture(scope="module")
def taxis(streets, tmp_path_factory):
    samples = [with_taxis(sample) for sample in streets]
    return write_kitti_object(
        tmp_path_factory.mktemp("taxis"), train=samples[:10], val=samples[10:]
    )


def test_an_experiment_runs_and_a_second_time_only_reports(taxis, tmp_path):
    experiment = replace(EXPERIMENTS["k-shot"], arguments=[("cnn", "taxi")])
    setup = Setup(taxis, "cars", 1, tmp_path)
    text = run("k-shot", experiment, setup, workers=1)
    rows = {
        line.split(" | ")[0][2:]: line.split(" | ")[1:] for line in text.splitlines() if "±" in line
    }
    assert set(few_shot.SYMMETRIC) < set(rows)
    ap = {method: [float(cell.split("±")[0]) for cell in row] for method, row in rows.items()}
    assert ap["auto"][-1] > ap[SOURCE][-1] + 10
    assert (tmp_path / "k-shot.png").stat().st_size > 1000
    assert run("k-shot", replace(experiment, job=print), setup, workers=1) == text


def test_a_cell_is_the_mean_and_evenly_sampled_draws():
    results = [TableCell("T", "m", "k=1", {"AP": ap, "VP": 50}) for ap in (10, 20, 30)]
    assert tables(results).splitlines()[2:] == [
        "| AP / VP | k=1 |",
        "| --- | --- |",
        "| m | 20.0±10.0 / 50.0±0.0 |",
    ]


def measures(results, method, setting):
    return next(r.measures for r in results if (r.method, r.setting) == (method, setting))


def test_teaching_scores_the_command_itself(streets, tmp_path):
    def signed(sample):
        image, (x, y, side, _) = with_sign(sample, rng)
        sign = Labels(["sign"], [x, y, x + side, y + side])
        return replace(sample, source=image, labels=sign)

    rng = np.random.default_rng(0)
    samples = [signed(sample) for sample in streets]
    data = write_kitti_object(tmp_path / "set", train=samples[:8], val=samples[8:])
    results = list(teaching(Setup(data, "cars", 1, tmp_path), "sign"))
    assert measures(results, "auto", "true signs")["sign"] >= 75
    assert measures(results, "auto", "sign from 8 views")["AP"] > 10  # 8 objects allow 17.5


def test_a_bank_of_types_finds_the_vehicles(streets, tmp_path):
    def typed(sample):
        names = np.array(TYPES)[np.arange(len(sample.labels)) % len(TYPES)]
        return replace(sample, labels=replace(sample.labels, category=names))

    samples = [typed(sample) for sample in streets]
    data = write_kitti_object(tmp_path / "set", train=samples[:11], val=samples[11:])
    results = list(fine_grained(Setup(data, "cars", 1, tmp_path), "hog", "KITTI", "dense"))
    for level in ("base", "types"):
        assert measures(results, "dense, from KITTI", f"{level} at 0.5")["AP"] > 50


def test_naming_tells_two_plainly_different_classes_apart(tmp_path):
    rng = np.random.default_rng(0)
    for split in ("train", "val"):
        file = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "car"}]}
        for index in range(12):
            image = rng.integers(100, 140, (96, 96, 3), np.uint8)
            kind = ("red", "striped")[index % 2]
            image[24 : 72 : 1 if kind == "red" else 6, 24:72] = (0, 0, 255) if kind == "red" else 0
            cv2.imwrite(str(tmp_path / f"{split}{index}.png"), image)
            file["images"].append({"id": index, "file_name": f"{split}{index}.png"})
            entry = {"image_id": index, "category_id": 1, "bbox": [24, 24, 48, 48]}
            file["annotations"].append(entry | {"attributes": {"type": kind}})
        (tmp_path / f"{split}.json").write_text(json.dumps(file))
    results = list(naming(Setup(tmp_path, "cars", 1, tmp_path), "type"))
    assert measures(results, "auto", "k=5") == {"accuracy": 100}

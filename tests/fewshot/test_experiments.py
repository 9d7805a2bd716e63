import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from landprior_ros.evaluation.protocol import EASY, UNOCCLUDED
from landprior_ros.experiments import few_shot
from landprior_ros.experiments.catalogue import EXPERIMENTS
from landprior_ros.experiments.fine_grained import TYPES, fine_grained
from landprior_ros.experiments.naming import naming
from landprior_ros.experiments.report import TableCell, tables
from landprior_ros.experiments.runner import Setup, run
from landprior_ros.experiments.teaching import priors_compared, teaching
from landprior_ros.experiments.testbed import SOURCE
from landprior_ros.model.card import VIEWS
from tests.fewshot.conftest import with_taxis
from tests.support import write_kitti_object


@pytest.fixture(scope="module")
def taxis(streets, tmp_path_factory):
    samples = [with_taxis(sample) for sample in streets]
    return write_kitti_object(
        tmp_path_factory.mktemp("taxis"), train=samples[:10], val=samples[10:]
    )


def test_an_experiment_runs_and_a_second_time_only_reports(taxis, tmp_path):
    experiment = replace(EXPERIMENTS["k-shot"], arguments=[("hog", "taxi")])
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


def test_teaching_scores_the_command_itself(taxis, tmp_path):
    [result] = teaching(Setup(taxis, "cars", 1, tmp_path), "taxi", "auto")
    assert min(result.measures[name] for name in ("AP", "VP", "recall", "precision")) >= 75


def test_the_priors_are_compared_through_teach(taxis, tmp_path, monkeypatch):
    module = "landprior_ros.experiments.teaching"
    monkeypatch.setattr(f"{module}.SETTINGS", {"k=1": (1, VIEWS)})
    monkeypatch.setattr(f"{module}.SYMMETRIC", ("none", "mv", "auto"))
    results = list(priors_compared(Setup(taxis, "cars", 1, tmp_path), "taxi"))
    aos = {method: measures(results, method, "k=1")["AOS"] for method in ("none", "mv", "auto")}
    assert aos["auto"] > max(aos["none"], aos["mv"]) > min(aos.values()) > 10


def test_a_bank_of_types_finds_the_vehicles(streets, tmp_path):
    def typed(sample):
        names = np.array(TYPES)[np.arange(len(sample.labels)) % len(TYPES)]
        return replace(sample, labels=replace(sample.labels, category=names))

    samples = [typed(sample) for sample in streets]
    data = write_kitti_object(tmp_path / "set", train=samples[:11], val=samples[11:])
    results = list(fine_grained(Setup(data, "cars", 1, tmp_path), "hog", "KITTI", "dense"))
    for level in ("base", "types"):
        assert measures(results, "dense, from KITTI", f"{level} at 0.5")["AP"] > 50


def test_naming_tells_two_plainly_different_classes_apart(streets, tmp_path):
    for split, samples in (("train", streets[:8]), ("val", streets[8:])):
        file = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "car"}]}
        for sample in map(with_taxis, samples):
            clear = sample.labels[UNOCCLUDED.admits(sample.labels) & EASY.admits(sample.labels)]
            for kind, box in zip(clear.category, clear.xyxy.astype(int), strict=True):
                left, top = np.maximum(box[:2] - 12, 0)
                index = len(file["images"])
                photo = sample.image()[top : box[3] + 12, left : box[2] + 12]
                cv2.imwrite(str(tmp_path / f"{split}{index}.png"), photo)
                file["images"].append({"id": index, "file_name": f"{split}{index}.png"})
                bbox = np.r_[box[:2] - (left, top), box[2:] - box[:2]].tolist()
                entry = {"image_id": index, "category_id": 1, "bbox": bbox}
                file["annotations"].append(entry | {"attributes": {"type": f"a {kind}"}})
        (tmp_path / f"{split}.json").write_text(json.dumps(file))
    results = list(naming(Setup(tmp_path, "cars", 1, tmp_path), "type", "5"))
    assert measures(results, "auto", "k=5")["accuracy"] >= 95

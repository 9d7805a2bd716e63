from dataclasses import replace

from landprior_ros.experiments import few_shot
from landprior_ros.experiments.catalogue import EXPERIMENTS
from landprior_ros.experiments.report import Result, tables
from landprior_ros.experiments.runner import Setup, run


def test_an_experiment_runs_and_a_second_time_only_reports(kitti_object, tmp_path):
    experiment = replace(EXPERIMENTS["k-shot"], arguments=[("cnn", "car")])
    setup = Setup(kitti_object, "cars", 1, tmp_path)
    text = run("k-shot", experiment, setup, workers=1)
    rows = {
        line.split(" | ")[0][2:]: line.split(" | ")[1:] for line in text.splitlines() if "±" in line
    }
    assert set(few_shot.SYMMETRIC) < set(rows)
    one_shot_ap = {method: float(rows[method][0].split("±")[0]) for method in ("none", "auto")}
    assert one_shot_ap["auto"] > max(80, one_shot_ap["none"])
    assert (tmp_path / "k-shot.png").stat().st_size > 1000
    assert run("k-shot", replace(experiment, job=print), setup, workers=1) == text


def test_a_cell_is_the_mean_and_spread_over_draws():
    results = [Result("T", "m", "k=1", {"AP": ap, "VP": 50}) for ap in (10, 20, 30)]
    assert tables(results).splitlines()[2:] == [
        "| AP / VP | k=1 |",
        "| --- | --- |",
        "| m | 20.0±10.0 / 50.0±0.0 |",
    ]

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file

import landprior_ros
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.model.builder import Builder
from landprior_ros.perception import boxes
from landprior_ros.samples import Keypoints
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.landmarks.batches import Batch
from landprior_ros.training.landmarks.comparison import METHODS, TASKS
from landprior_ros.training.landmarks.context import from_afar, painted_out
from landprior_ros.training.landmarks.job import LandmarkJob
from landprior_ros.training.landmarks.network import Network
from landprior_ros.training.loop import Batches, fit
from landprior_ros.training.recipe import read_recipe
from landprior_ros.training.warm_start import inherit, read_weights
from tests import rooms
from tests.support import ROOT, require, tutorial_commands

TINY = ["pretrained=false", "backbone=mobilenetv4_conv_small_050", "canvas=[96,64]", "batch=4"]
WHOLE_IMAGES = ["within=[]", "recheck=true"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_can_fit_one_batch(streets, method):
    name, *changes = METHODS[method]
    job = LandmarkJob(read_recipe(Path(name), [*changes, *TINY]), streets[:2])
    torch.manual_seed(0)
    network = job.network()
    batch = [torch.from_numpy(a) for a in Batches(job)[0]]
    history = []
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(30):
        loss = sum(job.losses(network, batch).values())
        optimiser.zero_grad(), loss.backward(), optimiser.step()
        history.append(loss.item())
    assert min(history[-10:]) < 0.7 * history[0]


def test_every_shipped_recipe_and_comparison_is_valid():
    assert len([read_recipe(path) for path in (ROOT / "training/recipes").glob("*.yaml")]) >= 10
    for task in TASKS.values():
        assert all(read_recipe(Path(METHODS[m][0]), task.changes).categories for m in task.paper)


def test_the_handles_recipe_takes_landmarks_that_rendered_streets_lack(streets):
    own = streets[0].keypoints
    samples = [replace(streets[0], keypoints=replace(own, category=["badge"] * len(own)))]
    changes = ["categories=badge", "rendered_share=0.5", "rendered_streets=1"]
    job = LandmarkJob(read_recipe(Path("door_handles"), changes), samples)
    assert (Batch(*Batches(job)[1]).kinds == 0).any(axis=1).mean() > 0.9


def test_probes_keep_the_labels_on_their_landmarks(streets):
    sample = streets[0]
    car = np.argmax(boxes.heights(sample.labels.xyxy[sample.keypoints.box_index]))
    x, y = sample.keypoints.xy[car].astype(int)
    changed = (painted_out(sample).image() != sample.image()).any(axis=2)
    assert changed[y, x] and changed.mean() < 0.01

    far = from_afar(sample, 40)
    assert boxes.heights(far.labels.xyxy).max() == pytest.approx(40)
    assert far.keypoints.xy / far.image().shape[1::-1] == pytest.approx(
        sample.keypoints.xy / sample.image().shape[1::-1], abs=0.01
    )


def test_several_kinds_and_a_chain_are_exported(streets, tmp_path):
    sample = streets[0]
    doubled = Keypoints.concatenate(
        [
            sample.keypoints,
            Keypoints(
                ["badge"], sample.keypoints.xy[0] + 5, box_index=sample.keypoints.box_index[:1]
            ),
        ]
    )
    samples = [type(sample)(**vars(sample) | {"keypoints": doubled})]
    changes = [*TINY, "categories=door_handle,badge", "steps=2", "chain=2", "second_look=24"]
    job = LandmarkJob(read_recipe(Path("det"), changes), samples)
    job.finish(
        fit(job, job.network(), Checkpoint(tmp_path / "c", ""), torch.device("cpu")),
        samples,
        {},
        tmp_path / "m.onnx",
    )
    found = landprior_ros.load(tmp_path / "m.onnx", threshold=0)(
        sample.image(), boxes=[[400, 100, 700, 300]]
    )
    assert sorted(found.category) == ["badge", "door_handle"]
    assert torch.from_numpy(found.chain).isfinite().all(2).tolist() == [[True, True, False]] * 2


@pytest.mark.parametrize("changes", [[], ["pyramid=true"], ["pyramid=true", *WHOLE_IMAGES]])
def test_an_export_that_moves_the_points_is_refused(streets, tmp_path, monkeypatch, changes):
    job = LandmarkJob(read_recipe(Path("det"), [*TINY, *changes]), streets[:1])
    job.finish(job.network().eval(), streets[:1], {}, tmp_path / "right.onnx")
    graph_of = job._graph

    def with_shifted_points(network):
        graph = graph_of(network)
        for node in graph.node:
            node.output[:] = ["exact" if name == "xy" else name for name in node.output]
            node.input[:] = ["exact" if name == "xy" else name for name in node.input]
        g = Builder("shift")
        g.Add("exact", 0.5, name="xy")
        graph.MergeFrom(g.graph({}, {}))
        return graph

    monkeypatch.setattr(job, "_graph", with_shifted_points)
    with pytest.raises(AssertionError, match="ONNX is not torch"):
        job.finish(job.network().eval(), streets[:1], {}, tmp_path / "m.onnx")
    assert not (tmp_path / "m.onnx").exists()


def test_the_tutorial_goes_from_labels_with_no_split_to_a_model(landprior, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rooms.write_yolo_rooms(tmp_path / "doors", all=40)
    quick = [
        "--set",
        "steps=60",
        "--set",
        "canvas=[96,96]",
        "--set",
        "pretrained=false",
        "--set",
        "other_canvases=[]",
        "--set",
        "holdout=0.3",
    ]
    for words in tutorial_commands("tutorial-handles.md", "check", "train", "eval"):
        printed = landprior(*words, *quick * (words[0] == "train"))
    assert ": 12 images" in printed
    assert (tmp_path / "my_handles.labels.jpg").exists() and (tmp_path / "my_handles.html").exists()
    summary = json.loads(landprior("eval", "my_handles.onnx", "--data", "doors", "--json"))
    assert summary["handle"]["detection_rate"]["0.5"]["percent"] >= 75


@pytest.mark.parametrize("recipe", ["cars", "light_switches"])
def test_two_processes_train_what_one_does(kitti_object, tmp_path, recipe):
    require(
        psutil.net_if_addrs().keys() == {"lo"},
        "torchrun must stay on loopback: use scripts/isolated",
    )
    data = (
        kitti_object
        if recipe == "cars"
        else rooms.write_yolo_rooms(tmp_path / "rooms", "light_switch", train=8)
    )
    script = tmp_path / "fit.py"  # `landprior train`, without the export
    script.write_text(
        "from landprior_ros.cli.main import main\nfrom landprior_ros.training import train\n"
        "from landprior_ros.training.detector import train as detector\n"
        "detector.finish = train.LandmarkJob.finish = lambda *_: None\n"
        "from landprior_ros.training import optimiser\noptimiser.BFLOAT16 = False\nmain()\n"
    )
    changes = ["pretrained=false", "canvas=[160,128]", "batch=4", "steps=3", "learning_rate=1.0e-7"]
    changes += ["drop_path=0", "rendered_share=0"]
    changes += ["other_canvases=[]", "quantise=false", "optimiser=adamw"]
    words = [script, "train", recipe, "--data", data, *(f"--set={change}" for change in changes)]
    words += ["--from", recipe]  # random weights are chaotic: rounding parts two runs
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    for name, launcher in (("one", []), ("two", torchrun)):
        subprocess.run(
            [sys.executable, *launcher, *words, "--out", tmp_path / f"{name}.onnx"],
            check=True,
            timeout=300,
        )
    one, two = (load_file(tmp_path / f"{name}.checkpoint") for name in ("one", "two"))
    # Adam's first moments are the gradients, and the running statistics the activations.
    for part in ("exp_avg", "running_var"):
        a, b = (
            torch.cat([v.flatten() for k, v in sorted(run.items()) if k.endswith(part)])
            for run in (one, two)
        )
        assert (a - b).norm() < 0.05 * a.norm()


@pytest.mark.parametrize("quantise", ["false", "true"])
def test_training_goes_on_from_a_shipped_pyramid(landprior, switches, tmp_path, quantise):
    data = rooms.write_yolo_rooms(tmp_path / "rooms", "light_switch", train=4)
    changes = ["steps=2", "batch=8", "learning_rate=1.0e-7"]
    changes += ["other_canvases=[]", f"quantise={quantise}"]
    words = ["train", "light_switches", "--data", data, "--out", tmp_path / "m.onnx"]
    landprior(*words, "--from", "light_switches", *(f"--set={change}" for change in changes))
    image = rooms.painted(rooms.SIZE, [(300, 240)], 60, np.random.default_rng(0))[0]
    before = switches(image)
    after = landprior_ros.load(tmp_path / "m.onnx", threshold=0)(image)[:1]
    assert np.c_[after.xy, after.size_xy] == pytest.approx(np.c_[before.xy, before.size_xy], abs=4)
    assert "pyramid=False" in landprior(
        *words[:-1],
        tmp_path / "n.onnx",
        "--from",
        ROOT / "tests/formats/landmarks_1.onnx",
        fails=True,
    )


def test_fine_tuning_on_close_ups_keeps_what_was_known_of_rooms(
    landprior, real_data, switches, tmp_path
):
    changes = ["steps=60", "batch=8", "other_canvases=[]", "quantise=false", "sets=[]"]
    words = ["train", "light_switches", "--data", real_data / "switches_close"]
    words += ["--from", "light_switches", "--out", tmp_path / "m.onnx"]
    landprior(*words, *(f"--set={change}" for change in changes))
    photos = [s for s in read_dataset(real_data / "light_switches", "val") if len(s.keypoints)]

    def found(model):
        errors = (np.linalg.norm(model(s.image()).xy - s.keypoints.xy[0], axis=1) for s in photos)
        return sum((own < 8).any() for own in errors)

    assert found(landprior_ros.load(tmp_path / "m.onnx")) >= 0.7 * found(switches) > 10


def test_the_switch_recipe_of_release_0_2_still_trains(landprior, tmp_path):
    data = rooms.write_yolo_rooms(tmp_path / "rooms", "light_switch", train=4)
    recipe = ROOT / "tests/formats/light_switches_1.yaml"
    changes = [f"--set={change}" for change in (*TINY, "steps=2")]
    landprior("train", recipe, "--data", data, *changes, "--out", tmp_path / "m.onnx")
    assert len(landprior_ros.load(tmp_path / "m.onnx", threshold=0)(rooms.wall().image))


def test_the_handle_recipe_of_release_0_2_still_trains(streets):
    changes = [*TINY[:2], "batch=2", "rendered_share=0"]
    job = LandmarkJob(read_recipe(ROOT / "tests/formats/door_handles_1.yaml", changes), streets[:2])
    terms = job.losses(job.network(), [torch.from_numpy(a) for a in Batches(job)[0]])
    assert {"chain", "score", "second point"} <= {name for name in terms if terms[name] > 0}


def test_landmarks_of_format_1_can_be_trained_further():
    changes = ["pretrained=false", "backbone=mobilenetv4_conv_small_035", "neck_channels=16"]
    network = Network(read_recipe(ROOT / "tests/formats/room_door_handles_1.yaml", changes))
    weights = read_weights(str(ROOT / "tests/formats/landmarks_1.onnx"))
    inherit(network, weights)
    assert network.heat_map.outputs.weight.equal(weights["heat_map.outputs.weight"])

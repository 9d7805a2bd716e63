"""Training a detector, from the command to the file."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml

import landprior_ros
from landprior_ros import InputError
from landprior_ros.evaluation.frames import with_detections
from landprior_ros.evaluation.protocol import ANY_VISIBILITY, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.fewshot.model import read_model
from landprior_ros.perception import boxes
from landprior_ros.training import loop
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.detector.calibration import calibrated_card
from landprior_ros.training.detector.dense import DenseJob, DenseNetwork
from landprior_ros.training.detector.mix import MixPart
from landprior_ros.training.recipe import DataSet, DetectorRecipe, read_recipe
from tests.support import ROOT, pair_with_easy, write_kitti_object
from tests.training.conftest import TINY, augmenter_of

CPU = torch.device("cpu")


def test_a_tiny_recipe_learns_rendered_cars_and_int8_agrees_with_float(
    landprior, streets, tmp_path
):
    data = write_kitti_object(tmp_path / "data", train=streets[:3])
    recipe = TINY | {"steps": 200, "batch": 4, "crop_batch": 3, "learning_rate": 0.004}
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(recipe | {"holdout": 0}))
    out = tmp_path / "m.onnx"
    models = {}
    for quantise in (False, True):  # the second run goes on from the first one's checkpoints
        words = ("--data", data, "--out", out, "--set", f"quantise={quantise}")
        assert "gives box, heading, size" in landprior("train", tmp_path / "tiny.yaml", *words)
        assert (b"QuantizeLinear" in out.read_bytes()) == quantise
        models[quantise] = landprior_ros.load(out, threshold=0)

    # So short a run differs from CPU to CPU, so ask only what every run learns: where its own cars
    # are. They cover a tenth of these images.
    on_a_car = []
    overlaps = []
    for sample in streets[:3]:
        exact = models[False](sample.image())
        rounded = models[True](sample.image())
        on_a_car += (
            boxes.contain(sample.labels.xyxy, boxes.centres(rounded.xyxy[:5])).any(0).tolist()
        )
        overlaps += boxes.iou(exact.xyxy[:5], rounded.xyxy).max(axis=1).tolist()
        assert rounded.score[:5] == pytest.approx(exact.score[:5], abs=0.1)
    assert np.mean(on_a_car) > 0.5
    assert np.median(overlaps) > 0.8


def test_training_goes_on_from_the_shipped_file(landprior, cars, kitti_object, street, tmp_path):
    changes = ["steps=2", "learning_rate=1.0e-6", "other_canvases=[]", "rendered_share=0"]
    changes += ["licence=Ours."]
    words = ("--data", kitti_object, "--from", "cars", "--out", tmp_path / "m.onnx")
    landprior("train", "cars", *words, *(f"--set={change}" for change in changes))
    tuned = landprior_ros.load(tmp_path / "m.onnx")
    assert tuned.card.names == cars.card.names
    assert tuned.card.licence == f"Ours. {cars.card.licence}"
    assert tuned.card.training_data.startswith(f"{kitti_object.name}. It started from")
    _, before = pair_with_easy(street[0].labels, cars(street[0].image()))
    _, after = pair_with_easy(street[0].labels, tuned(street[0].image()))
    assert boxes.iou(before.xyxy, after.xyxy).diagonal().min() > 0.85
    assert np.cos(before.alpha - after.alpha).min() > 0.95


def test_the_holdout_sets_thresholds_confidences_and_errors(streets):
    model = read_model("cars")

    def card_for(spoiled):
        samples = [replace(s, labels=spoiled(s.labels, np.arange(len(s.labels)))) for s in streets]
        part = MixPart(DataSet(path="streets", share=1), [], samples)
        return calibrated_card(model, [part], 0.9, None)

    true = card_for(lambda labels, _: labels)
    threshold = true.categories[0].threshold
    frames = with_detections(streets, landprior_ros.load("cars", threshold=threshold))
    ranking = rank(frames, Task("car", 0.5), ANY_VISIBILITY)
    assert ranking.hit.mean() >= 0.9
    assert ranking.hit.sum() >= 0.8 * ranking.positives

    fewer = card_for(lambda labels, row: labels[row % 3 != 1])
    assert fewer.categories[0].threshold > threshold + 0.1
    turned = card_for(
        lambda labels, row: replace(labels, alpha=labels.alpha + np.pi * (row % 3 == 0))
    )
    for line in ("confidence", "confidence_alone"):
        sure, unsure = (np.polyval(getattr(card.crops, line), 5) for card in (true, turned))
        assert sure > 2 > unsure
    vans = card_for(lambda labels, _: replace(labels, category=["van"] * len(labels)))
    assert vans.crops.name_shifts["van"] > true.crops.name_shifts["van"] + 2
    farther = card_for(lambda labels, _: replace(labels, centre_xyz=1.3 * labels.centre_xyz))
    assert farther.errors.range > 2 * true.errors.range


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_a_killed_run_resumes_and_ends_where_an_unbroken_one_does(
    streets, tmp_path, monkeypatch, optimiser
):
    recipe = DetectorRecipe(**TINY, drop_path=0.3, optimiser=optimiser)
    job = DenseJob(recipe, augmenter_of(streets, recipe))

    def fitted(checkpoint):
        torch.manual_seed(0)
        return loop.fit(job, DenseNetwork(recipe, 1), checkpoint, CPU).state_dict()

    def until_step_2(self, step, batch=loop.Batches.__getitem__):
        if step == 2:
            raise KeyboardInterrupt
        return batch(self, step)

    unbroken = fitted(Checkpoint(tmp_path / "a.checkpoint", "same"))
    checkpoint = Checkpoint(tmp_path / "b.checkpoint", "same")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop.Batches, "__getitem__", until_step_2)
        fitted(checkpoint)
    assert checkpoint.steps_done() == 2
    torch.testing.assert_close(fitted(checkpoint), unbroken)
    with pytest.raises(InputError, match="another recipe"):
        Checkpoint(tmp_path / "b.checkpoint", "other").steps_done()


@pytest.mark.parametrize("echo", [1, 3])
def test_each_batch_is_made_once_used_echo_times_and_the_same_after_a_resume(echo):
    made = []
    job = SimpleNamespace(
        recipe=DetectorRecipe(**TINY | {"steps": 1000, "echo": echo}),
        batch=lambda index, _: made.append(index) or [np.array([index])],
    )

    def order(first_step):
        return [int(column) for [column] in loop.batches(job, first_step, CPU)]

    whole = np.array(order(0))
    assert len(whole) == 1000
    assert made == list(range(whole.max() + 1))
    for index in (120, 200):
        uses = np.flatnonzero(whole == index)
        assert len(uses) == echo
        assert (np.diff(uses) > 100).all()
    for first_step in (1, 200, 700, 1000):
        assert order(first_step) == whole[first_step:].tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("categories: [car]\nstepz: 3", "stepz"),
        ("categories: [car]\nsteps: -3", "steps"),
        ("categories: [car", "not valid YAML"),
        ("", "tiny.yaml"),
        ("categories: [bus]", "no labels of 'bus'"),
    ],
)
def test_a_bad_recipe_is_explained(landprior, kitti_object, tmp_path, text, cause):
    (tmp_path / "tiny.yaml").write_text(text)
    words = ["train", tmp_path / "tiny.yaml", "--data", kitti_object, "--out", tmp_path / "m.onnx"]
    assert cause in landprior(*words, fails=True)


def test_the_shipped_recipe_leaves_out_what_teaching_is_measured_on():
    recipe = read_recipe(Path("cars"))
    assert "tram" in recipe.ignore
    assert not [
        spec for spec in recipe.sets if {"few_shot", "room_door_handles"} & {*spec.path.parts}
    ]


def test_the_recipe_of_release_0_2_still_trains(landprior, kitti_object, tmp_path):
    changes = [f"--set={name}={value}" for name, value in TINY.items() if name != "categories"]
    words = ("--data", kitti_object, "--out", tmp_path / "m.onnx", "--set=rendered_streets=2")
    printed = landprior("train", ROOT / "tests/formats/cars_1.yaml", *words, *changes)
    assert "car: threshold" in printed
    assert "licence: Research use." in printed

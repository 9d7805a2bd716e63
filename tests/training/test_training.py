import numpy as np
import pytest
import torch
import yaml

import landprior_ros
from landprior_ros import InputError
from landprior_ros.fewshot.regulariser import Regulariser
from landprior_ros.perception import boxes, heads
from landprior_ros.samples import Labels, Sample
from landprior_ros.schema import read_yaml
from landprior_ros.training import loop
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.detector.batches import Batch
from landprior_ros.training.detector.job import DetectorJob
from landprior_ros.training.detector.losses import template_penalty
from landprior_ros.training.detector.occluders import occluded
from landprior_ros.training.detector.windows import Source, Window
from landprior_ros.training.recipe import DetectorRecipe as Recipe
from tests.support import ROOT, write_kitti_object

TINY = {"categories": ["Car"], "pretrained": False, "canvas": [192, 128], "batch": 2, "steps": 4}
TINY |= {"backbone": "mobilenetv4_conv_small_050"}
CPU = torch.device("cpu")


def test_a_tiny_recipe_learns_rendered_cars_and_survives_int8(landprior, streets, tmp_path):
    data = write_kitti_object(tmp_path / "data", train=streets[:3])
    recipe = TINY | {
        "steps": 200,
        "batch": 4,
        "learning_rate": 0.004,
        "holdout": 0,
        "quantise": True,
    }
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(recipe))
    printed = landprior(
        "train", tmp_path / "tiny.yaml", "--data", data, "--out", tmp_path / "m.onnx"
    )
    assert "gives box, heading, size" in printed
    assert b"QuantizeLinear" in (tmp_path / "m.onnx").read_bytes()

    # So short a run differs from CPU to CPU, so ask only what every run learns: where its own cars
    # are. They cover a tenth of these images.
    model, on_a_car = landprior_ros.load(tmp_path / "m.onnx", threshold=0), []
    for sample in streets[:3]:
        best = boxes.centres(model(sample.image()).xyxy[:5])
        on_a_car += boxes.contain(sample.labels.xyxy, best).any(axis=0).tolist()
    assert np.mean(on_a_car) > 0.5


def test_a_killed_run_resumes_and_ends_where_an_unbroken_one_does(streets, tmp_path, monkeypatch):
    job, checkpoint = (
        DetectorJob(Recipe(**TINY, drop_path=0.3), streets, []),
        Checkpoint(tmp_path / "b", "same"),
    )
    unbroken = loop.fit(job, Checkpoint(tmp_path / "a", "same"), CPU)

    def until_step_2(self, step, batch=loop.Batches.__getitem__):
        if step == 2:
            raise KeyboardInterrupt
        return batch(self, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop.Batches, "__getitem__", until_step_2)
        loop.fit(job, checkpoint, CPU)
    assert checkpoint.steps_done() == 2
    torch.testing.assert_close(loop.fit(job, checkpoint, CPU).state_dict(), unbroken.state_dict())
    with pytest.raises(InputError, match="another recipe"):
        Checkpoint(tmp_path / "b", "other").steps_done()


def test_a_hidden_car_keeps_its_whole_box(streets):
    source, rng, hidden = Source(streets, Recipe(**TINY)), np.random.default_rng(0), 0
    labels = Labels(["car"], [100, 60, 200, 120], alpha=[1.0])
    for _ in range(20):
        after = occluded(Window(np.zeros((200, 400, 3), np.uint8), labels), source, ["car"], rng)
        assert after.labels.xyxy[0].tolist() == [100, 60, 200, 120]
        if len(after.labels) == 2:
            x, y = boxes.centres(after.labels.xyxy[1]).astype(int)
            hidden += bool(after.image[y, x].any() and after.image[60:120, 100:200].any())
    assert hidden >= 10


def test_an_ignored_class_is_neither_object_nor_background():
    image = np.zeros((256, 400, 3), np.uint8)
    image[40:120, 30:150], image[100:200, 250:380] = (255, 0, 0), (0, 0, 255)
    labels = Labels(["car", "Van"], [[30, 40, 150, 120], [250, 100, 380, 200]], alpha=[0.5, 0])
    recipe = Recipe(**TINY | {"ignore": ["van"], "canvas": [384, 256], "batch": 12})
    batch = Batch(
        *map(
            torch.from_numpy,
            loop.Batches(DetectorJob(recipe, [Sample("a", image, labels, "a")], []))[0],
        )
    )

    cells = batch.pixels.reshape(12, 32, 8, 48, 8, 3).int()
    red = ((cells[..., 2] - cells[..., 0]) > 40).all(dim=4).all(dim=2)
    assert red.sum() > 100
    assert not batch.counted[red].any()
    answering = cells[batch.owners[:, 0], batch.cells[:, 0, 0], 4, batch.cells[:, 0, 1], 4]
    assert len(answering) >= 6
    assert (answering[:, 0] >= answering[:, 2]).all()
    alphas = batch.targets[:, 0, heads.TURNS.start].numpy()
    assert set(alphas.astype(float).round(2)) == {0.5, 2.64}  # as labelled, and mirrored
    assert batch.targets[..., heads.SIZE].isnan().all()


def test_the_penalty_is_the_papers():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(3, 12))
    sigma = sources.T @ sources / 3
    k = np.eye(12) - 0.9 / np.linalg.eigvalsh(sigma)[-1] * sigma
    w = torch.tensor(rng.normal(size=(2, 1, 12)), requires_grad=True)
    penalty = template_penalty(
        w, Regulariser.from_sigma(lambda t: t @ sigma, np.ones((1, 12), bool))
    )
    penalty.backward()
    values = w.detach().numpy()[:, 0]
    assert penalty.item() == pytest.approx(np.trace(values @ k @ values.T))
    assert w.grad.numpy()[:, 0] == pytest.approx(2 * values @ k)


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


def test_the_shipped_recipe_leaves_out_what_the_priors_teach():
    recipe = read_yaml(Recipe, ROOT / "training/recipes/cars.yaml")
    assert {"van", "truck", "tram", "cyclist"} <= set(recipe.ignore) - set(recipe.learned)

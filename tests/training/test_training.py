import numpy as np
import pytest
import torch
import yaml

import landprior_ros
from landprior_ros import InputError
from landprior_ros.datasets.samples import Labels, Sample
from landprior_ros.learning.regulariser import Regulariser
from landprior_ros.perception import boxes, heads
from landprior_ros.schema import read_yaml
from landprior_ros.training import loop
from landprior_ros.training.batches import Batches
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.losses import template_penalty
from landprior_ros.training.recipe import Recipe
from tests.support import ROOT

TINY = {"categories": ["Car"], "pretrained": False, "canvas": [192, 128], "batch": 2, "steps": 4}
CPU = torch.device("cpu")


def test_a_tiny_recipe_learns_to_find_rendered_cars(landprior, kitti_object, streets, tmp_path):
    recipe = TINY | {
        "steps": 250,
        "batch": 4,
        "backbone": "mobilenetv4_conv_small_050",
        "holdout": 0.3,
    }
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(recipe | {"learning_rate": 0.004}))
    printed = landprior(
        "train", tmp_path / "tiny.yaml", "--data", kitti_object, "--out", tmp_path / "m.onnx"
    )
    assert "gives box, heading, size" in printed
    model = landprior_ros.load(tmp_path / "m.onnx", threshold=0)
    best = [boxes.iou(model(s.image()).xyxy[:1], s.labels.xyxy).max() for s in streets[10:]]
    assert np.median(best) > 0.4


def test_a_resumed_run_ends_where_an_unbroken_one_does(streets, tmp_path, monkeypatch):
    class Interrupted(Batches):
        def __getitem__(self, step):
            if step == 2:
                raise KeyboardInterrupt
            return super().__getitem__(step)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    recipe, checkpoint = Recipe(**TINY), Checkpoint(tmp_path / "b", "same")
    unbroken = loop.fit(
        recipe, Batches(streets, [], recipe), Checkpoint(tmp_path / "a", "same"), CPU
    )
    with pytest.raises(KeyboardInterrupt):
        loop.fit(recipe, Interrupted(streets, [], recipe), checkpoint, CPU)
    assert checkpoint.steps_done() == 2
    resumed = loop.fit(recipe, Batches(streets, [], recipe), checkpoint, CPU)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())
    with pytest.raises(InputError, match="another recipe"):
        Checkpoint(tmp_path / "b", "other").steps_done()


def test_an_ignored_class_is_neither_object_nor_background():
    image = np.zeros((256, 400, 3), np.uint8)
    image[40:120, 30:150], image[100:200, 250:380] = (255, 0, 0), (0, 0, 255)
    labels = Labels(["car", "Van"], [[30, 40, 150, 120], [250, 100, 380, 200]], alpha=[0.5, 0])
    recipe = Recipe(**TINY | {"ignore": ["van"], "canvas": [384, 256], "batch": 12})
    batch = Batches([Sample("a", image, labels, "a")], [], recipe)[0]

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

"""From several data sets' labels to what each stage is asked."""

from pathlib import Path

import numpy as np
import pytest
import torch

from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.model.card import CropStage
from landprior_ros.perception import heads
from landprior_ros.perception.detections import Detections
from landprior_ros.samples import Labels, Sample
from landprior_ros.training import loop
from landprior_ros.training.data_sets import found_sets, split
from landprior_ros.training.detector import mining
from landprior_ros.training.detector.crops import CropBatch, CropJob
from landprior_ros.training.detector.dense import DenseBatch, DenseJob
from landprior_ros.training.detector.mix import Targets, Vocabulary, prepared, read_mix
from landprior_ros.training.detector.mosaic import Augmenter
from landprior_ros.training.detector.occluders import occluded
from landprior_ros.training.detector.weather import in_bad_weather
from landprior_ros.training.detector.windows import Window
from landprior_ros.training.landmarks.views import Views
from landprior_ros.training.recipe import DataSet, DetectorRecipe, read_recipe
from tests import rooms
from tests.support import write_kitti_object
from tests.training.conftest import TINY, augmenter_of

CARS = read_recipe(Path("cars"), ["rendered_share=0"])
BLUE_BOX = [30, 40, 150, 120]
RED_BOX = [250, 100, 380, 200]


def painted(*names):
    image = np.full((256, 400, 3), 90, np.uint8)
    image[40:120, 30:150] = 255, 0, 0
    image[100:200, 250:380] = 0, 0, 255
    labels = Labels(names, [BLUE_BOX, RED_BOX][: len(names)], alpha=[0.5, 0][: len(names)])
    return Sample("a", image, labels, "a")


def dense_batch(sample, changes, **spec):
    """With the colour of each position at stride 8: how much redder it is than blue, at least."""
    recipe = DetectorRecipe(**TINY | {"canvas": [384, 256], "batch": 12} | changes)
    columns = loop.Batches(DenseJob(recipe, augmenter_of([sample], recipe, **spec)))[0]
    batch = DenseBatch(*map(torch.from_numpy, columns))
    cells = batch.pixels.reshape(12, 32, 8, 48, 8, 3).int()
    return batch, (cells[..., 2] - cells[..., 0]).amin((2, 4)).flatten(1)


def test_an_ignored_class_is_neither_object_nor_background():
    batch, redness = dense_batch(painted("car", "Van"), {"ignore": ["van"]})
    red = redness > 100
    assert red.sum() > 100
    assert not batch.counted[:, 0, : redness.shape[1]][red].any()
    assert batch.counted.float().mean() > 0.5
    assert len(batch.owners) >= 6
    alphas = batch.targets[:, 0, heads.TURNS.start].numpy()
    assert set(alphas.astype(float).round(2)) == {0.5, 2.64}  # as labelled, and mirrored
    assert batch.targets[..., heads.SIZE].isnan().all()


def test_what_a_set_does_not_label_is_not_background():
    changes = {"categories": ["car", "person"]}
    batch, redness = dense_batch(painted("car"), changes, unlabelled=["person"])
    counted = batch.counted[:, :, : redness.shape[1]]
    assert counted[:, 0][redness > 100].all()
    assert not counted[:, 1][redness > 100].any()


def test_a_larger_object_is_asked_of_a_coarser_level():
    batch, redness = dense_batch(painted("car"), {"patches": 0})
    cells = batch.targets[..., heads.SIDES].exp()
    across = (cells[..., :2] + cells[..., 2:]).prod(-1).sqrt()
    assert (batch.cells >= redness.shape[1]).any()
    assert across.max() < 11


def test_labels_are_put_into_the_recipes_words():
    names = ["Car", "Pedestrian", "Tram", "kite", "BUS", "person", "bicycle", "wall"]
    xyxy = [[0, 0, 64, 32]] * 5 + [[100, 10, 120, 60], [90, 35, 130, 70], [0, 0, 9, 9]]
    spec = DataSet(
        path="set", share=1, names={"car": ["car", "van"], "wall": "background"}, ridden=["bicycle"]
    )
    labels = prepared([Sample("a", Path(), Labels(names, xyxy), "a")], spec, CARS).labels
    assert labels.category.tolist()[1:] == ["person", "DontCare", "any object", "bus", "cyclist"]
    possible = Vocabulary(CARS, CARS.categories).possible(labels)
    assert np.array(CARS.categories)[possible[0]].tolist() == ["car", "van"]
    assert labels.xyxy[-1].tolist() == [90, 10, 130, 70]
    assert labels.pixels_per_metre[4] == pytest.approx(32 / CARS.sizes["bus"][2])


def test_data_may_be_a_folder_of_the_recipes_sets_one_of_them_or_ones_own(streets, tmp_path):
    kitti = write_kitti_object(tmp_path / "all/kitti/object", train=streets[:2])
    own = write_kitti_object(tmp_path / "mine", train=streets[:2])
    for folder in (tmp_path / "all", kitti):
        assert [part.spec for part in read_mix(CARS, [folder])] == CARS.sets[:1]
    [mine] = read_mix(CARS, [own])
    assert mine.spec.unlabelled == ["person", "cyclist", "any object"]
    named, extra = (part.spec.share for part in read_mix(CARS, [own, tmp_path / "all"]))
    assert extra / (named + extra) == pytest.approx(CARS.extra_share)


def test_a_hidden_car_keeps_its_whole_box(streets):
    [source] = augmenter_of(streets, DetectorRecipe(**TINY)).sources
    rng = np.random.default_rng(0)
    labels = Targets(["Car"], [100, 60, 200, 120], alpha=[1.0])
    hidden = 0
    for _ in range(20):
        after = occluded(Window(np.zeros((200, 400, 3), np.uint8), labels), 0, source, rng)
        assert after.labels.xyxy[0].tolist() == [100, 60, 200, 120]
        hidden += len(after.labels) == 2 and after.image[60:120, 100:200].any()
    assert hidden >= 10


@pytest.mark.parametrize(("alpha", "red"), [(-np.pi / 2, True), (np.pi / 2, False)])
def test_at_night_a_car_shows_the_lamps_of_the_end_that_faces_us(alpha, red):
    car = Labels(["car"], [20, 20, 80, 70], alpha=[alpha])
    grey = np.full((90, 100, 3), 90, np.uint8)
    lamps = [
        in_bad_weather(grey.copy(), car, np.random.default_rng(seed))[40:52, 25:32]
        for seed in range(30)
    ]
    blue, _, reddest = np.mean(lamps, axis=(0, 1, 2))
    assert (reddest > 1.25 * blue) == red


def test_the_crop_stage_learns_objects_and_the_dense_stages_false_alarms():
    recipe = DetectorRecipe(**TINY | {"batch": 60})
    part = prepared([painted("car")], DataSet(path="set", share=1), recipe)
    vocabulary = Vocabulary(recipe, recipe.categories)
    part = mining.mined(part, lambda _: Detections(["Car"] * 2, [BLUE_BOX, RED_BOX]), vocabulary)
    assert part.labels.xyxy[part.labels.named("background")].tolist() == [RED_BOX]

    augmenter = Augmenter([part], vocabulary, recipe)
    job = CropJob(recipe, augmenter, CropStage(categories=["Car"], banks=["Car"]))
    batch = CropBatch(*loop.Batches(job)[0])
    blue, _, red = np.median(batch.crops[:, 30:66, 30:66], axis=(1, 2)).T
    assert (red > blue + 50).sum() > 10
    assert not batch.possible[red > blue + 50].any()
    assert batch.possible[blue > red + 50].mean() > 0.7


def test_a_sets_further_labels_join_its_own_and_windows_are_aimed_at_them(tmp_path):
    folder = rooms.write_yolo_rooms(tmp_path / "rooms", "knob", train=6)
    image = read_dataset(folder, "train")[0].source
    rows = [f"{image.name},light_switch,10,20,30,50", f"{image.name},decoy,60,20,80,50"]
    (tmp_path / "more.csv").write_text("\n".join(["image,label,left,top,right,bottom", *rows]))
    (tmp_path / "r.yaml").write_text(
        "kind: landmarks\ncategories: [light_switch]\ndecoys: [decoy]\n"
        "sets: [{path: rooms, labels: more.csv, share: 1}]"
    )
    recipe = read_recipe(tmp_path / "r.yaml")
    [(_, samples)], _ = found_sets(recipe, [tmp_path])
    assert samples[0].labels.category.tolist()[-2:] == ["light_switch", "decoy"]
    assert sum(sample.labels.named("knob").any() for sample in samples) > 1
    views = Views(samples, recipe)
    windows = [views.window((96, 96), np.random.default_rng(seed)) for seed in range(60)]
    assert sum(len(view.points) for view in windows) >= 20


def test_a_run_with_another_seed_holds_out_what_its_parent_did(streets):
    def holdout(seed):
        recipe = read_recipe(Path("det"), [f"seed={seed}", "holdout=0.3"])
        return [s.name for s in split(streets, DataSet(path="a", share=1), ["car"], recipe)[1]]

    assert holdout(0) == holdout(1) == holdout(2) != []

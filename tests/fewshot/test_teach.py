"""Teaching through the command, on rendered cars under other names and on painted signs."""

import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import landprior_ros
from landprior_ros.evaluation.frames import with_detections
from landprior_ros.evaluation.protocol import MODERATE, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.fewshot import model as model_module
from landprior_ros.fewshot.model import read_model
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import boxes
from landprior_ros.perception.viewpoint import view_of
from tests.fewshot.conftest import with_sign, with_taxis
from tests.support import tutorial_commands, write_kitti_object

QUICK = ("--backgrounds", 8)
SIGN_METRES = 0.8


@pytest.fixture(scope="module")
def signs(streets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("signs")
    rng = np.random.default_rng(0)
    file = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "No Entry"}]}
    for index, sample in enumerate(streets[:8]):
        image, box = with_sign(sample, rng)
        cv2.imwrite(str(folder / f"{index}.png"), image)
        file["images"].append({"id": index, "file_name": f"{index}.png"})
        file["annotations"].append({"image_id": index, "category_id": 1, "bbox": box})
    (folder / "labels.json").write_text(json.dumps(file))
    return folder


def assert_finds_signs(path, streets):
    detector = landprior_ros.load(path)
    rng = np.random.default_rng(1)
    hits = []
    reports = 0
    for sample in streets[8:]:
        image, (x, y, side, _) = with_sign(sample, rng)
        found = detector(image, sample.camera)
        found = found[found.named("no entry")]
        overlap = boxes.iou(found.xyxy, np.array([[x, y, x + side, y + side]]))[:, 0]
        reports += len(found)
        hits += [(found[row], side) for row in np.flatnonzero(overlap > 0.5)]
    assert len(hits) >= max(7, reports / 2)
    return hits


def test_a_new_category_is_found_and_the_old_ones_are_untouched(
    landprior, signs, streets, shipped, cars, tmp_path
):
    printed = landprior(
        "teach", signs, "--from", "cars", "--category", "no entry", "--out", tmp_path / "m.onnx"
    )
    assert "8 examples, views latent" in printed
    for found, _ in assert_finds_signs(tmp_path / "m.onnx", streets):
        assert np.isnan([*found.alpha, *found.size_lwh[0], *found.centre_xyz[0]]).all()

    taught = read_model(tmp_path / "m.onnx")
    assert taught.card.categories[:-1] == shipped.card.categories
    assert taught.prior.to_bytes() == shipped.prior.to_bytes()
    for old, new in zip(shipped.bank, taught.bank, strict=False):
        np.testing.assert_equal(old.arrays(""), new.arrays(""))
    before = cars(streets[0].image())
    after = landprior_ros.load(tmp_path / "m.onnx")(streets[0].image())
    assert after.xyxy == pytest.approx(before.xyxy, abs=0.01)


@pytest.mark.parametrize("base", ["cars", "hog", "hog_parts"])
def test_a_given_size_places_it_in_3d_on_any_features(landprior, signs, streets, tmp_path, base):
    size = ("--size", 0.1, SIGN_METRES, SIGN_METRES)
    landprior(
        "teach",
        signs,
        "--from",
        base,
        "--category",
        "NO ENTRY",
        *size,
        "--backgrounds",
        15,
        "--out",
        tmp_path / "m.onnx",
    )
    for found, side in assert_finds_signs(tmp_path / "m.onnx", streets):
        assert found.size_lwh[0] == pytest.approx([0.1, SIGN_METRES, SIGN_METRES], rel=0.01)
        assert found.centre_xyz[0, 2] == pytest.approx(720 * SIGN_METRES / side, rel=0.35)


def test_the_prior_fills_in_views_that_were_never_shown(landprior, streets, tmp_path):
    def shown(labels):
        return np.isin(view_of(labels.alpha), [VIEWS.index("front"), VIEWS.index("left")])

    def two_views(sample):
        labels = sample.labels
        hidden = labels.named("taxi") & ~shown(labels)
        return replace(
            sample, labels=replace(labels, category=np.where(hidden, "DontCare", labels.category))
        )

    samples = [with_taxis(sample) for sample in streets]
    data = write_kitti_object(tmp_path / "set", train=[two_views(s) for s in samples[:11]])
    rankings = {}
    for prior in ("none", "auto"):
        words = (
            "--category",
            "Taxi",
            "--prior",
            prior,
            *QUICK,
            "--out",
            tmp_path / f"{prior}.onnx",
        )
        printed = landprior("teach", data, *words)
        detector = landprior_ros.load(
            tmp_path / f"{prior}.onnx", threshold=0.01, categories=["taxi"]
        )
        frames = with_detections(samples[11:], detector)
        rankings[prior] = rank(frames, Task("taxi", 0.5), MODERATE)
    assert "filled in by the prior: right, front-right, front-left, rear-left, rear" in printed
    copied = [
        (labels, replace(found, category=["taxi"] * len(found)))
        for labels, found in with_detections(samples[11:], landprior_ros.load("cars"))
    ]
    assert rankings["auto"].ap > rank(copied, Task("taxi", 0.5), MODERATE).ap + 5
    assert rankings["auto"].vp > rankings["none"].vp + 15


def test_a_prior_is_saved_reused_drawn_and_refused_by_other_features(
    landprior, kitti_object, tmp_path
):
    common = (kitti_object, "--category", "car", *QUICK, "--no-mirror")
    landprior("prior", *common, "--from", "hog", "--out", tmp_path / "p.npz")
    teach = ("teach", *common, "--shots", 1, "--prior", "mv", "--prior-file", tmp_path / "p.npz")
    landprior(*teach, "--from", "hog", "--out", tmp_path / "m.onnx")
    scores = json.loads(landprior("eval", tmp_path / "m.onnx", "--data", kitti_object, "--json"))
    assert scores["car"]["paper"]["0.5"]["ap"] > 10
    assert len(set(read_model(tmp_path / "m.onnx").bank[0].widths)) > 1

    assert "5 source models of car" in landprior("inspect", tmp_path / "m.onnx", "--out", tmp_path)
    assert all(
        cv2.imread(str(tmp_path / name)).std() > 20 for name in ("templates.png", "prior.png")
    )
    assert "p.npz does not fit this model" in landprior(
        *teach, "--out", tmp_path / "n.onnx", fails=True
    )


def test_a_seed_fixes_the_model_and_no_torch_is_needed(signs, tmp_path):
    code = "import sys; from landprior_ros.cli.main import app; app(standalone_mode=False); "
    code += "assert 'torch' not in sys.modules"
    for name in ("a.onnx", "b.onnx"):
        words = ["teach", signs, "--category", "no entry", "--shots", "1", "--backgrounds", "2"]
        subprocess.run([sys.executable, "-c", code, *words, "--out", tmp_path / name], check=True)
    a, b = (read_model(tmp_path / name).bank[-1] for name in ("a.onnx", "b.onnx"))
    np.testing.assert_equal(a.arrays(""), b.arrays(""))


@pytest.mark.parametrize(
    ("edit", "options", "cause"),
    [
        (lambda file: file["annotations"].clear(), (), "found no labels"),
        (lambda file: file["categories"][0].update(name="stop"), (), "the labels have stop"),
        (
            lambda file: file["annotations"][3].update(bbox=[900, 9, 50, 50]),
            (),
            "annotations.3: No Entry lies outside",
        ),
        (lambda file: None, ("--prior", "magic"), "no prior called 'magic'"),
        (lambda file: None, ("--from", "hog", "--prior", "dense"), "needs source models"),
        (lambda file: None, ("--prior-file", __file__), "not a landprior prior"),
        (lambda file: None, ("--size", 0, 1, 1), "--size"),
    ],
)
def test_bad_input_is_explained(landprior, signs, tmp_path, edit, options, cause):
    file = json.loads((signs / "labels.json").read_text())
    edit(file)
    (signs / "edited.JSON.txt").write_text(json.dumps(file))
    words = ("teach", signs / "edited.JSON.txt", "--category", "no entry", *options)
    assert cause in landprior(*words, "--out", tmp_path / "m.onnx", fails=True)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_save_leaves_the_old_file(shipped, tmp_path, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise KeyboardInterrupt

    shipped.save(tmp_path / "m.onnx")
    old = (tmp_path / "m.onnx").read_bytes()
    monkeypatch.setattr(model_module.Path, "write_bytes", write_half)
    with pytest.raises(KeyboardInterrupt):
        shipped.save(tmp_path / "m.onnx")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


def test_the_tutorial_goes_from_a_bag_to_a_new_category(
    landprior, kitti_drive, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    landprior("kitti-to-bag", kitti_drive, "robot.mcap")
    for words in tutorial_commands("tutorial-category.md", "frames", "run", "check", "teach"):
        if words[0] == "check":  # the user has renamed the boxes by now
            labels = tmp_path / "shuttles/labels.json"
            labels.write_text(labels.read_text().replace('"car"', '"shuttle"'))
        landprior(*words)
    assert (
        "shuttle"
        in landprior_ros.load("shuttles.onnx")(cv2.imread("shuttles/robot_000000.jpg")).category
    )
    assert (tmp_path / "shuttles.mp4").exists()

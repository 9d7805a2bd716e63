"""Teaching through the command, on rendered cars under other names and on painted signs."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import landprior_ros
from landprior_ros import Frame, Pipeline
from landprior_ros.evaluation.frames import with_detections
from landprior_ros.evaluation.protocol import MODERATE, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.fewshot import model as model_module
from landprior_ros.fewshot.examples import shots_of
from landprior_ros.fewshot.model import read_model
from landprior_ros.fewshot.teach import teach
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.messages.common import header
from landprior_ros.messages.detections import detections_2d, detections_from
from landprior_ros.messages.without_ros import make
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.samples import Labels
from tests.fewshot.conftest import with_sign, with_taxis
from tests.support import tutorial_commands, write_kitti_drive, write_kitti_object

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
    assert re.search(r"held out: precision .*, recall .* \([78] of 8\)", printed)
    assert "label next: more photos" in printed
    assert cv2.imread(str(tmp_path / "m.holdout.jpg")).std() > 20
    for found, _ in assert_finds_signs(tmp_path / "m.onnx", streets):
        assert np.isnan([*found.alpha, *found.size_lwh[0], *found.centre_xyz[0]]).all()

    taught = read_model(tmp_path / "m.onnx")
    assert taught.card.categories[:-1] == shipped.card.categories
    assert [p.category for p in taught.priors] == ["car", "person", "cyclist", "any object"]
    for old, new in zip(shipped.priors, taught.priors, strict=True):
        np.testing.assert_equal(old.mean.arrays(""), new.mean.arrays(""))
        assert new.crops.examples == pytest.approx(old.crops.examples, abs=1e-5)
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


@pytest.fixture(scope="module")
def taxi_streets(streets):
    return [with_taxis(sample) for sample in streets]


def taught_from(model, samples, *names, prior="auto", size_lwh=None, views=None):
    examples = {n: [s for s in shots_of(samples, n) if not views or s.view in views] for n in names}
    training_set = TrainingSet(model, samples, [], np.random.default_rng(0), mirror=not views)
    return teach(training_set, examples, prior, size_lwh).model


@pytest.fixture(scope="module")
def taxis(shipped, taxi_streets, tmp_path_factory):
    path = tmp_path_factory.mktemp("taxis") / "taxis.onnx"
    taught_from(shipped, taxi_streets[:10], "taxi").save(path)
    return path


def crop_scores(model, sample, name):
    clear = sample.labels[sample.labels.named(name) & MODERATE.admits(sample.labels)]
    if not len(clear):
        return []
    windows = model.general.extract(sample.image(), clear.xyxy, False)
    return (windows @ model.crop_bank["taxi"].templates.T).max(axis=1)


def test_the_prior_fills_in_views_that_were_never_shown(shipped, taxi_streets, monkeypatch):
    monkeypatch.setattr("landprior_ros.fewshot.teach.PROPOSED", 2)  # so that it is no kind of car
    views = [VIEWS.index("front"), VIEWS.index("left")]
    rankings = {}
    for prior in ("none", "auto"):
        model = taught_from(shipped, taxi_streets[:11], "taxi", prior=prior, views=views)
        frames = with_detections(taxi_streets[11:], Detector(model.opened(), 0.01, ["taxi"]))
        rankings[prior] = rank(frames, Task("taxi", 0.5), MODERATE)
    filled = "filled in by the prior: right, front-right, front-left, rear-left, rear"
    assert filled in model.card.describe()
    copied = [
        (labels, replace(found, category=["taxi"] * len(found)))
        for labels, found in with_detections(taxi_streets[11:], landprior_ros.load("cars"))
    ]
    assert rankings["auto"].ap > rank(copied, Task("taxi", 0.5), MODERATE).ap + 5
    # The dense templates alone could do that, so the crop's are asked too.
    taxis, others = (
        np.concatenate([crop_scores(model, sample, name) for sample in taxi_streets[11:]])
        for name in ("taxi", "car")
    )
    assert np.mean(taxis[:, None] > others) > 0.9
    assert rankings["auto"].vp > rankings["none"].vp + 15


def test_a_kind_gains_a_name_and_keeps_all_else(taxis, taxi_streets, cars):
    taught = landprior_ros.load(taxis)
    assert "taught as a kind of vehicle" in taught.card.describe()
    ranking = rank(with_detections(taxi_streets[10:], taught), Task("taxi", 0.5), MODERATE)
    assert ranking.hit.sum() >= 0.85 * max(ranking.positives, len(ranking.hit))
    for sample in taxi_streets[10:13]:
        before = Pipeline(cars, "door_handles").process(Frame(sample.image(), camera=sample.camera))
        after = Pipeline(taught, "door_handles").process(before.frame)
        same = after.detections[boxes.iou(before.detections.xyxy, after.detections.xyxy).argmax(1)]
        assert "taxi" in same.category
        assert same.known_name.tolist() == before.detections.category.tolist()
        for name in ("xyxy", "alpha", "size_lwh", "centre_xyz"):
            assert getattr(same, name) == pytest.approx(getattr(before.detections, name))
        apart = np.linalg.norm(before.landmarks.xy[:, None] - after.landmarks.xy, axis=-1)
        assert len(apart) and (apart.min(axis=1) < 0.1).all()


@pytest.mark.parametrize("options", [{"categories": ["car"]}, {"threshold": {"taxi": 1}}])
def test_a_kind_that_is_not_reported_takes_nothing_away(taxis, taxi_streets, cars, options):
    image = taxi_streets[12].image()
    found = landprior_ros.load(taxis, **options)(image)
    before = cars(image)
    assert found.xyxy[found.named("car")] == pytest.approx(before.xyxy[before.named("car")])


def test_a_kind_alone_has_its_parents_handles(taxis, taxi_streets):
    pipeline = Pipeline(landprior_ros.load(taxis, categories=["taxi"]), "door_handles")
    results = [pipeline.process(Frame(sample.image())) for sample in taxi_streets[10:13]]
    owners = [name for r in results for name in r.detections.category[r.landmarks.box_index]]
    assert set(owners) == {"taxi"}


def test_a_kind_is_named_in_given_boxes_and_keeps_its_parent_in_a_message(taxis, taxi_streets):
    taught = landprior_ros.load(taxis)
    samples = taxi_streets[10:]
    clear = [sample.labels[MODERATE.admits(sample.labels)] for sample in samples]
    given = [taught(s.image(), boxes=own.xyxy) for s, own in zip(samples, clear, strict=True)]
    found = Detections.concatenate(given)
    assert np.mean(found.named("taxi") == Labels.concatenate(clear).named("taxi")) >= 0.85
    received = detections_from(detections_2d(make, header(make, 1, "eye"), found))
    assert received.category.tolist() == found.category.tolist()
    assert received.parent.tolist() == found.parent.tolist() != [""] * len(found)


def test_a_kind_that_is_named_only_now_and_then_keeps_its_track(taxis, streets):
    pipeline = Pipeline(taxis)
    samples = [streets[12], with_taxis(streets[12])] * 2
    results = [pipeline.process(Frame(s.image(), i / 10)).detections for i, s in enumerate(samples)]
    largest = [found.track[boxes.areas(found.xyxy).argsort()[-3:]] for found in results]
    assert all(set(own) == set(largest[0]) for own in largest)


def test_a_kinds_given_size_replaces_its_parents(shipped, taxi_streets):
    model = taught_from(shipped, taxi_streets[:4], "taxi", size_lwh=(8, 3.4, 3))
    sample = taxi_streets[12]
    found = Detector(model.opened(), None, ["taxi"])(sample.image(), sample.camera)
    truth = sample.labels[boxes.iou(found.xyxy, sample.labels.xyxy).argmax(axis=1)]
    assert found.size_lwh.tolist() == [[8, 3.4, 3]] * len(found) != []
    assert np.median(found.centre_xyz[:, 2] / truth.centre_xyz[:, 2]) == pytest.approx(2, rel=0.2)


def test_several_categories_are_taught_in_one_call(landprior, taxi_streets, tmp_path):
    rng = np.random.default_rng(0)
    samples = []
    for sample in taxi_streets:
        image = sample.image().copy()
        image[:, :416], (x, y, side, _) = with_sign(sample, rng)
        sign = Labels(["sign"], [x, y, x + side, y + side])
        samples.append(
            replace(sample, source=image, labels=Labels.concatenate([sample.labels, sign]))
        )
    data = write_kitti_object(tmp_path / "set", train=samples[:10])
    landprior(
        "teach", data, "--category", "taxi", "--category", "sign", "--out", tmp_path / "m.onnx"
    )
    frames = with_detections(samples[10:], landprior_ros.load(tmp_path / "m.onnx"))
    for name in ("taxi", "sign"):
        ranking = rank(frames, Task(name, 0.5), MODERATE)
        assert ranking.hit.sum() >= 0.8 * max(ranking.positives, len(ranking.hit))


def test_labels_on_nothing_are_said_to_be_of_no_use(landprior, signs, tmp_path):
    rng = np.random.default_rng(0)
    file = json.loads((signs / "labels.json").read_text())
    for entry in file["annotations"]:
        entry["bbox"] = [
            *rng.integers((0, 120), (340, 300)).tolist(),
            *rng.integers(25, 70, 2).tolist(),
        ]
    (signs / "random.txt").write_text(json.dumps(file))
    words = ("teach", signs / "random.txt", "--category", "no entry", "--out", tmp_path / "m.onnx")
    assert "'no entry' is of no use" in landprior(*words, fails=True)
    assert (tmp_path / "m.holdout.jpg").exists()


def test_a_prior_is_saved_reused_drawn_and_refused_by_other_features(
    landprior, kitti_object, tmp_path
):
    common = (kitti_object, "--category", "car", *QUICK, "--no-mirror")
    landprior("prior", *common, "--from", "hog", "--out", tmp_path / "p.npz")
    words = ("teach", *common, "--shots", 3, "--prior", "mv", "--prior-file", tmp_path / "p.npz")
    landprior(*words, "--from", "hog", "--out", tmp_path / "m.onnx")
    scores = json.loads(landprior("eval", tmp_path / "m.onnx", "--data", kitti_object, "--json"))
    assert scores["car"]["paper"]["0.5"]["ap"] > 10
    assert len(set(read_model(tmp_path / "m.onnx").bank[0].widths)) > 1

    assert "5 source models of car" in landprior("inspect", tmp_path / "m.onnx", "--out", tmp_path)
    assert all(
        cv2.imread(str(tmp_path / name)).std() > 20 for name in ("templates.png", "prior.png")
    )
    assert "p.npz does not fit this model" in landprior(
        *words, "--out", tmp_path / "n.onnx", fails=True
    )


def test_a_seed_fixes_the_model_and_no_torch_is_needed(signs, tmp_path):
    code = "import sys; from landprior_ros.cli.main import app; app(standalone_mode=False); "
    code += "assert 'torch' not in sys.modules"
    for name in ("a.onnx", "b.onnx"):
        words = ["teach", signs, "--category", "no entry", "--shots", "1", "--backgrounds", "2"]
        subprocess.run([sys.executable, "-c", code, *words, "--out", tmp_path / name], check=True)
    a, b = (read_model(tmp_path / name) for name in ("a.onnx", "b.onnx"))
    np.testing.assert_equal(a.bank[-1].arrays(""), b.bank[-1].arrays(""))
    np.testing.assert_equal(a.crop_bank["no entry"].arrays(""), b.crop_bank["no entry"].arrays(""))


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
        (lambda file: None, ("--size", 1, 1, 1, "--category", "b"), "one category's"),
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


def test_the_tutorial_finds_the_new_thing_where_it_was_not_taught(
    landprior, taxi_streets, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    landprior("kitti-to-bag", write_kitti_drive(tmp_path / "raw", taxi_streets[:10]), "robot.mcap")
    for words in tutorial_commands("tutorial-category.md", "frames", "run", "check", "teach"):
        if words[0] == "check":  # the user has renamed the shuttles' boxes by now
            rename_taxis(tmp_path / "shuttles/labels.json", taxi_streets)
        landprior(*words)
    assert (tmp_path / "shuttles.mp4").exists()
    frames = [
        (labels, replace(found, category=np.where(found.named("shuttle"), "taxi", "")))
        for labels, found in with_detections(taxi_streets[10:], landprior_ros.load("shuttles.onnx"))
    ]
    ranking = rank(frames, Task("taxi", 0.5), MODERATE)
    assert ranking.hit.sum() >= 0.8 * max(ranking.positives, len(ranking.hit))


def rename_taxis(path, samples):
    file = json.loads(path.read_text())
    file["categories"].append({"id": 99, "name": "shuttle"})
    frames = {image["id"]: int(image["file_name"][-10:-4]) for image in file["images"]}
    for entry in file["annotations"]:
        labels = samples[frames[entry["image_id"]]].labels
        x, y, width, height = entry["bbox"]
        overlap = boxes.iou(np.array([[x, y, x + width, y + height]]), labels.xyxy)[0]
        if overlap[labels.named("taxi")].max(initial=0) > 0.5:
            entry["category_id"] = 99
    path.write_text(json.dumps(file))

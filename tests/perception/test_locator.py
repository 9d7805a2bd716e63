import cv2
import numpy as np
import pytest

import landprior_ros
from landprior_ros import Frame, InputError, Pipeline
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.model.builder import FLOAT, UINT8, Builder, as_model
from landprior_ros.model.card import METADATA_KEY, LandmarkCard, Recheck
from landprior_ros.perception import boxes, warps
from landprior_ros.perception.drawing import STEPS, annotated
from landprior_ros.perception.placement import landmarks_in
from tests import rooms
from tests.support import ROOT


def test_handles_are_found_on_their_cars_in_a_street(handles, cars, streets):
    errors = []
    for sample in streets:
        found = cars(sample.image())
        truth = sample.landmarks(["door_handle"], "height")
        points = landmarks_in(handles, sample.image(), found)
        assert len(set(points.box_index)) == len(points)
        assert boxes.contain(found.xyxy[points.box_index], points.xy).diagonal().all()
        assert (boxes.heights(found.xyxy[points.box_index]) >= handles.card.min_height).all()
        errors += [np.min(np.linalg.norm(xy - truth.xy, axis=1) / truth.unit) for xy in points.xy]
    assert len(errors) > 30
    assert np.median(errors) < 0.04


def test_a_batch_gives_what_each_box_gives_alone(handles, street):
    image = street[0].image()
    xyxy = street[0].labels.xyxy
    every = landprior_ros.load("door_handles", threshold=0)
    together = every(image, boxes=np.tile(xyxy, (12, 1)))
    assert len(together) == 12 * (boxes.heights(xyxy) >= 40).sum() > 32
    for row in range(3):
        alone = every(image, boxes=xyxy[together.box_index[row] % len(xyxy)])
        assert alone.xy[0] == pytest.approx(together.xy[row], abs=0.05)
    assert (np.linalg.eigvalsh(together.covariance) > 0).all()


def test_the_debug_image_shows_the_chain_in_red_green_and_blue(street):
    handles = landprior_ros.load(ROOT / "tests/formats/door_handles_1.onnx")
    found = handles(street[0].image(), street[0].labels.xyxy)[0]
    assert np.isfinite(found.chain).all()
    found.chain[0] = [(20, 20), (60, 20), (100, 20)]
    drawn = annotated(street[0].image(), street[0].labels[:0], found)
    assert [tuple(drawn[20, x]) for x in (20, 60, 100)] == list(STEPS)


def test_several_switches_are_found_and_none_on_a_bare_wall(switches):
    rng = np.random.default_rng(0)
    found = 0
    hits = 0
    for _ in range(5):
        image, truth = rooms.painted(rooms.SIZE, [(200, 200), (420, 180)], 24, rng)
        points = switches(image)
        found += len(points)
        hits += (np.linalg.norm(points.xy[:, None] - truth, axis=-1) < 4).sum()
    assert found == hits >= 7
    assert len(switches(rooms.painted(rooms.SIZE, [], 24, rng)[0])) == 0


@pytest.mark.parametrize("height", [20, 60, 130, 200])
def test_a_switch_is_found_once_at_every_distance_with_its_size(switches, height):
    rng = np.random.default_rng(0)
    errors = []
    for _ in range(8):
        image, truth = rooms.painted((960, 420), [(480, 210)], height, rng)
        found = switches(image)
        assert len(found) <= 1
        errors += np.c_[found.xy - truth, found.size_xy[:, 1] - height].tolist()
    assert len(errors) >= 6
    assert (np.median(np.abs(errors), axis=0) < np.array([0.05, 0.05, 0.15]) * height + 1).all()


def test_the_flip_test_asks_for_the_right_one_of_a_left_landmark(tmp_path):
    # Two kinds in the middle of a 128-pixel image: `left` if that half is the brighter.
    g = Builder("halves")
    columns = g.ReduceMean(g.Cast("images", to=FLOAT), [1, 3], keepdims=0)
    weights = np.outer(np.repeat([1, -1], 64), [1, -1]) / 2000
    logit = g.Unsqueeze(g.MatMul(columns, weights), [2], name="logit")
    zeros = g.Mul(g.Unsqueeze(logit, [3]), 0.0)
    g.Add(zeros, [64.0, 64.0], name="xy")
    g.Add(zeros, [64.0, 64.0], name="chain")
    g.Add(g.Unsqueeze(zeros, [4]), np.eye(2), name="covariance")
    ranks = {"logit": 3, "xy": 4, "covariance": 5, "chain": 4}
    graph = g.graph({"images": (UINT8, 4)}, {name: (FLOAT, rank) for name, rank in ranks.items()})
    card = LandmarkCard(
        categories=[{"name": "Left_Hinge"}, {"name": "right hinge"}],
        crop=(128, 128),
        max_pixels=128 * 128,
        tolerance=0.5,
        rechecks=Recheck(),
    )
    (tmp_path / "a.onnx").write_bytes(as_model(graph, {METADATA_KEY: card.model_dump_json()}))
    image = np.zeros((128, 128, 3), np.uint8)
    image[:, :64] = 255
    found = landprior_ros.load(tmp_path / "a.onnx")(image)
    assert list(found.category) == ["Left_Hinge"]
    assert found.score[0] > 0.99


def test_a_large_image_is_answered_in_its_own_pixels(switches):
    wall = rooms.wall()
    found = switches(cv2.resize(wall.image, None, fx=4, fy=4))
    assert found.xy[0] == pytest.approx(4 * wall.xy, abs=10)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (65, 97)])
def test_any_size_and_no_boxes_give_nothing(switches, handles, shape):
    image = np.zeros((*shape, 3), np.uint8)
    assert len(switches(image)) == len(handles(image, boxes=[])) == 0
    assert len(handles(image, boxes=[[-50, -50, -10, -10], [5, 5, 5, 5]])) == 0


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([[1, 2, 3]], "N×4"),
        ([[9, 9, 1, 1]], "left, top"),
        ([[0, 0, np.nan, 1]], "finite"),
        ("cars", "numbers"),
        (np.zeros((1001, 4)), "limit"),
    ],
)
def test_bad_boxes_are_explained(handles, given, cause):
    with pytest.raises(InputError, match=cause):
        handles(np.zeros((64, 64, 3), np.uint8), boxes=given)


@pytest.mark.parametrize("zoom", [1, 2, 5])
def test_a_car_that_fills_the_frame_is_found_with_its_handle(real_data, cars, handles, zoom):
    photos = [s for s in read_dataset(real_data / "car_handles", "val")[::25] if len(s.keypoints)]
    hits = []
    for sample in photos:
        image = cv2.resize(sample.image(), None, fx=zoom, fy=zoom)
        points = handles(image, boxes=cars(image).xyxy)
        error = np.linalg.norm(points.xy / zoom - sample.keypoints.xy, axis=1).min(initial=np.inf)
        hits.append(error < 0.05 * boxes.heights(sample.labels.xyxy)[0])
    assert np.mean(hits) > 0.75


def test_a_handle_is_found_where_only_the_doors_are_in_view(real_data, cars, handles):
    photos = [s for s in read_dataset(real_data / "car_handles", "val")[::15] if len(s.keypoints)]
    pipeline = Pipeline(cars, handles)
    errors = []
    for sample in photos:
        scale = 480 / (0.8 * boxes.heights(sample.labels.xyxy)[0])
        affine = warps.scaling((scale, scale), (300, 220) - scale * sample.keypoints.xy[0])
        found = pipeline.process(Frame(warps.warped(sample.image(), affine, (640, 480)))).landmarks
        assert len(found) <= 1
        errors += (np.linalg.norm(found.xy - (300, 220), axis=1) / 600).tolist()
    assert np.sum(np.less(errors, 0.04)) >= 0.75 * len(photos)
    assert np.sum(np.greater(errors, 0.04)) <= 0.1 * len(photos)


def test_a_room_has_no_cars_handle(real_data, handles):
    photos = read_dataset(real_data / "light_switches", "val")[::2]
    assert not any(len(handles(sample.image())) for sample in photos)

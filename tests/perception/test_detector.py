"""The shipped model, by real inference on rendered cars."""

import json

import cv2
import numpy as np
import onnx
import pytest

import landprior_ros
from landprior_ros import InputError
from landprior_ros.model.float_twin import float_twin
from landprior_ros.model.session import find_model, open_bytes
from landprior_ros.perception import boxes
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.image_plane import moved
from tests.support import assert_headings_agree, pair_with_easy


def test_it_finds_cars_their_headings_and_their_places(cars, street):
    for sample in street:
        truth, found = pair_with_easy(sample.labels, cars(sample.image(), sample.camera))
        assert set(found.category) == {"car"}
        assert_headings_agree(found.alpha, truth.alpha)
        assert_headings_agree(found.rotation_y, truth.rotation_y)
        assert found.centre_xyz[:, 2] == pytest.approx(truth.centre_xyz[:, 2], rel=0.15)
        assert found.size_lwh == pytest.approx(truth.size_lwh, rel=0.2)


@pytest.mark.parametrize("scale", [0.6, 1.013, 1.7, 3.1])
def test_it_answers_in_the_pixels_of_any_image(cars, street, scale):
    image = cv2.resize(street[0].image(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    truth, found = pair_with_easy(moved(street[0].labels, (scale, scale)), cars(image), 0.65)
    assert_headings_agree(found.alpha, truth.alpha)


def test_a_tall_image_is_not_squeezed(cars, street):
    image = cv2.copyMakeBorder(street[0].image(), 700, 500, 0, 0, cv2.BORDER_REPLICATE)
    pair_with_easy(moved(street[0].labels, (1, 1), (0, 700)), cars(image), 0.65)


def test_a_mirrored_view_of_an_array_works(cars, street):
    image = street[0].image()[:, ::-1]
    truth, found = pair_with_easy(
        moved(street[0].labels, (-1, 1), (image.shape[1], 0)), cars(image)
    )
    assert_headings_agree(found.alpha, truth.alpha)


@pytest.mark.parametrize("shape", [(1, 1), (7, 3000), (3000, 5), (33, 65), (480, 640)])
@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_image_has_no_cars(cars, shape, grey):
    found = cars(np.full((*shape, 3), grey, np.uint8))
    assert found.xyxy.shape == (0, 4)


@pytest.mark.parametrize("size", [(320, 240), (1280, 720), (1080, 1440)])
def test_a_car_that_fills_the_frame_is_one_car(cars, street, size):
    truth = street[0].labels[boxes.heights(street[0].labels.xyxy).argmax()]
    left, top, right, bottom = truth.xyxy[0]
    scale = 0.85 * size[0] / (right - left)
    shift = np.divide(size, 2) - scale * np.array([left + right, top + bottom]) / 2
    affine = np.c_[scale * np.eye(2), shift]
    found = cars(cv2.warpAffine(street[0].image(), affine, size, borderMode=cv2.BORDER_REPLICATE))
    box = moved(truth, (scale, scale), shift).xyxy
    within = found[(boxes.coverage(found.xyxy, box)[:, 0] > 0.8)]
    assert len(within) == 1
    assert boxes.iou(within.xyxy, box) > 0.7
    assert_headings_agree(within.alpha, truth.alpha)


@pytest.mark.parametrize("threshold", [0.2, 0.6, 0.8])
def test_a_threshold_only_filters(street, threshold):
    everything = landprior_ros.load("CARS", threshold=0, threads=1)(street[0].image())
    confident = landprior_ros.load("cars", threshold=threshold)(street[0].image())
    assert len(everything) > len(confident) > 0
    filtered = everything[everything.score >= threshold]
    for name in ("xyxy", "score", "alpha", "heading_confidence", "size_lwh"):
        assert getattr(filtered, name) == pytest.approx(getattr(confident, name), abs=0.01)
    assert (np.diff(everything.score) <= 0).all()
    assert everything.xyxy.min() >= 0


def test_categories_and_their_thresholds_are_chosen_by_name(cars, street):
    def names(**options):
        return set(landprior_ros.load("cars", **options)(street[0].image()).category)

    assert cars.names == ["car", "van", "truck", "bus"]
    assert landprior_ros.load("cars", categories="all").names == [*cars.names, "person", "cyclist"]
    assert names(threshold=0) <= set(cars.names)
    assert names(threshold=0, categories=["Pedestrian", "CAR"]) == {"person", "car"}
    assert names(categories=["bus"]) == set()
    assert "car" not in names(threshold={"Car": 1})
    assert names(threshold={"person": 0}, categories="all") - {"van"} == {"car", "person"}


def test_max_pixels_is_the_size_that_the_dense_stage_sees(cars, street):
    image = cv2.copyMakeBorder(street[0].image(), 0, 2600, 0, 2600, cv2.BORDER_REPLICATE)
    pair_with_easy(
        street[0].labels, whole := landprior_ros.load("cars", max_pixels=12_000_000)(image)
    )
    assert len(whole) > len(cars(image)) + 2


def test_given_boxes_get_one_row_each_in_order(cars, street):
    sample = street[0]
    truth = pair_with_easy(sample.labels, cars(sample.image()))[0][::-1]
    nothing = [
        [500, 0, 700, 80],
        [2000, 0, 2100, 50],
        [40, 40, 40, 40],
    ]  # sky, outside, and a point
    given = np.r_[nothing[:1], truth.xyxy, nothing[1:]]
    found = cars(sample.image(), sample.camera, boxes=given)
    assert found.xyxy.tolist() == given.tolist()
    assert found.category.tolist() == ["unknown", *["car"] * len(truth), "unknown", "unknown"]
    known = found[1:-2]
    assert_headings_agree(known.alpha, truth.alpha)
    assert known.heading_confidence.min() > 0.5
    assert known.centre_xyz[:, 2] == pytest.approx(truth.centre_xyz[:, 2], rel=0.15)
    unknown = found[found.named("unknown")]
    assert np.isnan(np.c_[unknown.alpha, unknown.heading_confidence, unknown.centre_xyz]).all()


def test_no_boxes_and_many_boxes_are_described_and_bad_ones_refused(cars, street):
    image = street[0].image()
    assert len(cars(image, boxes=[])) == 0
    many = cars(image, boxes=np.tile(street[0].labels.xyxy[0], (70, 1)))
    assert many.alpha == pytest.approx([many.alpha[0]] * 70, abs=1e-3)
    with pytest.raises(InputError, match="N×4"):
        cars(image, boxes=[[1, 2, 3]])


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "NoneType"),
        (np.zeros((8, 8), np.uint8), "H×W×3"),
        (np.zeros((8, 8, 3), np.float32), "float32"),
        (np.zeros((0, 8, 3), np.uint8), "empty"),
        (np.broadcast_to(np.uint8(0), (9000, 9000, 3)), "limit"),
    ],
)
def test_a_wrong_array_is_refused(cars, image, cause):
    with pytest.raises(InputError, match=cause):
        cars(image)


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 50},
        {"threshold": np.nan},
        {"threshold": "high"},
        {"threshold": {"lorry": 0.5}},
        {"categories": ["lorry"]},
        {"categories": []},
        {"max_pixels": 640},
        {"threads": 0},
        {"device": "gpu"},
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        landprior_ros.load("cars", **options)


def with_card(edit):
    model = onnx.load(find_model("cars"))
    entry = model.metadata_props[0]
    entry.key, entry.value = edit(entry.key, json.loads(entry.value))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (lambda: b"", "cannot be loaded"),
        (lambda: b"version https://git-lfs", "cannot be loaded"),
        (lambda: find_model("cars").read_bytes()[:100_000], "cannot be loaded"),
        (lambda: with_card(lambda _, card: ("other", "")), "no model card"),
        (lambda: with_card(lambda key, card: (key, "{")), "damaged model card"),
        (
            lambda: with_card(lambda key, card: (key, json.dumps(card | {"format_version": 99}))),
            "newer",
        ),
    ],
)
def test_a_bad_model_file_is_named_with_its_cause(tmp_path, contents, cause):
    (tmp_path / "bad.onnx").write_bytes(contents())
    with pytest.raises(InputError, match=rf"bad\.onnx.*{cause}"):
        landprior_ros.load(tmp_path / "bad.onnx")


def test_the_shipped_file_is_small_and_says_nothing_of_the_machine_that_made_it():
    data = find_model("cars").read_bytes()
    assert len(data) < 12_000_000
    assert b"site-packages" not in data
    assert "CC BY-NC-SA" in landprior_ros.load("cars").card.licence


def test_the_float_twin_for_gpus_finds_the_same_cars(cars, street):
    twin = float_twin(find_model("cars").read_bytes())
    operators = {node.op_type for node in onnx.load_from_string(twin).graph.node}
    assert not operators & {"QuantizeLinear", "DequantizeLinear"}
    found = Detector(open_bytes(twin, "twin"))(street[0].image())
    (_, expected) = pair_with_easy(street[0].labels, cars(street[0].image()))
    assert boxes.iou(expected.xyxy, found.xyxy).max(axis=1).min() > 0.85


def test_int8_weights_cannot_saturate_a_cpu_without_vnni():
    tensors = onnx.load(find_model("cars")).graph.initializer
    weights = [
        onnx.numpy_helper.to_array(t) for t in tensors if t.data_type == onnx.TensorProto.INT8
    ]
    assert 0 < 2 * 255 * max(int(np.abs(w.astype(int)).max()) for w in weights) < 2**15

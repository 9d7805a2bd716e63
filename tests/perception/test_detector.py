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


def test_a_threshold_only_filters(cars, street):
    everything = landprior_ros.load("CARS", threshold=0, threads=1)(street[0].image())
    confident = landprior_ros.load("cars", threshold=0.6)(street[0].image())
    assert len(everything) > len(confident) > 0
    assert everything[everything.score >= 0.6].xyxy == pytest.approx(confident.xyxy, abs=0.01)
    assert (np.diff(everything.score) <= 0).all()
    assert everything.xyxy.min() >= 0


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
    "options", [{"threshold": 50}, {"threshold": np.nan}, {"threads": 0}, {"device": "gpu"}]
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
    found, (_, expected) = (
        Detector(open_bytes(twin, "twin"))(street[0].image()),
        pair_with_easy(street[0].labels, cars(street[0].image())),
    )
    assert boxes.iou(expected.xyxy, found.xyxy).max(axis=1).min() > 0.85


def test_int8_weights_cannot_saturate_a_cpu_without_vnni():
    tensors = onnx.load(find_model("cars")).graph.initializer
    weights = [
        onnx.numpy_helper.to_array(t) for t in tensors if t.data_type == onnx.TensorProto.INT8
    ]
    assert 0 < 2 * 255 * max(int(np.abs(w.astype(int)).max()) for w in weights) < 2**15

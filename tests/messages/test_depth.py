import struct
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landprior_ros import InputError
from landprior_ros.messages.common import header
from landprior_ros.messages.depth import is_depth, to_metres
from landprior_ros.messages.without_ros import make
from tests.support import DEPTH_FORMS, depth_message

METRES = np.array([[0.5, 1.25, np.nan], [2.0, np.inf, 7.5]], np.float32)


@pytest.mark.parametrize("form", DEPTH_FORMS)
def test_every_form_gives_the_same_metres(form):
    expected = np.where(np.isfinite(METRES), METRES, np.nan)
    assert to_metres(depth_message(make, METRES, form), "/eye") == pytest.approx(
        expected, abs=0.004, nan_ok=True
    )


def test_depth_through_the_plain_compressed_transport():
    png = cv2.imencode(".png", np.uint16([[0, 1250]]))[1].ravel()
    message = make("sensor_msgs/CompressedImage", format="16UC1; png compressed ", data=png)
    assert is_depth(message, "/camera/image")
    assert to_metres(message) == pytest.approx(np.array([[np.nan, 1.25]]), nan_ok=True)


@pytest.mark.parametrize("form", ["16UC1", "32FC1", "16UC1; compressedDepth png"])
def test_saturated_depth_is_none(form):
    message = depth_message(make, np.array([[65.535, 40]]), form)
    assert to_metres(message) == pytest.approx(np.array([[np.nan, 40]]), nan_ok=True)


@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("/device_0/sensor_0/Depth_0/image/data", True),
        ("/depth_cam/ir/image", False),
        ("/a", False),
    ],
)
def test_mono16_is_depth_by_its_topics_name(topic, expected):
    assert is_depth(make("sensor_msgs/Image", encoding="mono16"), topic) == expected


@pytest.mark.parametrize(
    ("form", "change", "cause"),
    [
        ("32FC1", {"data": np.full(6, 1500, "f4").view(np.uint8)}, "not millimetres"),
        ("16UC1", {"encoding": "bgr8"}, "16UC1 or 32FC1"),
        ("16UC1", {"step": 2}, "step is 2"),
        ("32FC1", {"data": np.full(6, np.nan, "f4").view(np.uint8)}, "no valid depth"),
        ("32FC1", {"header": header(make, 0, "other")}, "aligned"),
        ("16UC1; compressedDepth png", {"format": "16UC1; compressedDepth rvl"}, "as PNG"),
        ("16UC1; compressedDepth png", {"data": np.zeros(5, np.uint8)}, "not a readable image"),
    ],
)
def test_bad_depth_is_named(form, change, cause):
    message = depth_message(make, METRES, form)
    vars(message).update(change)
    with pytest.raises(InputError, match=cause):
        to_metres(message, "eye")


@given(
    encoding=st.sampled_from(["16UC1", "32FC1", "mono16", "8UC1", ""]),
    width=st.integers(0, 4),
    height=st.integers(0, 3),
    slack=st.integers(-1, 3),
    big=st.booleans(),
    data=st.data(),
)
def test_any_raw_depth_gives_metres_or_a_clear_error(encoding, width, height, slack, big, data):
    step = max(width * (4 if encoding == "32FC1" else 2) + slack, 0)
    raw = np.frombuffer(
        data.draw(st.binary(min_size=step * height, max_size=step * height + 1)), np.uint8
    )
    message = make(
        "sensor_msgs/Image",
        encoding=encoding,
        width=width,
        height=height,
        step=step,
        is_bigendian=big,
        data=raw,
    )
    with suppress(InputError):
        depth = to_metres(message)
        assert depth.shape == (height, width)
        assert (np.isnan(depth) | (depth > 0) & (depth < 150)).all()


@given(a=st.floats(width=32), b=st.floats(width=32), cut=st.integers(0, 120))
def test_any_compressed_depth_gives_metres_or_a_clear_error(a, b, cut):
    data = (
        struct.pack("<iff", 0, a, b) + cv2.imencode(".png", np.uint16([[0, 9, 900]]))[1].tobytes()
    )
    message = make(
        "sensor_msgs/CompressedImage",
        format="32FC1; compressedDepth",
        data=np.frombuffer(data[:cut], np.uint8),
    )
    with suppress(InputError):
        depth = to_metres(message)
        assert (np.isnan(depth) | (depth > 0) & np.isfinite(depth)).all()

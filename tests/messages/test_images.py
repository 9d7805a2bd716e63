"""One table, for whichever converter is installed."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landprior_ros import InputError
from landprior_ros.messages.images import BYTES_PER_PIXEL, to_bgr
from landprior_ros.messages.without_ros import make

COLOUR = np.array([40, 120, 200], np.uint8)
BGR = np.tile(COLOUR, (8, 12, 1))
Y, U, V = 132, 81, 171  # the same colour in BT.601
B, G, R = COLOUR
GREY = np.full((8, 12), 90, np.uint8)
EIGHT_BIT = {
    "bgr": BGR,
    "rgb": BGR[..., ::-1],
    "bgra": np.dstack([BGR, GREY]),
    "rgba": np.dstack([BGR[..., ::-1], GREY]),
    "mono": GREY,
    "bayer_rggb": np.tile([[R, G], [G, B]], (4, 6)),
    "bayer_bggr": np.tile([[B, G], [G, R]], (4, 6)),
    "bayer_gbrg": np.tile([[G, B], [R, G]], (4, 6)),
    "bayer_grbg": np.tile([[G, R], [B, G]], (4, 6)),
}
ENCODED = {f"{name}8": pixels for name, pixels in EIGHT_BIT.items()}
ENCODED |= {f"{name}16": pixels.astype(np.uint16) * 256 + 7 for name, pixels in EIGHT_BIT.items()}
ENCODED |= {"8UC3": BGR, "RGB8": BGR[..., ::-1]}
ENCODED |= dict.fromkeys(("yuv422", "uyvy"), np.tile(np.uint8([U, Y, V, Y]), (8, 6)))
ENCODED |= dict.fromkeys(("yuv422_yuy2", "yuyv"), np.tile(np.uint8([Y, U, Y, V]), (8, 6)))
for name, chroma in (("nv12", [U, V]), ("nv21", [V, U])):
    ENCODED[name] = np.r_[np.full((8, 12), Y), np.tile(chroma, (4, 6))].astype(np.uint8)


def message(encoding="bgr8", padding=0, big=False, **changes):
    pixels = ENCODED.get(encoding, BGR)
    rows = np.ascontiguousarray(pixels.byteswap() if big else pixels).reshape(len(pixels), -1)
    rows = np.pad(rows.view(np.uint8), [(0, 0), (0, padding)], constant_values=255)
    fields = {"height": 8, "width": 12, "step": rows.shape[1], "data": rows.ravel()} | changes
    return make("sensor_msgs/Image", encoding=encoding, is_bigendian=int(big), **fields)


@pytest.mark.parametrize(("padding", "big"), [(0, False), (5, False), (4, True)])
@pytest.mark.parametrize("encoding", ENCODED)
def test_every_encoding_gives_the_picture(encoding, padding, big):
    image = to_bgr(message(encoding, padding, big))
    assert (image.shape, image.dtype) == (BGR.shape, np.uint8)
    assert np.abs(image.astype(int) - (90 if "mono" in encoding else COLOUR)).max() <= 4


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_compressed_pixels_are_bgr_whatever_the_camera_was(suffix):
    data = cv2.imencode(suffix, BGR)[1].ravel()
    image = to_bgr(
        make("sensor_msgs/CompressedImage", format="rgb8; jpeg compressed bgr8", data=data)
    )
    assert np.abs(image.astype(int) - COLOUR).max() <= 3


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (message(data=np.zeros(100, np.uint8)), "100 bytes"),
        (message(step=12), "step is 12"),
        (message(width=0), "empty"),
        (message(width=100_000, height=100_000), "limit"),
        (message("32FC1"), "32FC1"),
        (make("sensor_msgs/CompressedImage", format="jpeg"), "not a readable image"),
        (make("sensor_msgs/CompressedImage", format="16UC1; compressedDepth png"), "depth"),
    ],
)
def test_a_bad_message_is_refused_with_its_cause(bad, cause):
    with pytest.raises(InputError, match=cause):
        to_bgr(bad)


@given(
    st.sampled_from(sorted(BYTES_PER_PIXEL)),
    st.integers(0, 7),
    st.integers(0, 7),
    st.integers(-1, 2),
)
def test_any_shape_gives_an_image_or_a_clear_error(encoding, width, height, padding):
    step = max(width * BYTES_PER_PIXEL[encoding] + padding, 0)
    data = np.zeros(step * (height * 3 // 2 if encoding.startswith("nv") else height), np.uint8)
    try:
        image = to_bgr(message(encoding, width=width, height=height, step=step, data=data))
    except InputError:
        assert padding < 0 or min(width, height) < 3 or width % 2 or height % 2
    else:
        assert image.shape == (height, width, 3)

import struct
import subprocess
import sys
import zlib
from types import SimpleNamespace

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
Y = 132
U = 81
V = 171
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


def compressed(words, pixels):
    data = cv2.imencode(".png", pixels)[1].ravel()
    return make("sensor_msgs/CompressedImage", format=words, data=data)


def declaring(width, height):
    """A PNG whose header claims this size."""
    png = cv2.imencode(".png", GREY)[1].tobytes()
    chunk = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    data = png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]
    return make("sensor_msgs/CompressedImage", format="png", data=np.frombuffer(data, np.uint8))


@pytest.mark.parametrize(("padding", "big"), [(0, False), (5, False), (4, True)])
@pytest.mark.parametrize("encoding", ENCODED)
def test_every_encoding_gives_the_picture(encoding, padding, big):
    in_bag = message(encoding, padding, big)
    live = SimpleNamespace(**{k: v for k, v in vars(in_bag).items() if k != "__msgtype__"})
    for image in (to_bgr(in_bag), to_bgr(live)):
        assert (image.shape, image.dtype) == (BGR.shape, np.uint8)
        assert np.abs(image.astype(int) - (90 if "mono" in encoding else COLOUR)).max() <= 4


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize("name", ["mono", "bgr", "bayer_grbg"])
def test_fewer_bits_in_16_give_the_8_bit_picture(name, bits):
    pixels = EIGHT_BIT[name].astype(np.uint16) << (bits - 8)
    clean = to_bgr(message(f"{name}8"))
    assert (to_bgr(message(f"{name}16", data=pixels.view(np.uint8).ravel())) == clean).all()
    assert (to_bgr(compressed(f"{name}16; png compressed ", pixels)) == clean).all()


def test_bayer_that_was_made_colour_before_compression_stays_so():
    assert (to_bgr(compressed("bayer_rggb8; png compressed bgr8", BGR)) == BGR).all()


@pytest.mark.parametrize("built_for", ["1", "2", None])
def test_cv_bridge_is_imported_only_by_a_node_and_under_its_own_numpy(tmp_path, built_for):
    (tmp_path / "cv_bridge/boost").mkdir(parents=True)
    (tmp_path / "cv_bridge/__init__.py").write_text("raise SystemExit('imported')")
    if built_for:
        core = b"numpy._core._multiarray_umath" if built_for == "2" else b""
        binary = core + b"\0numpy.core._multiarray_umath"
        (tmp_path / "cv_bridge/boost/cv_bridge_boost.so").write_bytes(binary)
    code = f"""
import sys, numpy
sys.path.insert(0, {str(tmp_path)!r})
from landprior_ros.messages import images, without_ros
images.to_bgr(images.image_message(without_ros.make, None, numpy.zeros((2, 2, 3), "u1")))
print("read")
images.live_converter()"""
    ended = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert ended.stdout == "read\n"
    assert ended.stderr == ("imported\n" if built_for == np.__version__[0] else "")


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
        (declaring(9000, 9000), "9000×9000; the limit"),
        (declaring(20_000, 20_000), "limit"),
        (make("sensor_msgs/CompressedImage", format="h264"), "h264 video"),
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

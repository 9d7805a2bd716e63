import numpy as np
import pytest

from landprior_ros import InputError
from landprior_ros.messages.camera_info import camera_from, camera_info
from landprior_ros.messages.without_ros import make
from tests.perception.test_camera import CAMERAS, K

SIZE, POINT = (1280, 720), np.array([[3.0, 1, 8]])
LENS = CAMERAS["plumb_bob"]
P = np.array([[800.0, 0, 630, -90], [0, 800, 355, 0], [0, 0, 1, 0]])


def info(**changes):
    fields = {"width": 1280, "height": 720, "k": K.ravel(), "p": P.ravel(), "d": LENS.distortion}
    return make("sensor_msgs/CameraInfo", **fields | {"distortion_model": "plumb_bob"} | changes)


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_a_camera_survives_its_message(camera):
    message = camera_info(make, make("std_msgs/Header"), camera, SIZE)
    assert camera_from(message, SIZE, "/image").project(POINT) == pytest.approx(
        camera.project(POINT)
    )


@pytest.mark.parametrize(
    ("topic", "images", "raw"),
    [
        ("/cam/image_raw", "auto", True),
        ("/direct/image", "auto", True),
        ("/cam/image_rect_color", "auto", False),
        ("/cam/image_raw", "rectified", False),
        ("/cam/image_rect", "raw", True),
    ],
)
def test_raw_images_take_k_and_d_and_rectified_ones_p(topic, images, raw):
    expected = LENS.project(POINT) if raw else np.array([[930.5, 455.5]])
    assert camera_from(info(), SIZE, topic, images).project(POINT) == pytest.approx(expected)


@pytest.mark.parametrize("declared", [(1242, 375), (375, 1242), (1392, 512)])
def test_kitti2bags_image_raw_is_rectified(declared):
    k = np.array([959.8, 0, 696, 0, 956.9, 224.2, 0, 0, 1])
    p = np.array([721.5, 0, 609.6, 44.9, 0, 721.5, 172.9, 0.2, 0, 0, 1, 0.003])
    camera = camera_from(
        info(width=declared[0], height=declared[1], k=k, p=p), (1242, 375), "/image_raw"
    )
    assert camera.matrix[0, 0] == 721.5
    assert not camera.distortion.any()


def test_roi_then_binning():
    roi = make("sensor_msgs/RegionOfInterest", x_offset=400, y_offset=100, width=800, height=600)
    camera = camera_from(info(roi=roi, binning_x=2, binning_y=2), (400, 300), "/image")
    assert camera.project(POINT) == pytest.approx((LENS.project(POINT) - (400, 100)) / 2)


def test_an_image_resized_after_calibration():
    assert camera_from(info(), (640, 360), "/image").project(POINT) == pytest.approx(
        LENS.project(POINT) / 2
    )


def test_no_k_leaves_p():
    assert camera_from(info(k=np.zeros(9)), SIZE, "/image").matrix[0, 0] == 800


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k": np.zeros(9), "p": np.zeros(12)}, "no focal length"),
        ({"k": np.full(9, np.nan)}, "finite"),
        ({"distortion_model": "omni"}, "omni"),
        ({"height": 960}, "1280×960"),
    ],
)
def test_an_unusable_calibration_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        camera_from(info(**changes), SIZE, "/image")

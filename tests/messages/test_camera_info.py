import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landprior_ros import InputError
from landprior_ros.messages.camera_info import COEFFICIENTS, camera_from, camera_info
from landprior_ros.messages.detections import detections_2d, detections_3d
from landprior_ros.messages.landmarks import landmarks_2d, landmarks_3d
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.placement import on_sides
from landprior_ros.perception.surfaces import on_surfaces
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


NUMBERS = st.one_of(st.floats(), st.floats(-2, 2), st.just(0.0))


@given(
    model=st.sampled_from([*COEFFICIENTS, "", "other"]),
    d=st.lists(NUMBERS, max_size=9),
    focal=st.one_of(st.floats(), st.floats(100, 2000)),
    centre=st.one_of(st.floats(), st.just(640.0)),
    binning=st.integers(0, 3),
    width=st.sampled_from([0, 1, 640, 1280]),
)
def test_any_camera_info_gives_finite_messages_or_a_clear_error(
    model, d, focal, centre, binning, width
):
    k = np.array([focal, 0, centre, 0, focal, 360, 0, 0, 1])
    message = info(
        distortion_model=model,
        d=np.array(d),
        k=k,
        binning_x=binning,
        binning_y=binning,
        width=width,
    )
    with suppress(InputError), np.errstate(all="ignore"):
        camera = camera_from(message, SIZE, "/image")
        car = camera.locate(
            Detections(["car"], [0, 0, 90, 60], None, [1], [4, 2, 1.5], [40, 30], [40])
        )
        point = Landmarks(["handle"], [50, 30], covariance=np.eye(2))
        placed = [on_sides(point, car, camera), on_surfaces(point, np.ones((36, 64)), SIZE, camera)]
        built = [detections_2d(make, None, car), detections_3d(make, None, car)]
        built += [
            build(make, None, own) for own in placed for build in (landmarks_2d, landmarks_3d)
        ]
        assert not re.search(r"\b(nan|inf)\b", repr(built))

import re

import cv2
import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from landprior_ros import InputError
from landprior_ros.messages.camera_info import calibration_from, camera_info
from landprior_ros.messages.detections import detections_2d, detections_3d
from landprior_ros.messages.landmarks import landmarks_2d, landmarks_3d
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.placement import on_sides
from landprior_ros.perception.surfaces import on_surfaces
from tests.perception.test_camera import CAMERAS, K

SIZE = 1280, 720
POINT = np.array([[3.0, 1, 8]])
LENS = CAMERAS["plumb_bob"]
P = np.array([[800.0, 0, 630, -90], [0, 800, 355, 0], [0, 0, 1, 0]])


def camera_from(*arguments):
    return calibration_from(*arguments).camera


def pinhole(focal, cx, cy):
    return np.array([focal, 0, cx, 0, focal, cy, 0, 0, 1.0])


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
        ("/cam/image_rectified", "auto", False),
        ("/cam/image_undistorted/compressed", "auto", False),
        ("/cam/image_unrectified", "auto", True),
        ("/cam/image_raw", "rectified", False),
        ("/cam/image_rect", "raw", True),
    ],
)
def test_raw_images_take_k_and_d_and_rectified_ones_p(topic, images, raw):
    expected = LENS.project(POINT) if raw else np.array([[930.5, 455.5]])
    camera, basis = calibration_from(info(), SIZE, topic, images)
    assert camera.project(POINT) == pytest.approx(expected)
    assert basis.startswith("K and D" if raw else "P")


@pytest.mark.parametrize("declared", [(1242, 375), (375, 1242), (1392, 512)])
def test_kitti2bags_image_raw_is_rectified(declared):
    k = np.array([959.8, 0, 696, 0, 956.9, 224.2, 0, 0, 1])
    p = np.array([721.5, 0, 609.6, 44.9, 0, 721.5, 172.9, 0.2, 0, 0, 1, 0.003])
    camera = camera_from(
        info(width=declared[0], height=declared[1], k=k, p=p), (1242, 375), "/image_raw"
    )
    assert camera.matrix[0, 0] == 721.5
    assert not camera.distortion.any()


def test_a_camera_whose_centre_is_off_keeps_its_k():
    p = np.c_[pinhole(420, 320, 240).reshape(3, 3), np.zeros(3)].ravel()
    message = info(width=640, height=480, k=pinhole(525, 365, 240), p=p)
    assert camera_from(message, (640, 480), "/image_raw").matrix[0].tolist() == [525, 0, 365]


@pytest.mark.parametrize(("size", "centre"), [((1920, 886), (960, 240)), ((948, 384), (323, 175))])
def test_a_cropped_images_own_k_is_taken(size, centre):
    message = info(width=size[0], height=size[1], k=pinhole(720, *centre))
    assert tuple(camera_from(message, size, "/image").matrix[:2, 2]) == centre


def test_swapped_sides_are_taken_only_if_k_is_the_images():
    swapped = camera_from(info(width=720, height=1280), SIZE, "/image")
    assert swapped.project(POINT) == pytest.approx(LENS.project(POINT))
    with pytest.raises(InputError, match="for 1280×720 images, not 720×1280"):
        camera_from(info(), SIZE[::-1], "/image")


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
@pytest.mark.parametrize("model", ["plumb_bob", "rational_polynomial", "Brown Conrady", ""])
def test_any_count_of_coefficients_that_opencv_takes(model, count):
    d = np.linspace(-0.02, 0.01, count)
    camera = camera_from(info(distortion_model=model, d=d), SIZE, "/image")
    expected = cv2.projectPoints(POINT, np.zeros(3), np.zeros(3), K, d)[0][0] + 0.5
    assert camera.project(POINT) == pytest.approx(expected)


def test_another_cameras_info_is_refused():
    message = info(header=make("std_msgs/Header", frame_id="/left"))
    for frame_id in ("left", ""):
        assert camera_from(message, SIZE, "/image", "auto", frame_id).matrix == pytest.approx(K)
    with pytest.raises(InputError, match=r"another camera's.*left.*right"):
        camera_from(message, SIZE, "/image", "auto", "right")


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
        ({"d": np.full(6, 0.1)}, "6 coefficients"),
        ({"k": K.T.ravel()}, "transposed"),
        ({"k": pinhole(277, 160, 120)}, "K is for a smaller image"),
        ({"k": pinhole(600, 424, 240)}, "K is for a smaller image"),
        ({"k": pinhole(277, 160, 120), "width": 0, "height": 0}, "K is for a smaller image"),
        ({"k": pinhole(1400, 960, 540)}, "K is for a larger image"),
        ({"k": pinhole(3.6, 640, 360)}, "in pixels"),
    ],
)
def test_an_unusable_calibration_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        camera_from(info(**changes), SIZE, "/image")


NUMBERS = st.one_of(st.floats(), st.floats(-2, 2), st.just(0.0))


@given(
    model=st.sampled_from(["plumb_bob", "rational_polynomial", "equidistant", "", "other"]),
    d=st.sampled_from([0, 4, 5, 8]).flatmap(lambda n: st.lists(NUMBERS, min_size=n, max_size=n)),
    focal=st.one_of(st.floats(min_value=128), st.floats(128, 2000)),
    centre=st.floats(300, 1000),
    binning=st.integers(0, 3),
    width=st.sampled_from([0, 1280]),
)
def test_any_camera_info_that_is_taken_gives_finite_messages(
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
    with np.errstate(all="ignore"):
        try:
            camera = camera_from(message, SIZE, "/image")
        except InputError:
            reject()  # Hypothesis fails the test if too few are left
        car = camera.locate(
            Detections(
                ["car"],
                [0, 0, 90, 60],
                alpha=[1],
                size_lwh=[4, 2, 1.5],
                centre_xy=[40, 30],
                pixels_per_metre=[40],
            )
        )
        point = Landmarks(["handle"], [50, 30], covariance=np.eye(2))
        placed = [on_sides(point, car, camera), on_surfaces(point, np.ones((36, 64)), SIZE, camera)]
        built = [detections_2d(make, None, car), detections_3d(make, None, car)]
        built += [
            build(make, None, own) for own in placed for build in (landmarks_2d, landmarks_3d)
        ]
        assert not re.search(r"\b(nan|inf)\b", repr(built))

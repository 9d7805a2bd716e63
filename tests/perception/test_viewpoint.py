"""Angle conventions, from a KITTI label to a quaternion and back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from landprior_ros.io.labels.kitti_labels import format_results, read_labels
from landprior_ros.messages.detections import detections_2d
from landprior_ros.messages.without_ros import make
from landprior_ros.perception import viewpoint
from landprior_ros.perception.image_plane import moved
from landprior_ros.synthetic.street import CAMERA, WIDTH
from tests.support import degrees_apart

RIGHT = (1, 0, 0)
LEFT = (-1, 0, 0)
AWAY = (0, 0, 1)
TOWARD = (0, 0, -1)
UP = (0, -1, 0)


def poses(found):
    return [d.results[0].pose.pose for d in detections_2d(make, None, found).detections]


def label(tmp_path, x, rotation_y, z=10):
    alpha = viewpoint.wrap(rotation_y - np.arctan2(x, z))
    path = tmp_path / "label.txt"
    path.write_text(f"Car 0 0 {alpha} 100 100 200 200 1.5 1.6 4 {x} 1.65 {z} {rotation_y}")
    return read_labels(path, CAMERA)


def pose_of(objects):
    [pose] = poses(objects)
    p = pose.position
    q = pose.orientation
    return np.array([p.x, p.y, p.z]), np.array([q.x, q.y, q.z, q.w])


@pytest.mark.parametrize("x", [0, -7, 9])
@pytest.mark.parametrize(
    ("rotation_y", "nose"), [(0, RIGHT), (np.pi, LEFT), (-np.pi / 2, AWAY), (np.pi / 2, TOWARD)]
)
def test_a_label_becomes_a_pose_and_a_label_again(tmp_path, x, rotation_y, nose):
    seen = moved(label(tmp_path, x, rotation_y), (1, 1))  # only what a detector would know
    located = CAMERA.locate(seen)
    position, xyzw = pose_of(located)

    assert position == pytest.approx([x, 1.65 - 1.5 / 2, 10])
    assert Rotation.from_quat(xyzw).apply([1, 0, 0]) == pytest.approx(nose, abs=1e-6)
    assert Rotation.from_quat(xyzw).apply([0, 0, 1]) == pytest.approx(UP, abs=1e-6)
    assert (
        degrees_apart(viewpoint.from_quaternion(xyzw) - viewpoint.bearing(position), seen.alpha)
        < 1e-4
    )
    *_, out_x, out_y, out_z, out_rotation, _ = format_results(located, CAMERA).split()
    assert [float(out_x), float(out_y), float(out_z)] == [x, 1.65, 10]
    assert degrees_apart(float(out_rotation), rotation_y) < 0.05


@pytest.mark.parametrize("x", [0, -7, 9])
@pytest.mark.parametrize("rotation_y", [0, 0.6, -1.2, np.pi / 2, -2.8])
def test_a_mirrored_image_gives_the_mirrored_pose(tmp_path, x, rotation_y):
    mirrored = CAMERA.locate(moved(label(tmp_path, x, rotation_y), (-1, 1), (WIDTH, 0)))
    position, xyzw = pose_of(mirrored)
    assert position == pytest.approx([-x, 0.9, 10], abs=1e-6)
    nose = [-np.cos(rotation_y), 0, -np.sin(rotation_y)]
    assert Rotation.from_quat(xyzw).apply([1, 0, 0]) == pytest.approx(nose, abs=1e-6)


def test_without_a_camera_the_pose_holds_alpha(tmp_path):
    seen = moved(label(tmp_path, 9, 0.3), (1, 1))
    position, xyzw = pose_of(seen)
    assert not position.any()
    assert viewpoint.from_quaternion(xyzw) == pytest.approx(0.3 - np.arctan2(9, 10))


@pytest.mark.parametrize(
    ("degrees", "name"),
    [
        (0, "right"),
        (22, "right"),
        (23, "front-right"),
        (90, "front"),
        (-179, "left"),
        (-90, "rear"),
    ],
)
def test_views_are_named_for_the_side_that_shows(degrees, name):
    assert viewpoint.VIEWS[viewpoint.view_of(np.radians(degrees))] == name


@given(st.floats(-10, 10))
def test_quaternion_and_matrix_agree(angle):
    xyzw = viewpoint.to_quaternion(np.array(angle))
    assert np.linalg.norm(xyzw) == pytest.approx(1)
    assert Rotation.from_quat(xyzw).as_matrix() == pytest.approx(
        viewpoint.body_axes(np.array(angle))
    )

"""What a planner reads: poses with covariance, tracks, and the scan's way to the camera."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from landprior_ros import InputError, up_from
from landprior_ros.messages.common import numbers
from landprior_ros.messages.detections import (
    boxes_from,
    detections_2d,
    detections_3d,
    detections_from,
)
from landprior_ros.messages.markers import object_markers
from landprior_ros.messages.planning import field_of_view, odometries
from landprior_ros.messages.points import to_xyz
from landprior_ros.messages.transforms import Transform, scan_to_camera
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import bearing
from landprior_ros.synthetic.street import CAMERA

HEADER = make("std_msgs/Header")
MS = 10**6
# A car that drives to the right, a van with no heading, and a cone with no size.
OBJECTS = Detections(
    np.array(["car", "van", "cone"]),
    np.tile([10, 10, 50, 30], (3, 1)),
    size_lwh=np.array([[4, 2, 1.5], [5, 2, 2], [np.nan] * 3]),
    centre_xyz=np.array([[0, 1, 20], [3, 1, 13], [np.nan] * 3]),
    rotation_y=np.array([0, np.nan, np.nan]),
    track=np.array([7, 8, 9]),
    covariance_xyz=np.tile(np.diag([0.1, 0.2, 3.0]), (3, 1, 1)),
    yaw_variance=np.array([0.04, np.nan, np.nan]),
    velocity_xyz=np.array([[5, 0, 1], [np.nan] * 3, [np.nan] * 3]),
    covariance_velocity=np.array([np.diag([1.0, 2, 3]), *np.full((2, 3, 3), np.nan)]),
)


def variances(with_covariance):
    return np.reshape(with_covariance.covariance, (6, 6)).diagonal()


def test_an_object_without_a_heading_is_in_3d_with_its_yaw_unknown():
    car, van = (d.results[0].pose for d in detections_3d(make, HEADER, OBJECTS).detections)
    assert variances(car)[[0, 1, 2, 4]] == pytest.approx([0.1, 0.2, 3, 0.04])
    assert numbers(van.pose.position, "xyz") == (3, 1, 13)
    assert variances(van)[4] == pytest.approx(np.pi**2)


def test_objects_survive_their_messages_in_a_tilted_camera():
    sent = replace(OBJECTS, up=np.tile(up_from(0.3, -0.2), (3, 1)))
    read = detections_from(detections_2d(make, HEADER, sent), detections_3d(make, HEADER, sent))
    for name in ("xyxy", "centre_xyz", "size_lwh", "rotation_y", "up", "covariance_xyz"):
        assert getattr(read, name)[:2] == pytest.approx(getattr(sent, name)[:2], nan_ok=True), name
    assert read.alpha[0] == pytest.approx(-bearing(sent.centre_xyz, sent.up)[0])
    assert np.isnan([*read.alpha[1:], *read.centre_xyz[2]]).all()


def test_a_rotated_box_gives_the_upright_one_around_it():
    message = detections_2d(make, HEADER, OBJECTS[0])
    message.detections[0].bbox.center.theta = np.pi / 2
    assert boxes_from(message) == pytest.approx(np.array([[20, 0, 40, 40]]))


def test_a_twist_is_along_the_body_and_never_a_certain_zero():
    car, van = odometries(make, HEADER, OBJECTS)
    assert (car.child_frame_id, van.child_frame_id) == ("car_7", "van_8")
    assert numbers(car.twist.twist.linear, "xyz") == pytest.approx((5, 1, 0))
    assert variances(car.twist) == pytest.approx([1, 3, 2, 1e6, 1e6, 1e6])
    assert numbers(van.twist.twist.linear, "xyz") == (0, 0, 0)
    assert variances(van.twist).min() == 1e6


def test_markers_show_only_what_is_known():
    markers = object_markers(make, detections_3d(make, HEADER, OBJECTS), OBJECTS).markers[1:]
    assert [(m.ns, m.id) for m in markers] == [
        ("box", 0),
        ("heading", 0),
        ("velocity", 0),
        ("box", 1),
    ]
    tail, tip = (np.array(numbers(point, "xyz")) for point in markers[2].points)
    turn = Rotation.from_quat(numbers(markers[2].pose.orientation, "xyzw"))
    assert turn.apply(tip - tail) == pytest.approx([5, 0, 1])


@pytest.mark.parametrize(("roll", "side"), [(0, 1248), (np.pi, 1248), (np.pi / 2, 384)])
def test_the_field_of_view_is_level_and_as_wide_as_the_image(roll, side):
    up = up_from(0, roll)
    xyz = to_xyz(field_of_view(make, HEADER, CAMERA, np.array([1248, 384]), up))
    assert xyz @ up == pytest.approx(0, abs=1e-3)
    assert np.ptp(bearing(xyz, up)) == pytest.approx(2 * np.arctan(side / 2 / 720), abs=0.01)


def driving(parent, child, stamp_ns):
    """At 10 m/s along z, with the scanner 1 m above the camera."""
    xyz = (0, -1 if child == "lidar" else 0, stamp_ns / 1e8 if parent == "odom" else 0)
    return Transform(parent, child, xyz, (0, 0, 0, 1)).matrix if parent and child != "x" else None


@pytest.mark.parametrize(
    ("age_ms", "fixed", "shift"), [(0, "odom", 0), (120, "odom", -1.2), (40, "", 0)]
)
def test_an_older_scan_is_moved_by_the_robots_own_motion(age_ms, fixed, shift):
    matrix = scan_to_camera(driving, "lidar", (1000 - age_ms) * MS, "eye", 1000 * MS, fixed)
    assert matrix[:3, 3] == pytest.approx([0, -1, shift])


@pytest.mark.parametrize(
    ("frame", "age_ms", "fixed", "cause"),
    [("lidar", 200, "odom", "150 ms"), ("lidar", 60, "", "50 ms"), ("x", 0, "odom", "no TF from")],
)
def test_a_scan_that_cannot_be_placed_is_refused(frame, age_ms, fixed, cause):
    with pytest.raises(InputError, match=cause):
        scan_to_camera(driving, frame, (1000 - age_ms) * MS, "eye", 1000 * MS, fixed)

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from landprior_ros import Frame
from landprior_ros.messages.common import header, numbers
from landprior_ros.messages.landmarks import landmark_transforms, landmarks_2d, landmarks_3d
from landprior_ros.messages.markers import CUBE, landmark_markers
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.extents import surface_axes
from landprior_ros.perception.landmark_map import LandmarkMap
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.placement import placed
from tests import rooms

STAMPED = header(make, 1, "eye")
SIZE = np.array([0.08, 0.12])


@pytest.mark.parametrize(
    ("yaw", "up", "on_wall", "sides"),
    [
        (0.7, (0, -1, 0), True, "yz"),
        (0.3, (1, 0, 0), True, "yz"),
        (0, (0, -1, 0), False, "xy"),
        (0, (1, 0, 0), False, "yx"),
    ],
)
def test_a_box_is_sent_in_pixels_and_in_metres(yaw, up, on_wall, sides):
    wall = rooms.wall(yaw=yaw, distance=1)
    axes = surface_axes(wall.normal[None], np.array(up))[0]
    corners = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * SIZE / 2 @ axes.T[1:] + wall.xyz
    size_xy = np.ptp(rooms.CAMERA.project(corners), axis=0)
    found = Landmarks(["switch"], wall.xy, covariance=np.eye(2), size_xy=size_xy, id=5)
    locator = SimpleNamespace(card=SimpleNamespace(on_side=False, on_wall=on_wall))
    frame = Frame(wall.image, camera=rooms.CAMERA, up=up)
    found = placed(found, locator, Detections.empty(), frame, wall.depth, None)

    [flat] = landmarks_2d(make, STAMPED, found, frame.vertical).detections
    assert (flat.bbox.size_x, flat.bbox.size_y) == pytest.approx(size_xy)
    msg_3d = landmarks_3d(make, STAMPED, found, frame.vertical)
    [solid] = msg_3d.detections
    assert numbers(solid.bbox.size, sides) == pytest.approx(SIZE, rel=0.03)
    assert flat.id == solid.id == "5"
    marker = landmark_markers(make, msg_3d, found).markers[-1]
    assert (marker.type, marker.scale) == (CUBE, solid.bbox.size)


def test_without_a_size_the_box_is_the_uncertainty_and_a_part_has_its_objects_id():
    found = Landmarks(["handle"], (9, 9), covariance=np.diag([1, 4]), id=5)
    [entry] = landmarks_2d(make, STAMPED, replace(found, box_index=0, track=3)).detections
    assert (entry.bbox.size_x, entry.bbox.size_y, entry.id) == (4, 8, "3")


def test_a_frame_has_a_plain_name_and_stands_upright_on_its_wall():
    known = LandmarkMap(["light switch"], id=3, xyz=(1, 2, 3), normal=(0, 1, 0), ray=(1, 0, 0))
    [frame] = landmark_transforms(known, "odom", "front/")
    assert frame[:3] == ("odom", "front/light_switch_3", (1, 2, 3))
    axes = Rotation.from_quat(frame.xyzw).as_matrix()
    assert axes.T[::2] == pytest.approx(np.array([[0, 1, 0], [0, 0, 1]]), abs=1e-6)

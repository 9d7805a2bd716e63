"""A car's handle in 3D and in the map, on simulated cars and in the rendered street."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from landprior_ros import Frame, Pipeline
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.frame import Scan
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.mapping import Mapper
from landprior_ros.perception.placement import placed
from landprior_ros.synthetic.street import CAMERA, HEIGHT, WIDTH, Street
from tests.support import scan_of
from tests.walks import OPTICAL_TO_LINK

IMAGE = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
LOCATOR = SimpleNamespace(card=SimpleNamespace(on_side=True, on_wall=False))


def pose_at(ahead):
    return np.r_[np.c_[OPTICAL_TO_LINK, [ahead, 0, 0]], [[0, 0, 0, 1]]]


def car_at(x, z=10.0, **columns):
    """It faces right, and its handle is 0.3 m ahead of its middle."""
    car = Detections(
        ["car"],
        np.tile(CAMERA.project(np.array([[x, 0.9, z]])), 2) + np.array([-150, -60, 150, 60]),
        size_lwh=[4, 1.8, 1.5],
        centre_xyz=[x, 0.9, z],
        rotation_y=0,
        track=7,
        covariance_xyz=0.2**2 * np.eye(3),
        yaw_variance=0.05**2,
    )
    return replace(car, **columns), np.array([x + 0.3, 0.8, z - 0.9])


def sighting(car, xyz, scan=None, depth=None):
    xy = CAMERA.project(xyz[None])
    found = Landmarks(["handle"], xy, box_index=0, covariance=np.eye(2), track=car.track)
    return placed(found, LOCATOR, car, Frame(IMAGE, camera=CAMERA), depth, scan)


class Kerb:
    """A camera that stands still, at 10 Hz."""

    def __init__(self):
        self.mapper = Mapper()
        self.stamp = 0

    def look(self, car=None, found=None, pose=None):
        self.stamp += 0.1
        frame = Frame(IMAGE, self.stamp, CAMERA, pose_at(0) if pose is None else pose)
        tables = found or Landmarks.empty(), car or Detections.empty()
        self.found = self.mapper(*tables, frame, ["handle"], lambda: None)
        return self.mapper.map

    def watch(self, places):
        for x in places:
            car, handle = car_at(x)
            known = self.look(car, sighting(car, handle))
        return known


@pytest.mark.parametrize(
    ("columns", "shift", "reported"),
    [
        ({}, 0, True),
        ({"covariance_xyz": np.diag([0.1, 0.1, 2.5**2])}, 0, False),
        ({"yaw_variance": 1.0}, 0, False),  # front and back are in doubt
        ({}, 1.6, False),  # the point is on the bumper
        ({"rotation_y": 1.46}, -1.1, False),  # its side is seen edge on
    ],
)
def test_a_handle_is_withheld_from_3d_when_its_car_is_unsure(columns, shift, reported):
    car, handle = car_at(0, **columns)
    found = sighting(car, handle + np.array([shift, 0, 0]))
    assert found.is_placed.tolist() == [reported]
    if reported:
        assert found.xyz[0] == pytest.approx(handle)
        assert found.normal[0] == pytest.approx([0, 0, -1])


def test_a_scan_puts_it_on_the_door_itself_even_beside_useless_depth():
    car, handle = car_at(0, covariance_xyz=np.eye(3))
    handle[2] += 0.2
    door = handle + np.random.default_rng(0).uniform(-1, 1, (60, 3)) * (0.6, 0.3, 0.02)
    found = sighting(car, handle, Scan(door), np.full((HEIGHT, WIDTH), np.nan))
    assert found.xyz[0] == pytest.approx(handle, abs=0.02)
    assert np.trace(found.covariance_xyz[0]) < 0.25**2


def test_it_moves_with_its_car_while_unseen_and_leaves_the_map_with_a_moving_one():
    kerb = Kerb()
    assert kerb.watch(np.arange(-4, -1, 0.5)).track.tolist() == [7]
    for x, rotation_y in ((-1, 0), (-0.5, np.pi), (0, np.pi)):  # the track turns round
        car, handle = car_at(x, rotation_y=rotation_y)
        known = kerb.look(car)
        assert known.xyz[0] == pytest.approx(OPTICAL_TO_LINK @ handle)
        assert known.normal[0] == pytest.approx([-1, 0, 0])
    assert not len(kerb.look())
    assert kerb.look(car_at(1)[0]).id.tolist() == [1]
    assert not len(kerb.look(car_at(1.5, covariance_xyz=9 * np.eye(3))[0]))


def test_a_parked_cars_handle_stays_out_of_view_and_goes_when_the_car_has():
    kerb = Kerb()
    kerb.watch([0] * 8)
    for _ in range(70):
        known = kerb.look(pose=pose_at(20))
    assert known.id.tolist() == [1]
    other = car_at(-6, 30)[0]  # a restarted detector has given it the same track
    assert kerb.look(other).xyz == pytest.approx(known.xyz)
    car, handle = car_at(0, track=8)
    assert kerb.look(car, sighting(car, handle)).track.tolist() == [8]
    assert kerb.found.id.tolist() == [1]
    assert [len(kerb.look(car)) for _ in range(15)][-1] == 1
    assert [len(kerb.look()) for _ in range(15)][-1] == 0


def test_a_rough_look_at_a_parked_car_does_not_replace_an_exact_one():
    kerb = Kerb()
    exact = kerb.watch([0] * 8)
    car, handle = car_at(0, 10.8, covariance_xyz=np.diag([0.04, 0.04, 1]))
    assert kerb.look(car, sighting(car, handle)).xyz == pytest.approx(exact.xyz)


def test_it_keeps_its_id_when_the_car_is_too_near_to_be_detected():
    kerb = Kerb()
    kerb.watch([0] * 8)
    xyz = np.array([[0.3, 0.8, 9.1]])
    for ahead in (3, 5, 5.5):
        near = xyz - (0, 0, ahead)
        alone = Landmarks(["handle"], CAMERA.project(near), covariance=np.eye(2))
        alone = replace(alone, xyz=near, covariance_xyz=0.01**2 * np.eye(3))
        known = kerb.look(found=alone, pose=pose_at(ahead))
    assert known.id.tolist() == kerb.found.id.tolist() == [1]
    assert np.trace(known.covariance_xyz[0]) < 0.05**2


def test_the_handles_on_a_cars_two_sides_are_two_landmarks():
    kerb = Kerb()
    kerb.watch([0] * 4)
    behind = pose_at(20) @ np.diag([-1, 1, -1, 1])
    car, handle = car_at(0, rotation_y=np.pi)
    for _ in range(4):
        known = kerb.look(car, sighting(car, handle), behind)
    assert known.id.tolist() == [1, 2]
    assert known.xyz[:, 0] == pytest.approx([9.1, 10.9])


def test_a_drive_with_scans_maps_handles_where_they_are(cars, handles):
    scene = Street(2)
    pipeline = Pipeline(cars, handles)
    truths = []
    for index in range(6):
        view = scene.render(index)
        pose = pose_at(index)
        truths += list(view.handles_xyz @ OPTICAL_TO_LINK.T + pose[:3, 3])
        frame = Frame(view.image, index / 10, CAMERA, pose, points=scan_of(view.depth))
        known = pipeline.process(frame).landmark_map
    errors = np.nanmin(np.linalg.norm(known.xyz[:, None] - truths, axis=2), axis=1)
    assert len(known) == len(set(known.track)) > 0
    assert np.median(errors) < 0.1
    assert (errors**2 < 9 * known.covariance_xyz.trace(axis1=1, axis2=2)).all()

"""The map's arithmetic and rules, on simulated sightings through a 640×480 camera."""

from dataclasses import replace

import numpy as np
import pytest

from landprior_ros import Frame, Pipeline
from landprior_ros.perception import boxes, mapping
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.mapping import Mapper
from landprior_ros.perception.surfaces import depth_noise
from tests import walks
from tests.rooms import CAMERA, SIZE
from tests.walks import NORMAL, TARGET, approach, jittered, pose_at, turn_away

WALL = np.full((*SIZE[::-1], 3), walks.WALL, np.uint8)
PLATE = np.array([0.07, 0.115])
NEAR = pose_at((-1, 0, 0))


class Robot:
    """Shows a `Mapper` what a locator would find of some points on the wall, at 10 Hz."""

    def __init__(self, seed=0, depth=True, sizes=True, jitter=(0.003, 0.3)):
        self.mapper = Mapper()
        self.stamp = 0.0
        self.rng = np.random.default_rng(seed)
        self.depth = depth
        self.sizes = sizes
        self.jitter = jitter
        # Errors that last: in pixels, in deviations of the depth, and of the box's size.
        self.bias = self.rng.normal(0, (0.7, 0.7, 0.7, 0.03))

    @property
    def map(self):
        return self.mapper.map

    def found(self, pose, points, farther=0.0):
        xyz = (np.reshape(points, (-1, 3)) - pose[:3, 3]) @ pose[:3, :3]
        xyz = xyz[boxes.contain(np.array([[0, 0, *SIZE]]), CAMERA.project(xyz))[0]]
        errors = self.bias + self.rng.normal(0, (0.7, 0.7, 0.7, 0.05), (len(xyz), 4))
        xy = CAMERA.project(xyz) + errors[:, :2]
        z = xyz[:, 2:]
        found = Landmarks(["switch"] * len(xy), xy, covariance=[np.eye(2)] * len(xy))
        if self.sizes:
            found = replace(found, size_xy=525 * PLATE / z * (1 + errors[:, 3:] * (1 + np.log(z))))
        if not self.depth:
            return found
        sigmas = np.c_[z / 525, z / 525, depth_noise(z)]
        return replace(
            found,
            xyz=CAMERA.rays(xy) * (z + farther + depth_noise(z) * errors[:, 2:3]),
            covariance_xyz=sigmas[:, None] ** 2 * np.eye(3),
            normal=[NORMAL @ pose[:3, :3]] * len(xy),
            normal_variance=[0.01] * len(xy),
        )

    def look(self, pose, points=TARGET, farther=0.0, metres=None, sought=("switch",), **parts):
        """`metres` is the whole depth image's; by default the wall's, if the camera faces it."""
        self.stamp += 0.1
        metres = TARGET[0] - pose[0, 3] if metres is None else metres
        depth = np.full((48, 64), float(metres)) if self.depth else None
        frame = Frame(WALL, self.stamp, CAMERA, jittered(pose, self.rng, *self.jitter), depth=depth)
        found = self.found(pose, points, farther)
        frame = replace(frame, **parts)
        return self.mapper(found, Detections.empty(), frame, sought, lambda: depth)

    def stare(self, pose, frames, *arguments, **options):
        return [self.look(pose, *arguments, **options) for _ in range(frames)][-1]

    def error(self, target=TARGET):
        """In metres, and as a squared Mahalanobis distance."""
        [miss] = self.map.xyz - target
        return np.linalg.norm(miss), miss @ np.linalg.solve(self.map.covariance_xyz[0], miss)


STRAIGHT = {"start": (-3, 0, 0), "end": (-0.3, 0, 0)}


@pytest.mark.parametrize(
    ("options", "path", "limit"),
    [
        ({}, {}, 0.005),
        ({}, STRAIGHT, 0.005),
        ({"depth": False, "sizes": False}, {}, 0.03),
        ({"depth": False}, {}, 0.03),
        ({"depth": False}, STRAIGHT, 0.06),
        ({"jitter": (0.01, 1.0)}, {}, 0.015),
    ],
)
def test_a_walk_gives_one_id_and_a_place_within_its_covariance(options, path, limit):
    for seed in range(4):
        robot = Robot(seed, **options)
        poses = approach(**path)
        ids = set()
        for pose in poses + turn_away(poses[-1]):
            ids.update(robot.look(pose).id)
            assert not len(robot.map) or robot.error()[1] < 20
        assert ids == {1} == set(robot.map.id)
        assert robot.error()[0] < limit
        assert np.sqrt(np.trace(robot.map.covariance_xyz[0])) < 2 * limit


def test_the_map_has_the_size_and_faces_along_the_normal_or_else_the_viewer():
    for depth in (True, False):
        robot = Robot(depth=depth)
        found = [robot.look(pose) for pose in approach()][-1]
        assert robot.map.size_wh[0] == pytest.approx(PLATE, rel=0.1)
        assert np.isfinite(robot.map.normal).all() == depth
        assert robot.map.axes[0, :, 0] == pytest.approx(NORMAL, abs=0.02 if depth else 0.15)
        assert found.xyz[0] == pytest.approx([-0.03, -0.04, 0.3], abs=0.03)


def test_standing_still_shrinks_the_covariance_but_not_below_the_sensors_bias():
    robot = Robot()
    robot.stare(NEAR, 3)
    first = robot.map.covariance_xyz[0]
    robot.stare(NEAR, 60)
    last = robot.map.covariance_xyz[0]
    assert (np.linalg.eigvalsh(first - last) > 0).all()
    assert last[0, 0] > 0.5 * depth_noise(1.0) ** 2


def test_a_near_look_outweighs_many_far_ones():
    robot = Robot(jitter=(0, 0))
    robot.bias[:] = 0
    robot.stare(pose_at((-4, 0, 0)), 100, farther=0.03)
    assert robot.error()[0] > 0.02
    robot.look(pose_at((-0.4, 0, 0)))
    assert robot.error()[0] < 0.005


@pytest.mark.parametrize("path", [{"end": (-3, 0.7, -0.2)}, STRAIGHT])
def test_without_parallax_nothing_is_placed(path):
    robot = Robot(depth=False, sizes=False)
    for pose in approach(**path):
        found = robot.look(pose)
        assert found.id.tolist() == [1]
        assert not len(robot.map)
        assert not found.is_placed.any()


def test_false_alarms_never_enter_even_in_a_frame_that_comes_again():
    robot = Robot()
    for index in range(30):
        stray = TARGET + np.array([0, 0.15 * (index % 6 - 2.5), 0.15 * (index // 6 - 2)]) * 2
        for _ in range(3):
            robot.look(pose_at((-2.5, 0, 0)), [TARGET, stray], stamp=index / 10)
    assert robot.map.id.tolist() == [1]


def test_neighbours_keep_their_ids_through_a_walk_with_misses():
    robot = Robot()
    points = TARGET + np.array([[0, 0, 0], [0, -0.12, 0]])
    for index, pose in enumerate(approach()):
        rows = [[0, 1], [1, 0], [0], [1], []][index % 5]
        assert robot.look(pose, points[rows]).id.tolist() == [row + 1 for row in rows]
    assert robot.map.xyz == pytest.approx(points, abs=0.006)


@pytest.mark.parametrize("known", [{"pose": None}, {"pose": None, "camera": None}])
def test_without_a_pose_ids_follow_the_image_and_there_is_no_map(known):
    robot = Robot(depth=False)
    points = TARGET + np.array([[0, 0, 0], [0, -0.3, 0]])
    for index, yaw in enumerate(np.linspace(-0.3, 0.3, 12)):
        rows = [] if index == 6 else [0, 1]
        pose = pose_at((-2, 0, 0), yaw)
        frame = replace(Frame(WALL, index / 10, CAMERA), **known)
        found = robot.found(pose, points[rows])
        found = robot.mapper(found, Detections.empty(), frame, ["switch"], lambda: None)
        assert found.id.tolist() == [row + 1 for row in rows]
    assert (len(robot.map), robot.mapper.fixed_frame) == (0, None)


def test_one_wild_depth_is_ignored_and_a_lasting_change_is_believed():
    robot = Robot()
    robot.stare(NEAR, 10)
    assert robot.look(NEAR, farther=-0.4).id.tolist() == [1]
    assert robot.error()[0] < 0.01
    robot.stare(NEAR, 6, farther=0.1)
    assert robot.map.id.tolist() == [1]
    assert robot.error(TARGET - 0.1 * NORMAL)[0] < 0.015


DARK = WALL // 5
COAT = np.full_like(WALL, (120, 60, 40))


@pytest.mark.parametrize(
    ("depth", "pose", "scene", "goes"),
    [
        (True, NEAR, {}, True),
        (True, pose_at((-1.8, 0, 0)), {}, True),
        (True, NEAR, {"metres": 4, "image": DARK}, True),  # the door is open
        (False, NEAR, {}, True),
        (True, pose_at((-1, 0, 0), 2.0), {}, False),
        (True, pose_at((-1, 0.6, 0)), {}, False),  # cut by the image's edge
        (True, pose_at((-6, 0, 0)), {}, False),
        (True, pose_at((-0.2, 0, 0)), {}, False),
        (True, pose_at((1, 0, 0), np.pi), {"metres": 1}, False),  # from the next room
        (True, NEAR, {"metres": 0.7}, False),
        (True, NEAR, {"metres": np.nan}, False),
        (True, NEAR, {"image": DARK}, False),
        (True, NEAR, {"sought": ["handle"]}, False),
        (False, NEAR, {"image": COAT}, False),
    ],
)
def test_it_goes_only_when_it_is_looked_at_and_not_there(depth, pose, scene, goes):
    robot = Robot(depth=depth)
    for own in approach((-1.4, 0.5, 0), (-1, 0, 0), 8):
        robot.look(own)
    robot.stare(pose, 8, [], **scene)
    assert len(robot.map) == 1
    robot.stare(pose, 4, [], **scene)
    assert len(robot.map) == (not goes)


def test_it_keeps_its_id_after_a_long_time_away_and_travel_widens_its_covariance():
    robot = Robot()
    robot.stare(NEAR, 5)
    before = robot.map.covariance_xyz[0]
    robot.stamp += 3600
    robot.look(pose_at((-11, 0, 0), np.pi), [])
    assert (np.linalg.eigvalsh(robot.map.covariance_xyz[0] - before) > 0.04**2).all()
    drifted = TARGET + np.array([0, 0.1, 0])
    assert robot.stare(NEAR, 3, drifted).id.tolist() == [1]
    assert robot.error(drifted)[0] < 0.015


@pytest.mark.parametrize("change", [{"stamp": 0.05}, {"stamp": None}, {"fixed_frame": "map"}])
def test_another_time_or_fixed_frame_starts_a_new_map(change):
    robot = Robot()
    robot.stare(NEAR, 5)
    assert robot.look(NEAR, **change).id.tolist() == [2]
    assert not len(robot.map)


def test_beyond_the_limit_those_go_that_were_unseen_for_longest(monkeypatch):
    monkeypatch.setattr(mapping, "MAX_LANDMARKS", 4)
    robot = Robot()
    for step in np.arange(7)[:, None] * (0, 3, 0):
        robot.stare(pose_at(step + NORMAL), 3, TARGET + step)
    assert robot.map.id.tolist() == [4, 5, 6, 7]


def test_the_pipeline_maps_a_rendered_switch_unless_it_does_not_track(switches):
    rng = np.random.default_rng(0)
    views = [walks.view(pose, rng) for pose in approach((-0.9, 0.1, 0), (-0.7, 0, 0), 4)]
    for track, ids in ((True, [1, 1, 1, 1]), (False, [1, 2, 3, 4])):
        pipeline = Pipeline(switches, track=track)
        results = [
            pipeline.process(Frame(v.image, index / 10, walks.CAMERA, v.pose, depth=v.depth))
            for index, v in enumerate(views)
        ]
        assert [own for result in results for own in result.landmarks.id] == ids
        assert [len(result.landmark_map) for result in results] == [0, 0, track, track]
        assert results[-1].landmark_map.xyz == pytest.approx(np.tile(TARGET, (track, 1)), abs=0.01)
        pipeline.reset()
        assert not len(pipeline.process(Frame(WALL, 1)).landmark_map)

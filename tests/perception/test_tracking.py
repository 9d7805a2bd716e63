from dataclasses import replace

import numpy as np
import pytest

from landprior_ros import Frame, Pipeline
from landprior_ros.evaluation.tracks import steadiness
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.tracking import Tracker
from landprior_ros.perception.viewpoint import bearing, wrap
from tests.support import degrees_apart

TEXTURES = (
    np.random.default_rng(0).integers(0, 255, (3, 4, 6, 3), np.uint8).repeat(10, 1).repeat(10, 2)
)


def scene(*cars):
    """Each car is its texture, its left edge and its heading."""
    image = np.zeros((100, 400, 3), np.uint8)
    for texture, left, _ in cars:
        image[30:70, left : left + 60] = TEXTURES[texture]
    xyxy = [(left, 30, left + 60, 70) for _, left, _ in cars]
    return Detections(["car"] * len(cars), xyxy, [0.8] * len(cars), [c[2] for c in cars]), image


def test_ids_last_through_fast_motion_and_a_missed_frame():
    track = Tracker()
    ids = []
    for frame in (0, 1, 2, 4, 5):
        cars = [(0, 50 * frame, 0), (1, 330, 0)][:: -1 if frame % 2 else 1]
        found = track(*scene(*cars), frame / 10)
        ids.append(found.track[np.argsort(found.xyxy[:, 0])].tolist())
    assert ids == [[1, 2]] * 5


def test_a_passing_flip_is_undone_and_a_lasting_one_believed():
    track = Tracker()
    seen = [3.1, -3.1, 3.1, 0.0, 3.1] + [0.0] * 6
    alphas = [
        track(*scene((0, 10, alpha)), frame / 10).alpha[0] for frame, alpha in enumerate(seen)
    ]
    assert degrees_apart(alphas[:6], np.pi).max() < 5
    assert degrees_apart(alphas[-1], 0) < 5


@pytest.mark.parametrize(("texture", "seconds"), [(1, 5.1), (0, 4.0), (0, 9.0)])
def test_another_car_a_jump_back_or_a_long_gap_inherits_nothing(texture, seconds):
    track = Tracker()
    for stamp in (4.9, 5.0):
        track(*scene((0, 10, 3.0)), stamp)
    found = track(*scene((texture, 10, 0.2)), seconds)
    assert (found.track[0], found.alpha[0]) == (2, pytest.approx(0.2))


def test_an_unknown_heading_stays_unknown_and_an_empty_frame_empty():
    track = Tracker()
    assert [np.isnan(track(*scene((0, 10, np.nan)), s).alpha[0]) for s in (0, 0.1)] == [True] * 2
    assert len(track(*scene(), 0.2)) == 0


def test_a_box_that_is_once_drawn_too_wide_keeps_its_id():
    track = Tracker()
    found, image = scene((0, 100, 0), (1, 40, 0))
    for frame, left in enumerate((100, 100, 50, 100)):
        assert track(replace(found[0], xyxy=[left, 30, 160, 70]), image, frame / 10).track == [1]


def named(name, alpha=0.0):
    found, image = scene((0, 10, alpha))
    return replace(found, category=[name]), image


def test_a_person_at_a_cars_place_inherits_nothing():
    track = Tracker()
    for stamp in (0, 0.1):
        track(*named("car", 3.0), stamp)
    found = track(*named("person", 0.2), 0.2)
    assert (found.category[0], found.track[0], found.alpha[0]) == ("person", 2, pytest.approx(0.2))


def test_a_vehicles_name_may_waver_but_its_tracks_changes_only_for_good():
    track = Tracker()
    names = ["car", "van", "car", "truck", "car", "van", "car"] + ["bus"] * 5 + ["car", "bus"]
    found = Detections.concatenate([track(*named(n), k / 10) for k, n in enumerate(names)])
    assert set(found.track) == {1}
    assert found.category.tolist() == ["car"] * 9 + ["bus"] * 5


def test_a_sure_heading_outweighs_several_doubtful_ones():
    track = Tracker()
    for frame, (alpha, confidence) in enumerate([(0, 0.6)] * 5 + [(3.1, 0.98)] + [(0, 0.6)] * 2):
        found, image = named("car", alpha)
        found = track(replace(found, heading_confidence=[confidence]), image, frame / 10)
        assert degrees_apart(found.alpha[0], 0 if frame < 5 else np.pi) < 5


@pytest.mark.parametrize(
    ("name", "sideways", "confidence", "stamp", "turned"),
    [
        ("car", 0.3, 0.7, 0, True),
        ("car", 0.3, 0.98, 0, False),  # parked the wrong way
        ("car", -3.5, 0.7, 0, False),  # oncoming
        ("person", 0.3, 0.7, 0, False),
        ("car", 0.3, 0.7, None, False),
    ],
)
def test_a_doubtful_car_faces_as_its_lane_does(name, sideways, confidence, stamp, turned):
    found, image = scene((0, 10, -1.57), (1, 100, 1.57))
    found = replace(
        found,
        category=["car", name],
        heading_confidence=[0.99, confidence],
        centre_xyz=[(0, 1, 10), (sideways, 1, 18)],
        size_lwh=[(4, 2, 1.5)] * 2,
        rotation_y=found.alpha,
    )
    tracked = Tracker()(found, image, stamp)
    assert degrees_apart(tracked.rotation_y, [-1.57, -1.57 if turned else 1.57]).max() < 1
    assert (tracked.heading_confidence <= found.heading_confidence + 1e-9).all()


def test_a_frame_without_a_stamp_is_a_still():
    track = Tracker()
    assert [track(*named("car"), stamp).track[0] for stamp in (0, None, None, 0.1)] == [1, 2, 3, 4]


def pose_at(metres, left=0.0):
    """Of a level camera that is this far along the fixed frame's x, and turned to the left."""
    cos = np.cos(left)
    sin = np.sin(left)
    return np.array([[sin, 0, cos, metres], [-cos, 0, sin, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def follow(place, pose, frames=20, sigma=0.1, heading=0.0, posed=lambda _: True, age=0.0):
    """Each sighting of a car that is at `place(seconds)` and faces `heading` in the fixed frame."""
    track = Tracker()
    rng = np.random.default_rng(0)
    found, image = named("car")
    sightings = []
    for frame in range(frames):
        now = frame / 10
        turn = pose(now)[:3, :3]
        xyz = (np.subtract(place(now - age), pose(now)[:3, 3])) @ turn
        x, _, z = np.array([np.cos(heading), np.sin(heading), 0]) @ turn
        seen = replace(
            found,
            centre_xyz=xyz + rng.normal(0, sigma / 3, 3),
            covariance_xyz=np.diag([0.5, 0.1, 1]) * sigma**2,
            size_lwh=[4, 2, 1.5],
            rotation_y=np.arctan2(-z, x),
            alpha=wrap(np.arctan2(-z, x) - bearing(xyz)),
            range_points=9,
        )
        sightings.append(track(seen, image, now, pose(now) if posed(frame) else None, age))
    return Detections.concatenate(sightings)


def test_a_parked_car_stands_still_while_the_camera_drives_and_turns():
    found = follow(lambda _: (30, -3, -1), lambda t: pose_at(10 * t, 0.3 * t))
    assert np.isnan(found.velocity_xyz[0]).all()
    assert np.linalg.norm(found.velocity_xyz[4:], axis=1).max() < 0.1
    assert degrees_apart(found.rotation_y[-1], 0.3 * 1.9 - np.pi / 2) < 0.1


@pytest.mark.parametrize(("posed", "speed"), [(True, 14), (False, 4)])
def test_velocity_is_over_the_ground_with_poses_and_else_relative(posed, speed):
    found = follow(lambda t: (20 + 14 * t, 0, -1), lambda t: pose_at(10 * t), posed=lambda _: posed)
    np.testing.assert_allclose(found.velocity_xyz[4:], [[0, 0, speed]] * 16, atol=0.5)


def test_a_missing_pose_costs_no_velocity_and_no_place():
    found = follow(lambda _: (40, 0, -1), lambda t: pose_at(10 * t), posed=lambda k: k % 7 != 6)
    assert np.linalg.norm(found.velocity_xyz[4:], axis=1).max() < 0.1
    np.testing.assert_allclose(found.centre_xyz[:, 2], 40 - np.arange(20), atol=0.15)


def test_closing_at_motorway_speed_and_braking_are_followed():
    found = follow(lambda t: (90 - 60 * t, 3, -1), lambda _: pose_at(0), frames=10)
    np.testing.assert_allclose(found.velocity_xyz[2:, 2], -60, atol=1)
    found = follow(lambda t: (9 + 15 * t - 3 * t * t, 0, -1), lambda _: pose_at(0))
    np.testing.assert_allclose(found.velocity_xyz[1:, 2], 15 - 0.6 * np.arange(1, 20), atol=1.2)


@pytest.mark.parametrize(("speed", "rotation_y"), [(-8, np.pi / 2), (-1, -np.pi / 2)])
def test_motion_settles_front_against_back_unless_the_car_may_be_reversing(speed, rotation_y):
    found = follow(lambda t: (40 + speed * t, 3, -1), lambda t: pose_at(5 * t))
    assert degrees_apart(found.rotation_y[5:], rotation_y).max() < 1


def test_one_wild_range_is_doubted_and_a_lasting_jump_believed():
    def place(seconds):
        return (15 if round(10 * seconds) == 8 or seconds > 1.35 else 20, 0, -1)

    found = follow(place, lambda _: pose_at(0))
    assert found.centre_xyz[8, 2] == pytest.approx(20, abs=0.2)
    assert found.covariance_xyz[8, 2, 2] > 20
    np.testing.assert_allclose(found.centre_xyz[15:, 2], 15, atol=0.2)
    assert np.nanmax(np.abs(found.velocity_xyz)) < 1


def test_an_old_scan_is_carried_forward_by_the_velocity():
    found = follow(lambda t: (20 + 10 * t, 0, -1), lambda _: pose_at(0), age=0.1)
    assert found.covariance_xyz[0, 2, 2] > 1
    np.testing.assert_allclose(found.centre_xyz[3:, 2], 20 + np.arange(3, 20), atol=0.15)


@pytest.mark.parametrize("fitted", ["0000111111111111", "1111111000000000", "1110111011001111"])
def test_a_scan_that_comes_and_goes_is_no_motion(fitted):
    track = Tracker()
    found, image = named("car")
    for frame, points in enumerate(map(int, fitted)):
        z, sigma = (30, 0.2) if points else (33, 2.5)
        covariance = np.diag([0.02, 0.01, sigma**2])
        seen = replace(found, centre_xyz=[0, 1, z], size_lwh=[4, 2, 2], range_points=points)
        seen = track(replace(seen, covariance_xyz=covariance), image, frame / 10, pose_at(0))
        assert sigma**2 <= seen.covariance_xyz[0, 2, 2] < 3 * sigma**2
        assert not frame or np.linalg.norm(seen.velocity_xyz) < 0.3
    assert seen.centre_xyz[0, 2] == pytest.approx(z, abs=0.2)


def test_stamps_that_stand_still_give_no_velocity_and_no_lag():
    track = Tracker()
    found, image = named("car")
    for z in (10, 11, 12):
        seen = replace(found, centre_xyz=[0, 1, z], size_lwh=[4, 2, 2], covariance_xyz=np.eye(3))
        seen = track(seen, image, 0.0)
        assert (seen.track[0], seen.centre_xyz[0, 2]) == (1, z)
        assert np.isnan(seen.velocity_xyz).all()


def test_tracking_steadies_the_real_sequence(real_data, cars):
    samples = read_dataset(real_data / "kitti/tracking/training/label_02/0001.txt", "val")
    pipeline = Pipeline(cars)
    bare = []
    tracked = []
    for index, sample in enumerate(samples):
        frame = Frame(sample.image(), index / 10, sample.camera)
        bare.append((sample.labels, cars(frame.image, frame.camera)))
        tracked.append((sample.labels, pipeline.process(frame).detections))
    before = steadiness(bare, "car")
    after = steadiness(tracked, "car")
    assert after["matches"] == before["matches"] > 200
    assert after["id switches"] <= 0.02 * after["matches"]
    assert after["flips"] <= 0.6 * before["flips"]
    assert after["reversed"] <= before["reversed"]

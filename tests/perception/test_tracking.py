import numpy as np
import pytest

from landprior_ros.evaluation.tracks import steadiness
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.tracking import Tracker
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
    track, ids = Tracker(), []
    for frame in (0, 1, 2, 4, 5):
        cars = [(0, 50 * frame, 0), (1, 330, 0)][:: -1 if frame % 2 else 1]
        found = track(*scene(*cars), frame / 10)
        ids.append(found.track[np.argsort(found.xyxy[:, 0])].tolist())
    assert ids == [[1, 2]] * 5


def test_a_passing_flip_is_undone_and_a_lasting_one_believed():
    track, seen = Tracker(), [3.1, -3.1, 3.1, 0.0, 3.1] + [0.0] * 6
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


def test_tracking_steadies_the_real_sequence(real_data, cars):
    samples, track = (
        read_dataset(real_data / "kitti/tracking/training/label_02/0001.txt", "val"),
        Tracker(),
    )
    bare, tracked = [], []
    for index, sample in enumerate(samples):
        image = sample.image()
        bare.append((sample.labels, found := cars(image, sample.camera)))
        tracked.append((sample.labels, track(found, image, index / 10)))
    before, after = steadiness(bare, "car"), steadiness(tracked, "car")
    assert after["sightings"] == before["sightings"] > 200
    assert after["id switches"] <= 0.02 * after["sightings"]
    assert after["flips"] <= 0.75 * before["flips"]

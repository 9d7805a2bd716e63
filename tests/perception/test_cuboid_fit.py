from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from landprior_ros import Camera, up_from
from landprior_ros.evaluation import overlaps
from landprior_ros.evaluation.uncertainty import ELLIPSOID, mahalanobis_sq
from landprior_ros.model.uncertainty import ErrorModel
from landprior_ros.perception import cuboids, frustums
from landprior_ros.perception.covariance import with_covariance
from landprior_ros.perception.cuboid_fit import fitted, measured
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import bearing, level_axes, wrap
from landprior_ros.synthetic.street import CAMERA, HEIGHT, WIDTH
from tests.support import degrees_apart

ROAD = 1.65  # metres below the camera


def solids(*rows):
    """Each is x, z, rotation_y and a size, standing on the road."""
    x, z, rotation_y, *size = np.array(rows, float).T
    xyz = np.c_[x, ROAD - size[2] / 2, z]
    alpha = wrap(rotation_y - bearing(xyz))
    names = ["car"] * len(rows)
    return Detections(
        names, alpha=alpha, size_lwh=np.transpose(size), centre_xyz=xyz, rotation_y=rotation_y
    )


def car(x, z, rotation_y):
    return x, z, rotation_y, 4.2, 1.7, 1.5


def scan(things, beams=64):
    """A spinning scanner's points on these things, the road and a wall behind."""
    dip, turn = np.meshgrid(
        np.radians(np.linspace(-2, 24.8, 64))[:: 64 // beams], np.arange(-0.7, 0.7, 0.003)
    )
    rays = np.dstack([np.tan(turn), np.tan(dip) / np.cos(turn), np.ones_like(dip)]).reshape(-1, 3)
    z = np.minimum(np.where(rays[:, 1] > 0, ROAD / rays[:, 1], np.inf), 70)
    for centre, axes, size in zip(things.centre_xyz, things.axes, things.size_lwh, strict=True):
        half = size / 2 - np.minimum((0.1, 0.06, 0), size / 4)  # a body lies within its box
        planes = (centre @ axes + np.array([-half, half]))[:, None] / (rays @ axes)
        enters = planes.min(axis=0).max(axis=1)
        z = np.where(enters < planes.max(axis=0).min(axis=1), np.minimum(z, enters), z)
    return rays * (z + np.random.default_rng(0).normal(0, 0.02, len(z)))[:, None]


def as_seen(truth, factor=1.1, turn=0.12, camera=CAMERA):
    """What a detector might say: right in the image, but wrong in range and yaw."""
    outline = camera.project(cuboids.corners(truth).reshape(-1, 3)).reshape(-1, 8, 2)
    seen = replace(camera.observe(truth), xyxy=np.c_[outline.min(axis=1), outline.max(axis=1)])
    seen = replace(
        seen,
        pixels_per_metre=seen.pixels_per_metre / factor,
        alpha=seen.alpha + turn,
        score=seen.score * 0.8,
    )
    return with_covariance(camera.locate(seen), (WIDTH, HEIGHT), ErrorModel())


def fit(seen, points, camera=CAMERA):
    inside = frustums.from_scan(points, seen.xyxy, camera)
    return measured(fitted(seen, inside, 0.09), inside, camera)


def misses(found, truth):
    return np.linalg.norm(found.centre_xyz - truth.centre_xyz, axis=1)


@pytest.mark.parametrize("beams", [64, 16])
@pytest.mark.parametrize("factor", [0.88, 1.12])
def test_cars_from_every_side_move_onto_their_points(beams, factor):
    truth = solids(car(-7, 14, 0.1), car(-3, 22, 0.8), car(1, 27, -1.57), car(5, 13, 1.9))
    seen = as_seen(truth, factor)
    found = fit(seen, scan(truth, beams))
    assert misses(seen, truth).min() > 1.5
    assert misses(found, truth).max() < 0.25
    assert overlaps.from_above(found, truth).diagonal().min() > 0.75
    assert degrees_apart(found.rotation_y, truth.rotation_y).max() < 4
    assert (mahalanobis_sq(truth, found) < ELLIPSOID).all()
    assert np.sqrt(np.linalg.eigvalsh(found.covariance_xyz)).max() < 0.5


@pytest.mark.parametrize(
    "other",
    [
        (0.1, 17, 0, 0.4, 0.4, 3),  # a post
        (0, 13.5, 0, 6, 0.3, 1.0),  # a hedge that hides the lower half
        (0.7, 15, 0, 1.6, 0.3, 2),  # a wall that hides two thirds
        (0, 23.5, 0, 12, 0.3, 3),  # a wall just behind
    ],
)
def test_what_stands_in_front_or_behind_does_not_take_the_car(other):
    truth = solids(car(0, 20, -1.3))
    found = fit(as_seen(truth, 0.93), scan(solids(car(0, 20, -1.3), other)))
    assert misses(found, truth)[0] < 0.5


def test_a_row_of_parked_cars_keeps_its_order():
    truth = solids(*(car(4, z, -1.57) for z in (14, 19.5, 25, 30.5)))
    assert misses(fit(as_seen(truth, 0.92, 0.03), scan(truth)), truth).max() < 0.6


def test_a_car_that_returns_no_points_keeps_the_cameras_estimate():
    seen = as_seen(solids(car(0, 20, -1.3)))
    found = fit(seen, scan(solids(car(30, 20, 0))))
    assert found.range_points[0] == 0
    np.testing.assert_array_equal(found.centre_xyz, seen.centre_xyz)
    np.testing.assert_array_equal(found.covariance_xyz, seen.covariance_xyz)


def test_a_tilted_camera_with_a_distorting_lens_fits_alike():
    truth = solids(car(-5, 14, 0.4), car(3, 18, -1.2))
    up = up_from(0.25, 0.1)
    turn = level_axes(up)
    tilted = replace(truth, centre_xyz=truth.centre_xyz @ turn.T, up=[up, up])
    camera = Camera(
        np.array([[720, 0, 620], [0, 720, 330], [0, 0, 1.0]]), np.array([-0.2, 0.05, 0, 0])
    )
    found = fit(as_seen(tilted, camera=camera), scan(truth) @ turn.T, camera)
    assert misses(found, tilted).max() < 0.25


def test_a_size_without_a_heading_is_fitted_and_claims_none():
    truth = solids(car(-2, 13, 0.5))
    found = fit(as_seen(truth, turn=np.nan), scan(truth))
    assert misses(found, truth)[0] < 0.3
    assert np.isnan([found.alpha, found.rotation_y, found.yaw_variance]).all()


def test_a_thing_of_no_known_size_becomes_an_obstacle_by_its_points():
    truth = solids((2, 9, 0, 0.4, 0.4, 0.7))
    found = fit(Detections(["cone"], as_seen(truth).xyxy), scan(truth))
    assert misses(found, truth)[0] < 0.2
    np.testing.assert_allclose(found.size_lwh, truth.size_lwh, atol=0.15)
    assert not found.has_cuboid[0]


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 999))
def test_any_boxes_and_points_give_finite_places_and_true_covariances(seed):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0, (WIDTH, HEIGHT), (5, 2))
    seen = Detections(
        ["car"] * 5,
        np.c_[corner, corner + rng.choice([0, 3, 50, 900], (5, 2))],
        alpha=rng.choice([np.nan, 0, 2], 5),
        size_lwh=rng.choice([0.05, 1, 15], (5, 3)),
        centre_xy=corner,
        pixels_per_metre=rng.choice([1, 30, 2000], 5),
        up=[Rotation.random(random_state=seed).as_matrix()[0]] * 5,
    )
    seen = with_covariance(CAMERA.locate(seen), (WIDTH, HEIGHT), ErrorModel())
    found = fit(seen, rng.normal(0, rng.choice([1, 20]), (3000, 3)))
    assert found.is_placed.all()
    assert (np.linalg.eigvalsh(found.covariance_xyz) > 0).all()

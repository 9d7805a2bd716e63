from dataclasses import replace

import numpy as np
import pytest

from landprior_ros.evaluation.uncertainty import ELLIPSOID, fit_error_model, mahalanobis_sq
from landprior_ros.model.uncertainty import ErrorModel
from landprior_ros.perception.covariance import with_covariance, with_reversal
from landprior_ros.perception.detections import Detections
from landprior_ros.samples import Labels

SIZE = (1224, 370)


def cars(lefts, z=20.0, score=0.9):
    count = len(lefts)
    return Detections(
        ["car"] * count,
        [(left, 150, left + 100, 220) for left in lefts],
        np.broadcast_to(score, count),
        alpha=np.zeros(count),
        size_lwh=[(4, 1.7, 1.5)] * count,
        pixels_per_metre=np.broadcast_to(720 / z, count),
        centre_xyz=np.c_[np.zeros((count, 2)), np.broadcast_to(z, count)],
        rotation_y=np.zeros(count),
    )


def test_the_covariance_grows_for_far_hidden_cut_off_and_doubtful_cars():
    found = cars([200, 400, 600, 610, 0, 900], np.array([20, 40, 20, 15, 20, 20]))
    found = replace(found, heading_confidence=[0.99] * 5 + [0.6])
    found = with_reversal(with_covariance(found, SIZE, ErrorModel()))
    plain, far, hidden, _, cut_off, _ = found.covariance_xyz.diagonal(axis1=1, axis2=2)
    assert plain[2] > 20 * plain[0] > 0
    assert far[2] == pytest.approx(4 * plain[2])
    assert (hidden > plain).all()
    assert cut_off[0] > 10 * plain[0]
    assert found.yaw_variance[5] > 1 > found.yaw_variance[4] > found.yaw_variance[0]


def test_the_covariance_is_wider_for_a_camera_that_it_was_not_measured_on():
    own, other = (with_covariance(cars([200]), size, ErrorModel()) for size in (SIZE, (1280, 720)))
    across, vertical, along = other.covariance_xyz[0].diagonal()
    assert [across, along] == pytest.approx(4 * own.covariance_xyz[0].diagonal()[::2])
    assert vertical == pytest.approx(across)


def test_the_fit_recovers_a_detectors_errors():
    true = ErrorModel(range=0.02, across=0.1, yaw=0.15, cut_off=1.0, range_margin=0)
    rng = np.random.default_rng(0)
    frames = []
    for _ in range(150):
        found = cars([0, 300, 600, 900], rng.uniform(8, 50, 4), rng.uniform(0.5, 1, 4))
        found = with_covariance(found, SIZE, true)
        misses = np.linalg.cholesky(found.covariance_xyz) @ rng.normal(size=(4, 3, 1))
        labels = replace(
            Labels(**vars(found)),
            centre_xyz=found.centre_xyz + misses[..., 0],
            rotation_y=rng.normal(0, found.yaw_variance**0.5) + rng.choice([0, np.pi], 4),
            size_lwh=found.size_lwh * np.exp(rng.normal(0, 0.05, (4, 3))),
        )
        frames.append((labels, found, SIZE))

    fitted = fit_error_model(frames)
    for name in ("range", "across", "yaw", "cut_off"):
        assert getattr(fitted, name) == pytest.approx(getattr(true, name), rel=0.25), name
    assert fitted.size == pytest.approx(0.05, rel=0.15)
    assert fitted.range_margin > 0
    assert fitted.image_size == SIZE
    bare = fitted.model_copy(update={"range_margin": 0})
    distances = [mahalanobis_sq(truth, with_covariance(f, SIZE, bare)) for truth, f, _ in frames]
    assert np.mean(np.array(distances) < ELLIPSOID) == pytest.approx(0.9, abs=0.01)
    assert fit_error_model(frames[:3]) == fit_error_model([]) == ErrorModel()

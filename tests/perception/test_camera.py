import numpy as np
import pytest

from landprior_ros import InputError
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections

K = np.array([[900.0, 0, 640], [0, 880, 350], [0, 0, 1]])
CAMERAS = {
    "pinhole": Camera(K),
    "plumb_bob": Camera(K, np.array([-0.3, 0.12, 0.001, -0.001, -0.02])),
    "rational": Camera(K, np.array([0.4, 0.05, 0, 0, 0.001, 0.7, 0.1, 0.005])),
    "equidistant": Camera(K, np.array([-0.02, 0.01, 0, 0]), fisheye=True),
}


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_locating_undoes_observing(camera):
    centres = np.array([[0, 1, 30], [-6, 0.8, 12], [4, -1, 8]])
    seen = camera.observe(Detections(["car"] * 3, centre_xyz=centres))
    assert camera.locate(seen).centre_xyz == pytest.approx(centres, rel=0.01, abs=0.01)
    assert len(camera.locate(Detections.empty())) == 0


def test_the_optical_axis_meets_the_middle_of_the_principal_pixel():
    assert Camera(K).project(np.array([[0.0, 0, 5]])).tolist() == [[640.5, 350.5]]


def test_points_behind_the_camera_have_no_pixel():
    assert np.isnan(Camera(K).project(np.array([[1.0, 0, -5]]))).all()


@pytest.mark.parametrize("matrix", [np.zeros((3, 3)), K * np.nan, -K])
def test_an_empty_calibration_is_refused(matrix):
    with pytest.raises(InputError, match="calibration"):
        Camera(matrix)

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from landprior_ros import Camera, Frame, InputError, Pipeline, up_from
from landprior_ros.perception import boxes, cuboids
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import heading_and_up
from landprior_ros.synthetic.street import CAMERA
from tests.support import degrees_apart

OPTICAL_TO_LINK = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def test_a_level_frame_gives_what_the_detector_gives(cars, street):
    image = street[0].image()
    direct = cars(image, CAMERA)
    result = Pipeline(cars).process(Frame(image, camera=CAMERA))
    assert len(direct)
    np.testing.assert_allclose(result.detections.xyxy, direct.xyxy)
    np.testing.assert_allclose(result.detections.centre_xyz, direct.centre_xyz)
    assert not result.over_ground
    assert result.annotated().shape == image.shape


def test_finished_detections_pass_through_and_get_their_landmarks(handles, street):
    sample = street[2]
    pipeline = Pipeline(handles, detect=False)
    result = pipeline.process(Frame(sample.image(), camera=CAMERA, detections=sample.labels))
    assert not pipeline.detectors
    assert result.detections is sample.labels
    errors = np.linalg.norm(result.landmarks.xyz[:, None] - sample.keypoints.xyz, axis=-1)
    assert errors.min() < 0.3


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_camera_on_its_side_or_upside_down_sees_the_same(cars, handles, street, quarters):
    image = street[2].image()
    level = Pipeline(cars, handles).process(Frame(image, camera=CAMERA))
    centre = CAMERA.matrix[:2, 2]
    for turned in (np.rot90(image, count) for count in range(quarters)):
        centre = centre[1], turned.shape[1] - 1 - centre[0]
    camera = Camera(np.array([[720, 0, centre[0]], [0, 720, centre[1]], [0, 0, 1]]))
    frame = Frame(np.rot90(image, quarters), camera=camera, up=up_from(0, quarters * np.pi / 2))
    rolled = Pipeline(cars, handles).process(frame)

    back = Rotation.from_euler("z", quarters * np.pi / 2).as_matrix()
    found = rolled.detections
    np.testing.assert_allclose(found.centre_xyz @ back.T, level.detections.centre_xyz, atol=1e-6)
    np.testing.assert_allclose(back @ found.axes, level.detections.axes, atol=1e-6)
    assert boxes.contain(found.xyxy, camera.project(found.centre_xyz)).diagonal().mean() > 0.7
    assert len(level.landmarks)
    np.testing.assert_allclose(rolled.landmarks.xyz @ back.T, level.landmarks.xyz, atol=1e-4)


@pytest.mark.parametrize(("pitch", "roll"), [(0, 0), (0.3, 0), (-0.2, 2.0), (np.pi / 2, 0)])
def test_angles_are_a_urdfs_and_objects_stand_along_the_vertical(pitch, roll):
    to_world = Rotation.from_euler("xyz", [roll, pitch, 0.7]).as_matrix() @ OPTICAL_TO_LINK
    up = up_from(pitch, roll)
    np.testing.assert_allclose(to_world @ up, [0, 0, 1], atol=1e-9)
    car = Detections(["car"], centre_xyz=[1, 1, 9], size_lwh=[4, 2, 1.5], rotation_y=1.0, up=up)
    axes = Rotation.from_quat(car.orientation).as_matrix()
    np.testing.assert_allclose(axes[0, :, 2], up, atol=1e-9)
    assert degrees_apart(heading_and_up(axes)[0], 1.0) < 1e-3


def test_an_outline_is_closed_and_needs_no_heading():
    objects = Detections(
        ["cone", "van"], centre_xyz=[[np.nan] * 3, [0, 1, 13]], size_lwh=[[5, 2, 2]] * 2
    )
    xyz, rows = cuboids.outlines(objects, 0.1)
    assert set(rows) == {1}
    np.testing.assert_allclose([xyz.min(axis=0), xyz.max(axis=0)], [[-1, 1, 10.5], [1, 1, 15.5]])
    assert np.linalg.norm(xyz - np.roll(xyz, 1, axis=0), axis=1).max() < 0.1001
    assert objects.pose_covariance[1, 4, 4] >= np.pi**2


@pytest.mark.parametrize(
    ("part", "said"),
    [
        ({"pose": np.eye(3)}, "4×4"),
        ({"pose": np.diag([2, 1, 1, 1])}, "rotation"),
        ({"up": [0, 0, 0]}, "direction"),
        ({"stamp": np.nan}, "seconds"),
    ],
)
def test_a_bad_part_of_a_frame_is_named(part, said):
    with pytest.raises(InputError, match=said):
        Frame(np.zeros((9, 9, 3), np.uint8), **part)

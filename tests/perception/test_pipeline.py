import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from landprior_ros import Camera, Frame, InputError, Pipeline, up_from
from landprior_ros.evaluation.protocol import EASY
from landprior_ros.evaluation.uncertainty import matches
from landprior_ros.perception import boxes, cuboids
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import heading_and_up
from landprior_ros.synthetic.street import CAMERA, Street
from tests.support import degrees_apart, pair_with_easy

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


@pytest.mark.parametrize(("pitch", "roll"), [(20, 0), (-20, 0), (0, 20), (0, -50)])
def test_a_tilted_camera_finds_upright_cars_at_their_places(cars, street, pitch, roll):
    sample = street[2]
    tilt = Rotation.from_euler("xyz", [roll, pitch, 0], degrees=True).as_matrix()
    to_level = OPTICAL_TO_LINK.T @ tilt @ OPTICAL_TO_LINK
    # The image is a window on where the street appears.
    size = (1248, 384) if not roll else (1100, 700)
    ahead = to_level[2, :2] / to_level[2, 2]
    matrix = np.diag([720.0, 720, 1])
    matrix[:2, 2] = np.divide(size, 2) - 720 * ahead
    homography = matrix @ to_level.T @ np.linalg.inv(CAMERA.matrix)
    image = cv2.warpPerspective(sample.image(), homography, size, borderMode=cv2.BORDER_REPLICATE)
    up = up_from(*np.radians([pitch, roll]))
    found = Pipeline(cars).process(Frame(image, camera=Camera(matrix), up=up)).detections

    _, level = pair_with_easy(sample.labels, cars(sample.image(), CAMERA))
    level = level[np.abs(level.centre_xyz[:, 0]) < 0.45 * level.centre_xyz[:, 2]]
    apart = np.linalg.norm(level.centre_xyz[:, None] - found.centre_xyz @ to_level.T, axis=-1)
    shares = apart.min(axis=1) / level.centre_xyz[:, 2]
    assert np.median(shares) < 0.08
    assert shares.max() < 0.2  # under pitch, a near car off the axis leans in the image
    assert (
        np.median(degrees_apart(2 * found.rotation_y[apart.argmin(axis=1)], 2 * level.rotation_y))
        < 30
    )
    np.testing.assert_allclose((to_level @ found.axes)[:, 1, 2], -1, atol=1e-9)


def test_a_pose_that_is_not_an_optical_frames_is_left_out(cars, street):
    result = Pipeline(cars).process(Frame(street[0].image(), 0, CAMERA, pose=np.eye(4)))
    assert "optical" in result.problems["pose"]
    assert not result.over_ground
    assert (result.detections.up == (0, -1, 0)).all()


def unreadable():
    raise InputError("it came too late")


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("points", np.zeros((3, 9), int), "N×3"),
        ("points", unreadable, "too late"),
        ("points", lambda: None, ""),
        ("points", np.zeros((0, 3)), ""),
        ("points", np.array([[np.nan, 0, 9], [0, 0, np.inf], [0, 0, 0], [np.inf] * 3] * 9), ""),
        ("depth", np.zeros((384, 1248), np.uint16), "metres"),
        ("depth", np.ones((480, 640)), "aligned"),
        ("depth", np.full((384, 1248), np.nan), ""),
    ],
)
def test_a_useless_scan_or_depth_leaves_the_cameras_estimate(cars, street, name, value, said):
    image = street[0].image()
    alone = Pipeline(cars).process(Frame(image, camera=CAMERA)).detections
    result = Pipeline(cars).process(Frame(image, camera=CAMERA, **{name: value}))
    assert said in result.problems[name] if said else not result.problems
    assert not result.detections.range_points.any()
    np.testing.assert_array_equal(result.detections.centre_xyz, alone.centre_xyz)
    np.testing.assert_array_equal(result.detections.covariance_xyz, alone.covariance_xyz)


def test_a_drive_with_depth_gives_places_and_velocities(cars):
    scene = Street(3, traffic=[(1.5, 14, 10)])
    pipeline = Pipeline(cars)
    for frame in range(10):
        view = scene.render(0.8 * frame, frame / 10)
        pose = np.eye(4)
        pose[:3] = np.c_[OPTICAL_TO_LINK, [0.8 * frame, 0, 0]]
        result = pipeline.process(Frame(view.image, frame / 10, CAMERA, pose, depth=view.depth))
    rows, columns = matches(view.labels, result.detections)
    truth = view.labels[rows]
    found = result.detections[columns]
    moving = truth.velocity_xyz.any(axis=1)
    assert result.over_ground
    assert np.median(np.linalg.norm(found.centre_xyz - truth.centre_xyz, axis=1)) < 0.4
    np.testing.assert_allclose(found.velocity_xyz[moving], [[0, 0, 10]], atol=1)
    assert np.median(np.linalg.norm(found.velocity_xyz[~moving], axis=1)) < 0.3


def test_cameras_share_models_but_not_tracks_and_a_new_model_keeps_them(cars, street):
    left, right = (Pipeline(cars) for _ in range(2))
    first = left.process(Frame(street[0].image(), 0)).detections
    right.process(Frame(street[0].image()[:, ::-1], 0.05))
    left.use(cars)
    assert (
        left.process(Frame(street[0].image(), 0.1)).detections.track.tolist()
        == first.track.tolist()
    )
    assert np.isfinite(first.yaw_variance).all()
    left.reset()
    assert left.process(Frame(street[0].image(), 0.2)).detections.track.min() > first.track.max()


def test_given_boxes_are_placed_and_tracked_in_their_order(cars, street):
    sample = street[2]
    truth = sample.labels[EASY.admits(sample.labels)][::-1]
    given = np.r_[truth.xyxy, [[5, 5, 5, 5], [-90, -90, -10, -10]]]
    pipeline = Pipeline(cars)
    for stamp in (0, 0.1):
        found = pipeline.process(Frame(sample.image(), stamp, CAMERA, boxes=given)).detections
        np.testing.assert_array_equal(found.xyxy, given)
        assert found.track[:-2].tolist() == list(range(1, len(truth) + 1))
        np.testing.assert_allclose(found.centre_xyz[:-2, 2], truth.centre_xyz[:, 2], rtol=0.25)

"""Which depth, scan, CameraInfo and pose an image gets."""

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from landprior_ros import InputError
from landprior_ros.io.recordings.bag_writer import new_bag
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.io.recordings.rendered import MOUNT
from landprior_ros.io.recordings.run import read_frames
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header
from landprior_ros.messages.images import image_message
from landprior_ros.messages.points import point_cloud
from landprior_ros.messages.transforms import Transform, tf_message
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.camera import Camera
from tests.support import depth_message, with_poses_and_scans

MS = 10**6
TF = "tf2_msgs/msg/TFMessage"
IMAGE = np.zeros((48, 64, 3), np.uint8)


def image(stamp, frame_id="eye"):
    return image_message(make, header(make, stamp, frame_id), IMAGE)


def info(focal, frame_id=""):
    camera = Camera(np.array([[focal, 0, 32], [0, focal, 24], [0, 0, 1.0]]))
    return camera_info(make, header(make, 1, frame_id), camera, (64, 48))


def frames(path):
    return [frame for _, frame in read_frames(path)]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([0, 0, 0, 0], [50_000, 50_100, 50_200, 50_300]),
        ([7000] * 4, [50_000, 50_100, 50_200, 50_300]),
        ([7000, 7100, 7100, 7300], [7000, 7100, 7200, 7300]),
    ],
)
def test_zero_or_repeated_stamps_give_way_to_the_bags_clock(tmp_path, stamps, expected):
    with new_bag(tmp_path / "a.mcap") as bag:
        for index, stamp in enumerate(stamps):
            recorded = (50_000 + 100 * index) * MS
            depth = depth_message(make, np.full((48, 64), 1.0 + index), "16UC1", stamp * MS)
            bag.write("/image", recorded, image(stamp * MS))
            bag.write("/depth", recorded + 5 * MS, depth)
    read = list(open_input(tmp_path / "a.mcap").frames)
    assert [frame.stamp_ns // MS for frame in read] == expected
    assert [frame.depth()[0, 0] for frame in read] == pytest.approx([1, 2, 3, 4])


def test_a_realsense_viewers_colour_takes_its_own_info_and_not_the_depth(tmp_path, caplog):
    depth = depth_message(make, np.ones((48, 64)), "16UC1", MS)
    depth.encoding = "mono16"
    with new_bag(tmp_path / "a.mcap") as bag:
        bag.write("/device_0/sensor_0/Depth_0/info/camera_info", 1, info(40))
        bag.write("/device_0/sensor_1/Color_0/info/camera_info", 1, info(60))
        bag.write("/device_0/sensor_0/Depth_0/image/data", MS, depth)
        bag.write("/device_0/sensor_1/Color_0/image/data", MS, image(MS))
    [frame] = frames(tmp_path / "a.mcap")
    assert (frame.camera.matrix[0, 0], frame.depth) == (60, None)
    assert "not aligned" in caplog.text
    with pytest.raises(InputError, match="not aligned"):
        open_input(tmp_path / "a.mcap", depth="/device_0/sensor_0/Depth_0/image/data")


@pytest.mark.parametrize(
    ("topic", "frame_id", "cause"),
    [
        ("/depth/camera_info", "", "no CameraInfo"),
        ("/color/camera_info", "other", "another camera"),
    ],
)
def test_another_cameras_info_gives_no_3d_and_the_reason(tmp_path, caplog, topic, frame_id, cause):
    with new_bag(tmp_path / "a.mcap") as bag:
        bag.write(topic, 1, info(40, frame_id))
        bag.write("/depth/image", MS, depth_message(make, np.ones((48, 64)), "16UC1", MS))
        bag.write("/color/image", MS, image(MS))
    assert frames(tmp_path / "a.mcap")[0].camera is None
    assert cause in caplog.text


@pytest.mark.parametrize("fixed", ["odom", "/world", "robot1/odom"])
def test_a_scan_of_another_time_is_moved_by_the_robots_motion(tmp_path, fixed):
    """The robot drives at 10 m/s toward a point 30 m from its start."""
    lidar = Transform("base_link", "lidar", (1, 0, 2), (0, 0, 1, 0))  # facing backward
    with new_bag(tmp_path / "a.mcap", [MOUNT, lidar]) as bag:
        for ms in range(1000, 1400, 100):
            x = (ms - 1000) / 100
            pose = Transform(fixed, "base_link", (x, 0, 0), (0, 0, 0, 1))
            cloud = point_cloud(make, header(make, ms * MS, "lidar"), np.array([[x - 29, 0, -2]]))
            bag.write("/tf", (ms + 200) * MS, tf_message(make, ms * MS, [pose]))
            bag.write("/scan", (ms + 150) * MS, cloud)
            bag.write("/image", ms * MS, image((ms + 30) * MS, MOUNT.child))
    for index, frame in enumerate(frames(tmp_path / "a.mcap")):
        scan = frame.read_scan()
        assert frame.pose[:3, 3] == pytest.approx([index + 0.3, 0, 1.65])
        assert scan.xyz[0] == pytest.approx([0, 1.65, 29.7 - index], abs=1e-4)
        assert scan.age == pytest.approx(0.03)
    assert index == 3


def test_kitti2bags_scans_and_poses_are_read(tmp_path):
    """A ROS 1 bag, whose fixed frame is `world`, and whose first image precedes its first pose."""
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))

    def make_1(kind, **fields):
        name = kind.replace("/", "/msg/")
        extra = {"std_msgs/Header": {"seq": 0}, "sensor_msgs/Image": {"is_bigendian": 0}}
        extra["sensor_msgs/PointCloud2"] = {"is_bigendian": False}
        return store.types[name](**extra.get(kind, {}) | fields)

    static = [MOUNT, Transform("base_link", "velo_link", (0, 0, 2), (0, 0, 0, 1))]
    with rosbag1.Writer(tmp_path / "kitti.bag") as bag:
        topics = {}
        for index in range(3):
            stamp = (1000 + 100 * index) * MS
            pose = Transform("world", "base_link", (index, 0, 0), (0, 0, 0, 1))
            of_scan = header(make_1, stamp - 10 * MS, "velo_link")
            for topic, message in {
                "/tf_static": tf_message(make_1, stamp, static),
                "/tf": tf_message(make_1, stamp + 2 * MS, [pose]),
                "/kitti/velo/pointcloud": point_cloud(make_1, of_scan, np.array([[20, 0, -2, 1]])),
                "/kitti/image_raw": image_message(
                    make_1, header(make_1, stamp, MOUNT.child), IMAGE
                ),
            }.items():
                kind = message.__msgtype__
                if topic not in topics:
                    topics[topic] = bag.add_connection(topic, kind, typestore=store)
                bag.write(topics[topic], stamp, store.serialize_ros1(message, kind))
    read = frames(tmp_path / "kitti.bag")
    assert [frame.pose[0, 3] for frame in read] == pytest.approx([-0.02, 0.98, 1.98])
    assert read[0].read_scan().xyz[0] == pytest.approx([0, 1.65, 19.9], abs=1e-4)


def test_a_base_that_is_not_placed_gives_only_the_vertical(tmp_path):
    down = Rotation.from_euler("y", 20, degrees=True) * Rotation.from_quat(MOUNT.xyzw)
    with new_bag(tmp_path / "a.mcap", [MOUNT._replace(xyzw=tuple(down.as_quat()))]) as bag:
        bag.write("/image", MS, image(MS, MOUNT.child))
    [frame] = frames(tmp_path / "a.mcap")
    assert frame.pose is None
    assert frame.up == pytest.approx([0, -0.9397, -0.342], abs=1e-4)


@pytest.fixture
def whole_drive(kitti_drive, tmp_path):
    """It heads north at 1 m a frame, and its scanner sees a point 10 m ahead."""
    return with_poses_and_scans(kitti_drive, tmp_path, [[10, 1, 0, 0.5]] * 6)


@pytest.mark.parametrize("bag", [None, "drive #2?%41", "new.mcap"])
def test_a_drive_and_its_bag_carry_scans_and_poses(landprior, whole_drive, tmp_path, bag):
    if bag:
        landprior("kitti-to-bag", whole_drive, tmp_path / bag)
    read = frames(tmp_path / bag if bag else whole_drive)
    places = np.array([frame.pose[:3, 3] for frame in read])
    assert places == pytest.approx(np.array([[i - 0.325, 0.06, 1.65] for i in range(6)]), abs=1e-3)
    assert read[5].read_scan().xyz[0] == pytest.approx([-0.94, -0.08, 9.73], abs=1e-4)


def test_a_damaged_scan_costs_no_detection(landprior, whole_drive, tmp_path, caplog):
    (whole_drive / "velodyne_points/data/0000000002.bin").write_bytes(b"cut")
    landprior("run", whole_drive, "--out", tmp_path / "a.jsonl")
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    assert ['"centre_xyz"' in line and '"over_ground": true' in line for line in lines] == [
        True
    ] * 6


def test_scans_beside_image_2_are_found(real_data):
    name, frame = next(read_frames(real_data / "kitti_lidar"))
    pixels = frame.camera.project(frame.read_scan().xyz.astype(float))
    inside = ((pixels > -2) & (pixels < np.add(frame.size, 2))).all(axis=1)
    assert (name.isdigit(), inside.mean() > 0.8) == (True, True)  # these scans are cut to the view


def test_a_real_drives_poses_agree_with_its_own_speedometer(real_data):
    first, second = list(open_input(real_data / "kitti/raw").frames)[:2]
    oxts = next(real_data.glob(f"kitti/raw/*/*/oxts/data/{first.name}.txt"))
    forward = float(oxts.read_text().split()[8])
    step = np.linalg.solve(first.transforms[0].matrix, second.transforms[0].matrix)[:3, 3]
    assert step / 0.11 == pytest.approx([forward, 0, 0], abs=0.3)  # its readings are 0.11 s apart

import json
import shutil

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.recordings.bag_writer import is_own_bag, new_bag
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.io.recordings.stream import Reading
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header, numbers
from landprior_ros.messages.images import image_message
from landprior_ros.messages.transforms import Transform, tf_message
from landprior_ros.messages.without_ros import make, typestore
from tests import rooms, walks
from tests.support import depth_message


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def greys(path):
    return [int(image[0, 0, 0]) for _, image, _ in Reading(open_input(path))]


def write_greys(path, levels, **compression):
    with (
        rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP)
        if not compression
        else _compressed(path, **compression) as writer
    ):
        topic = writer.add_connection("/image", "sensor_msgs/msg/Image", typestore=typestore())
        for index, level in enumerate(levels, start=1):
            message = image_message(
                make, header(make, index * 10**8, "eye"), np.full((400, 500, 3), level, np.uint8)
            )
            writer.write(topic, index * 10**8, typestore().serialize_cdr(message, topic.msgtype))
    return path


def _compressed(path, mode):
    writer = rosbag2.Writer(path, version=8)
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    return writer


@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
def test_a_compressed_bag_is_read(tmp_path, mode):
    assert greys(write_greys(tmp_path / "bag", range(3), mode=mode)) == [0, 1, 2]


@pytest.mark.parametrize("metadata", [True, False])
def test_an_mcap_that_is_cut_short_is_read_as_far_as_it_goes(tmp_path, metadata):
    bag = write_greys(tmp_path / "bag", range(10))
    [file] = bag.glob("*.mcap")
    file.rename(file := bag / "bag_0.mcap")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    if not metadata:
        (bag / "metadata.yaml").unlink()
    assert greys(bag) == greys(file) == list(range(6))


def test_a_split_recording_is_read_in_order_to_its_broken_end(tmp_path):
    (tmp_path / "drive").mkdir()
    for part in range(11):
        [file] = write_greys(tmp_path / f"part{part}", [2 * part, 2 * part + 1]).glob("*.mcap")
        shutil.move(file, tmp_path / f"drive/drive_{part}.mcap")
    (tmp_path / "drive/drive_11.mcap").touch()
    assert greys(tmp_path / "drive") == list(range(22))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("storage_identifier: mcap", 'storage_identifier: ""'),
        ("message_count: 3", "message_count: 0"),
        ("offered_qos_profiles:", "other_profiles:"),
        ("- bag.mcap", "- renamed.mcap"),
        ("rosbag2_bagfile_information:", "\0"),
    ],
)
def test_wrong_metadata_as_after_reindexing_does_no_harm(tmp_path, right, wrong):
    metadata = write_greys(tmp_path / "bag", range(3)) / "metadata.yaml"
    text = metadata.read_text()
    assert right in text
    metadata.write_text(text.replace(right, wrong))
    assert greys(metadata.parent) == [0, 1, 2]


def test_a_missing_part_is_reported_after_the_others(tmp_path, caplog):
    metadata = write_greys(tmp_path / "bag", range(3)) / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("- bag.mcap", "- a.mcap\n  - bag.mcap"))
    reading = Reading(open_input(metadata.parent))
    assert (len(list(reading)), reading.bad) == (3, 1)
    assert "a.mcap: not a readable bag: it is missing" in caplog.text


def test_a_compressed_ros_1_bag_is_read_with_its_calibration(tmp_path):
    store = get_typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(tmp_path / "old.bag")
    writer.set_compression(writer.CompressionFormat.BZ2)
    kinds = {name.split("/")[-1]: kind for name, kind in store.types.items()}
    k = rooms.CAMERA.matrix
    stamped = kinds["Header"](0, store.types["builtin_interfaces/msg/Time"](5, 0), "eye")
    roi = kinds["RegionOfInterest"](0, 0, 0, 0, False)
    p = np.c_[k, np.zeros(3)].ravel()
    messages = {
        "/camera/image_raw": kinds["Image"](
            stamped, 480, 640, "mono8", 0, 640, np.full(640 * 480, 9, np.uint8)
        ),
        "/camera/camera_info": kinds["CameraInfo"](
            stamped, 480, 640, "plumb_bob", np.zeros(5), k.ravel(), np.eye(3).ravel(), p, 0, 0, roi
        ),
    }
    with writer:
        for topic, message in messages.items():
            connection = writer.add_connection(topic, message.__msgtype__, typestore=store)
            data = bytes(store.serialize_ros1(message, message.__msgtype__))
            writer.write(connection, 5 * 10**9, data + bytes(4))  # ROS 1 ignores what is left over
    [(frame, image, camera)] = Reading(open_input(tmp_path / "old.bag"))
    assert (frame.stamp_ns, image[0, 0, 0], camera.matrix.tolist()) == (5 * 10**9, 9, k.tolist())


def test_a_bags_depth_places_switches_even_if_it_is_recorded_late(landprior, tmp_path):
    walls = [rooms.wall(distance=distance) for distance in (1.5, 2.0, 2.5)]
    with new_bag(tmp_path / "room.mcap") as bag:
        for index, wall in enumerate(walls, start=1):
            stamped = header(make, stamp := index * 10**8, "eye")
            bag.write(
                "/color/camera_info", stamp, camera_info(make, stamped, rooms.CAMERA, rooms.SIZE)
            )
            bag.write("/color/image_raw", stamp, image_message(make, stamped, wall.image))
            if index != 2:
                bag.write(
                    "/aligned/image_raw",
                    stamp + 15 * 10**7,
                    depth_message(make, wall.depth, "16UC1", stamp + 10**6),
                )
    landprior(
        "run", tmp_path / "room.mcap", "--model", "light_switches", "--out", tmp_path / "a.jsonl"
    )
    first, second, third = (record["landmarks"][0] for record in records(tmp_path / "a.jsonl"))
    assert first["xyz"] == pytest.approx(walls[0].xyz, abs=0.01)
    assert third["xyz"] == pytest.approx(walls[2].xyz, abs=0.01)
    assert first["normal"] == pytest.approx(walls[0].normal, abs=0.02)
    assert "xyz" not in second


def test_a_bag_with_poses_gives_the_map_in_its_fixed_frame(landprior, tmp_path):
    rng = np.random.default_rng(0)
    poses = walks.approach((-0.9, 0.1, 0), (-0.6, 0, 0), 5)
    with new_bag(tmp_path / "walk.mcap") as bag:
        for index, pose in enumerate([*poses, walks.turn_away(poses[-1])[-1]], start=1):
            view = walks.view(pose, rng)
            stamped = header(make, stamp := index * 10**8, "eye")
            moved = Transform.from_matrix("robot/odom", "eye", view.pose)
            bag.write("/tf", stamp, tf_message(make, stamp, [moved]))
            bag.write("/camera_info", stamp, camera_info(make, stamped, walks.CAMERA, walks.SIZE))
            bag.write("/depth", stamp, depth_message(make, view.depth, "32FC1", stamp))
            bag.write("/image", stamp, image_message(make, stamped, view.image))
    words = ["run", tmp_path / "walk.mcap", "--model", "light_switches", "--out"]
    landprior(*words, tmp_path / "a.jsonl")
    first, *_, last = records(tmp_path / "a.jsonl")
    [entry] = last["landmark_map"]
    assert (first["landmark_map"], last["landmarks"], last["map_frame"]) == ([], [], "robot/odom")
    assert entry["id"] == first["landmarks"][0]["id"]
    assert entry["xyz"] == pytest.approx(walks.TARGET, abs=0.01)

    landprior(*words, tmp_path / "a.mcap")
    with AnyReader([tmp_path / "a.mcap"]) as bag:
        latest = {c.topic: bag.deserialize(data, c.msgtype) for c, _, data in bag.messages()}
        assert bag.topics["/landmark_map"].msgcount == 6
    [frame] = map(Transform.of, latest["/tf"].transforms)
    [detection] = latest["/landmark_map"].detections
    assert frame[:2] == (detection.header.frame_id, "light_switch_1")
    assert frame.xyz == numbers(detection.bbox.center.position, "xyz")
    assert frame.xyz == pytest.approx(entry["xyz"], abs=1e-4)


def test_frames_are_spread_by_change_and_prelabelled_for_correction(landprior, streets, tmp_path):
    images = [streets[0].image()] * 20 + [sample.image() for sample in streets[1:9]]
    with new_bag(tmp_path / "my drive.mcap") as bag:
        for index, image in enumerate(images, start=1):
            bag.write("/image", index, image_message(make, header(make, index, "eye"), image))
    words = ["frames", tmp_path / "my drive.mcap", "--count", 4, "--out", tmp_path / "picked"]
    landprior(*words)
    numbers = sorted(int(path.stem[-6:]) for path in (tmp_path / "picked").glob("my drive_*.jpg"))
    assert (len(numbers), numbers[1] >= 20) == (4, True)
    assert "already exists" in landprior(*words, fails=True)

    words = ["run", tmp_path / "picked", "--model", "door_handles", "--out"]
    landprior(*words, tmp_path / "picked/labels.json")
    landprior(*words, tmp_path / "a.jsonl")
    for sample, record in zip(
        read_dataset(tmp_path / "picked", "train"), records(tmp_path / "a.jsonl"), strict=True
    ):
        assert sample.labels.xyxy == pytest.approx(
            np.array([d["xyxy"] for d in record["detections"]]), abs=0.02
        )
        expected = sorted(
            (point["box_index"], *np.round(point["xy"])) for point in record["landmarks"]
        )
        assert np.c_[sample.keypoints.box_index, sample.keypoints.xy] == pytest.approx(
            np.reshape(expected, (-1, 3)), abs=0.51
        )
    assert "never replaced" in landprior(*words, tmp_path / "picked/labels.json", fails=True)


def test_a_depth_file_places_the_switch_of_one_photo(landprior, tmp_path):
    wall = rooms.wall()
    cv2.imwrite(str(tmp_path / "a.png"), wall.image)
    cv2.imwrite(str(tmp_path / "depth.png"), (1000 * wall.depth).round().astype(np.uint16))
    (tmp_path / "calib.txt").write_text("P2: 525 0 319.5 0 0 525 239.5 0 0 0 1 0")
    options = [
        "--depth",
        tmp_path / "depth.png",
        "--calib",
        tmp_path / "calib.txt",
        "--out",
        tmp_path / "a.jsonl",
    ]
    landprior("run", tmp_path / "a.png", "--model", "light_switches", *options)
    assert records(tmp_path / "a.jsonl")[0]["landmarks"][0]["xyz"] == pytest.approx(
        wall.xyz, abs=0.01
    )


def test_messages_left_in_sqlites_journal_are_reported(tmp_path, caplog):
    bag = write_greys(tmp_path / "bag", range(2), mode="MESSAGE")
    (bag / "bag.db3-wal").write_bytes(bytes(32))
    assert greys(bag) == [0, 1]
    assert "bag.db3-wal: not read" in caplog.text


@pytest.mark.parametrize(("topic", "replaced"), [("/detections", True), ("/my_detections", False)])
def test_an_unmarked_mcap_is_replaced_only_if_it_is_results(tmp_path, topic, replaced):
    storage = rosbag2.StoragePlugin.MCAP
    with rosbag2.Writer(tmp_path / "old", version=8, storage_plugin=storage) as writer:
        writer.add_connection(topic, "vision_msgs/msg/Detection2DArray", typestore=typestore())
    assert is_own_bag(tmp_path / "old/old.mcap", "results") == replaced

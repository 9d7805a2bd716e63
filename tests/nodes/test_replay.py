import json

import cv2
import numpy as np
import pytest
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from landprior_ros.messages.common import numbers, stamp_of
from landprior_ros.messages.without_ros import VISION_MSGS, typestore
from landprior_ros.nodes.messages import LATCHED, message_class
from landprior_ros.perception import boxes
from landprior_ros.synthetic.street import Street
from tests.nodes.harness import as_arrays
from tests.support import (
    BASELINE,
    FIRST_STAMP,
    assert_headings_agree,
    pair_with_easy,
    scan_of,
    with_poses_and_scans,
)


@pytest.mark.parametrize("bag", ["sqlite", "one.mcap"])
def test_a_bag_through_the_node_gives_the_true_cars(
    ros, landprior, kitti_drive, street, tmp_path, bag
):
    landprior("kitti-to-bag", kitti_drive, tmp_path / bag)
    msgs_2d = ros.listen(Detection2DArray, "detections")
    msgs_3d = ros.listen(Detection3DArray, "detections_3d")
    shapes = ros.listen(MarkerArray, "markers")
    static = ros.listen(TFMessage, "/tf_static", LATCHED)
    launch = ros.replay(input=tmp_path / bag, use_sim_time=bag == "sqlite")
    ros.wait(lambda: launch.ended() and static and min(map(len, (msgs_2d, msgs_3d, shapes))) >= 6)

    assert launch.process.returncode == 0
    assert static[0].transforms[-1].child_frame_id == "camera_color_left"
    assert [stamp_of(message) for message in msgs_2d] == [FIRST_STAMP + i * 10**8 for i in range(6)]
    for sample, in_2d, in_3d in zip(street, msgs_2d, msgs_3d, strict=True):
        assert in_2d.header.frame_id == "camera_color_left"
        assert all(
            part.header == in_2d.header for part in (in_3d, *in_2d.detections, *in_3d.detections)
        )
        truth, found = pair_with_easy(sample.labels, as_arrays(in_2d))
        assert_headings_agree(found.rotation_y, truth.rotation_y)
        assert_headings_agree(found.alpha, truth.alpha)
        assert found.centre_xyz == pytest.approx(truth.centre_xyz, rel=0.15, abs=0.3)
        for a, b in zip(in_2d.detections, in_3d.detections, strict=True):
            assert a.bbox.center.theta == 0
            assert a.results[0].pose.pose == b.bbox.center
            assert b.bbox.size.x > b.bbox.size.y > 1
    kinds = [m.type for m in shapes[-1].markers if m.ns in ("box", "heading")]
    assert kinds == [Marker.CUBE, Marker.ARROW] * len(msgs_3d[-1].detections)
    assert shapes[-1].markers[0].action == Marker.DELETEALL


@pytest.fixture
def whole_drive(kitti_drive, tmp_path):
    """With its poses, at a metre a frame to the north, and its scans."""
    in_camera = (scan_of(Street(seed=2).render(index).depth).T for index in range(6))
    scans = (np.c_[z + 0.27, BASELINE - x, -y - 0.08, 0 * x] for x, y, z in in_camera)
    return with_poses_and_scans(kitti_drive, tmp_path, scans)


def test_the_nodes_give_what_the_command_gives_on_one_bag(ros, landprior, whole_drive, tmp_path):
    bag = tmp_path / "drive.mcap"
    landprior("kitti-to-bag", whole_drive, bag)
    landprior("run", bag, "--model", "door_handles", "--out", tmp_path / "a.jsonl")
    records = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    cars = ros.listen(Detection2DArray, "detections")
    handles = ros.listen(Detection2DArray, "landmarks")
    tracks = ros.listen(Odometry, "tracks", 1000)
    maps = ros.listen(Detection3DArray, "landmark_map")
    video = tmp_path / "demo.mp4"
    launch = ros.replay(input=bag, landmarks="door_handles", video=video)
    rows = [car for record in records for car in record["detections"]]
    ros.wait(lambda: launch.ended() and len(cars) == len(handles) == 6 and len(tracks) == len(rows))

    assert f"velocity: over the ground, in odom; range: {ros.namespace}/points" in launch.output
    assert "not used" not in launch.output
    speeds = [np.linalg.norm(numbers(track.twist.twist.linear, "xyz")) for track in tracks]
    expected = [np.linalg.norm(row.get("velocity_xyz", 0)) for row in rows]
    assert speeds == pytest.approx(expected, abs=0.01)
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == 6
    for record, own_cars, own_handles in zip(records, cars, handles, strict=True):
        assert record["stamp_ns"] == stamp_of(own_cars) == stamp_of(own_handles)
        objects = record["detections"]
        live = as_arrays(own_cars)
        assert [int(d.id) for d in own_cars.detections] == [car["track"] for car in objects] != []
        assert list(live.category) == [car["category"] for car in objects]
        for name in ("xyxy", "score", "centre_xyz", "rotation_y"):
            assert getattr(live, name) == close_to(objects, name)
        covariances = [d.results[0].pose.covariance.reshape(6, 6) for d in own_cars.detections]
        assert np.array(covariances)[:, :3, :3] == close_to(objects, "covariance_xyz")
        points = record["landmarks"]
        live = as_arrays(own_handles)
        assert [int(d.id) for d in own_handles.detections] == [p["track"] for p in points] != []
        assert boxes.centres(live.xyxy) == close_to(points, "xy")
        assert live.centre_xyz == close_to([{"xyz": [0, 0, 0]} | p for p in points], "xyz")
    ros.wait(lambda: len(maps) == 6)
    known = records[-1]["landmark_map"]
    assert [int(d.id) for d in maps[-1].detections] == [entry["id"] for entry in known] != []
    places = [numbers(d.bbox.center.position, "xyz") for d in maps[-1].detections]
    assert np.array(places) == close_to(known, "xyz")


def close_to(rows, name):
    return pytest.approx(np.array([row[name] for row in rows]), abs=0.01)


def test_the_real_drive_is_replayed_whole_into_a_video(ros, real_data, tmp_path):
    results = ros.listen(Detection2DArray, "detections")
    video = tmp_path / "my drive.mp4"
    launch = ros.replay(input=real_data / "kitti/raw", video=video, rate=10)
    ros.wait(lambda: launch.ended() and len(results) >= 51)
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == len(results) == 51
    assert all(message.detections for message in results)


def test_ctrl_c_ends_a_loop_cleanly_and_keeps_the_video(ros, kitti_drive, tmp_path):
    results = ros.listen(Detection2DArray, "detections")
    video = tmp_path / "loop.mp4"
    launch = ros.launch("kitti_replay.launch.py", input=kitti_drive, loop=True, video=video)
    ros.wait(lambda: len(results) > 8)
    launch.press_ctrl_c()
    ros.wait(launch.ended)
    assert launch.output.count("finished cleanly") == 2
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) >= 8


@pytest.mark.parametrize("argument", ["input", "model", "params_file"])
def test_a_missing_file_ends_the_launch_with_its_name(ros, argument):
    launch = ros.launch("kitti_replay.launch.py", **{argument: "nowhere.x"})
    ros.wait(launch.ended)
    assert launch.process.returncode != 0
    assert "nowhere.x: no such" in launch.output
    assert "Traceback" not in launch.output


def test_ros_reads_every_message_that_we_write(landprior, kitti_drive, tmp_path):
    landprior("kitti-to-bag", kitti_drive, tmp_path / "in.mcap")
    landprior(
        "run", tmp_path / "in.mcap", "--model", "door_handles", "--out", tmp_path / "out.mcap"
    )
    latest = {}
    for name in ("in.mcap", "out.mcap"):
        with AnyReader([tmp_path / name]) as bag:
            for connection, _, data in bag.messages():
                latest[connection.topic] = deserialize_message(
                    bytes(data), message_class(connection.msgtype)
                )
    assert latest["/camera/camera_info"].k[0] == 720
    assert len(latest["/camera/image_rect_color"].data) == 1248 * 384 * 3
    assert (
        latest["/detections"].detections[0].results
        == latest["/detections_3d"].detections[0].results
    )
    assert "heading" in [marker.ns for marker in latest["/cars/markers"].markers]
    assert [marker.ns for marker in latest["/markers"].markers[-2:]] == ["landmark", "normal"]
    assert latest["/landmarks_3d"].detections[0].id in [
        d.id for d in latest["/detections"].detections
    ]


@pytest.mark.parametrize("name", VISION_MSGS)
def test_our_vision_msgs_have_the_real_fields(name):
    ours = [field for field, _ in typestore().fielddefs[f"vision_msgs/msg/{name}"][1]]
    assert ours == list(message_class(f"vision_msgs/{name}").get_fields_and_field_types())

import cv2
import pytest
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from landprior_ros.messages.common import stamp_of
from landprior_ros.messages.without_ros import VISION_MSGS, typestore
from landprior_ros.nodes.messages import LATCHED, message_class
from tests.nodes.harness import as_arrays
from tests.support import FIRST_STAMP, assert_headings_agree, pair_with_easy


@pytest.mark.parametrize("bag", ["sqlite", "one.mcap"])
def test_a_bag_through_the_node_gives_the_true_cars(
    ros, landprior, kitti_drive, street, tmp_path, bag
):
    landprior("kitti-to-bag", kitti_drive, tmp_path / bag)
    flat, solid = (
        ros.listen(Detection2DArray, "detections"),
        ros.listen(Detection3DArray, "detections_3d"),
    )
    shapes, mounts = (
        ros.listen(MarkerArray, "markers"),
        ros.listen(TFMessage, "/tf_static", LATCHED),
    )
    launch = ros.replay(input=tmp_path / bag, use_sim_time=bag == "sqlite")
    ros.wait(lambda: launch.ended() and len(flat) >= 6 and len(solid) >= 6)

    assert launch.process.returncode == 0
    assert mounts[0].transforms[-1].child_frame_id == "camera_color_left"
    assert [stamp_of(message) for message in flat] == [FIRST_STAMP + i * 10**8 for i in range(6)]
    for sample, in_2d, in_3d in zip(street, flat, solid, strict=True):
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
    kinds = [m.type for m in shapes[-1].markers if m.action == Marker.ADD]
    assert kinds == [Marker.CUBE, Marker.ARROW] * len(solid[-1].detections)
    assert shapes[-1].markers[0].action == Marker.DELETEALL


def test_the_real_drive_is_replayed_whole_into_a_video(ros, real_data, tmp_path):
    answers, video = ros.listen(Detection2DArray, "detections"), tmp_path / "my drive.mp4"
    launch = ros.replay(input=real_data / "kitti/raw", video=video, rate=10)
    ros.wait(lambda: launch.ended() and len(answers) >= 51)
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == len(answers) == 51
    assert all(message.detections for message in answers)


def test_ctrl_c_ends_a_loop_cleanly_and_keeps_the_video(ros, kitti_drive, tmp_path):
    answers, video = ros.listen(Detection2DArray, "detections"), tmp_path / "loop.mp4"
    launch = ros.launch("kitti_replay.launch.py", input=kitti_drive, loop=True, video=video)
    ros.wait(lambda: len(answers) > 8)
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
    assert latest["/cars/markers"].markers[-1].ns == "heading"
    assert latest["/markers"].markers[-1].ns == "landmark"
    assert latest["/landmarks_3d"].detections[0].id in [
        d.id for d in latest["/detections"].detections
    ]


@pytest.mark.parametrize("name", VISION_MSGS)
def test_our_vision_msgs_have_the_real_fields(name):
    ours = [field for field, _ in typestore().fielddefs[f"vision_msgs/msg/{name}"][1]]
    assert ours == list(message_class(f"vision_msgs/{name}").get_fields_and_field_types())

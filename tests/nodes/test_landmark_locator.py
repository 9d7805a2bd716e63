import json

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from landprior_ros.messages.common import header, numbers, stamp_of
from landprior_ros.messages.detections import detections_2d
from landprior_ros.nodes.messages import make
from landprior_ros.perception import boxes
from tests import rooms
from tests.nodes.harness import Camera, as_arrays, raw
from tests.support import DEPTH_FORMS, depth_message


def test_switches_are_placed_by_every_form_of_depth_and_never_without(ros):
    wall, camera = rooms.wall(), Camera(ros, answers="landmarks")
    solid, shapes = ros.listen(Detection3DArray, "landmarks_3d"), ros.listen(MarkerArray, "markers")
    status, launch = (
        ros.diagnostics("landmark_locator"),
        ros.launch("light_switches.launch.py", depth="aligned"),
    )
    camera.calibrate(rooms.CAMERA, rooms.SIZE)
    picture, depth = raw(wall.image), None

    def ask(metres, form="32FC1", late_ns=0):
        found = camera.ask(
            picture,
            lambda stamp: (
                depth and depth.publish(depth_message(make, metres, form, stamp + late_ns))
            ),
        )
        assert boxes.centres(found.xyxy) == pytest.approx(wall.xy[None], abs=3)
        return found.centre_xyz.any()

    ros.wait(lambda: not ask(None) and "nobody publishes" in status()["message"])
    for form in DEPTH_FORMS:
        kind = CompressedImage if "compressed" in form else Image
        if depth is None or depth.msg_type is not kind:
            assert depth is None or ros.node.destroy_publisher(depth)
            depth = ros.node.create_publisher(kind, "aligned", 10)
        ros.wait(lambda form=form: ask(wall.depth, form))
        ros.wait(lambda: solid and stamp_of(solid[-1]) == camera.stamp)
        [result] = solid[-1].detections[0].results
        assert np.linalg.norm(numbers(result.pose.pose.position, "xyz") - wall.xyz) < 0.01
        facing = Rotation.from_quat(numbers(result.pose.pose.orientation, "xyzw")).apply([1, 0, 0])
        assert facing @ wall.normal > 0.99
        assert 0 < result.pose.covariance[14] < 0.02**2
    ros.wait(
        lambda: shapes and [m.type for m in shapes[-1].markers[1:]] == [Marker.SPHERE, Marker.ARROW]
    )

    form = DEPTH_FORMS[-1]
    for _ in range(2):
        assert not ask(wall.depth * np.nan, form)
    ros.wait(lambda: stamp_of(solid[-1]) == camera.stamp)
    assert (solid[-1].detections, launch.output.count("no valid depth")) == ([], 1)
    ros.wait(
        lambda: not ask(wall.depth, form, 3600 * 10**9) and "never pair" in status()["message"]
    )
    camera.stamp = 10**8  # time jumps back
    ros.wait(lambda: ask(wall.depth, form))
    assert launch.ends_cleanly()


def test_handles_keep_their_cars_ids_and_lie_on_their_sides(ros, street):
    camera, cars = Camera(ros, answers="landmarks"), ros.listen(Detection3DArray, "detections_3d")
    solid, launch = (
        ros.listen(Detection3DArray, "landmarks_3d"),
        ros.launch("door_handles.launch.py"),
    )
    camera.calibrate(street[0].camera, (1248, 384))
    ros.wait(lambda: camera.ask(raw(street[0].image())).centre_xyz.any())
    ids = []
    for sample in street[:3]:
        camera.ask(raw(sample.image()))
        ros.wait(
            lambda: solid and cars and stamp_of(solid[-1]) == stamp_of(cars[-1]) == camera.stamp
        )
        for handle in solid[-1].detections:
            [box] = (car.bbox for car in cars[-1].detections if car.id == handle.id)
            offset = np.subtract(*(numbers(b.center.position, "xyz") for b in (handle.bbox, box)))
            own = Rotation.from_quat(numbers(box.center.orientation, "xyzw")).inv().apply(offset)
            assert abs(own[1]) == pytest.approx(box.size.y / 2)
        ids.append({handle.id for handle in solid[-1].detections})
    assert set.intersection(*ids)
    assert launch.ends_cleanly()


def test_alone_it_finds_its_own_cars_until_another_detector_publishes(ros, street):
    camera, sample = Camera(ros, answers="landmarks"), street[0]
    ros.start(
        "run", "landprior_ros", "landmark_locator", "--ros-args", "-r", f"__ns:={ros.namespace}"
    )
    assert len(camera.ask(raw(sample.image()))) > 0
    assert "detector" in ros.set_parameter("model", "cars", "landmark_locator").reason

    theirs = ros.node.create_publisher(Detection2DArray, "detections", 10)

    def detect(stamp_ns):
        message = detections_2d(make, header(make, stamp_ns, "eye"), sample.labels)
        for index, entry in enumerate(message.detections):
            entry.id = f"their car {index}"
        theirs.publish(message)

    ros.wait(
        lambda: (
            camera.ask(raw(sample.image()), detect)
            and "their" in camera.answers[-1].detections[0].id
        )
    )
    for handle in camera.answers[-1].detections:
        point = np.array([numbers(handle.bbox.center.position, "xy")])
        assert boxes.contain(sample.labels.xyxy, point)[int(handle.id.split()[-1]), 0]


def test_the_demo_gives_what_the_command_gives(ros, landprior, kitti_drive, tmp_path):
    answers, video = ros.listen(Detection2DArray, "landmarks"), tmp_path / "demo.mp4"
    launch = ros.launch(
        "kitti_replay.launch.py", input=kitti_drive, landmarks="door_handles", video=video
    )
    ros.wait(lambda: launch.ended() and answers)
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == 6

    landprior(
        "run",
        kitti_drive,
        "--model",
        "cars",
        "--model",
        "door_handles",
        "--out",
        tmp_path / "a.jsonl",
    )
    offline = {
        r["stamp_ns"]: r["landmarks"]
        for r in map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    }
    for answer in answers:
        live, expected = as_arrays(answer), offline[stamp_of(answer)]
        assert (
            [int(d.id) for d in answer.detections] == [point["track"] for point in expected] != []
        )
        assert boxes.centres(live.xyxy) == pytest.approx(
            np.array([p["xy"] for p in expected]), abs=0.01
        )
        assert live.centre_xyz == pytest.approx(np.array([p["xyz"] for p in expected]), abs=0.01)

"""What both nodes share, shown on `car_detector`."""

import os
import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import onnxruntime
import pytest
from rclpy.qos import qos_profile_sensor_data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from landprior_ros.io.recordings.rendered import MOUNT
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header, numbers, stamp_of
from landprior_ros.messages.transforms import Transform, tf_message
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.perception import boxes
from tests.nodes.harness import Camera, as_arrays, raw
from tests.support import ROOT, degrees_apart, pair_with_easy

SIZE = (1248, 384)
HOG = ROOT / "tests/formats/model_1.onnx"  # slow, so that frames come faster than it works
UNRELIABLE_CAMERA = """
import array, itertools, sys, time, rclpy
from sensor_msgs.msg import Image
rclpy.init()
node = rclpy.create_node("camera")
publisher = node.create_publisher(Image, sys.argv[1], rclpy.qos.qos_profile_sensor_data)
for width in itertools.cycle([16, 4096]):
    size = {"width": width, "height": width, "step": width}
    publisher.publish(Image(encoding="mono8", data=array.array("B", bytes(width**2)), **size))
    time.sleep(0.3)
"""


def encodings(bgr):
    """Each as its pixels, and the picture that they hold."""
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    rgb = bgr[..., ::-1]
    plain = {
        "bgr": bgr,
        "rgb": rgb,
        "bgra": np.dstack([bgr, grey]),
        "rgba": np.dstack([rgb, grey]),
        "mono": grey,
    }
    for order in ("rggb", "bggr", "gbrg", "grbg"):
        channel = np.tile(
            np.reshape(["bgr".index(c) for c in order], (2, 2)), (SIZE[1] // 2, SIZE[0] // 2)
        )
        plain[f"bayer_{order}"] = np.take_along_axis(bgr, channel[..., None], 2)[..., 0]
    table = {f"{name}8": pixels for name, pixels in plain.items()}
    table |= {f"{name}16": pixels.astype(np.uint16) * 257 for name, pixels in plain.items()}
    planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    y = planes[: SIZE[1]]
    u, v = planes[SIZE[1] :].reshape(2, SIZE[1] // 2, -1)
    uv, vu = (np.dstack(pair).reshape(-1, SIZE[0]) for pair in ((u, v), (v, u)))
    table |= {"8UC3": bgr, "nv12": np.r_[y, uv], "nv21": np.r_[y, vu]}
    return table | {
        "yuv422": np.dstack([uv.repeat(2, 0), y]),
        "yuv422_yuy2": np.dstack([y, uv.repeat(2, 0)]),
    }


def test_every_encoding_gives_the_clean_images_cars(ros, street):
    camera = Camera(ros)
    ros.launch("cars.launch.py", params_file=ros.parameter_file(track=False))
    _, clean = pair_with_easy(street[0].labels, camera.ask(raw(street[0].image())))
    for index, (encoding, pixels) in enumerate(encodings(street[0].image()).items()):
        big = index % 2
        rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1)
        rows = np.pad((rows.byteswap() if big else rows).view(np.uint8), [(0, 0), (0, index % 3)])
        layout = {"width": SIZE[0], "height": SIZE[1], "step": rows.shape[1], "is_bigendian": big}
        found = camera.ask(
            make("sensor_msgs/Image", encoding=encoding, data=rows.ravel(), **layout)
        )
        exact = "bgr" in encoding.replace("rgb", "bgr") and "bayer" not in encoding
        assert boxes.iou(clean.xyxy, found.xyxy).max(axis=1).min() > (0.999 if exact else 0.8), (
            encoding
        )


def test_each_fault_gets_one_message_and_the_next_frame_an_answer(ros, street):
    camera = Camera(ros)
    launch = ros.launch("cars.launch.py")
    image = street[0].image()
    camera.ask(raw(image))
    faults = {
        "data has 12 bytes": {"height": 3},
        "step is 2": {"step": 2},
        "the image is empty": {"width": 0},
        "encoding 'rainbow'": {"encoding": "rainbow"},
        "the limit is 64,000,000 pixels": {"width": 9000, "height": 9000},
    }
    for cause, changes in faults.items():
        bad = raw(image[:2, :2])
        for name, value in changes.items():
            setattr(bad, name, value)
        ros.wait(lambda cause=cause: cause in launch.output, lambda bad=bad: camera.send(bad))
        camera.send(bad)
        camera.send(bad)
        assert len(camera.ask(raw(image))) > 0
        assert launch.output.count(cause) == 1
    for _ in range(2):
        assert len(camera.ask(raw(image[:300]))) > 0
    assert launch.output.count("the resolution of") == 1
    assert launch.ends_cleanly()


def test_a_restarted_camera_of_another_type_and_qos_is_followed(ros, street):
    first = Camera(ros)
    launch = ros.launch("cars.launch.py")
    first.ask(raw(street[0].image()))
    ros.node.destroy_publisher(first.publisher)
    camera = Camera(ros, kind=CompressedImage, qos=qos_profile_sensor_data)
    jpeg = cv2.imencode(".jpg", street[0].image())[1]
    good, corrupt = (
        make("sensor_msgs/CompressedImage", format="jpeg", data=d) for d in (jpeg, jpeg[:200])
    )
    ros.wait(lambda: "not a readable image" in launch.output, lambda: camera.send(corrupt))
    assert len(camera.ask(good)) > 0
    assert launch.output.count("not a readable image") == 1


def test_silence_is_explained(ros):
    status = ros.diagnostics()
    ros.launch("cars.launch.py", params_file=ros.parameter_file(reliability="reliable"))
    camera = Camera(ros, qos=qos_profile_sensor_data)
    ros.wait(lambda: "incompatible QoS" in status()["message"])
    ros.node.destroy_publisher(camera.publisher)
    Camera(ros)
    ros.wait(lambda: "stale input" in status()["message"])
    assert status()["provider"] == "CPUExecutionProvider"


def test_images_that_are_lost_in_transport_are_counted(ros, street, tmp_path):
    """The camera is a process of its own, whose shared memory is as small as Fast DDS's default."""
    status = ros.diagnostics()
    ros.launch("cars.launch.py")
    small = (ROOT / "config/fastdds_loopback.xml").read_text()
    for large in (
        "<maxMessageSize>8388608</maxMessageSize>",
        "<segment_size>67108864</segment_size>",
    ):
        assert large in small
        small = small.replace(large, "")
    (tmp_path / "small.xml").write_text(small)
    environment = os.environ | {"FASTRTPS_DEFAULT_PROFILES_FILE": str(tmp_path / "small.xml")}
    command = [sys.executable, "-c", UNRELIABLE_CAMERA, f"{ros.namespace}/image"]
    with subprocess.Popen(command, env=environment) as camera:
        try:
            ros.wait(lambda: "lost in transport" in status()["message"])
        finally:
            camera.kill()
    assert "fastdds_large_images.xml" in status()["message"]
    assert int(status()["lost"]) > 0


def test_the_calibration_in_use_is_named_and_so_is_a_wrong_one(ros, street):
    status = ros.diagnostics()
    camera = Camera(ros, "image_rect")
    infos = ros.node.create_publisher(CameraInfo, "camera_info", LATCHED)
    launch = ros.launch("cars.launch.py", image="image_rect")
    image = raw(street[0].image())
    infos.publish(camera_info(make, header(make, 0, "eye"), street[0].camera, SIZE))
    ros.wait(lambda: len(camera.ask(image)) and status()["calibration"].startswith("P"))
    assert "calibration: P, for rectified images" in launch.output
    infos.publish(camera_info(make, header(make, 0, "rear"), street[0].camera, SIZE))
    ros.wait(lambda: not camera.ask(image).centre_xyz.any() and status()["calibration"] == "none")
    assert "another camera's" in status()["message"]
    assert not status()["ok"]


@pytest.mark.parametrize("queue", [1, 100])
def test_the_newest_frame_wins_unless_there_is_a_queue(ros, street, queue):
    status = ros.diagnostics()
    camera = Camera(ros, qos=100)
    message = raw(street[0].image()[:, :400])
    ros.launch("cars.launch.py", model=HOG, params_file=ros.parameter_file(queue=queue))
    camera.ask(message)
    first = camera.stamp
    for _ in range(4):
        camera.stamp += 10**8
        camera.send(message)
    ros.wait(lambda: stamp_of(camera.results[-1]) == camera.stamp)
    answered = len({stamp_of(answer) for answer in camera.results} - {first})
    assert answered == 4 if queue > 1 else answered < 4
    ros.wait(lambda: int(status()["answered"] or 0) >= len(camera.results))
    assert int(status()["dropped"]) >= 4 - answered
    assert float(status()["latency_ms_p99"]) >= float(status()["processing_ms_p50"]) > 0
    in_2d = f"detecting in 2D: no CameraInfo on {ros.namespace}/camera_info"
    ros.wait(lambda: camera.ask(message) is not None and status()["message"] == in_2d)
    assert status()["ok"]


def test_two_cameras_share_one_process_and_keep_their_own_tracks(ros, street, streets):
    front, rear = (
        Camera(ros, f"{side}/image_raw", results=f"{side}/detections") for side in ("front", "rear")
    )
    front.calibrate(street[0].camera, SIZE, "front/camera_info")
    launch = ros.launch("cars.launch.py", image="front/image_raw,rear/image_raw")
    ros.wait(lambda: front.ask(raw(street[0].image())).centre_xyz.any())
    ids = {d.id for d in front.results[-1].detections}
    pair_with_easy(streets[0].labels, found := rear.ask(raw(streets[0].image())))
    assert not found.centre_xyz.any()
    front.stamp -= 10**8  # as if both had fired together
    front.results.clear()
    front.ask(raw(street[1].image()))
    assert len(ids & {d.id for d in front.results[-1].detections}) >= len(ids) - 1
    assert launch.output.count("process started") == 1


def test_the_target_frame_uses_tf_at_the_stamp_also_after_time_jumps_back(ros, street):
    msgs_3d = ros.listen(Detection3DArray, "detections_3d")
    status = ros.diagnostics()
    camera = Camera(ros)
    camera.calibrate(street[0].camera, SIZE)
    tf = ros.node.create_publisher(TFMessage, "/tf", 100)
    message = raw(street[0].image())
    ros.launch("cars.launch.py", target_frame="map")
    ros.wait(
        lambda: len(camera.ask(message)) and "no TF from 'eye' to 'map'" in status()["message"]
    )
    assert not msgs_3d

    def drive(stamp_ns):  # 10 m/s along x, known only before and after the stamp
        for at in (stamp_ns - 4 * 10**7, stamp_ns + 4 * 10**7):
            tf.publish(
                tf_message(make, at, [Transform("map", "eye", (at / 1e8, 0, 1.65), MOUNT.xyzw)])
            )

    seen = set()
    for camera.stamp in (500 * 10**9, 20 * 10**9):
        now = range(camera.stamp, camera.stamp + 100 * 10**9)
        ros.wait(
            lambda now=now: camera.ask(message, drive) and msgs_3d and stamp_of(msgs_3d[-1]) in now
        )
        msg_2d = next(a for a in camera.results if stamp_of(a) == stamp_of(msgs_3d[-1]))
        own = msg_2d.detections[0].results[0].pose.pose
        moved = msgs_3d[-1].detections[0].bbox.center
        x, y, z = numbers(own.position, "xyz")
        assert (msg_2d.header.frame_id, msgs_3d[-1].header.frame_id) == ("eye", "map")
        assert numbers(moved.position, "xyz") == pytest.approx(
            (z + stamp_of(msg_2d) / 1e8, -x, 1.65 - y)
        )
        yaw, *tilt = Rotation.from_quat(numbers(moved.orientation, "xyzw")).as_euler("ZYX")
        assert degrees_apart(
            yaw, -as_arrays(msg_2d).rotation_y[0] - np.pi / 2
        ) < 0.01 and np.allclose(tilt, 0)
        assert msg_2d.detections[0].id not in seen
        seen |= {d.id for d in msg_2d.detections}


def test_a_gpu_that_cannot_load_is_an_error(ros):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    launch = ros.launch("cars.launch.py", params_file=ros.parameter_file(device="cuda"))
    ros.wait(launch.ended)
    assert "device cuda did not start" in launch.output


@pytest.mark.skipif(not find_spec("ros2bag"), reason="ros2 bag is not installed")
def test_ros2_bag_plays_our_bag_into_the_node(ros, landprior, kitti_drive, tmp_path):
    landprior("kitti-to-bag", kitti_drive, tmp_path / "bag")
    results = ros.listen(Detection2DArray, "detections")
    ros.launch("cars.launch.py", image="/camera/image_rect_color")
    ros.start("bag", "play", "--loop", str(tmp_path / "bag"))
    ros.wait(lambda: results and as_arrays(results[-1]).centre_xyz.any())

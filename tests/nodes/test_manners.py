"""What both nodes share, shown on `car_detector`."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import onnxruntime
import pytest
from rclpy.qos import qos_profile_sensor_data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CompressedImage
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from landprior_ros.io.recordings.rendered import MOUNT
from landprior_ros.messages.common import numbers, stamp_of
from landprior_ros.messages.images import converter
from landprior_ros.messages.transforms import Transform, tf_message
from landprior_ros.nodes.messages import make
from landprior_ros.perception import boxes
from tests.nodes.harness import Camera, as_arrays, raw
from tests.support import ROOT, degrees_apart, pair_with_easy

SIZE = (1248, 384)
HOG = ROOT / "tests/formats/model_1.onnx"  # slow, so that frames come faster than it works


def encodings(bgr):
    """Each as its pixels, and the picture that they hold."""
    grey, rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), bgr[..., ::-1]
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
    y, (u, v) = planes[: SIZE[1]], planes[SIZE[1] :].reshape(2, SIZE[1] // 2, -1)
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
        big, rows = index % 2, np.ascontiguousarray(pixels).reshape(len(pixels), -1)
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
    camera, launch, image = Camera(ros), ros.launch("cars.launch.py"), street[0].image()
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
        camera.send(bad), camera.send(bad)
        assert len(camera.ask(raw(image))) > 0
        assert launch.output.count(cause) == 1
    for _ in range(2):
        assert len(camera.ask(raw(image[:300]))) > 0
    assert launch.output.count("the resolution of") == 1
    assert launch.ends_cleanly()


def test_a_restarted_camera_of_another_type_and_qos_is_followed(ros, street):
    first, launch = Camera(ros), ros.launch("cars.launch.py")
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


@pytest.mark.parametrize("queue", [1, 100])
def test_the_newest_frame_wins_unless_there_is_a_queue(ros, street, queue):
    camera, status, message = (
        Camera(ros, qos=100),
        ros.diagnostics(),
        raw(street[0].image()[:, :400]),
    )
    ros.launch("cars.launch.py", model=HOG, params_file=ros.parameter_file(queue=queue))
    camera.ask(message)
    first = camera.stamp
    for _ in range(4):
        camera.stamp += 10**8
        camera.send(message)
    ros.wait(lambda: stamp_of(camera.answers[-1]) == camera.stamp)
    answered = len({stamp_of(answer) for answer in camera.answers} - {first})
    assert answered == 4 if queue > 1 else answered < 4
    ros.wait(lambda: int(status().get("answered", 0)) >= len(camera.answers))
    assert int(status()["dropped"]) >= 4 - answered
    assert float(status()["latency_ms_p99"]) >= float(status()["processing_ms_p50"]) > 0
    assert "no CameraInfo" in status()["message"]


def test_two_cameras_share_one_process_and_keep_their_own_tracks(ros, street, streets):
    front, rear = (
        Camera(ros, f"{side}/image_raw", answers=f"{side}/detections") for side in ("front", "rear")
    )
    front.calibrate(street[0].camera, SIZE, "front/camera_info")
    launch = ros.launch("cars.launch.py", image="front/image_raw,rear/image_raw")
    ros.wait(lambda: front.ask(raw(street[0].image())).centre_xyz.any())
    ids = {d.id for d in front.answers[-1].detections}
    pair_with_easy(streets[0].labels, found := rear.ask(raw(streets[0].image())))
    assert not found.centre_xyz.any()
    front.stamp -= 10**8  # as if both had fired together
    front.answers.clear()
    front.ask(raw(street[1].image()))
    assert len(ids & {d.id for d in front.answers[-1].detections}) >= len(ids) - 1
    assert launch.output.count("process started") == 1


def test_the_target_frame_uses_tf_at_the_stamp_also_after_time_jumps_back(ros, street):
    camera, solid, status = (
        Camera(ros),
        ros.listen(Detection3DArray, "detections_3d"),
        ros.diagnostics(),
    )
    camera.calibrate(street[0].camera, SIZE)
    tf, message = ros.node.create_publisher(TFMessage, "/tf", 100), raw(street[0].image())
    ros.launch("cars.launch.py", target_frame="map")
    ros.wait(
        lambda: len(camera.ask(message)) and "no TF from 'eye' to 'map'" in status()["message"]
    )
    assert not solid

    def drive(stamp_ns):  # 10 m/s along x, known only before and after the stamp
        for at in (stamp_ns - 4 * 10**7, stamp_ns + 4 * 10**7):
            tf.publish(
                tf_message(make, at, [Transform("map", "eye", (at / 1e8, 0, 1.65), MOUNT.xyzw)])
            )

    seen = set()
    for camera.stamp in (500 * 10**9, 20 * 10**9):
        now = range(camera.stamp, camera.stamp + 100 * 10**9)
        ros.wait(
            lambda now=now: camera.ask(message, drive) and solid and stamp_of(solid[-1]) in now
        )
        flat = next(a for a in camera.answers if stamp_of(a) == stamp_of(solid[-1]))
        own, moved = flat.detections[0].results[0].pose.pose, solid[-1].detections[0].bbox.center
        x, y, z = numbers(own.position, "xyz")
        assert (flat.header.frame_id, solid[-1].header.frame_id) == ("eye", "map")
        assert numbers(moved.position, "xyz") == pytest.approx(
            (z + stamp_of(flat) / 1e8, -x, 1.65 - y)
        )
        yaw, *tilt = Rotation.from_quat(numbers(moved.orientation, "xyzw")).as_euler("ZYX")
        assert degrees_apart(
            yaw, -as_arrays(flat).rotation_y[0] - np.pi / 2
        ) < 0.01 and np.allclose(tilt, 0)
        assert flat.detections[0].id not in seen
        seen |= {d.id for d in flat.detections}


def test_a_gpu_that_cannot_load_is_an_error(ros):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    launch = ros.launch("cars.launch.py", params_file=ros.parameter_file(device="cuda"))
    ros.wait(launch.ended)
    assert "device cuda needs onnxruntime-gpu" in launch.output


def test_cv_bridge_is_used_where_it_works():
    if subprocess.run(
        [sys.executable, "-c", "import cv_bridge.boost.cv_bridge_boost"],
        capture_output=True,
        check=False,
    ).returncode:
        pytest.skip("no working cv_bridge is installed")
    assert "CvBridge" in {type(cell.cell_contents).__name__ for cell in converter().__closure__}


@pytest.mark.skipif(not find_spec("ros2launch"), reason="ros2 launch is not installed")
def test_ros2_launch_lists_the_arguments():
    command = [
        shutil.which("ros2"),
        "launch",
        "landprior_ros",
        "door_handles.launch.py",
        "--show-args",
    ]
    assert "'params_file'" in subprocess.check_output(command, text=True)


@pytest.mark.skipif(not find_spec("ros2bag"), reason="ros2 bag is not installed")
def test_ros2_bag_plays_our_bag_into_the_node(ros, landprior, kitti_drive, tmp_path):
    landprior("kitti-to-bag", kitti_drive, tmp_path / "bag")
    answers = ros.listen(Detection2DArray, "detections")
    ros.launch("cars.launch.py", image="/camera/image_rect_color")
    ros.start("bag", "play", "--loop", str(tmp_path / "bag"))
    ros.wait(lambda: answers and as_arrays(answers[-1]).centre_xyz.any())

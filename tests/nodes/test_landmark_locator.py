import numpy as np
import pytest
from rclpy.duration import Duration
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from landprior_ros.messages.common import header, numbers, stamp_of
from landprior_ros.messages.detections import detections_2d
from landprior_ros.nodes.messages import make
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from tests import rooms
from tests.nodes.harness import Camera, every, raw
from tests.support import DEPTH_FORMS, depth_message


def test_switches_are_placed_by_every_form_of_depth_and_never_without(ros):
    wall = rooms.wall()
    msgs_3d = ros.listen(Detection3DArray, "landmarks_3d")
    shapes = ros.listen(MarkerArray, "markers")
    status = ros.diagnostics("landmark_locator")
    camera = Camera(ros, results="landmarks")
    launch = ros.launch("light_switches.launch.py", depth="aligned")
    camera.calibrate(rooms.CAMERA, rooms.SIZE)
    picture = raw(wall.image)
    depth = None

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
        ros.wait(lambda: msgs_3d and stamp_of(msgs_3d[-1]) == camera.stamp)
        [result] = msgs_3d[-1].detections[0].results
        assert np.linalg.norm(numbers(result.pose.pose.position, "xyz") - wall.xyz) < 0.01
        facing = Rotation.from_quat(numbers(result.pose.pose.orientation, "xyzw")).apply([1, 0, 0])
        assert facing @ wall.normal > 0.99
        assert 0 < result.pose.covariance[14] < 0.02**2
    ros.wait(
        lambda: (
            shapes
            and [m.type for m in shapes[-1].markers[1:]]
            == [Marker.SPHERE, Marker.ARROW, Marker.CUBE]
        )
    )

    form = DEPTH_FORMS[-1]
    ros.wait(lambda: not ask(wall.depth * np.nan, form) and "no valid depth" in launch.output)
    assert not ask(wall.depth * np.nan, form)
    ros.wait(lambda: stamp_of(msgs_3d[-1]) == camera.stamp)
    assert (msgs_3d[-1].detections, launch.output.count("no valid depth")) == ([], 1)
    ros.wait(
        lambda: not ask(wall.depth, form, 3600 * 10**9) and "never pair" in status()["message"]
    )
    camera.stamp = 10**8  # time jumps back
    ros.wait(lambda: ask(wall.depth, form))
    assert launch.ends_cleanly()


def test_handles_keep_their_cars_ids_and_lie_on_their_sides(ros, street):
    cars = ros.listen(Detection3DArray, "detections_3d")
    msgs_3d = ros.listen(Detection3DArray, "landmarks_3d")
    camera = Camera(ros, results="landmarks")
    launch = ros.launch("door_handles.launch.py", params_file=ros.parameter_file(sync_timeout=5))
    camera.calibrate(street[0].camera, (1248, 384))
    ros.wait(lambda: camera.ask(raw(street[0].image())).centre_xyz.any())
    ids = []
    for sample in street[:3]:
        camera.ask(raw(sample.image()))
        ros.wait(
            lambda: msgs_3d and cars and stamp_of(msgs_3d[-1]) == stamp_of(cars[-1]) == camera.stamp
        )
        for handle in msgs_3d[-1].detections:
            [box] = (car.bbox for car in cars[-1].detections if car.id == handle.id)
            offset = np.subtract(*(numbers(b.center.position, "xyz") for b in (handle.bbox, box)))
            own = Rotation.from_quat(numbers(box.center.orientation, "xyzw")).inv().apply(offset)
            assert abs(own[1]) == pytest.approx(box.size.y / 2)
        ids.append({handle.id for handle in msgs_3d[-1].detections})
    assert set.intersection(*ids)
    assert launch.ends_cleanly()


def test_alone_it_finds_its_own_cars_whoever_else_publishes_boxes(ros, street):
    status = ros.diagnostics("landmark_locator")
    camera = Camera(ros, results="landmarks")
    ros.node.create_publisher(Detection2DArray, "detections", 10)  # as an inactive detector has
    ros.run("landmark_locator")
    assert len(camera.ask(raw(street[0].image()))) > 0
    ros.wait(lambda: status()["boxes"] == "those of cars")
    assert "detector" in ros.set_parameter("model", "cars", "landmark_locator").reason


def their_boxes(labels, stamp_ns, frame_id="eye"):
    message = detections_2d(
        make, header(make, stamp_ns, frame_id), Detections(labels.category, labels.xyxy)
    )
    for index, entry in enumerate(message.detections):
        entry.id = f"their car {index}"
    return message


def test_without_a_detector_it_takes_the_topics_boxes_and_never_another_frames(ros, street):
    status = ros.diagnostics("landmark_locator")
    camera = Camera(ros, results="landmarks")
    theirs = ros.node.create_publisher(Detection2DArray, "detections", 10)
    ros.run("landmark_locator", detector="")
    labels = street[0].labels
    image = raw(street[0].image())

    assert len(camera.ask(image, lambda stamp: theirs.publish(their_boxes(labels, stamp)))) > 0
    for handle in camera.results[-1].detections:
        point = np.array([numbers(handle.bbox.center.position, "xy")])
        assert boxes.contain(labels.xyxy, point)[int(handle.id.split()[-1]), 0]

    def refused(cause, stamp_ns, images, frame_id="eye"):
        def send():
            camera.stamp = stamp_ns
            for message in images:
                camera.send(message)
            theirs.publish(their_boxes(labels, stamp_ns, frame_id))

        ros.wait(lambda: cause in status()["message"], every(1, send))
        return stamp_ns not in map(stamp_of, camera.results)

    assert refused("is of another camera", 5 * 10**9, [image], "rear")
    assert refused("detections are zero", 0, [image])
    # The second image is there, and has been seen to repeat a stamp, before the boxes come.
    camera.stamp = 7 * 10**9
    for message in (image, raw(street[3].image())):
        camera.send(message)
    assert camera.publisher.wait_for_all_acked(Duration(seconds=10))
    assert not ros.set_parameter("threads", -1, "landmark_locator").successful
    assert refused("image repeats its stamps", camera.stamp, [])


@pytest.mark.parametrize(
    ("model", "detector", "cause"),
    [
        ("door_handles", "nowhere.onnx", "nowhere.onnx: no such"),
        ("door_handles", "light_switches", "needs a detector"),
        ("light_switches", "nowhere.onnx", "nowhere.onnx: no such"),
    ],
)
def test_a_bad_detector_fails_at_configure(ros, model, detector, cause):
    node = ros.run("landmark_locator", model=model, detector=detector, autostart=False)
    assert not ros.change_state("configure", "landmark_locator")
    assert cause in node.output

import cv2
import pytest
from lifecycle_msgs.srv import GetState
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from vision_msgs.msg import Detection2DArray, LabelInfo

import landprior_ros
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header
from landprior_ros.messages.detections import detections_2d
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.perception.detections import Detections
from tests.nodes.harness import Camera, raw
from tests.support import ROOT, degrees_apart, pair_with_easy


def test_the_node_gives_what_python_gives_and_stays_small(ros, street, cars):
    camera = Camera(ros)
    launch = ros.launch("cars.launch.py")
    image = street[0].image()
    found = camera.ask(raw(image))
    expected = cars(image)
    assert found.xyxy == pytest.approx(expected.xyxy, abs=0.01)
    assert found.alpha == pytest.approx(expected.alpha, abs=0.001)
    assert not found.centre_xyz.any()
    assert len(camera.ask(raw(image * 0))) == 0

    drawn = ros.listen(Image, "debug_image", 1)
    large = raw(cv2.resize(image, (1920, 1080)))
    ros.wait(lambda: drawn and drawn[-1].width == 1920, meanwhile=lambda: camera.ask(large))
    assert launch.node_process().memory_info().rss < 400e6
    assert not any("torch" in region.path for region in launch.node_process().memory_maps())

    launch.press_ctrl_c()
    ros.wait(launch.ended)
    assert "finished cleanly" in launch.output
    assert "Traceback" not in launch.output


def test_it_matches_a_best_effort_compressed_camera_with_latched_info(ros, street):
    sample = street[0]
    info = camera_info(make, header(make, 0, "eye"), sample.camera, (1248, 384))
    ros.node.create_publisher(CameraInfo, "front/camera_info", LATCHED).publish(info)
    camera = Camera(ros, "front/jpeg", CompressedImage, qos_profile_sensor_data)
    ros.launch("cars.launch.py", image="front/jpeg")
    jpeg = make(
        "sensor_msgs/CompressedImage", format="jpeg", data=cv2.imencode(".jpg", sample.image())[1]
    )
    ros.wait(lambda: camera.ask(jpeg).centre_xyz[:, 2].min() > 0)


def test_bad_input_is_named_and_the_node_goes_on(ros, street):
    status = ros.diagnostics()
    launch = ros.launch("cars.launch.py")
    ros.node.create_publisher(Image, "elsewhere", 1)
    silence = f"nobody publishes {ros.namespace}/image; there is {ros.namespace}/elsewhere"
    ros.wait(lambda: status()["message"] == silence)

    camera = Camera(ros)
    good, cut = (raw(street[0].image()) for _ in range(2))
    cut.data = cut.data[:1000]
    ros.wait(lambda: "data has 1000 bytes" in launch.output, lambda: camera.publisher.publish(cut))
    assert "no such model" in ros.set_parameter("model", "nowhere.onnx").reason
    assert "threshold" in ros.set_parameter("threshold", 7.0).reason
    assert len(camera.ask(good)) > 0
    assert launch.output.count("data has 1000 bytes") == 1
    assert ros.set_parameter("threshold", 1).successful
    assert len(camera.ask(good)) == 0


def test_a_hog_model_takes_over_in_the_running_node(ros, street):
    camera = Camera(ros)
    path = ROOT / "tests/formats/model_1.onnx"
    ros.launch("cars.launch.py")
    assert ros.set_parameter("model", str(path)).successful
    expected = landprior_ros.load(path)(street[0].image())
    assert len(expected) > 0
    assert camera.ask(raw(street[0].image())).xyxy == pytest.approx(expected.xyxy, abs=0.01)


def test_a_manager_can_run_the_lifecycle_and_arguments_override_the_file(ros, street, tmp_path):
    text = (ROOT / "config/cars.yaml").read_text()
    (tmp_path / "p.yaml").write_text(
        text.replace("-1.0", "0.25").replace("model: cars", "model: x")
    )
    ros.launch("cars.launch.py", params_file=tmp_path / "p.yaml", model="cars", autostart=False)
    labels = ros.listen(LabelInfo, "label_info", LATCHED)
    camera = Camera(ros)

    assert ros.call(GetState, "car_detector/get_state").current_state.label == "unconfigured"
    assert ros.change_state("configure")
    assert ros.change_state("activate")
    assert len(camera.ask(raw(street[0].image()))) > 0
    ros.wait(lambda: labels)
    assert (labels[0].threshold, labels[0].class_map[0].class_name) == (0.25, "car")
    assert ros.change_state("deactivate")
    ros.wait(lambda: camera.publisher.get_subscription_count() == 0)
    ids = {d.id for d in camera.results[-1].detections}
    for transition in ("cleanup", "configure", "activate"):
        assert ros.change_state(transition)
    camera.stamp += 5 * 10**9
    assert len(camera.ask(raw(street[0].image()))) > 0
    assert ids.isdisjoint(d.id for d in camera.results[-1].detections)


def test_categories_thresholds_and_max_pixels_are_pythons(ros, street):
    image = street[0].image()
    labels = ros.listen(LabelInfo, "label_info", LATCHED)
    camera = Camera(ros)
    file = ros.parameter_file(threshold={"car": 0.1}, max_pixels=200_000, track=False)
    ros.launch("cars.launch.py", params_file=file, categories="[car, truck]", threshold=1)

    def gives(**options):
        expected = landprior_ros.load("cars", **options)(image)
        found = camera.ask(raw(image))
        assert list(found.category) == list(expected.category)
        assert found.xyxy == pytest.approx(expected.xyxy, abs=0.01)
        return len(found)

    assert gives(categories=["car"], threshold=0.1, max_pixels=200_000) > 0
    ros.wait(lambda: labels)
    assert [entry.class_name for entry in labels[0].class_map] == ["car", "truck"]
    assert ros.set_parameter("threshold.car", -1).successful
    assert len(camera.ask(raw(image))) == 0
    for name, value in (("threshold.dog", 0.5), ("categories", ["dog"])):
        assert "no 'dog'" in ros.set_parameter(name, value).reason
    for name, value in (("threshold", 0.2), ("categories", "all"), ("max_pixels", 0)):
        assert ros.set_parameter(name, value).successful
    assert gives(categories="all", threshold=0.2) > 0


@pytest.mark.parametrize("topic", ["boxes", "yolo/detections"])
def test_another_detectors_boxes_get_a_heading_and_a_place(ros, street, cars, topic):
    sample = street[0]
    xyxy = pair_with_easy(sample.labels, sample.labels)[0].xyxy[::-1]
    status = ros.diagnostics()
    camera = Camera(ros)
    camera.calibrate(sample.camera, (1248, 384))
    theirs = ros.node.create_publisher(Detection2DArray, topic, 10)
    ros.launch("cars.launch.py", **({} if topic == "boxes" else {"boxes": topic}))
    image = raw(sample.image())

    def ask(boxes):
        given = Detections(["2"] * len(boxes), boxes)
        return camera.ask(
            image,
            lambda stamp: theirs.publish(detections_2d(make, header(make, stamp, "eye"), given)),
        )

    if topic == "boxes":  # a publisher that sends nothing changes nothing
        assert len(camera.ask(image)) == len(cars(sample.image()))
    ros.wait(lambda: ask(xyxy).centre_xyz.any() and status()["boxes"] == f"{ros.namespace}/{topic}")
    camera.stamp += 5 * 10**9  # the tracks end
    found = ask(xyxy)
    expected = cars(sample.image(), sample.camera, boxes=xyxy)
    assert list(found.category) == list(expected.category)
    assert found.xyxy == pytest.approx(xyxy)
    assert found.centre_xyz == pytest.approx(expected.centre_xyz, abs=0.01)
    assert degrees_apart(found.rotation_y, expected.rotation_y).max() < 0.1
    assert len(ask(xyxy[:0])) == 0

    if topic == "boxes":
        assert len(camera.ask(image)) == len(cars(sample.image()))
        ros.wait(lambda: len(camera.ask(image)) and "boxes has stopped" in status()["message"])
    else:
        ros.wait(lambda: f"{topic} has a publisher, but nothing arrives" in status()["message"])


def test_a_model_that_takes_no_boxes_fails_at_configure(ros):
    model = ROOT / "tests/formats/model_1.onnx"
    launch = ros.launch("cars.launch.py", model=model, boxes="yolo", autostart=False)
    assert not ros.change_state("configure")
    ros.wait(lambda: "takes no boxes" in launch.output)

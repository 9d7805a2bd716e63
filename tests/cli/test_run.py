import json
import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

import landprior_ros
from landprior_ros.io.recordings.bag_writer import new_bag
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.io.recordings.outputs import open_output
from landprior_ros.io.recordings.run import Run
from landprior_ros.io.recordings.stream import RecordedFrame, Stream
from landprior_ros.messages.common import header
from landprior_ros.messages.images import image_message
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.frame import Frame
from tests.support import FIRST_STAMP, PROJECTION


@pytest.fixture
def run(landprior, tmp_path):
    def records(source, *options):
        landprior("run", source, "--model", "cars", "--out", tmp_path / "out.jsonl", *options)
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]

    return records


def column(record, name):
    return np.array([detection[name] for detection in record["detections"]])


def test_the_command_gives_what_python_gives(run, kitti_drive, street, cars):
    records = run(kitti_drive, "--no-track")
    assert [r["stamp_ns"] for r in records] == [FIRST_STAMP + i * 100_000_000 for i in range(6)]
    expected = cars(street[3].image(), street[3].camera)
    for name in ("xyxy", "score", "alpha", "centre_xyz", "rotation_y"):
        assert column(records[3], name) == pytest.approx(getattr(expected, name), abs=1e-3)


def test_tracked_objects_have_a_velocity_and_a_covariance(run, kitti_drive):
    """The drive has no poses, and moves 1 m a frame past parked cars."""
    last = run(kitti_drive)[-1]
    velocities = [own["velocity_xyz"] for own in last["detections"] if "velocity_xyz" in own]
    assert np.median(velocities, axis=0) == pytest.approx([0, 0, -10], abs=2.5)
    assert not last["over_ground"]
    assert (np.linalg.eigvalsh(column(last, "covariance_xyz")) > 0).all()


@pytest.mark.parametrize("name", ["bag", "bag.mcap", "a bag.v2.mcap"])
def test_a_drives_bag_gives_the_drives_results(landprior, run, kitti_drive, tmp_path, name):
    landprior("kitti-to-bag", kitti_drive, tmp_path / name)
    for from_bag, from_drive in zip(run(tmp_path / name), run(kitti_drive), strict=True):
        assert from_bag | {"frame": ""} == from_drive | {"frame": ""}


def test_a_bags_tf_puts_the_camera_above_the_ground_looking_ahead(landprior, kitti_drive, tmp_path):
    landprior("kitti-to-bag", kitti_drive, tmp_path / "bag")
    stream = open_input(tmp_path / "bag")
    frame = next(iter(stream.frames)).frame_id
    points = np.array([[0, 0, 0], [1, 0, 10.0]])
    for mount in reversed(stream.static_transforms):
        assert mount.child == frame
        frame = mount.parent
        points = Rotation.from_quat(mount.xyzw).apply(points) + mount.xyz
    assert frame == "base_link"
    assert points == pytest.approx(np.array([[-0.325, 0.06, 1.65], [9.675, -0.94, 1.65]]))
    assert "durability: 1" in (tmp_path / "bag/metadata.yaml").read_text()


def test_an_output_bag_needs_no_definitions_from_outside(landprior, kitti_drive, tmp_path):
    for _ in range(2):  # the second replaces the first, and neither leaves anything else
        landprior("run", kitti_drive, "--out", tmp_path / "out.mcap")
    assert [path.name for path in tmp_path.iterdir()] == ["out.mcap"]
    with AnyReader([tmp_path / "out.mcap"]) as bag:
        counts = {name: topic.msgcount for name, topic in bag.topics.items()}
        _, stamp, data = next(bag.messages(bag.topics["/detections"].connections))
        first = bag.deserialize(data, "vision_msgs/msg/Detection2DArray")
    assert counts == {"/tf_static": 1, "/detections": 6, "/detections_3d": 6, "/markers": 6}
    assert (stamp, first.detections[0].results[0].hypothesis.class_id) == (FIRST_STAMP, "car")


def test_result_files_score_as_the_model_does(landprior, kitti_object, tmp_path):
    landprior("run", kitti_object, "--out", tmp_path / "results", "--threshold", 0)
    from_files = landprior(
        "eval", "--results", tmp_path / "results", "--data", kitti_object, "--iou", 0.5
    )
    from_model = landprior("eval", "cars", "--data", kitti_object, "--iou", 0.5)
    # Result files carry no threshold, so what comes before KITTI's table is at another.
    tables = (text.partition("KITTI")[2] for text in (from_files, from_model))
    files, model = (np.float64(re.findall(r" (\d+\.\d+)", text)) for text in tables)
    assert len(files) > 40
    assert files == pytest.approx(model, abs=0.11)  # the files round their numbers
    assert "3D AP, 40 points" in from_files


def test_a_video_takes_frames_of_any_size_and_can_be_read_back(landprior, run, street, tmp_path):
    cv2.imwrite(str(tmp_path / "2.PNG"), street[0].image()[:375, :1241])
    cv2.imwrite(str(tmp_path / "10.jpg"), cv2.resize(street[0].image(), None, fx=2, fy=2))
    landprior("run", tmp_path, "--out", tmp_path / "out.mp4")
    assert [record["frame"] for record in run(tmp_path)] == ["2", "10"]
    assert [(r["width"], r["height"]) for r in run(tmp_path / "out.mp4")] == [(1242, 376)] * 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("calib.txt", f"P2: {PROJECTION}"),
        (
            "ost.yaml",
            "image_width: 1248\nimage_height: 384\n"
            "camera_matrix: {data: [720, 0, 623.5, 0, 720, 175.5, 0, 0, 1]}",
        ),
    ],
)
def test_a_calibration_adds_3d(run, street, cars, tmp_path, name, text):
    cv2.imwrite(str(tmp_path / "a.png"), street[0].image())
    (tmp_path / name).write_text(text)
    assert "centre_xyz" not in run(tmp_path / "a.png")[0]["detections"][0]
    [record] = run(tmp_path / "a.png", "--calib", tmp_path / name)
    expected = cars(street[0].image(), street[0].camera).centre_xyz
    assert column(record, "centre_xyz") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--threshold 0.05 --threshold Car=0.86", {"threshold": {"car": 0.86, "van": 0.05}}),
        ("--threshold 0.05 --max-pixels 100000", {"threshold": 0.05, "max_pixels": 100_000}),
    ],
)
def test_options_give_what_they_give_in_python(run, street, cars, tmp_path, words, options):
    cv2.imwrite(str(tmp_path / "a.png"), image := street[0].image())
    [record] = run(tmp_path / "a.png", "--categories", "car, van", *words.split())
    expected = landprior_ros.load("cars", categories=["car", "van"], **options)(image)
    assert column(record, "score") == pytest.approx(expected.score, abs=1e-4)
    assert expected.score.tolist() != cars(image).score.tolist()


def test_a_threshold_reaches_the_detector_that_a_landmark_model_brings():
    pipeline = Run(["door_handles"], threshold=0.01, thresholds={"van": 0.99}).pipeline()
    usual = Run().pipeline().detectors[0].thresholds
    assert pipeline.detectors[0].thresholds == usual | {"van": 0.99}
    assert pipeline.locators[0].thresholds == {"door_handle": 0.01}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--threshold cra=0.3", "no model has a category 'cra'"),
        ("--categories car,cra", "no model has a category 'cra'"),
        ("--threshold 0,3", "give 0.3"),
        ("--threshold car=30", "from 0 to 1"),
        ("--max-pixels 640", "width × height"),
    ],
)
def test_a_wrong_option_is_named(landprior, kitti_drive, tmp_path, words, cause):
    out = tmp_path / "o.jsonl"
    assert cause in landprior("run", kitti_drive, "--out", out, *words.split(), fails=True)


def test_kitti_result_files_call_a_person_pedestrian(street, tmp_path):
    frame = Frame(street[0].image(), detections=Detections(["person"], [1, 2, 30, 40]))
    stream = Stream([RecordedFrame("0", 1, None)], 1)
    pipeline = Run().pipeline()
    with open_output(tmp_path, ".txt", stream, pipeline) as write:
        write(stream.frames[0], pipeline.process(frame))
    assert (tmp_path / "0.txt").read_text().startswith("Pedestrian -1 -1 ")


def test_pictures_are_drawn_one_for_each_frame(landprior, kitti_drive, tmp_path):
    photo = kitti_drive / "image_02/data/0000000000.png"
    for _ in range(2):
        landprior("run", photo, "--out", tmp_path / "a.png")
    changed = (cv2.imread(str(tmp_path / "a.png")) != cv2.imread(str(photo))).any(axis=2)
    assert 0.001 < changed.mean() < 0.5
    assert "--format png" in landprior("run", kitti_drive, "--out", tmp_path / "a.png", fails=True)
    landprior("run", kitti_drive, "--out", tmp_path / "all", "--format", "jpg")
    assert len(list((tmp_path / "all").iterdir())) == 6
    assert "is an input" in landprior(
        "run", photo, "--out", photo.parent, "--format", "png", fails=True
    )


def test_a_camera_on_its_side_is_told_by_its_attitude(run, street, tmp_path):
    cv2.imwrite(str(tmp_path / "level.png"), street[0].image())
    cv2.imwrite(str(tmp_path / "rolled.png"), np.rot90(street[0].image()))
    [level] = run(tmp_path / "level.png")
    [rolled] = run(tmp_path / "rolled.png", "--attitude", 0, 90)
    assert column(rolled, "score") == pytest.approx(column(level, "score"))
    assert column(rolled, "xyxy")[:, 0] == pytest.approx(column(level, "xyxy")[:, 1], abs=0.01)


def test_12_bits_in_a_16_bit_file_give_the_8_bit_result(run, street, tmp_path):
    cv2.imwrite(str(tmp_path / "8.png"), street[0].image())
    cv2.imwrite(str(tmp_path / "12.tif"), street[0].image().astype(np.uint16) << 4)
    assert run(tmp_path / "12.tif")[0]["detections"] == run(tmp_path / "8.png")[0]["detections"]


def test_a_bag_with_two_cameras_asks_which(landprior, run, street, tmp_path):
    with new_bag(tmp_path / "two") as bag:
        for topic in ("/left/image", "/right/image"):
            bag.write(topic, 5, image_message(make, header(make, 5, topic), street[0].image()))
    error = landprior("run", tmp_path / "two", "--out", tmp_path / "o.jsonl", fails=True)
    assert "/left/image, /right/image" in error
    assert len(run(tmp_path / "two", "--topic", "right/image")) == 1


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_an_unreadable_image_is_named_and_costs_only_itself(street, tmp_path, suffix):
    data = cv2.imencode(suffix, street[0].image())[1].tobytes()
    (tmp_path / f"bad{suffix}").write_bytes(data[: len(data) // 2])
    (tmp_path / f"good{suffix}").write_bytes(data)
    command = [
        sys.executable,
        "-m",
        "landprior_ros.cli",
        "run",
        tmp_path,
        "--out",
        tmp_path / "o.jsonl",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert f"bad{suffix}: not a readable image" in result.stderr
    assert "Traceback" not in result.stderr
    assert json.loads((tmp_path / "o.jsonl").read_text())["frame"] == "good"


@pytest.mark.parametrize("name", ["x.mcap", "x.db3", "x.bag", "x.mp4", "x.png", "x.pdf"])
def test_a_corrupt_input_leaves_the_old_output(landprior, tmp_path, caplog, name):
    (tmp_path / name).write_bytes(b"not what its name says" * 50)
    earlier = '{"frame": "a", "stamp_ns": 1, "height": 2, "width": 2, "detections": []}\n'
    (tmp_path / "o.jsonl").write_text(earlier)
    assert (
        name
        in landprior("run", tmp_path / name, "--out", tmp_path / "o.jsonl", fails=True)
        + caplog.text
    )
    assert {path.name for path in tmp_path.iterdir()} == {name, "o.jsonl"}
    assert (tmp_path / "o.jsonl").read_text() == earlier


def test_no_output_overwrites_an_input_or_a_label(landprior, kitti_object, kitti_drive, tmp_path):
    landprior("kitti-to-bag", kitti_drive, tmp_path / "a.mcap")
    assert "is an input" in landprior(
        "run", tmp_path / "a.mcap", "--out", tmp_path / "a.mcap", fails=True
    )
    assert "already exists" in landprior("kitti-to-bag", kitti_drive, tmp_path, fails=True)
    labels = shutil.copytree(kitti_object / "training/label_2", tmp_path / "labels")
    (labels / "000000.txt").write_text(
        "Car -1 -1 0.5 1 2 30 40 1.5 1.6 4 1 2 20 0.5 0.9"
    )  # a peer's
    before = {path: path.read_text() for path in labels.iterdir()}
    assert "000000.txt: already exists" in landprior(
        "run", kitti_object, "--out", labels, fails=True
    )
    assert {path: path.read_text() for path in labels.iterdir()} == before


def test_a_missing_model_is_named_beside_the_shipped_ones(landprior, tmp_path):
    error = landprior(
        "run", "rendered", "--model", "car", "--out", tmp_path / "o.jsonl", fails=True
    )
    assert error.startswith("error: car: no such model file; the shipped models are: cars")

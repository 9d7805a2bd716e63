"""Arguments and parameters, from the command line, from files, and from a robot's own launch."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import yaml
from vision_msgs.msg import LabelInfo

from landprior_ros.nodes.messages import LATCHED
from landprior_ros.nodes.parameters import DetectorSettings, LocatorSettings
from tests.nodes.harness import Camera, raw
from tests.support import ROOT

ROBOT = """
<launch>
  <arg name="model" default="robot.urdf"/>
  <arg name="params_file" default="nav2_params.yaml"/>
  <arg name="autostart" default="false"/>
  <arg name="threshold" default="40"/>
  <group scoped="false">
    <push-ros-namespace namespace="{namespace}"/>
    <include file="$(find-pkg-share landprior_ros)/launch/cars.launch.py">
      <arg name="threshold" value="0.25"/>
      <arg name="log_level" value="warn"/>
    </include>
  </group>
  <include file="$(dirname)/nav2.launch.xml"/>
</launch>
"""
NAV2 = """
<launch>
  <arg name="use_sim_time" default="true"/>
  <arg name="log_level" default="error"/>
  <arg name="namespace" default="nav"/>
  <executable output="screen" cmd="echo $(var model) $(var params_file) $(var autostart)
    $(var threshold) $(var use_sim_time) $(var log_level) $(var namespace)"/>
</launch>
"""


def test_no_argument_leaks_into_or_out_of_a_robots_launch(ros, tmp_path):
    (tmp_path / "nav2.launch.xml").write_text(NAV2)
    robot = ROBOT.format(namespace=ros.namespace).replace("$(dirname)", str(tmp_path))
    (tmp_path / "robot.launch.xml").write_text(robot)
    labels = ros.listen(LabelInfo, "label_info", LATCHED)
    launch = ros.start("launch", str(tmp_path / "robot.launch.xml"))
    ros.wait(lambda: labels or launch.ended())
    assert (labels[0].threshold, labels[0].class_map[0].class_name) == (0.25, "car")
    ros.wait(lambda: "robot.urdf nav2_params.yaml false 40 true error nav" in launch.output)


@pytest.mark.parametrize("section", ["/**", "/**/landmark_locator", "{}/landmark_locator"])
def test_arguments_override_the_file_and_the_file_overrides_defaults(ros, tmp_path, section):
    values = {"model": "door_handles", "threshold": 0.9, "autostart": False}
    file = tmp_path / "own.yaml"
    file.write_text(yaml.safe_dump({section.format(ros.namespace): {"ros__parameters": values}}))
    ros.launch("light_switches.launch.py", params_file=file, threshold=1)
    assert ros.parameter("model", "landmark_locator") == "door_handles"
    assert ros.parameter("threshold", "landmark_locator") == 1


@pytest.mark.parametrize("model", ["light_switches", "room_door_handles"])
def test_a_launch_file_sets_the_model_of_its_name(ros, model):
    file = ROOT / f"launch/{model}.launch.py"
    ros.start("launch", str(file), f"namespace:={ros.namespace}", "autostart:=false")
    assert ros.parameter("model", "landmark_locator") == model


@pytest.mark.parametrize(
    ("model", "category"), [("light_switches", "light_switch"), ("room_door_handles", "handle")]
)
def test_a_launch_files_model_is_shipped_and_answers(ros, model, category):
    labels = ros.listen(LabelInfo, "landmark_label_info", LATCHED)
    camera = Camera(ros, results="landmarks")
    ros.launch(f"{model}.launch.py")
    assert len(camera.ask(raw(np.full((480, 640, 3), 128, np.uint8)))) == 0
    ros.wait(lambda: labels)
    assert [entry.class_name for entry in labels[0].class_map] == [category]


def test_misspelt_names_are_named(ros):
    file = ros.parameter_file(treshold=0.3, categories=[], use_sim_time=False)
    launch = ros.launch("cars.launch.py", params_file=file, imgae="x", autostart=False)
    refused = ros.set_parameter("max_pixel", 1000)
    assert refused.reason == "there is no parameter max_pixel; did you mean max_pixels?"
    ros.wait(lambda: "no parameter treshold; did you mean threshold?" in launch.output)
    assert "no argument imgae; did you mean image?" in launch.output
    assert launch.output.count("there is no") == 2


def test_a_file_that_ros_cannot_parse_is_named_without_a_traceback(ros, tmp_path):
    (tmp_path / "own.yaml").write_text("/**:\n  ros__parameters:\n\tthreshold: 0.3\n")
    launch = ros.launch("cars.launch.py", params_file=tmp_path / "own.yaml")
    ros.wait(launch.ended)
    assert re.search(r"error: .*own.yaml.* line \d", launch.output)
    assert "Traceback" not in launch.output


def test_released_parameter_files_still_work(ros, street):
    status = ros.diagnostics("landmark_locator")
    camera = Camera(ros, results="landmarks")
    launch = ros.launch(
        "door_handles.launch.py",
        params_file=ROOT / "tests/formats/landmarks_parameters_1.yaml",
        detector_params_file=ROOT / "tests/formats/cars_parameters_1.yaml",
    )
    assert len(camera.ask(raw(street[0].image()))) > 0
    ros.wait(lambda: status()["boxes"] == f"{ros.namespace}/detections")
    assert "there is no" not in launch.output


def test_the_parameter_files_list_every_default():
    for name, schema in (("cars", DetectorSettings), ("landmarks", LocatorSettings)):
        text = (ROOT / f"config/{name}.yaml").read_text().replace("# model:", "model:")
        defaults = schema().model_dump(exclude={"thresholds"})
        assert yaml.safe_load(text)["/**"]["ros__parameters"] == defaults


def test_a_node_imports_only_what_a_robot_needs():
    nodes = "landprior_ros.nodes.car_detector, landprior_ros.nodes.landmark_locator"
    command = [sys.executable, "-c", f"import sys, {nodes}; print(*sys.modules)"]
    imported = set(subprocess.check_output(command, text=True).split())
    assert "landprior_ros.perception.pipeline" in imported
    unwanted = {"landprior_ros.synthetic", "landprior_ros.io", "matplotlib", "trimesh", "torch"}
    assert not imported & unwanted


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

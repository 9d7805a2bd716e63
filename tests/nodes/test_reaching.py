"""A rendered walk up to a wall, through the live node."""

import re
import sys

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer, TransformListener
from vision_msgs.msg import Detection3DArray

from landprior_ros.messages.common import numbers, stamp_of
from landprior_ros.messages.transforms import Transform, tf_message
from landprior_ros.nodes.messages import LATCHED, make
from tests import walks
from tests.nodes.harness import Camera, raw
from tests.support import ROOT, depth_message


class Robot:
    def __init__(self, ros, with_depth, **parameters):
        self.ros = ros
        self.rng = np.random.default_rng(0)
        self.maps = ros.listen(Detection3DArray, "landmark_map")
        self.camera = Camera(ros, results="landmarks")
        self.tf = ros.node.create_publisher(TFMessage, "/tf", 100)
        self.depth = ros.node.create_publisher(Image, "depth", 10) if with_depth else None
        file = ros.parameter_file(sync_timeout=5, threads=1, **parameters)
        self.launch = ros.launch("light_switches.launch.py", params_file=file)
        self.camera.calibrate(walks.CAMERA, walks.SIZE)
        start = walks.approach()[0]
        ros.wait(lambda: self.look(walks.turn_away(start)[-1]) == [] and self.maps)

    def look(self, pose, **scene):
        """The ids of the landmarks that are found."""
        view = walks.view(pose, self.rng, **scene)

        def beside(stamp):
            self.tf.publish(
                tf_message(make, stamp, [Transform.from_matrix("odom", "eye", view.pose)])
            )
            if self.depth:
                self.depth.publish(depth_message(make, view.depth, "16UC1", stamp))

        self.camera.ask(raw(view.image), beside)
        return [detection.id for detection in self.camera.results[-1].detections]

    @property
    def map(self):
        self.ros.wait(lambda: stamp_of(self.maps[-1]) == self.camera.stamp)
        return self.maps[-1]


@pytest.mark.parametrize(("with_depth", "tolerance"), [(True, 0.005), (False, 0.03)])
def test_a_switch_has_one_id_up_to_the_wall_and_stays_until_it_is_gone(ros, with_depth, tolerance):
    buffer = Buffer()
    listener = TransformListener(buffer, ros.node)
    robot = Robot(ros, with_depth)
    poses = walks.approach()
    ids = [robot.look(pose) for pose in poses]
    [name] = {own for found in ids for own in found}
    assert ids[-1] == [name]
    assert sum(map(len, ids)) > len(poses) / 3
    assert [robot.look(pose) for pose in walks.turn_away(poses[-1])][-5:] == [[]] * 5

    assert robot.map.header.frame_id == "odom"
    [target] = robot.map.detections
    miss = numbers(target.bbox.center.position, "xyz") - walks.TARGET
    assert target.id == name
    assert np.linalg.norm(miss) <= tolerance
    covariances = [
        m.detections[0].results[0].pose.covariance.reshape(6, 6) for m in robot.maps if m.detections
    ]
    assert miss @ np.linalg.solve(covariances[-1][:3, :3], miss) < 14
    assert np.trace(covariances[-1][:3, :3]) < np.trace(covariances[0][:3, :3]) / 4
    assert (covariances[-1][5, 5] < 0.01) == with_depth

    frame = f"{ros.namespace[1:]}/light_switch_{name}"
    ros.wait(lambda: buffer.can_transform("eye", frame, Time(nanoseconds=robot.camera.stamp)))
    on_tf = Transform.of(buffer.lookup_transform("odom", frame, Time())).matrix
    assert np.linalg.norm(on_tf[:3, 3] - walks.TARGET) <= tolerance
    assert on_tf[:3, 0] @ walks.NORMAL > (0.999 if with_depth else 0.95)
    late = ros.listen(Detection3DArray, "landmark_map", LATCHED)
    ros.wait(lambda: late)
    assert late == [robot.map]

    for _ in range(12):
        assert robot.look(poses[-8], with_switch=False) == []
    assert robot.map.detections == []
    listener.unregister()
    assert robot.launch.ends_cleanly()


def test_the_documented_program_gives_a_pre_grasp_pose(ros):
    [program] = re.findall(
        r"```python\n(import .*?rclpy.*?)```", (ROOT / "docs/reaching.md").read_text(), re.DOTALL
    )
    frames = ros.listen(TFMessage, "/tf")
    goals = ros.listen(PoseStamped, "pre_grasp")
    robot = Robot(ros, with_depth=True, publish_tf=False)
    for pose in walks.approach((-1, 0.3, 0), (-0.5, 0.1, 0), 8):
        robot.look(pose)
    ros.start("-c", program, "--ros-args", "-r", f"__ns:={ros.namespace}", program=sys.executable)
    ros.wait(lambda: goals, lambda: robot.look(pose))

    goal = goals[-1].pose
    axes = Rotation.from_quat(numbers(goal.orientation, "xyzw")).as_matrix()
    assert goals[-1].header.frame_id == "odom"
    expected = walks.TARGET + 0.1 * walks.NORMAL
    assert numbers(goal.position, "xyz") == pytest.approx(expected, abs=0.01)
    assert axes.T[::2] == pytest.approx(np.array([-walks.NORMAL, [0, 0, 1]]), abs=0.05)
    assert {own.child_frame_id for message in frames for own in message.transforms} == {"eye"}

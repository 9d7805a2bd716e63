"""A test's own node, and the launches that it starts.

DDS announces a process's subscriptions in order. So a node that has answered a `Camera` or a
service call knows of all those made before it: listen first, and then wait for each message
that is asserted on, as topics overtake each other.
"""

import os
import signal
import subprocess
import time
import uuid
from collections import defaultdict
from contextlib import suppress

import numpy as np
import psutil
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from ros2param.api import get_value
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray

from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import header, stamp_of
from landprior_ros.messages.images import image_message
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import bearing, from_quaternion

TIMEOUT = 60


class Launch:
    def __init__(self, words, log):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                env=os.environ | {"ROS_LOG_DIR": str(log.parent)},
            )

    @property
    def output(self):
        return self.log.read_text()

    def ended(self):
        return self.process.poll() is not None

    def node_process(self):
        return psutil.Process(self.process.pid).children()[0]

    def ends_cleanly(self):
        self.press_ctrl_c()
        self.process.wait(TIMEOUT)
        return (
            self.output.count("finished cleanly") == self.output.count("process started")
            and "Traceback" not in self.output
        )

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)


class Harness:
    def __init__(self, folder):
        self.folder = folder
        self.namespace = f"/test_{uuid.uuid4().hex[:8]}"
        self.launches = []

    def __enter__(self):
        self.context = rclpy.Context()
        rclpy.init(context=self.context)
        self.node = rclpy.create_node("tester", namespace=self.namespace, context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        return self

    def __exit__(self, *_):
        for launch in self.launches:
            print(launch.output)
            if not launch.ended():
                launch.press_ctrl_c()
                with suppress(subprocess.TimeoutExpired):
                    launch.process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(launch.process.pid, signal.SIGKILL)
        self.node.destroy_node()
        self.context.shutdown()

    def launch(self, file, **arguments):
        words = [
            f"{name}:={value}"
            for name, value in ({"namespace": self.namespace} | arguments).items()
        ]
        return self.start("launch", "landprior_ros", file, *words)

    def run(self, node, **parameters):
        file = ["--params-file", str(self.parameter_file(**parameters))] if parameters else []
        ros_arguments = ["--ros-args", "-r", f"__ns:={self.namespace}", *file]
        return self.start("run", "landprior_ros", node, *ros_arguments)

    def start(self, *words, program="ros2"):
        self.launches.append(
            Launch([program, *words], self.folder / f"launch{len(self.launches)}.log")
        )
        return self.launches[-1]

    def listen(self, kind, topic, qos=100):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def wait(self, condition, meanwhile=lambda: None):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            meanwhile()
            self.executor.spin_once(0.05)

    def change_state(self, transition, node="car_detector"):
        request = {"transition": Transition(label=transition)}
        return self.call(ChangeState, f"{node}/change_state", **request).success

    def parameter(self, name, node="car_detector"):
        [value] = self.call(GetParameters, f"{node}/get_parameters", names=[name]).values
        return get_value(parameter_value=value)

    def set_parameter(self, name, value, node="car_detector"):
        change = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=change).results[0]

    def diagnostics(self, node="car_detector"):
        """Gives the node's latest status as a dict, with its `message` and whether it is `ok`."""
        reports = self.listen(DiagnosticArray, "/diagnostics")
        name = f"{self.namespace}/{node}"

        def latest():
            own = [status for report in reports for status in report.status if status.name == name]
            values = defaultdict(str)
            if own:
                values |= {"message": own[-1].message, "ok": own[-1].level == own[-1].OK}
                values |= {entry.key: entry.value for entry in own[-1].values}
            return values

        return latest

    def parameter_file(self, **values):
        path = self.folder / f"{uuid.uuid4().hex}.yaml"
        path.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))
        return path

    def replay(self, **arguments):
        """Starts a replay that holds still until it and the nodes have met this one."""
        launch = self.launch("kitti_replay.launch.py", autostart=False, delay=0.0, **arguments)
        assert self.parameter("delay", "replay") == 0
        for node in ["car_detector"] + ["landmark_locator"] * ("landmarks" in arguments):
            assert self.change_state("configure", node)
            assert self.change_state("activate", node)
        return launch

    def call(self, kind, service, **request):
        """A server that has not yet met a client drops its answer. So a later one asks first."""
        client = self.node.create_client(kind, service)
        probe = self.node.create_client(ListParameters, f"{service.split('/')[0]}/list_parameters")
        self.wait(lambda: client.service_is_ready() and probe.service_is_ready())
        self.wait(lambda: self._answers(probe))
        future = client.call_async(kind.Request(**request))
        self.wait(future.done)
        return future.result()

    def _answers(self, probe):
        future = probe.call_async(ListParameters.Request())
        self.executor.spin_until_future_complete(future, timeout_sec=2)
        return future.done()


class Camera:
    """Publishes to a node and collects its results."""

    def __init__(self, ros, topic="image", kind=Image, qos=10, results="detections"):
        self.ros = ros
        self.stamp = 10**9
        self.results = ros.listen(Detection2DArray, results)
        self.publisher = ros.node.create_publisher(kind, topic, qos)

    def calibrate(self, camera, size, topic="camera_info"):
        info = camera_info(make, header(make, 0, "eye"), camera, size)
        self.ros.node.create_publisher(CameraInfo, topic, LATCHED).publish(info)

    def send(self, message):
        message.header = header(make, self.stamp, "eye")
        self.publisher.publish(message)

    def ask(self, message, beside=lambda stamp_ns: None):
        """Repeats the image until it is answered, with a new stamp as a camera would."""
        self.stamp += 10**8
        sent = []

        def send():
            self.stamp += 1000 * bool(sent)
            sent.append(self.stamp)
            beside(self.stamp)
            self.send(message)

        self.ros.wait(self.publisher.get_subscription_count)
        self.ros.wait(
            lambda: self.results and stamp_of(self.results[-1]) == self.stamp, every(2, send)
        )
        return as_arrays(self.results[-1])


def every(seconds, action):
    """For `wait`'s `meanwhile`."""
    due = 0

    def call():
        nonlocal due
        if time.monotonic() > due:
            action()
            due = time.monotonic() + seconds

    return call


def raw(image):
    return image_message(make, header(make, 0, ""), image)


def as_arrays(message):
    """A Detection2DArray, read as docs/nodes.md tells a user to."""
    results = [d.results[0] for d in message.detections]
    poses = [result.pose.pose for result in results]
    xyz = np.reshape([(p.position.x, p.position.y, p.position.z) for p in poses], (-1, 3))
    xyzw = np.reshape([[getattr(p.orientation, axis) for axis in "xyzw"] for p in poses], (-1, 4))
    rectangles = [d.bbox for d in message.detections]
    centres = np.reshape([(b.center.position.x, b.center.position.y) for b in rectangles], (-1, 2))
    halves = np.reshape([(b.size_x, b.size_y) for b in rectangles], (-1, 2)) / 2
    return Detections(
        [result.hypothesis.class_id for result in results],
        np.c_[centres - halves, centres + halves],
        [result.hypothesis.score for result in results],
        alpha=from_quaternion(xyzw) - bearing(xyz),
        centre_xyz=xyz,
        rotation_y=from_quaternion(xyzw),
    )

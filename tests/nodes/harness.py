"""A test's own node, and the launches that it starts."""

import os
import signal
import subprocess
import time
import uuid
from contextlib import suppress

import numpy as np
import psutil
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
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
                ["ros2", *words],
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
        self.folder, self.namespace, self.launches = folder, f"/test_{uuid.uuid4().hex[:8]}", []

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

    def start(self, *words):
        self.launches.append(Launch(words, self.folder / f"launch{len(self.launches)}.log"))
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

    def change_state(self, transition):
        request = {"transition": Transition(label=transition)}
        assert self.call(ChangeState, "car_detector/change_state", **request).success

    def set_parameter(self, name, value, node="car_detector"):
        change = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=change).results[0]

    def diagnostics(self, node="car_detector"):
        """Gives the node's latest status as a dict, with its `message`."""
        reports, name = self.listen(DiagnosticArray, "/diagnostics"), f"{self.namespace}/{node}"

        def latest():
            own = [status for report in reports for status in report.status if status.name == name]
            return (
                {"message": own[-1].message} | {v.key: v.value for v in own[-1].values}
                if own
                else {"message": ""}
            )

        return latest

    def parameter_file(self, **values):
        path = self.folder / f"{uuid.uuid4().hex}.yaml"
        path.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))
        return path

    def replay(self, **arguments):
        """Starts a replay that holds still until the detector has met this node."""
        launch = self.launch("kitti_replay.launch.py", autostart=False, delay=0.0, **arguments)
        self.change_state("configure")
        self.change_state("activate")
        return launch

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready)
        future = client.call_async(kind.Request(**request))
        self.wait(future.done)
        return future.result()


class Camera:
    """Publishes to a node and collects its answers."""

    def __init__(self, ros, topic="image", kind=Image, qos=10, answers="detections"):
        self.ros, self.stamp, self.answers = ros, 10**9, ros.listen(Detection2DArray, answers)
        self.publisher = ros.node.create_publisher(kind, topic, qos)

    def calibrate(self, camera, size, topic="camera_info"):
        info = camera_info(make, header(make, 0, "eye"), camera, size)
        self.ros.node.create_publisher(CameraInfo, topic, LATCHED).publish(info)

    def send(self, message):
        message.header = header(make, self.stamp, "eye")
        self.publisher.publish(message)

    def ask(self, message, beside=lambda stamp_ns: None):
        """Repeats the image until it is answered, as a camera would."""
        self.stamp, due = self.stamp + 10**8, 0

        def repeat():
            nonlocal due
            if time.monotonic() > due and self.publisher.get_subscription_count():
                beside(self.stamp)
                self.send(message)
                due = time.monotonic() + 1

        self.ros.wait(lambda: self.answers and stamp_of(self.answers[-1]) == self.stamp, repeat)
        return as_arrays(self.answers[-1])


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

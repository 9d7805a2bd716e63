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
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.executors import SingleThreadedExecutor

from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import bearing, from_quaternion

TIMEOUT = 60


class Launch:
    def __init__(self, words, log):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["ros2", "launch", "landprior_ros", *words],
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
        self.launches.append(
            Launch([file, *words], self.folder / f"launch{len(self.launches)}.log")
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

    def change_state(self, transition):
        request = {"transition": Transition(label=transition)}
        assert self.call(ChangeState, "car_detector/change_state", **request).success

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

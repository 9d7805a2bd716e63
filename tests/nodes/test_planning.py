"""`car_detector` on a robot with TF and range sensors, in the rendered street."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py.point_cloud2 import create_cloud_xyz32, read_points_numpy
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from landprior_ros.io.recordings.rendered import MOUNT
from landprior_ros.messages.common import header, numbers, stamp_of
from landprior_ros.messages.transforms import Transform, tf_message
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.synthetic.street import CAMERA, Street
from tests.nodes.harness import Camera, raw
from tests.support import ROOT, depth_message, pair_with_easy, scan_of

SIZE = (1248, 384)
EYE = MOUNT._replace(child="eye")
LIDAR = Transform("base_link", "lidar", (-0.4, 0.1, 1.9), (0, 0, 1, 0))  # which faces backward


@pytest.fixture(scope="module")
def views():
    """A metre apart."""
    return [Street(seed=2).render(distance) for distance in range(7)]


def moved(matrix, xyz):
    return xyz @ matrix[:3, :3].T + matrix[:3, 3]


def axes_of(pose):
    return Rotation.from_quat(numbers(pose.orientation, "xyzw")).as_matrix()


class Robot:
    """Drives along odom's y axis. Without `fixed` it publishes no pose."""

    def __init__(self, ros, fixed="odom", eye=EYE, calibration=CAMERA):
        self.ros = ros
        self.fixed = fixed
        self.tf = ros.node.create_publisher(TFMessage, "/tf", 100)
        self.scans = ros.node.create_publisher(PointCloud2, "points", 10)
        static = ros.node.create_publisher(TFMessage, "/tf_static", LATCHED)
        static.publish(tf_message(make, 0, [eye, LIDAR]))
        self.status = ros.diagnostics()
        self.camera = Camera(ros)
        self.camera.calibrate(calibration, SIZE)

    def pose(self, metres):
        return Transform(self.fixed, "base_link", (3, metres, 0), (0, 0, 0.5**0.5, 0.5**0.5))

    def see(self, view, metres=0, scan=None):
        def beside(stamp_ns):
            if self.fixed:
                self.tf.publish(tf_message(make, stamp_ns, [self.pose(metres)]))
            if scan is not None:
                xyz = moved(np.linalg.inv(LIDAR.matrix) @ EYE.matrix, scan_of(scan.depth))
                stamped = header(make, stamp_ns, "lidar")
                self.scans.publish(create_cloud_xyz32(stamped, np.r_[xyz, [[np.nan] * 3]]))

        return self.camera.ask(raw(view.image), beside)

    def settle(self, view, scan=None, **facts):
        """Until the node works with all these, and has forgotten its tracks."""
        self.ros.wait(
            lambda: len(self.see(view, 0, scan)) and facts.items() <= self.status().items()
        )
        self.camera.stamp += 5 * 10**9

    def latest(self, messages):
        self.ros.wait(lambda: messages and stamp_of(messages[-1]) == self.camera.stamp)
        return messages[-1]


def range_error(view, found):
    truth, found = pair_with_easy(view.labels, found)
    return np.median(np.abs(found.centre_xyz[:, 2] / truth.centre_xyz[:, 2] - 1))


def test_scans_give_range_and_parked_cars_stand_still_in_the_fixed_frame(ros, views):
    tracks = ros.listen(Odometry, "tracks", 1000)
    msgs_3d = ros.listen(Detection3DArray, "detections_3d")
    robot = Robot(ros, "robot/odom")
    ros.launch("cars.launch.py", params_file=ros.parameter_file(sync_timeout=5))
    velocity = "over the ground, in robot/odom"
    robot.settle(views[0], views[0], range=f"{ros.namespace}/points", velocity=velocity)
    for metres, view in enumerate(views):
        found = robot.see(view, metres, view)
        assert range_error(view, found) < 0.015

    cuboids = robot.latest(msgs_3d).detections
    ros.wait(lambda: sum(stamp_of(t) == robot.camera.stamp for t in tracks) >= len(cuboids))
    tracks = tracks[-len(cuboids) :]
    assert {track.header.frame_id for track in tracks} == {"robot/odom"}
    to_odom = robot.pose(6).matrix @ EYE.matrix
    for track, cuboid in zip(tracks, cuboids, strict=True):
        [own] = cuboid.results
        assert track.child_frame_id == f"{own.hypothesis.class_id}_{cuboid.id}"
        place = moved(to_odom, np.array(numbers(cuboid.bbox.center.position, "xyz")))
        assert numbers(track.pose.pose.position, "xyz") == pytest.approx(place)
        assert track.pose.covariance[7] == pytest.approx(own.pose.covariance[14])
        assert np.linalg.eigvalsh(own.pose.covariance.reshape(6, 6)).min() > 0
    speeds = [np.linalg.norm(numbers(track.twist.twist.linear, "xyz")) for track in tracks]
    assert 0 < np.median(speeds) < 1


def test_a_late_or_missing_scan_costs_no_detection(ros, views):
    robot = Robot(ros)
    ros.launch("cars.launch.py", params_file=ros.parameter_file(track=False))
    robot.settle(views[0], views[0], range=f"{ros.namespace}/points", ok=True)

    def variance():
        return np.median(
            [d.results[0].pose.covariance[14] for d in robot.camera.results[-1].detections]
        )

    # The last frame's scan is moved by the metre that the robot has driven since.
    robot.see(views[0], 0, views[0])
    with_scan = variance()
    scanned = robot.see(views[1], 1)
    assert range_error(views[1], scanned) < 0.015

    ros.wait(lambda: len(robot.see(views[1], 1)) and robot.status()["range"] == "the camera's")
    assert robot.see(views[1], 1).xyxy == pytest.approx(scanned.xyxy)
    assert f"points not used: {ros.namespace}/points is late" in robot.status()["message"]
    assert variance() > 2 * with_scan


def test_an_upside_down_camera_with_depth_gives_upright_boxes(ros, views):
    view = views[0]
    turned = Rotation.from_quat(EYE.xyzw) * Rotation.from_euler("z", np.pi)
    matrix = CAMERA.matrix.copy()
    matrix[:2, 2] = np.subtract(SIZE, 1) - matrix[:2, 2]
    msgs_3d = ros.listen(Detection3DArray, "detections_3d")
    depths = ros.node.create_publisher(Image, "depth", 10)
    robot = Robot(
        ros, "", EYE._replace(xyzw=tuple(turned.as_quat())), replace(CAMERA, matrix=matrix)
    )
    ros.node.destroy_publisher(robot.scans)
    ros.launch(
        "cars.launch.py",
        target_frame="base_link",
        params_file=ros.parameter_file(sync_timeout=5, track=False),
    )

    def send_depth(stamp_ns):
        depths.publish(depth_message(make, view.depth[::-1, ::-1], "32FC1", stamp_ns))

    facts = {"vertical": "that of base_link", "range": f"{ros.namespace}/depth", "ok": True}
    image = raw(view.image[::-1, ::-1])
    ros.wait(
        lambda: len(robot.camera.ask(image, send_depth)) and facts.items() <= robot.status().items()
    )
    poses = [cuboid.bbox.center for cuboid in robot.latest(msgs_3d).detections]
    assert all(axes_of(pose)[2, 2] > np.cos(np.radians(1)) for pose in poses)
    places = np.array([numbers(pose.position, "xyz") for pose in poses])
    truth, _ = pair_with_easy(view.labels, view.labels)
    for place in moved(EYE.matrix, truth.centre_xyz):
        assert np.linalg.norm(places - place, axis=1).min() < 0.5


def test_without_a_fixed_frame_velocities_are_relative_to_the_camera(ros, views):
    tracks = ros.listen(Odometry, "tracks", 1000)
    markers = ros.listen(MarkerArray, "markers")
    robot = Robot(ros, fixed="")
    ros.launch("cars.launch.py", params_file=ros.parameter_file(sync_timeout=5))
    robot.settle(
        views[0], views[0], range=f"{ros.namespace}/points", velocity="relative to the camera"
    )
    for view in views:
        count = len(robot.see(view, scan=view))
    ros.wait(lambda: sum(stamp_of(t) == robot.camera.stamp for t in tracks) >= count)
    assert tracks[-1].header.frame_id == "eye"
    velocities = [
        axes_of(t.pose.pose) @ numbers(t.twist.twist.linear, "xyz") for t in tracks[-count:]
    ]
    assert np.median(velocities, axis=0) == pytest.approx([0, 0, -10], abs=1)
    ros.wait(lambda: "velocity" in [marker.ns for marker in markers[-1].markers])


class ObstacleLayer:
    """The rules of Nav2's, with its defaults, on a map of 120 m around odom's origin."""

    RESOLUTION = 0.1

    def __init__(self, parameters):
        self.layer = {"min_obstacle_height": 0.0, "max_obstacle_height": 2.0} | parameters
        defaults = {
            "data_type": "LaserScan",
            "min_obstacle_height": 0.0,
            "max_obstacle_height": 0.0,
            "marking": True,
            "clearing": False,
            "obstacle_max_range": 2.5,
            "raytrace_max_range": 3.0,
        }
        self.sources = [defaults | parameters[n] for n in parameters["observation_sources"].split()]
        for source in self.sources:
            assert source.keys() == {"topic", *defaults}
            assert all(type(source[name]) is type(value) for name, value in defaults.items())
            assert source["data_type"] == "PointCloud2"
        self.lethal = np.zeros((1200, 1200), np.uint8)

    def cells(self, xyz):
        return np.floor(xyz[..., :2] / self.RESOLUTION).astype(int) + 600

    def update(self, clouds, sensor_to_map):
        origin = sensor_to_map[:3, 3]
        for source in sorted(self.sources, key=lambda source: source["marking"]):
            xyz = moved(sensor_to_map, read_points_numpy(clouds[source["topic"]], list("xyz")))
            xyz = within_heights(xyz, source)
            distances = np.linalg.norm(xyz - origin, axis=1)
            if source["clearing"]:
                share = np.minimum(source["raytrace_max_range"] / distances, 1)[:, None]
                for end in self.cells(origin + share * (xyz - origin)).tolist():
                    cv2.line(self.lethal, self.cells(origin).tolist(), end, 0)
            if source["marking"]:
                near = within_heights(xyz[distances < source["obstacle_max_range"]], self.layer)
                columns, rows = self.cells(near).T
                self.lethal[rows, columns] = 1

    def distance_to(self, xyz):
        cells = np.argwhere(self.lethal)[:, ::-1]
        return self.RESOLUTION * np.linalg.norm(cells - self.cells(xyz), axis=1).min(initial=1e9)


def within_heights(xyz, limits):
    z = xyz[:, 2]
    return xyz[(limits["min_obstacle_height"] <= z) & (z <= limits["max_obstacle_height"])]


def test_the_docs_costmap_layer_marks_cars_and_forgets_those_that_have_left(ros, views):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/nodes.md").read_text(), re.DOTALL)
    [snippet] = (yaml.safe_load(block) for block in blocks if "local_costmap" in block)
    parameters = snippet["local_costmap"]["local_costmap"]["ros__parameters"]
    assert "vehicle_layer" in parameters["plugins"]
    assert parameters["vehicle_layer"]["plugin"] == "nav2_costmap_2d::ObstacleLayer"
    layer = ObstacleLayer(parameters["vehicle_layer"])
    topics = [source["topic"] for source in layer.sources]
    clouds = {t: ros.listen(PointCloud2, t.lstrip("/"), qos_profile_sensor_data) for t in topics}
    robot = Robot(ros)
    ros.launch("cars.launch.py", params_file=ros.parameter_file(sync_timeout=5))
    view = views[0]
    robot.settle(view, view, range=f"{ros.namespace}/points")
    to_odom = robot.pose(0).matrix @ EYE.matrix
    to_odom[2, 3] += 8  # up a hill

    def update(seen):
        robot.see(seen, 0, seen)
        latest = {topic: robot.latest(messages) for topic, messages in clouds.items()}
        assert {cloud.header.frame_id for cloud in latest.values()} == {"eye"}
        layer.update(latest, to_odom)

    update(view)
    truth, _ = pair_with_easy(view.labels, view.labels)
    for place, size in zip(moved(to_odom, truth.centre_xyz), truth.size_lwh, strict=True):
        assert layer.distance_to(place) == pytest.approx(size[1] / 2, abs=0.5)
    assert layer.distance_to(to_odom[:3, 3] + (0, 5, 0)) > 1
    update(replace(view, image=view.image * 0))
    in_view = np.abs(truth.centre_xyz[:, 0]) + 3 < 0.8 * truth.centre_xyz[:, 2]
    assert min(map(layer.distance_to, moved(to_odom, truth.centre_xyz[in_view]))) > 3

"""Plays a KITTI drive, a tracking sequence or a bag into `car_detector`, and ends with it.

ros2 launch landprior_ros kitti_replay.launch.py input:=2011_09_26_drive_0009_sync
"""

from launch import LaunchDescription
from launch_ros.actions import Node

from landprior_ros.nodes.launching import (
    OF_DETECTOR,
    Values,
    car_detector,
    cars_and_landmarks,
    description,
    node,
)

# A replay waits for the nodes, so they can wait for its scans.
OPTIONS = {"defaults": {"sync_timeout": "2.0"}, "essential": True}


def nodes(values: Values) -> list[Node]:
    parameters = {
        "input": str,
        "topic": str,
        "rate": float,
        "delay": float,
        "loop": bool,
        "video": str,
        "landmarks": str,
    }
    # The detector's picture has the velocities, and the replay adds the landmarks to it.
    renamed = {"debug_image": "cars/debug_image"} if values["landmarks"] else {}
    plain = values | {"params_file": ""}
    replay = node("landprior_replay", plain, parameters, essential=True, renamed=renamed)
    if values["landmarks"]:
        own = {"model": values["landmarks"], "threshold": "", "params_file": ""}
        return [*cars_and_landmarks(values, values | own, **OPTIONS), replay]
    return [car_detector(values, **OPTIONS), replay]


def generate_launch_description() -> LaunchDescription:
    return description(
        nodes,
        input=("rendered", "A KITTI drive or sequence, a bag, a video or a folder of images."),
        landmarks=("", "A landmark model, such as door_handles, to run beside the detector."),
        topic=("", "The image topic, if the bag has several."),
        rate=("1.0", "Speed, as a multiple of real time."),
        delay=("2.0", "Seconds for other nodes to connect before the first frame."),
        loop=("false", "Start again at the end."),
        video=("", "An .mp4 file to record the annotated frames to."),
        **OF_DETECTOR,
    )

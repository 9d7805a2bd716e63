"""Plays a KITTI drive, a tracking sequence or a bag into `car_detector`, and ends with it.

ros2 launch landprior_ros kitti_replay.launch.py input:=2011_09_26_drive_0009_sync
"""

from launch import LaunchDescription
from launch_ros.actions import Node

from landprior_ros.nodes.launching import Values, car_detector, description, node


def nodes(values: Values) -> list[Node]:
    parameters = {
        "input": str,
        "topic": str,
        "rate": float,
        "delay": float,
        "loop": bool,
        "video": str,
    }
    replay = node("landprior_replay", values, parameters, files=[], essential=True)
    return [car_detector(values, essential=True), replay]


def generate_launch_description() -> LaunchDescription:
    return description(
        nodes,
        input=("rendered", "A KITTI drive or sequence, a bag, a video or a folder of images."),
        topic=("", "The image topic, if the bag has several."),
        rate=("1.0", "Speed, as a multiple of real time."),
        delay=("2.0", "Seconds for other nodes to connect before the first frame."),
        loop=("false", "Start again at the end."),
        video=("", "An .mp4 file to record the annotated frames to."),
    )

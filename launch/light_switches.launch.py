"""Light switches, or with `model` any other landmarks, from a camera with or without depth.

ros2 launch landprior_ros light_switches.launch.py image:=/color/image_raw depth:=/aligned_depth
"""

from launch import LaunchDescription

from landprior_ros.nodes.launching import description, landmark_locator


def generate_launch_description() -> LaunchDescription:
    defaults = {"model": "light_switches"}
    return description(lambda values: [landmark_locator(values, defaults=defaults)])

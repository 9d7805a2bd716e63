"""The handles of room doors, with the door's normal, from a camera with or without depth.

ros2 launch landprior_ros room_door_handles.launch.py image:=/color/image_raw depth:=/aligned_depth
"""

from launch import LaunchDescription

from landprior_ros.nodes.launching import description, landmark_locator


def generate_launch_description() -> LaunchDescription:
    defaults = {"model": "room_door_handles"}
    return description(lambda values: [landmark_locator(values, defaults=defaults)])

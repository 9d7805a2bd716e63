"""Cars with their viewpoint, from a camera.

ros2 launch landprior_ros cars.launch.py image:=/camera/image_raw
"""

from launch import LaunchDescription

from landprior_ros.nodes.launching import OF_DETECTOR, car_detector, description


def generate_launch_description() -> LaunchDescription:
    return description(lambda values: [car_detector(values)], **OF_DETECTOR)

"""Cars and their front door handles, from a camera.

ros2 launch landprior_ros door_handles.launch.py image:=/camera/image_raw
"""

from launch import LaunchDescription
from launch_ros.actions import Node

from landprior_ros.nodes.launching import OF_DETECTOR, Values, cars_and_landmarks, description


def nodes(values: Values) -> list[Node]:
    own = {
        "model": values["detector"],
        "threshold": values["detector_threshold"],
        "params_file": values["detector_params_file"],
    }
    return cars_and_landmarks(values | own, values)


def generate_launch_description() -> LaunchDescription:
    return description(
        nodes,
        detector=("", "The model of car_detector; `model` is that of landmark_locator."),
        detector_threshold=("", "The lowest score of car_detector."),
        detector_params_file=("", "The parameter file of car_detector."),
        **OF_DETECTOR,
    )

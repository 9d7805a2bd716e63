"""What the launch files share: their arguments, and how a node is started from them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from landprior_ros.messages.common import beside

PACKAGE = "landprior_ros"

Arguments = dict[str, tuple[str, str]]  # name: default, description
Values = dict[str, str]

COMMON: Arguments = {
    "image": ("image", "The Image or CompressedImage topic; or several, with commas between."),
    "camera_info": ("", "The CameraInfo topic; by default the one beside the image."),
    "model": ("", "A shipped model's name or an .onnx file; overrides params_file."),
    "namespace": ("", "The namespace of the nodes and of their relative topics."),
    "params_file": ("", "A parameter file like those in config/."),
    "target_frame": ("", "The TF frame of the 3D results; overrides params_file."),
    "use_sim_time": ("", "true to follow /clock; overrides params_file."),
    "autostart": ("", "false to leave the lifecycle to a manager; overrides params_file."),
    "log_level": ("info", "debug, info, warn, error or fatal."),
}
DEPTH = ("depth", "The depth topic, aligned with the image; it may have no publisher.")
OVERRIDES = {"model": str, "target_frame": str, "autostart": bool}
SHARED_OUTPUTS = ("markers", "debug_image")  # which both nodes have


def description(
    nodes: Callable[[Values], list[Node]], **more: tuple[str, str]
) -> LaunchDescription:
    arguments = COMMON | more
    declared = [
        DeclareLaunchArgument(n, default_value=d, description=t) for n, (d, t) in arguments.items()
    ]

    def start(context: LaunchContext) -> list[Node]:
        return nodes({name: context.launch_configurations[name] for name in arguments})

    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def car_detector(values: Values, essential: bool = False) -> Node:
    return node("car_detector", values, OVERRIDES, _files(values), essential)


def landmark_locator(values: Values, model: str) -> Node:
    """`model` is the one that it runs unless it is given another."""
    return node("landmark_locator", values, OVERRIDES, [{"model": model}, *_files(values)])


def cars_and_landmarks(cars: Values, landmarks: Values, essential: bool = False) -> list[Node]:
    """The locator's markers and debug image keep their names, and the detector's go under cars/."""
    renamed, fed = {name: f"cars/{name}" for name in SHARED_OUTPUTS}, {"detector": ""}
    return [
        node("car_detector", cars, OVERRIDES, _files(cars), essential, renamed),
        node("landmark_locator", landmarks, OVERRIDES, [*_files(landmarks), fed], essential),
    ]


def node(
    executable: str,
    values: Values,
    types: dict[str, type],
    parameters: Sequence[Any] = (),
    essential: bool = False,
    renamed: dict[str, str] | None = None,
) -> Node:
    """`types` names the arguments that are parameters. An essential node ends the launch."""
    given: dict[str, Any] = {
        name: ParameterValue(TextSubstitution(text=values[name]), value_type=kind)
        for name, kind in (types | {"use_sim_time": bool}).items()
        if values[name]
    }
    cameras = _cameras(values)
    if len(cameras) > 1:
        given["cameras"] = [prefix.rstrip("/") for prefix in cameras]
    remappings = []
    for prefix, inputs in cameras.items():
        remappings += [(prefix + name, topic) for name, topic in inputs.items()]
        remappings += [(prefix + old, prefix + new) for old, new in (renamed or {}).items()]
    return Node(
        package=PACKAGE,
        executable=executable,
        namespace=values["namespace"] or None,
        parameters=[*parameters, given] if given else list(parameters),
        remappings=remappings,
        ros_arguments=["--log-level", values["log_level"]],
        output="screen",
        on_exit=_end_launch if essential else None,
    )


def _cameras(values: Values) -> dict[str, dict[str, str]]:
    """Each camera's inputs. Of several cameras, each has its topics in its image's namespace."""
    lists = {
        name: [t.strip() for t in values.get(name, "").split(",")]
        for name in ("image", "camera_info", "depth")
    }
    images = lists.pop("image")
    prefixes = [beside(image, "") for image in images] if len(images) > 1 else [""]
    if len(images) > 1 and len(set(prefixes) - {"", "/"}) < len(images):
        raise ValueError(
            "each of several images needs a namespace of its own, such as /front/image"
        )
    cameras = {
        p: {"image": i, "camera_info": beside(i, "camera_info")}
        for p, i in zip(prefixes, images, strict=True)
    }
    for name, topics in lists.items():
        if topics not in ([""], [DEPTH[0]]):
            if len(topics) != len(images):
                raise ValueError(f"{name} needs one topic for each of the {len(images)} images")
            for inputs, topic in zip(cameras.values(), topics, strict=True):
                inputs[name] = topic
    return cameras


def _files(values: Values) -> list[Path]:
    file = Path(values["params_file"]).expanduser()
    if values["params_file"] and not file.is_file():  # launch_ros would warn, and go on without it
        raise FileNotFoundError(f"params_file {file}: no such file")
    return [file] if values["params_file"] else []


def _end_launch(event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    if event.returncode:  # an exception is the one way to make the launch's own status non-zero
        raise RuntimeError(f"{event.process_name} failed; its message is above")
    return Shutdown()

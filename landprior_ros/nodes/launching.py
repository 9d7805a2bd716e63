"""What the launch files share: their arguments, and how a node is started from them."""

import inspect
import traceback
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.logging import get_logger
from launch.substitutions import TextSubstitution
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from landprior_ros.files import expanded
from landprior_ros.messages.common import beside

PACKAGE = "landprior_ros"

Arguments = dict[str, tuple[str, str]]  # name: default, description
Values = dict[str, str]

COMMON: Arguments = {
    "image": ("image", "The Image or CompressedImage topic; or several, with commas between."),
    "camera_info": ("", "The CameraInfo topic; by default the one beside the image."),
    "depth": ("depth", "The depth topic, aligned with the image; it may have no publisher."),
    "model": ("", "A shipped model's name or an .onnx file; overrides params_file."),
    "threshold": ("", "The lowest score, 0 to 1; overrides params_file."),
    "namespace": ("", "The namespace of the nodes and of their relative topics."),
    "params_file": ("", "A parameter file like those in config/."),
    "target_frame": ("", "The TF frame of the 3D results; overrides params_file."),
    "fixed_frame": ("", "A still TF frame with z up; overrides params_file."),
    "use_sim_time": ("", "true to follow /clock; overrides params_file."),
    "autostart": ("", "false to leave the lifecycle to a manager; overrides params_file."),
    "log_level": ("info", "debug, info, warn, error or fatal."),
}
OF_DETECTOR: Arguments = {
    "points": ("points", "The PointCloud2 topic of a LiDAR; it may have no publisher."),
    "boxes": ("", "Another detector's Detection2DArray topic, to take the boxes from."),
    "categories": ("", "Those to report, with commas between, or all; overrides params_file."),
}
INPUTS = ("camera_info", "depth", "points", "boxes")  # topics that go with each image
OVERRIDES = {
    "model": str,
    "threshold": float,
    "target_frame": str,
    "fixed_frame": str,
    "autostart": bool,
}
SHARED_OUTPUTS = ("markers", "debug_image")  # which both nodes have


def description(
    nodes: Callable[[Values], list[Node]], **more: tuple[str, str]
) -> LaunchDescription:
    """A launch file that takes only the arguments given to it, and leaves its parent's alone.

    Launch keeps all files' arguments in one table, so Nav2's `params_file` or a robot's `model`
    would be ours too, and ours theirs. It has no interface that tells which were meant for us.
    """
    arguments = COMMON | more
    including = _of_a_caller(LaunchContext)  # which has not yet set our arguments
    parents = dict(including.launch_configurations) if including else {}

    def start(context: LaunchContext) -> list[Node]:
        table = context.launch_configurations
        if (include := _of_a_caller(IncludeLaunchDescription)) is None:
            return nodes({name: table[name] for name in arguments})
        names = [
            perform_substitutions(context, normalize_to_list_of_substitutions(name))
            for name, _ in include.launch_arguments
        ]
        values = {n: table[n] if n in names else default for n, (default, _) in arguments.items()}
        for name in arguments:
            del table[name]
        table.update({name: parents[name] for name in arguments if name in parents})
        for name in names:
            if name not in arguments and not name.startswith("launch-"):  # `ros2 launch`'s own
                hints = (f"; did you mean {n}?" for n in get_close_matches(name, arguments, 1))
                get_logger(PACKAGE).warning(f"there is no argument {name}{''.join(hints)}")
        return nodes(values)

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def car_detector(values: Values, **options: Any) -> Node:
    """The options here and below are those of `node`."""
    source = {"box_source": "topic"} if values["boxes"] else {}
    types = OVERRIDES | {"categories": str}
    return node("car_detector", values, types, overrides=source, **options)


def landmark_locator(values: Values, **options: Any) -> Node:
    return node("landmark_locator", values, OVERRIDES, **options)


def cars_and_landmarks(cars: Values, landmarks: Values, **options: Any) -> list[Node]:
    """The locator's markers and debug image keep their names, and the detector's go under cars/."""
    renamed = {name: f"cars/{name}" for name in SHARED_OUTPUTS}
    return [
        car_detector(cars, renamed=renamed, **options),
        landmark_locator(landmarks, overrides={"detector": ""}, **options),
    ]


def node(
    executable: str,
    values: Values,
    types: dict[str, type],
    defaults: Values | None = None,
    overrides: Values | None = None,
    essential: bool = False,
    renamed: Values | None = None,
) -> Node:
    """`types` names the arguments that are parameters. An essential node ends the launch.

    A section for one node outranks one for all, whichever comes first. So `defaults`, which the
    user's file overrides, are given to all nodes, and what overrides the file to this one by name.
    """
    for_all = [word for item in (defaults or {}).items() for word in ("-p", ":=".join(item))]
    given: dict[str, Any] = {
        name: ParameterValue(TextSubstitution(text=values[name]), value_type=kind)
        for name, kind in (types | {"use_sim_time": bool}).items()
        if values[name]
    }
    given |= overrides or {}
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
        name=executable.removeprefix("landprior_"),
        namespace=values["namespace"],
        parameters=[*_files(values), *([given] if given else [])],
        remappings=remappings,
        ros_arguments=["--log-level", values["log_level"], *for_all],
        output="screen",
        on_exit=_end_launch if essential else None,
    )


def _of_a_caller(kind: type) -> Any:
    """The nearest local variable of this kind in the functions that led here, or None."""
    frames = traceback.walk_stack(inspect.currentframe())
    values = (value for frame, _ in frames for value in frame.f_locals.values())
    return next((value for value in values if isinstance(value, kind)), None)


def _cameras(values: Values) -> dict[str, dict[str, str]]:
    """Each camera's inputs. Of several cameras, each has its topics in its image's namespace."""
    lists = {
        name: [t.strip() for t in values.get(name, "").split(",")] for name in ("image", *INPUTS)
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
        if topics not in ([""], [name]):
            if len(topics) != len(images):
                raise ValueError(f"{name} needs one topic for each of the {len(images)} images")
            for inputs, topic in zip(cameras.values(), topics, strict=True):
                inputs[name] = topic
    return cameras


def _files(values: Values) -> list[Path]:
    file = expanded(Path(values["params_file"]))
    if values["params_file"] and not file.is_file():  # launch_ros would warn, and go on without it
        raise FileNotFoundError(f"params_file {file}: no such file")
    return [file] if values["params_file"] else []


def _end_launch(event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    if event.returncode:  # an exception is the one way to make the launch's own status non-zero
        raise RuntimeError(f"{event.process_name} failed; its message is above")
    return Shutdown()

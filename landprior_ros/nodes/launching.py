"""What the launch files share: their arguments, and how a node is started from them."""

from collections.abc import Callable
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

PACKAGE = "landprior_ros"

Arguments = dict[str, tuple[str, str]]  # name: default, description
Values = dict[str, str]

COMMON: Arguments = {
    "image": ("image", "The Image or CompressedImage topic."),
    "camera_info": ("", "The CameraInfo topic; by default the one beside the image."),
    "model": ("", "A shipped model's name or an .onnx file; overrides params_file."),
    "namespace": ("", "The namespace of the nodes and of their relative topics."),
    "params_file": ("", "A parameter file like config/cars.yaml."),
    "use_sim_time": ("", "true to follow /clock; overrides params_file."),
    "autostart": ("", "false to leave the lifecycle to a manager; overrides params_file."),
    "log_level": ("info", "debug, info, warn, error or fatal."),
}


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
    file = Path(values["params_file"]).expanduser()
    if values["params_file"] and not file.is_file():  # launch_ros would warn, and go on without it
        raise FileNotFoundError(f"params_file {file}: no such file")
    files = [file] if values["params_file"] else []
    return node("car_detector", values, {"model": str, "autostart": bool}, files, essential)


def node(
    executable: str, values: Values, types: dict[str, type], files: list[Path], essential: bool
) -> Node:
    """`types` names the arguments that are parameters. An essential node ends the launch."""
    given = {
        name: ParameterValue(TextSubstitution(text=values[name]), value_type=kind)
        for name, kind in (types | {"use_sim_time": bool}).items()
        if values[name]
    }
    folder, slash, _ = values["image"].removesuffix("/compressed").rpartition("/")
    camera_info = values["camera_info"] or f"{folder}{slash}camera_info"
    return Node(
        package=PACKAGE,
        executable=executable,
        namespace=values["namespace"] or None,
        parameters=[*files, given] if given else files,
        remappings=[("image", values["image"]), ("camera_info", camera_info)],
        ros_arguments=["--log-level", values["log_level"]],
        output="screen",
        on_exit=_end_launch if essential else None,
    )


def _end_launch(event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    if event.returncode:  # an exception is the one way to make the launch's own status non-zero
        raise RuntimeError(f"{event.process_name} failed; its message is above")
    return Shutdown()

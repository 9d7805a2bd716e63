"""The nodes' parameters, as pydantic models, so that names, defaults and limits stand once.

A frozen field is fixed at start-up; the others can change at any time.
"""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from landprior_ros.errors import InputError
from landprior_ros.messages.camera_info import Rectification
from landprior_ros.model.card import Card
from landprior_ros.model.session import MAX_THREADS
from landprior_ros.schema import validate

AUTO = "auto"
MODELS_OWN = -1.0  # a parameter cannot be unset
PER_CATEGORY = "threshold."  # followed by a category's name
OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")

Reliability = Literal["auto", "reliable", "best_effort"]
Namespace = Annotated[str, Field(pattern=r"^(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?)?$")]
Threshold = Annotated[float, Field(ge=-1, le=1)]
Seconds = Annotated[float, Field(ge=0, le=10)]
Settings = TypeVar("Settings", bound=BaseModel)


class NodeSettings(BaseModel):
    model: str = Field("cars", description="A shipped model's name, or an .onnx file.")
    threshold: Threshold = Field(
        MODELS_OWN, description="Lowest score, 0 to 1; negative takes the model's own."
    )
    categories: list[str] | str = Field(
        "", description="Those to report: a list, or all. Empty takes the model's default."
    )
    thresholds: dict[str, Threshold] = {}  # the parameters `threshold.NAME`
    max_pixels: int = Field(
        0, ge=0, description="Larger images are shrunk to this; 0 takes the model's own."
    )
    device: str = Field("auto", description="auto, cpu or cuda. One that cannot load is an error.")
    threads: int = Field(0, ge=0, le=MAX_THREADS, description="CPU threads; 0 takes up to 4.")
    queue: int = Field(
        1, ge=1, le=10_000, frozen=True, description="Images that may wait; with 1 the newest wins."
    )
    rectification: Rectification = Field(
        "auto", frozen=True, description="Whether the images are raw or rectified; or auto."
    )
    reliability: Reliability = Field(
        "auto", frozen=True, description="Of the sensors' topics: auto, reliable or best_effort."
    )
    cameras: list[Namespace] = Field(
        [""], min_length=1, max_length=32, frozen=True, description="Each camera's namespace."
    )
    target_frame: str = Field("", frozen=True, description="The TF frame of the 3D results.")
    fixed_frame: str = Field(
        AUTO, frozen=True, description="Still, with z up; auto finds odom, map or world."
    )
    base_frame: str = Field(
        AUTO, frozen=True, description="Level, where no frame is fixed; auto finds base_link."
    )
    autostart: bool = Field(True, frozen=True, description="Configure and activate at once.")

    def options_for(self, card: Card) -> dict[str, Any]:
        """Those of a Detector or a Locator."""
        shared = dict.fromkeys(card.names, self.threshold) if self.threshold >= 0 else {}
        own = {name: score for name, score in self.thresholds.items() if score >= 0}
        given = self.categories
        if isinstance(given, str):  # as a launch argument is, with or without brackets
            given = given.strip("[]").split(",")
        return {
            "threshold": shared | own,
            "categories": [name.strip() for name in given if name.strip()] or None,
            "max_pixels": self.max_pixels or None,
        }


class DetectorSettings(NodeSettings):
    sync_timeout: Seconds = Field(0.0, description="Seconds to wait for a scan or depth image.")
    box_source: Literal["auto", "model", "topic"] = Field(
        "auto", frozen=True, description="model, topic, or auto: `boxes` while it arrives."
    )
    track: bool = Field(True, frozen=True, description="Give lasting ids, and velocities.")


class LocatorSettings(NodeSettings):
    model: str = Field("door_handles", description="A shipped model's name, or an .onnx file.")
    sync_timeout: Seconds = Field(0.15, description="Seconds to wait for a scan or depth image.")
    detector: str = Field(
        "cars", frozen=True, description="The model that finds the boxes; empty takes `detections`."
    )
    publish_tf: bool = Field(True, frozen=True, description="A TF frame for each mapped landmark.")


class Parameters(Generic[Settings]):
    """Declares a schema's fields on a node. `accept` can refuse a change, with an InputError.

    The node must allow undeclared parameters for `threshold.NAME` to be added while it runs.
    """

    def __init__(
        self,
        node: Node,
        schema: type[Settings],
        accept: Callable[[Settings, set[str]], None] = lambda *_: None,
    ) -> None:
        self._schema = schema
        self._accept = accept
        self._names = [name for name in schema.model_fields if name != "thresholds"]
        # The public way to list them, by declaring them all, fails on an empty list.
        given = list(node._parameter_overrides)
        # Only a warning, as a file's `/**` section may be meant for other nodes as well.
        for problem in self._unknown(given):
            node.get_logger().warning(problem)
        names = [*self._names, *(name for name in given if self._is_per_category(name))]
        self._values = {name: self._declared(node, name) for name in names}
        self.current = self._checked(self._values)
        node.add_on_set_parameters_callback(self._on_set)

    def _declared(self, node: Node, name: str) -> Any:
        field = self._schema.model_fields[name.partition(".")[0]]
        # pydantic checks the type, so that `threshold: 1` is as good as `1.0`.
        descriptor = ParameterDescriptor(
            description=field.description, read_only=bool(field.frozen), dynamic_typing=True
        )
        value = node.declare_parameter(name, field.default, descriptor).value
        return field.default if value is None else value  # ROS reads `[]` as unset

    def _unknown(self, names: Iterable[str]) -> list[str]:
        return [
            f"there is no parameter {name}"
            + "".join(f"; did you mean {near}?" for near in get_close_matches(name, self._names, 1))
            for name in names
            if not (name in self._names or name.startswith(OF_ROS) or self._is_per_category(name))
        ]

    def _is_per_category(self, name: str) -> bool:
        return name.startswith(PER_CATEGORY) and "thresholds" in self._schema.model_fields

    def _checked(self, values: dict[str, Any]) -> Settings:
        thresholds = {
            name.removeprefix(PER_CATEGORY): value
            for name, value in values.items()
            if name.startswith(PER_CATEGORY)
        }
        return validate(self._schema, values | {"thresholds": thresholds}, "bad parameter")

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {p.name: p.value for p in parameters if not p.name.startswith(OF_ROS)}
        try:
            if unknown := self._unknown(changes):
                raise InputError(*unknown)
            if changes:
                settings = self._checked(self._values | changes)
                self._accept(settings, set(changes))
                self._values |= changes
                self.current = settings
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

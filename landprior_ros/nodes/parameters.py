"""A pydantic model as a node's parameters, so that names, defaults and limits stand once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from landprior_ros.errors import InputError
from landprior_ros.schema import validate

Settings = TypeVar("Settings", bound=BaseModel)


class Parameters(Generic[Settings]):
    """Frozen fields are read-only. `accept` can refuse a change, with an InputError."""

    def __init__(
        self,
        node: Node,
        schema: type[Settings],
        accept: Callable[[Settings, set[str]], None] = lambda *_: None,
    ) -> None:
        self._schema, self._accept, values = schema, accept, {}
        for name, field in schema.model_fields.items():
            # pydantic checks the type, so that `threshold: 1` is as good as `1.0`.
            descriptor = ParameterDescriptor(
                description=field.description, read_only=bool(field.frozen), dynamic_typing=True
            )
            values[name] = node.declare_parameter(name, field.default, descriptor).value
        self.current = self._checked(values)
        node.add_on_set_parameters_callback(self._on_set)

    def _checked(self, values: dict[str, Any]) -> Settings:
        return validate(self._schema, values, "bad parameter")

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {p.name: p.value for p in parameters if p.name in self._schema.model_fields}
        try:
            if changes:
                settings = self._checked(self.current.model_dump() | changes)
                self._accept(settings, set(changes))
                self.current = settings
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

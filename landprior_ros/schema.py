"""Checking users' JSON and YAML against pydantic models, with errors that name the field."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from landprior_ros.errors import InputError
from landprior_ros.files import read_text

MAX_YAML_LENGTH = 1 << 20

Model = TypeVar("Model", bound=BaseModel)


def parse_json(schema: type[Model], text: str, origin: str) -> Model:
    with _explained(origin):
        return schema.model_validate_json(text)


def validate(schema: type[Model], values: object, origin: str) -> Model:
    with _explained(origin):
        return schema.model_validate(values)


def read_yaml(schema: type[Model], path: Path, as_text: bool = False) -> Model:
    return validate(schema, parse_yaml(read_text(path), str(path), as_text), str(path))


def parse_yaml(text: str, origin: str, as_text: bool = False) -> object:
    """With `as_text` every value stays a string, so that `on` and `010` are names."""
    if len(text) > MAX_YAML_LENGTH:
        raise InputError(f"{origin}: larger than the limit of {MAX_YAML_LENGTH >> 20} MB for YAML")
    try:
        if _expanded_size(yaml.compose(text, yaml.BaseLoader), {}) > MAX_YAML_LENGTH:
            raise ValueError("its aliases repeat too much")
        return yaml.load(text, yaml.BaseLoader if as_text else yaml.SafeLoader)
    except RecursionError as error:
        raise InputError(f"{origin}: not valid YAML: it is nested too deeply") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # as `!!int x` gives
        raise InputError(f"{origin}: not valid YAML: {' '.join(str(error).split())}") from error


def _expanded_size(node: yaml.Node | None, sizes: dict[int, int]) -> int:
    """How many values it holds, with each alias counted as what it stands for."""
    if not isinstance(node, yaml.CollectionNode):
        return 1
    if id(node) not in sizes:
        children = node.value if isinstance(node, yaml.SequenceNode) else chain(*node.value)
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in children)
    return sizes[id(node)]


@contextmanager
def _explained(origin: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
            for problem in error.errors()
        )
        raise InputError(*(f"{origin}: {problem}" for problem in problems)) from error

"""Checking users' JSON and YAML against pydantic models, with errors that name the field."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from landprior_ros.errors import InputError
from landprior_ros.files import read_text

Model = TypeVar("Model", bound=BaseModel)


def parse_json(schema: type[Model], text: str, origin: str) -> Model:
    with _explained(origin):
        return schema.model_validate_json(text)


def validate(schema: type[Model], values: object, origin: str) -> Model:
    with _explained(origin):
        return schema.model_validate(values)


def read_yaml(schema: type[Model], path: Path) -> Model:
    return validate(schema, parse_yaml(read_text(path), str(path)), str(path))


def parse_yaml(text: str, origin: str) -> object:
    with _explained(origin):
        return yaml.safe_load(text)


@contextmanager
def _explained(origin: str) -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError as error:
        raise InputError(f"{origin}: not valid YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
            for problem in error.errors()
        )
        raise InputError(*(f"{origin}: {problem}" for problem in problems)) from error

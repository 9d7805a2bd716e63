"""`landprior inspect`."""

from typing import Annotated

from typer import Argument

from landprior_ros import load


def inspect(model: Annotated[str, Argument(help="`cars` or an .onnx file.")]) -> None:
    """Print a model's card.

    Example: landprior inspect cars
    """
    print(load(model, device="cpu").card.describe())

"""`landprior train`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from landprior_ros.errors import InputError
from landprior_ros.files import check_suffix


def train(
    recipe: Annotated[Path, Argument(help="A YAML file, such as training/recipes/cars.yaml.")],
    data: Annotated[list[Path], Option(help="A labelled data set. Repeat it to mix in others.")],
    out: Annotated[
        Path | None, Option(help="The model file.  [default: RECIPE's name, .onnx]")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Train a model from a recipe. Run the same command again to resume.

    Example: landprior train training/recipes/cars.yaml --data kitti/object --out my_cars.onnx
    """
    from tqdm.contrib.logging import logging_redirect_tqdm

    from landprior_ros.schema import read_yaml
    from landprior_ros.training.recipe import Recipe

    settings, out = read_yaml(Recipe, recipe), out or Path(f"{recipe.stem}.onnx")
    check_suffix(out, ".onnx")
    if not all(map(find_spec, ("torch", "timm", "onnxscript"))):
        raise InputError(
            'training needs torch and timm; in the checkout, run: pip install ".[train]"'
        )
    from landprior_ros.training.pipeline import train

    with logging_redirect_tqdm():
        card = train(settings, data, out, device)
    print(f"wrote {out}", card.describe(), sep="\n")

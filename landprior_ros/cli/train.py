"""`landprior train` and `landprior check`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from landprior_ros.errors import missing_extra
from landprior_ros.files import check_output


def train(
    recipe: Annotated[Path, Argument(help="A YAML file, or a shipped recipe's name.")],
    data: Annotated[
        list[Path],
        Option(help="A labelled data set, or a folder of the recipe's sets. May be repeated."),
    ],
    out: Annotated[
        Path | None, Option(help="The model file.  [default: RECIPE's name, .onnx]")
    ] = None,
    start: Annotated[
        str | None, Option("--from", help="A model or a .checkpoint to start from.")
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a recipe's setting.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Train a model from a recipe. Run the same command again to resume.

    Example: landprior train room_door_handles --data my_labels --from room_door_handles
    """
    from tqdm.contrib.logging import logging_redirect_tqdm

    from landprior_ros.training.recipe import read_recipe

    settings = read_recipe(recipe, changes or [])
    out = out or Path(f"{recipe.stem}.onnx")
    check_output(out, suffixes=[".onnx"])
    require_training()
    from landprior_ros.training.train import train

    with logging_redirect_tqdm():
        card = train(settings, data, out, device, start)
    if card:
        print(f"wrote {out}", card.describe(), sep="\n")


def check(
    data: Annotated[Path, Argument(help="A labelled data set.")],
    sheet: Annotated[
        Path | None, Option(help="A .jpg to write, of labels drawn on images.")
    ] = None,
    split: Annotated[str, Option(help="Which part of the data set.")] = "train",
) -> None:
    """Count a data set's labels, and list all its problems.

    Example: landprior check my_labels --sheet labels.jpg
    """
    from landprior_ros.io.labels.formats import read_dataset
    from landprior_ros.io.labels.overview import check_images, counts, write_sheet

    samples = read_dataset(data, split)
    check_images(samples)
    print(counts(samples))
    if sheet:
        origins = (Path(sample.origin) for sample in samples)
        check_output(sheet, *origins, suffixes=[".jpg", ".jpeg"])
        write_sheet(samples, sheet)


def require_training() -> None:
    if not all(map(find_spec, ("torch", "timm", "onnxscript"))):
        raise missing_extra("training", "train")

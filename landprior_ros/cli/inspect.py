"""`landprior inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from landprior_ros.cli.options import MODELS
from landprior_ros.files import staged_files


def inspect(
    model: Annotated[str, Argument(help=MODELS)],
    out: Annotated[
        Path | None, Option(help="A folder.  [default: MODEL's name, _pictures]")
    ] = None,
    cell: Annotated[
        tuple[int, int, int] | None, Option(metavar="VIEW ROW COLUMN", help="The reference cell.")
    ] = None,
) -> None:
    """Print a model's card, and draw a detector's templates and prior.

    Example: landprior inspect cars --out pictures
    """
    from landprior_ros.fewshot.model import UNTAUGHT, read_model
    from landprior_ros.fewshot.pictures import prior_picture, template_picture
    from landprior_ros.model.session import open_model

    card = None if model.casefold() in UNTAUGHT else open_model(model, 1, "cpu").card
    if card and card.kind != "detector":
        print(card.describe())
        return
    opened = read_model(model)
    out = out or Path(f"{Path(model).stem}_pictures")
    print(opened.card.describe())
    pictures = {"templates.png": template_picture(opened)} if opened.bank else {}
    for prior in opened.priors:
        print(f"prior: {len(prior.sources)} source models of {prior.category}")
    for prior in opened.priors[:1]:
        pictures["prior.png"] = (
            prior_picture(opened.general, prior.crops, cell)
            if opened.general and prior.crops
            else prior_picture(opened.features, prior, cell)
        )
    for name, figure in pictures.items():
        with staged_files(out) as drafts:
            figure.savefig(drafts / name)
        print(f"wrote {out / name}")

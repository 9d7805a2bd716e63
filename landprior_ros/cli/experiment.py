"""`landprior experiment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from landprior_ros.errors import InputError

NAMES = "k-shot, missing-views, rendered-prior, fine-grained, naming or teaching."


def experiment(
    name: Annotated[str, Argument(help=NAMES)],
    data: Annotated[Path, Option(help="KITTI object; for `naming`, COCO cars with attributes.")],
    out: Annotated[Path, Option(help="The folder for NAME.md and NAME.png.")],
    model: Annotated[str, Option(help="The model whose CNN and prior are used.")] = "cars",
    draws: Annotated[int, Option(min=1, max=100, help="Random draws of the examples.")] = 5,
    workers: Annotated[int, Option(min=1, max=64, help="Processes, of one thread each.")] = 2,
) -> None:
    """Repeat an experiment of the multi-view paper. Run the same command again to resume.

    Example: landprior experiment k-shot --data kitti/object --out results
    """
    from landprior_ros.experiments.catalogue import EXPERIMENTS
    from landprior_ros.experiments.runner import Setup, run

    if name not in EXPERIMENTS:
        raise InputError(f"there is no experiment called {name!r}; choose from {NAMES}")
    print(run(name, EXPERIMENTS[name], Setup(data, model, draws, out), workers))

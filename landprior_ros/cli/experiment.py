"""`landprior experiment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from landprior_ros.cli.options import Ray
from landprior_ros.cli.train import require_training
from landprior_ros.errors import InputError
from landprior_ros.files import check_output

NAMES = (
    "k-shot, missing-views, rendered-prior, fine-grained, naming, teaching, teaching-priors, "
    "teaching-types or landmarks."
)
DATA = (
    "KITTI object; for `naming`, COCO cars with attributes; for `landmarks`, the folder that "
    "holds car_handles, light_switches, lsp and cub."
)


def experiment(
    name: Annotated[str, Argument(help=NAMES)],
    data: Annotated[Path, Option(help=DATA)],
    out: Annotated[Path, Option(help="The folder for NAME.md and NAME.png.")],
    model: Annotated[str, Option(help="The model that is taught.")] = "cars",
    draws: Annotated[int, Option(min=1, max=100, help="Random draws of the examples.")] = 5,
    workers: Annotated[int, Option(min=1, max=64, help="Processes, of one thread each.")] = 2,
    ray: Ray = None,
) -> None:
    """Repeat an experiment of either paper. Run the same command again to resume.

    Example: landprior experiment k-shot --data kitti/object --out results
    """
    for suffix in (".md", ".png"):
        check_output(out / f"{name}{suffix}")
    if name == "landmarks":
        require_training()
        from landprior_ros.training.landmarks.comparison import compare

        print(compare(data.absolute(), out.absolute(), workers, ray))
        return
    from landprior_ros.experiments.catalogue import EXPERIMENTS
    from landprior_ros.experiments.runner import Setup, run

    if name not in EXPERIMENTS:
        raise InputError(f"there is no experiment called {name!r}; choose from {NAMES}")
    model = str(Path(model).absolute()) if Path(model).exists() else model
    print(
        run(
            name,
            EXPERIMENTS[name],
            Setup(data.absolute(), model, draws, out.absolute()),
            workers,
            ray,
        )
    )

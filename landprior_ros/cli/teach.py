"""`landprior teach` and `landprior prior`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from landprior_ros.cli.options import Threads
from landprior_ros.errors import InputError
from landprior_ros.files import check_output, staged
from landprior_ros.perception.names import canonical

if TYPE_CHECKING:
    from landprior_ros.fewshot.training_set import TrainingSet

Examples = Annotated[Path, Argument(help="A labelled data set (its train part), or `rendered`.")]
Base = Annotated[
    str, Option("--from", help="`cars`, an .onnx file, or a blank `hog` or `hog_parts`.")
]
Name = Annotated[str, Option(help="The name in the labels, in any letter case.")]
Seed = Annotated[int, Option(min=0, help="Fixes every random choice.")]
Mirror = Annotated[bool, Option(help="Also learn from mirror images.")]
Backgrounds = Annotated[
    int, Option(min=1, max=10_000, help="How many images to mine for negatives.")
]
PRIORS = "auto, none, dense, sv, mv, td2nd, td2all, nb2all or warm."
RENDERED_STREETS = 60


def teach(
    examples: Examples,
    category: Annotated[
        list[str], Option(help="The name in the labels, in any letter case. May be repeated.")
    ],
    out: Annotated[Path, Option(help="The new .onnx file.")],
    base: Base = "cars",
    shots: Annotated[int | None, Option(min=1, help="Draw this many examples a view.")] = None,
    size: Annotated[
        tuple[float, float, float] | None, Option(metavar="L W H", help="In metres.")
    ] = None,
    prior: Annotated[str, Option(help=PRIORS)] = "auto",
    prior_file: Annotated[
        Path | None, Option(help="An .npz prior, in place of the model's.")
    ] = None,
    seed: Seed = 0,
    mirror: Mirror = True,
    backgrounds: Backgrounds = 288,
    threads: Threads = None,
) -> None:
    """Add categories to a model, or replace them, from a handful of examples.

    Example: landprior teach kitti/object --from cars --category tram --shots 1 --out trams.onnx
    """
    from landprior_ros.fewshot.examples import draw, shots_of, with_size
    from landprior_ros.fewshot.holdout import write_sheet
    from landprior_ros.fewshot.priors.catalogue import check_prior
    from landprior_ros.fewshot.priors.prior import read_prior
    from landprior_ros.fewshot.teach import teach

    check_output(out, suffixes=[".onnx"])
    check_output(sheet := out.with_suffix(".holdout.jpg"))
    if size and not all(0 < side < math.inf for side in size):
        raise InputError("--size takes a length, a width and a height in metres, all above 0")
    names = list({canonical(name): name for name in category}.values())
    if size and len(names) > 1:
        raise InputError("--size is one category's; teach the others in a call of their own")
    training_set = _training_set(examples, base, names, seed, mirror, backgrounds, threads)
    model = training_set.model
    if prior_file:
        model = model.with_prior(read_prior(prior_file), str(prior_file))
    check_prior(prior.lower(), next(iter(model.priors), None))

    drawn = {n: draw(shots_of(training_set.samples, n), shots, training_set.rng) for n in names}
    sized = {name: [with_size(shot, size) for shot in own] for name, own in drawn.items()}
    model, outcomes = teach(replace(training_set, model=model), sized, prior.lower(), size)
    model.crediting(examples.resolve().name).save(out)
    write_sheet(outcomes, sheet)
    for outcome in outcomes:
        taught = model.card.categories[model.card.names.index(outcome.name)]
        print(taught.model_copy(update={"scores": {}}).describe(), outcome.describe(), sep="\n  ")
    print(f"wrote {out}, with {', '.join(model.card.names)}\nlook at {sheet} for the mistakes")
    if useless := [repr(outcome.name) for outcome in outcomes if outcome.is_useless]:
        raise InputError(
            f"as taught, {' and '.join(useless)} is of no use: label more, as said above"
        )


def prior(
    examples: Examples,
    category: Name,
    out: Annotated[Path, Option(help="An .npz file, or an .onnx model that carries the prior.")],
    base: Base = "cars",
    mesh: Annotated[Path | None, Option(help="A CAD mesh, in place of an ellipsoid.")] = None,
    seed: Seed = 0,
    mirror: Mirror = True,
    backgrounds: Backgrounds = 288,
    threads: Threads = None,
) -> None:
    """Learn a prior from a category with many examples, for teaching others.

    Example: landprior prior kitti/object --from hog --category car --out hog_cars.npz
    """
    from landprior_ros.evaluation.protocol import Task
    from landprior_ros.fewshot.bootstrap import learn_prior
    from landprior_ros.fewshot.examples import shots_of
    from landprior_ros.fewshot.priors.shape import read_mesh

    check_output(out, suffixes=[".npz", ".onnx"])
    own = [category, *Task.usual(category).neighbours]
    training_set = _training_set(examples, base, own, seed, mirror, backgrounds, threads)
    if out.suffix.lower() == ".onnx" and not training_set.model.bank:
        raise InputError(f"{base} has no category yet, so it makes no model; write an .npz file")
    surface = read_mesh(mesh) if mesh else None
    learned = learn_prior(training_set, category, shots_of(training_set.samples, category), surface)
    if out.suffix.lower() == ".onnx":
        training_set.model.with_prior(learned).save(out)
    else:
        with staged(out) as draft:
            draft.write_bytes(learned.to_bytes())
    print(f"wrote {out}")


def _training_set(
    examples: Path,
    base: str,
    own: list[str],
    seed: int,
    mirror: bool,
    backgrounds: int,
    threads: int | None,
) -> "TrainingSet":
    import numpy as np

    from landprior_ros.fewshot.model import read_model
    from landprior_ros.fewshot.training_set import TrainingSet
    from landprior_ros.io.labels.formats import read_dataset
    from landprior_ros.synthetic.street import training_streets

    model = read_model(base, threads)
    rendered = str(examples) == "rendered" and not examples.exists()
    samples = training_streets(RENDERED_STREETS) if rendered else read_dataset(examples, "train")
    return TrainingSet(model, samples, own, np.random.default_rng(seed), mirror, backgrounds)

"""`landprior eval`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from landprior_ros import load
from landprior_ros.cli.options import Device, Threads
from landprior_ros.errors import InputError
from landprior_ros.perception.names import canonical


def evaluate(
    data: Annotated[Path, Option(help="A labelled data set.")],
    model: Annotated[str | None, Argument(help="`cars` or an .onnx file.")] = None,
    results: Annotated[Path | None, Option(help="KITTI result files, in place of a model.")] = None,
    split: Annotated[str, Option(help="Which part of the data set.")] = "val",
    category: Annotated[list[str] | None, Option(help="Only this one; may be repeated.")] = None,
    iou: Annotated[
        float | None, Option(min=0.01, max=0.99, help="[default: car 0.7, others 0.5]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Score a model, or any detector's result files, as KITTI and the multi-view paper do.

    Example: landprior eval cars --data kitti/object
    """
    from landprior_ros.datasets.formats import read_dataset
    from landprior_ros.evaluation.frames import with_detections, with_results
    from landprior_ros.evaluation.protocol import Task
    from landprior_ros.evaluation.summary import format_summary, summarise

    if model and not results:
        detector = load(model, threshold=0, threads=threads, device=device)
        samples = read_dataset(data, split)
        frames, offered = with_detections(samples, detector), detector.card.names
    elif results and not model:
        samples = read_dataset(data, split)
        frames = with_results(samples, results)
        offered = sorted({name for _, found in frames for name in found.category}) or ["car"]
    else:
        raise InputError("give either a model or --results")

    labelled = {canonical(name) for sample in samples for name in sample.labels.category}
    wanted = dict.fromkeys(canonical(name) for name in category or offered)
    unlabelled = [name for name in wanted if name not in labelled]
    if unlabelled and (category or len(unlabelled) == len(wanted)):
        present = ", ".join(sorted(labelled))
        raise InputError(f"{data}: no labels of {', '.join(unlabelled)}; it has {present}")
    summaries = {n: summarise(frames, Task.usual(n, iou)) for n in wanted if n in labelled}
    if as_json:
        print(json.dumps(summaries))
    else:
        print(
            f"{len(frames)} images",
            *(format_summary(*item) for item in summaries.items()),
            sep="\n\n",
        )

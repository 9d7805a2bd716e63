"""`landprior eval`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from landprior_ros import load
from landprior_ros.cli.options import MODELS, Device, Threads
from landprior_ros.errors import InputError
from landprior_ros.files import check_output, staged

if TYPE_CHECKING:
    from landprior_ros.model.card import Card
    from landprior_ros.samples import Sample

log = logging.getLogger(__name__)


def evaluate(
    data: Annotated[Path, Option(help="A labelled data set.")],
    model: Annotated[str | None, Argument(help=MODELS)] = None,
    results: Annotated[Path | None, Option(help="KITTI result files of any detector.")] = None,
    against: Annotated[str | None, Option(help="A second model, shown beside the first.")] = None,
    report: Annotated[Path | None, Option(help="An .html page to write.")] = None,
    plot: Annotated[Path | None, Option(help="A .png of the curves to write.")] = None,
    split: Annotated[str, Option(help="Which part of the data set.")] = "val",
    category: Annotated[list[str] | None, Option(help="Only this one; may be repeated.")] = None,
    iou: Annotated[
        float | None, Option(min=0.01, max=0.99, help="[default: car 0.7, others 0.5]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Score a model, or any detector's result files, as KITTI and the two papers do.

    Example: landprior eval cars --data kitti/object --report cars.html
    """
    from landprior_ros.evaluation.assessment import (
        DEFAULT_THRESHOLD,
        assess_detections,
        assess_locator,
    )
    from landprior_ros.evaluation.frames import with_detections, with_results
    from landprior_ros.io.labels.formats import read_dataset
    from landprior_ros.perception.locator import Locator

    if not (model or results):
        raise InputError("give either a model or --results")
    for out, suffix in ((report, ".html"), (plot, ".png")):
        if out:
            check_output(out, suffixes=[suffix])
    models = {
        name: load(name, threshold=0, categories="all", threads=threads, device=device)
        for name in (model, against)
        if name
    }
    samples = _unseen(read_dataset(data, split), [own.card for own in models.values()], split)

    assessed = {}
    for name, own in models.items():
        if isinstance(own, Locator):
            assessed[name] = assess_locator(samples, own, category)
        else:
            thresholds = own.card.thresholds
            assessed[name] = assess_detections(
                samples, with_detections(samples, own), thresholds, category, iou
            )
    if results:
        frames = with_results(samples, results)
        names = sorted({name for _, found in frames for name in found.category}) or ["car"]
        thresholds = dict.fromkeys(names, DEFAULT_THRESHOLD)
        assessed[str(results)] = assess_detections(samples, frames, thresholds, category, iou)

    if as_json:
        numbers = {name: {c: a.numbers for c, a in own.items()} for name, own in assessed.items()}
        print(json.dumps(numbers if len(numbers) > 1 else next(iter(numbers.values()))))
    else:
        for name, sections in assessed.items():
            print(
                f"{name}: {len(samples)} images", *(a.text for a in sections.values()), sep="\n\n"
            )
    if report or plot:
        from landprior_ros.evaluation.report import curves, write_report

        if report:
            write_report(assessed, data.resolve().name, len(samples), report)
        if plot:
            first = next(iter(assessed.values()))
            with staged(plot) as draft:
                curves(
                    {
                        c: {n: own[c].curve() for n, own in assessed.items() if c in own}
                        for c in first
                    }
                ).savefig(draft)


def _unseen(samples: "list[Sample]", cards: "list[Card]", split: str) -> "list[Sample]":
    """Of a data set with no split, the part that training set aside, if it trained on this one."""
    keys = {sample.key for sample in samples if not sample.split}
    for card in cards:
        if card.set_aside and keys >= set(card.set_aside) and split != "all":
            log.info(
                "the data has no split: using the %d images that training set aside",
                len(card.set_aside),
            )
            return [s for s in samples if (s.key in card.set_aside) != (split == "train")]
    return samples

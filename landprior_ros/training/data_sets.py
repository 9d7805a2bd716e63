"""Which of a recipe's data sets the `--data` folders hold, and each one's share and holdout."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from landprior_ros.io.labels.csv_table import csv_sources
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.labels.holdout import set_aside
from landprior_ros.io.labels.image_index import ImageIndexes
from landprior_ros.samples import Labels, Sample
from landprior_ros.training.recipe import DataSet, Recipe

log = logging.getLogger(__name__)

Found = list[tuple[DataSet, list[Sample]]]


def found_sets(recipe: Recipe, folders: Sequence[Path]) -> tuple[Found, Found]:
    """The recipe's sets that a folder is or holds; and the other folders, each as one set."""
    named: dict[int, Path] = {}
    others = []
    for folder in folders:
        found = {i: path for i, spec in enumerate(recipe.sets) if (path := _place(spec, folder))}
        named |= found
        others += [] if found else [folder]
    if absent := [str(spec.path) for i, spec in enumerate(recipe.sets) if i not in named]:
        log.info("not found in --data, and so left out: %s", ", ".join(absent))

    main = sum(recipe.sets[index].share for index in named)
    shares = [] if main else [1.0]
    extra = (main or 1) * recipe.extra_share / (1 - recipe.extra_share)
    shares += [extra / (len(others) - len(shares)) for _ in others[len(shares) :]]
    own: Found = []
    for folder, share in zip(others, shares, strict=False):
        spec = DataSet(path=Path(folder.resolve().name), share=share, calibrates=not (named or own))
        own.append((spec, read_dataset(folder, "train")))
    return [(recipe.sets[i], _read(recipe.sets[i], named[i])) for i in sorted(named)], own


def split(
    samples: Sequence[Sample], spec: DataSet, categories: Sequence[str], recipe: Recipe
) -> tuple[list[Sample], list[Sample]]:
    """Those to train on, and the holdout. It is the same under every seed."""
    share = spec.calibrates * (recipe.holdout if spec.holdout is None else spec.holdout)
    return set_aside(samples, categories, share)


def _read(spec: DataSet, folder: Path) -> list[Sample]:
    samples = read_dataset(folder, "train")
    if not spec.labels:
        return samples
    sources = csv_sources(spec.labels, "", ImageIndexes().around(folder), "train")
    more = {sample.origin: sample.labels for source in sources for sample in source.read()}
    return [
        replace(s, labels=Labels.concatenate([s.labels, more[s.origin]])) if s.origin in more else s
        for s in samples
    ]


def _place(spec: DataSet, folder: Path) -> Path | None:
    if folder.resolve().parts[-len(spec.path.parts) :] == spec.path.parts:
        return folder
    return folder / spec.path if (folder / spec.path).exists() else None

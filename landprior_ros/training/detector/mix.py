"""The data sets that a detector trains on, with their labels put into the recipe's words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.model.card import ANY_OBJECT
from landprior_ros.perception import boxes
from landprior_ros.perception.names import canonical, category_for
from landprior_ros.perception.table import column
from landprior_ros.samples import DONT_CARE, Labels, Sample
from landprior_ros.synthetic.street import training_streets
from landprior_ros.training.data_sets import found_sets, split
from landprior_ros.training.recipe import IGNORE, DataSet, DetectorRecipe

OR = "\t"  # between the categories that one label may be; no name can hold it
BACKGROUND = "background"
RENDERED = Path("rendered")


@dataclass(frozen=True, eq=False)
class Targets(Labels):
    """Labels as training uses them."""

    heading_error: Array = column(default=0.0)  # radians


class Vocabulary:
    """The categories that are learned, and the groups of them that share dense templates."""

    def __init__(self, recipe: DetectorRecipe, categories: Sequence[str]) -> None:
        self.categories = list(categories)
        self.learned = [*categories, *recipe.auxiliary, *[ANY_OBJECT] * recipe.any_object]
        grouped = {canonical(n): group for group, names in recipe.groups.items() for n in names}
        self.group_of = {name: grouped.get(canonical(name), name) for name in self.learned}
        self.groups = list(dict.fromkeys(self.group_of.values()))

    def group_indices(self, labels: Labels) -> Array:
        """Each label's group, or -1."""
        index = {name: self.groups.index(group) for name, group in self.group_of.items()}
        return np.array([index.get(name.split(OR)[0], -1) for name in labels.category], int)

    def possible(self, labels: Labels) -> Array:
        """Label × category: what each may be."""
        rows = [[own in name.split(OR) for own in self.categories] for name in labels.category]
        return np.reshape(np.array(rows, bool), (len(labels), len(self.categories)))


@dataclass(frozen=True)
class MixPart:
    spec: DataSet
    samples: Sequence[Sample]
    holdout: Sequence[Sample] = ()
    names: frozenset[str] = frozenset()  # in its label files

    @property
    def labels(self) -> Labels:
        return Labels.concatenate([sample.labels for sample in self.samples])

    def labelled(self, vocabulary: Vocabulary) -> Array:
        """For each group, whether a place with no label of it is background."""
        unlabelled = [vocabulary.group_of.get(name, name) for name in self.spec.unlabelled]
        return np.array([group not in unlabelled for group in vocabulary.groups])


def read_mix(recipe: DetectorRecipe, folders: Sequence[Path]) -> list[MixPart]:
    named, others = found_sets(recipe, folders)
    sets = [prepared(samples, spec, recipe) for spec, samples in named]
    for spec, samples in others:
        sets.append(prepared(samples, _usual(samples, spec, recipe), recipe))
    if not sum(own.spec.share for own in sets):
        raise InputError("--data holds no set with labelled boxes")
    if recipe.rendered_share:
        share = recipe.rendered_share * sum(own.spec.share for own in sets)
        spec = DataSet(path=RENDERED, share=share, calibrates=False, credit="rendered streets")
        sets.append(prepared(training_streets(recipe.rendered_streets), spec, recipe))
    return sets


def _usual(samples: Sequence[Sample], spec: DataSet, recipe: DetectorRecipe) -> DataSet:
    """A set that labels some groups says nothing of the others. One that labels none is empty."""
    vocabulary = Vocabulary(recipe, recipe.categories)
    labels = _renamed(Labels.concatenate([sample.labels for sample in samples]), spec, recipe)
    present = {vocabulary.group_of.get(name) for name in labels.category} - {ANY_OBJECT, None}
    unlabelled = [group for group in vocabulary.groups if group not in present]
    return spec.model_copy(update={"unlabelled": unlabelled if present else [ANY_OBJECT]})


def prepared(samples: Sequence[Sample], spec: DataSet, recipe: DetectorRecipe) -> MixPart:
    written = frozenset(name for sample in samples for name in sample.labels.category)
    samples = [
        replace(sample, labels=_renamed(_with_riders(sample.labels, spec.ridden), spec, recipe))
        for sample in samples
    ]
    names = {name for sample in samples for name in sample.labels.category} - {DONT_CARE}
    kept, holdout = split(samples, spec, sorted(names - {ANY_OBJECT}), recipe)
    return MixPart(spec, kept, holdout, written)


def _renamed(labels: Labels, spec: DataSet, recipe: DetectorRecipe) -> Targets:
    ours = {canonical(name): name for name in (*recipe.categories, *recipe.auxiliary)}
    ours |= {canonical(name): DONT_CARE for name in (DONT_CARE, IGNORE, *recipe.ignore)}
    ours[BACKGROUND] = BACKGROUND
    meanings = {canonical(name): meant for name, meant in spec.names.items()}
    other = ANY_OBJECT if recipe.any_object else BACKGROUND

    def ours_for(name: str) -> str:
        meant = map(canonical, meanings.get(canonical(name), [name]))
        known = (ours.get(own) or ours.get(category_for(own)) for own in meant)
        return OR.join(filter(None, known)) or other

    names = np.array([ours_for(name) for name in labels.category], str)
    error = np.full(len(labels), np.radians(spec.heading_error))
    targets = Targets(**vars(labels) | {"category": names}, heading_error=error)
    for name, size in recipe.sizes.items():
        rows = targets.named(name) & np.isnan(targets.size_lwh[:, 0])
        targets = _with_size(targets, rows, size) if rows.any() else targets
    return targets[names != BACKGROUND]


def _with_size(labels: Targets, rows: Array, size_lwh: Sequence[float]) -> Targets:
    """With nothing better to go by, a box spans its object's height."""
    scale = boxes.heights(labels.xyxy) / size_lwh[2]
    return replace(
        labels,
        size_lwh=np.where(rows[:, None], size_lwh, labels.size_lwh),
        centre_xy=np.where(rows[:, None], boxes.centres(labels.xyxy), labels.centre_xy),
        pixels_per_metre=np.where(rows, scale, labels.pixels_per_metre),
    )


def _with_riders(labels: Labels, ridden: Sequence[str]) -> Labels:
    """A person above the middle of a bicycle, and down to about its wheels, is one cyclist."""
    people = np.flatnonzero(labels.named("person", "rider"))
    for cycle in np.flatnonzero(labels.named(*ridden)):
        left, top, right, bottom = labels.xyxy[cycle]
        person = labels.xyxy[people]
        off_centre = np.abs(boxes.centres(person)[:, 0] - (left + right) / 2) / (right - left + 1)
        head, feet = ((person[:, [1, 3]] - top) / (bottom - top + 1)).T
        on = (off_centre < 0.3) & (head > -1.5) & (head < -0.1) & (feet > 0.3) & (feet < 1.02)
        if on.any():
            rider = people[np.where(on, off_centre, 1).argmin()]
            both = labels.xyxy[[rider, cycle]]
            xyxy = labels.xyxy.copy()
            xyxy[cycle] = np.r_[both.min(axis=0)[:2], both.max(axis=0)[2:]]
            names = labels.category.astype(object)
            names[[cycle, rider]] = "cyclist", BACKGROUND
            labels = replace(labels, category=names, xyxy=xyxy)
            people = people[people != rider]
    return labels

"""Collages with their targets, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.cnn import STRIDE
from landprior_ros.perception import boxes, heads
from landprior_ros.samples import DONT_CARE, Labels, Sample
from landprior_ros.synthetic.street import training_streets
from landprior_ros.training.detector.collage import collage
from landprior_ros.training.detector.windows import Source
from landprior_ros.training.recipe import DetectorRecipe

CANDIDATES = 40  # cells that may answer for one object
REACH = 0.33  # how far from a box's middle they lie, in box sizes
SPREAD = 0.2  # the standard deviation of their prior weight, likewise
MIN_HEIGHT = 14  # pixels; smaller objects are neither asked for nor background
MAX_CENTRE_OFFSET = 1.5  # box sizes; farther out, too little of an object shows to place it


class Batch(NamedTuple):
    pixels: Tensor  # image × height × width × 3, uint8
    counted: Tensor  # image × row × column: false where a detection is neither right nor wrong
    owners: Tensor  # object × (image, category)
    cells: Tensor  # object × candidate × (row, column)
    closeness: Tensor  # object × candidate: 1 at the best placed cell, 0 for padding
    targets: Tensor  # object × candidate × head output, NaN where unknown


class Examples:
    def __init__(
        self, main: Sequence[Sample], extra: Sequence[Sample], recipe: DetectorRecipe
    ) -> None:
        rendered = training_streets(recipe.rendered_streets if recipe.rendered_share else 0)
        side_shares = [recipe.extra_share * bool(extra), recipe.rendered_share]
        pools = zip([main, extra, rendered], [1 - sum(side_shares), *side_shares], strict=True)
        used = [(Source(samples, recipe), share) for samples, share in pools if share]
        self.sources, self.shares = [s for s, _ in used], np.array([share for _, share in used])
        self.recipe = recipe
        x, y = np.meshgrid(*(np.arange(STRIDE / 2, side, STRIDE) for side in recipe.canvas))
        self.anchors = np.dstack([x, y, np.full_like(x, STRIDE)])

    def __call__(self, generators: Sequence[np.random.Generator]) -> tuple[Array, ...]:
        """The columns of a Batch, with an image from each generator."""
        images, parts = [], []
        for index, rng in enumerate(generators):
            image, labels = collage(self.sources, self.shares, self.recipe, rng)
            images.append(image)
            parts.append(self._targets(index, labels))
        return np.stack(images), *map(np.concatenate, zip(*parts, strict=True))

    def _targets(self, index: int, labels: Labels) -> tuple[Array, ...]:
        anchors, learned = self.anchors.reshape(-1, 3), self.recipe.learned
        closeness = _closeness(labels, anchors[:, :2], labels.named(*learned))
        asked = closeness.any(axis=1)
        unsure = labels.named(DONT_CARE, *self.recipe.ignore, *learned) & ~asked
        counted = closeness.any(axis=0) | ~boxes.contain(labels.xyxy[unsure], anchors[:, :2]).any(0)

        objects, closeness = labels[asked], closeness[asked]
        cells = np.argsort(-closeness, axis=1)[:, :CANDIDATES]
        closeness = np.take_along_axis(closeness, cells, axis=1)
        cells = np.where(closeness > 0, cells, cells[:, :1])
        repeated = objects[np.repeat(np.arange(len(objects)), CANDIDATES)]
        targets = heads.encode(repeated, anchors[cells.ravel()]).astype(np.float32)
        far_out = np.abs(targets[:, heads.CENTRE]).max(axis=1) > MAX_CENTRE_OFFSET
        targets[far_out, heads.CENTRE] = targets[far_out, heads.SPAN] = np.nan

        category = np.argmax([objects.named(name) for name in learned], axis=0)
        return (
            counted.reshape(1, *self.anchors.shape[:2]),
            np.c_[np.full_like(category, index), category],
            np.stack(np.divmod(cells, self.anchors.shape[1]), axis=-1),
            (closeness / closeness[:, :1]).astype(np.float32),
            targets.reshape(-1, CANDIDATES, heads.OUTPUTS),
        )


def _closeness(labels: Labels, points: Array, wanted: Array) -> Array:
    """Object × cell weights. A cell answers only for the object whose middle it is nearest."""
    sizes = np.maximum(boxes.sizes(labels.xyxy), 1)
    x, y = (
        (points[:, i] - boxes.centres(labels.xyxy)[:, i, None]) / sizes[:, i, None] for i in (0, 1)
    )
    squared = x * x + y * y
    usable = (squared < REACH**2) & (wanted & (sizes[:, 1] >= MIN_HEIGHT))[:, None]
    closeness = np.exp(-squared / (2 * SPREAD**2)) * usable
    return closeness * (closeness == closeness.max(axis=0, initial=0))

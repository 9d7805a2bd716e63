"""What the taught stage learns from: the features of boxes on, near and away from the examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.fewshot.features.general import GeneralFeatures
from landprior_ros.perception import boxes, crop_stage, heads
from landprior_ros.perception.image_plane import flipped
from landprior_ros.perception.table import Table, column
from landprior_ros.progress import progress
from landprior_ros.samples import DONT_CARE, Sample

JITTER = (0.05, 0.1, 0.2, 0.3)  # deviations of a jittered box's sides, in box sizes
JITTERED_IN_A_PHOTO = 24  # boxes, shared among its examples
MAX_IGNORED = 0.5  # the share of a box that may lie in a DontCare region
MIN_SIDE = 2  # pixels

Proposer = Callable[[Image], Array]


@dataclass(frozen=True, eq=False)
class Crops(Table):
    """A row for each box. Its `category` and targets are those of the example it overlaps most."""

    scene: Array = column(default="")
    overlap: Array = column(default=0.0)  # IoU
    alpha: Array = column()
    targets: Array = column(heads.OUTPUTS)  # NaN where the box's middle is off the example


@dataclass(frozen=True, eq=False)
class CropSet:
    crops: Crops
    windows: Array  # box × feature

    def __getitem__(self, rows: Array) -> "CropSet":
        return CropSet(self.crops[rows], self.windows[rows])


def crop_set(
    features: GeneralFeatures,
    photos: Sequence[Sample],
    names: Sequence[str],
    propose: Proposer,
    mirror: bool,
    rng: np.random.Generator,
    jittered: int = 0,
    of_kinds: bool = False,
) -> CropSet:
    """The examples are the labels of these `names`; only photos that have one are mirrored.

    Each is `jittered` so many times at most.
    """
    parts = []
    windows = []
    for photo in progress(photos, "crops"):
        showings = [(photo.image(), photo.labels)]
        if mirror and photo.labels.named(*names).any():
            showings.append(flipped(*showings[0]))
        for image, labels in showings:
            examples = labels[labels.named(*names)]
            count = np.clip(JITTERED_IN_A_PHOTO // max(len(examples), 1), 2, jittered)
            near = np.repeat(examples.xyxy, count, axis=0)
            near = boxes.jittered(near, rng.choice(JITTER, len(near)), rng)
            xyxy = np.concatenate([propose(image), examples.xyxy, near])
            xyxy = boxes.clipped(xyxy, *image.shape[1::-1])
            # A last column stands for "no example".
            overlaps = np.c_[boxes.iou(xyxy, examples.xyxy), np.full(len(xyxy), boxes.TINY)]
            ignored = boxes.coverage(xyxy, labels.xyxy[labels.named(DONT_CARE)])
            kept = (ignored.max(axis=1, initial=0) <= MAX_IGNORED) | (overlaps.max(axis=1) > 0.5)
            kept &= boxes.sizes(xyxy).min(axis=1) >= MIN_SIDE
            if not kept.any():
                continue
            nearest = examples.concatenate([examples, type(examples)([""])])
            nearest = nearest[overlaps[kept].argmax(axis=1)]
            with np.errstate(invalid="ignore", divide="ignore"):
                targets = heads.encode(nearest, crop_stage.anchors_of(xyxy[kept]))
            own = Crops(nearest.category, overlap=overlaps[kept].max(axis=1), targets=targets)
            parts.append(replace(own, scene=[photo.scene] * len(own), alpha=nearest.alpha))
            windows.append(features.extract(image, xyxy[kept], of_kinds))
    return CropSet(Crops.concatenate(parts), np.concatenate(windows))

"""The per-object stage: from each box's crop, its name, its heading and a better box."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.model.card import Cropping, CropStage
from landprior_ros.model.session import OpenModel
from landprior_ros.perception import boxes, heads, warps
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.suppression import voted_heading
from landprior_ros.perception.viewpoint import VIEW_CENTRES

STAGE = "crops"
BATCH = 32  # crops in one run, which bounds the memory
CERTAIN = 0.9999
UNKNOWN = "unknown"  # the name of a given box that holds none of the model's categories


class CropOutputs(NamedTuple):
    """What the graph returns. All arrays start crop × category."""

    logits: Array  # … × view: of each name in each view
    score: Array  # the overlap that the better box will have with an object of that bank
    heads: Array  # … × head output

    @property
    def name_logits(self) -> Array:
        return np.logaddexp.reduce(self.logits, axis=2)


OUTPUTS = [f"{STAGE}.{name}" for name in CropOutputs._fields]


def inputs_for(image: Image, xyxy: Array, settings: Cropping) -> dict[str, Array]:
    sizes = np.maximum(boxes.sizes(xyxy), 1)
    return {
        "crops": warps.crops(image, xyxy, settings.side, settings.margin),
        "aspect": np.log(sizes[:, :1] / sizes[:, 1:]).astype(np.float32),
    }


def anchors_of(xyxy: Array) -> Array:
    """At which heads of zero give the box itself."""
    return np.concatenate([boxes.centres(xyxy), np.maximum(boxes.sizes(xyxy), 1) / 2], axis=1)


def in_batches(
    run: Callable[[Array, Array], Sequence[Array]],
    image: Image,
    xyxy: Array,
    settings: Cropping,
) -> list[Array]:
    """What `run` gives for the crops and aspects of one or more boxes."""
    image = np.ascontiguousarray(image)
    parts = [
        run(*inputs_for(image, xyxy[first : first + BATCH], settings).values())
        for first in range(0, len(xyxy), BATCH)
    ]
    return list(map(np.concatenate, zip(*parts, strict=True)))


def run_crops(model: OpenModel, image: Image, xyxy: Array, settings: CropStage) -> CropOutputs:
    def run(crops: Array, aspect: Array) -> list[Array]:
        return model.run(OUTPUTS, crops=crops, aspect=aspect)

    return CropOutputs(*in_batches(run, image, xyxy, settings))


def refined(
    proposals: Detections,
    dense_views: Array,
    outputs: CropOutputs,
    settings: CropStage,
    names: Sequence[str],
) -> Detections:
    """The dense stage's proposals, whose `category` is their bank, with both stages' say.

    Each gets one of `names`.
    """
    allowed = (proposals.category[:, None] == np.array(settings.banks)) & _among(names, settings)
    weight, dense_weight = settings.view_weights
    own = _decoded(proposals.xyxy, outputs, allowed, settings, weight, dense_weight * dense_views)

    def mixed(name: str, share: float) -> Array:
        return share * getattr(proposals, name) + (1 - share) * getattr(own, name)

    metric = ("size_lwh", "centre_xy", "pixels_per_metre")
    return replace(
        own,
        heading_confidence=_calibrated(own.heading_confidence, *settings.confidence),
        xyxy=mixed("xyxy", settings.dense_box),
        score=proposals.score**settings.dense_score * own.score ** (1 - settings.dense_score),
        **{name: mixed(name, settings.dense_metres) for name in metric},
    )


def described(
    xyxy: Array, outputs: CropOutputs, settings: CropStage, names: Sequence[str]
) -> Detections:
    """Someone else's boxes, which stay as they are."""
    found = _decoded(xyxy, outputs, _among(names, settings), settings, 1.0, 0.0)
    unknown = (outputs.score.max(axis=1) < settings.unknown_below) | (boxes.areas(xyxy) == 0)
    return replace(
        found,
        category=np.where(unknown, UNKNOWN, found.category),
        xyxy=xyxy,
        heading_confidence=_calibrated(found.heading_confidence, *settings.confidence_alone),
    )


def _among(names: Sequence[str], settings: CropStage) -> Array:
    return np.array([name in names for name in settings.categories])


def _decoded(
    xyxy: Array,
    outputs: CropOutputs,
    allowed: Array,
    settings: CropStage,
    view_weight: float,
    view_prior: Array | float,
) -> Detections:
    shifts = [settings.name_shifts.get(name, 0) for name in settings.categories]
    name = np.where(allowed, outputs.name_logits + shifts, -np.inf).argmax(axis=1)
    logits, score, own = (output[np.arange(len(xyxy)), name] for output in outputs)

    views = _softmax(view_weight * logits + view_prior)
    names = np.array(settings.categories)[name]
    found = heads.decode(own, anchors_of(xyxy), views.argmax(axis=1), names, score)
    angles = VIEW_CENTRES + np.clip(own[:, heads.TURNS], -np.pi / 4, np.pi / 4)
    alpha = voted_heading(views, angles)
    confidence = (views * (np.cos(angles - alpha[:, None]) > 0)).sum(axis=1)
    return replace(found, alpha=alpha, heading_confidence=confidence.clip(1 - CERTAIN, CERTAIN))


def _calibrated(chance: Array, slope: float, shift: float) -> Array:
    return 1 / (1 + np.exp(-shift) * (1 / chance - 1) ** slope)


def _softmax(logits: Array) -> Array:
    odds = np.exp(logits.astype(float) - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)

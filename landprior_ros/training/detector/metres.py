"""The heads that give metres, fitted again on the finished features.

Training stretches and pastes its objects, and INT8 shifts the features; both bias the distances.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.interface import ANCHORS
from landprior_ros.fewshot.model import Model
from landprior_ros.perception import boxes, heads
from landprior_ros.perception.image_plane import flipped
from landprior_ros.progress import progress
from landprior_ros.samples import Sample

MAX_IMAGES, MIN_OBJECTS = 800, 200
RIDGE = 10.0  # cells' worth of trust in the trained heads
OUTPUTS = np.r_[heads.SIZE, heads.SPAN]


def with_refitted_metres(model: Model, samples: Sequence[Sample]) -> Model:
    rows: dict[str, list[tuple[Array, Array]]] = {name: [] for name in model.card.names}
    features = model.features
    sized = [sample for sample in samples if np.isfinite(sample.labels.pixels_per_metre).any()]
    seen = (
        s.as_seen(model.card.max_pixels)
        for s in progress(sized[:: 1 + len(sized) // MAX_IMAGES], "fitting sizes")
    )
    for image, labels in (view for pair in seen for view in (pair, flipped(*pair))):
        maps, whole = features.extract(image), (labels.occlusion <= 1) & (labels.truncation == 0)
        whole &= np.isfinite(labels.pixels_per_metre) & (
            boxes.heights(labels.xyxy) > features.heights[0]
        )
        for name, own in rows.items():
            for row in np.flatnonzero(whole & labels.named(name)):
                cells = features.positions_for(maps[ANCHORS], labels.xyxy[row])
                targets = heads.encode(labels[[row] * len(cells)], maps[ANCHORS][cells])
                own.append(
                    (features.head_inputs(features.patches(maps, cells)), targets[:, OUTPUTS])
                )

    for category, weights in zip(model.card.categories, model.bank, strict=True):
        if len(rows[category.name]) >= MIN_OBJECTS:
            inputs, targets = map(np.concatenate, zip(*rows[category.name], strict=True))
            slopes, biases = weights.heads.copy(), weights.head_biases.copy()
            misses = targets - inputs @ slopes[:, OUTPUTS] - biases[0, OUTPUTS]
            design = np.c_[inputs, np.ones(len(inputs))]
            change = np.linalg.solve(
                design.T @ design + RIDGE * np.eye(design.shape[1]), design.T @ misses
            )
            slopes[:, OUTPUTS] += change[:-1]
            biases[:, OUTPUTS] += change[-1]
            model = model.with_category(
                category, replace(weights, heads=slopes, head_biases=biases)
            )
    return model

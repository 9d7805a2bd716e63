"""Hard negatives from images that hold no object, seen whole and from afar.

Training sees windows. Shrunk for the detector's look at close-ups, a bed or a sofa is a new sight.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from landprior_ros.arrays import Array, Image
from landprior_ros.fewshot.bank_graph import Scorer
from landprior_ros.fewshot.model import Model
from landprior_ros.perception.detector import OVERVIEW_SIDE
from landprior_ros.perception.images import shrunk
from landprior_ros.progress import progress
from landprior_ros.samples import Sample

MAX_IMAGES, CANDIDATES = 250, 40
NOTICED, SILENCED = 0.15, 0.05  # scores
RIDGE = 100.0
NEGATIVE_SHARE = 0.04  # the weight of all false alarms, against that of all that is kept


def with_fewer_false_alarms(
    model: Model, main: Sequence[Sample], extra: Sequence[Sample], names: Sequence[str]
) -> Model:
    """Add to every view of a category the least change that lowers its scores on the extra images
    with no label of these `names`, and leaves its scores elsewhere as they are."""
    empty = [sample for sample in extra if not sample.labels.named(*names).any()]
    if not empty:
        return model
    full = [
        s
        for pool in (main, extra)
        for s in _some([s for s in pool if s.labels.named(*names).any()])
    ]
    for index, (category, weights) in enumerate(
        zip(model.card.categories, model.bank, strict=True)
    ):
        kept, _ = _noticed(model, index, (shrunk(s.image(), model.card.max_pixels) for s in full))
        false, scores = _noticed(model, index, _from_afar(_some(empty), model.card.max_pixels))
        weight = NEGATIVE_SHARE * len(kept) / max(len(false), 1)
        normal = kept.T @ kept + weight * false.T @ false + RIDGE * np.eye(kept.shape[1])
        change = np.linalg.solve(normal, weight * false.T @ (logit(SILENCED) - logit(scores)))
        model = model.with_category(
            category, replace(weights, templates=weights.templates + change.astype(np.float32))
        )
    return model


def _some(samples: Sequence[Sample]) -> Sequence[Sample]:
    return samples[:: max(1, -(-len(samples) // MAX_IMAGES))]


def _from_afar(samples: Sequence[Sample], max_pixels: int) -> Iterator[Image]:
    for sample in progress(samples, "mining"):
        image = shrunk(sample.image(), max_pixels)
        pixels = OVERVIEW_SIDE**2 * max(image.shape[:2]) / min(image.shape[:2])
        yield image
        for share in (0.6, 1, 1.8):
            yield (small := shrunk(image, int(share * pixels)))
            yield small[:, ::-1]


def _noticed(model: Model, category: int, images: Iterator[Image]) -> tuple[Array, Array]:
    """The windows and scores of the category's candidates that are not faint."""
    score, windows, scores = Scorer(model.features, [model.bank[category]], CANDIDATES), [], []
    for image in images:
        found = score(maps := model.features.extract(image))
        rows = found.score[0] > NOTICED
        windows.append(model.features.patches(maps, found.position[0, rows]))
        scores.append(found.score[0, rows])
    return np.concatenate(windows), np.concatenate(scores).astype(float).clip(0, 0.999)

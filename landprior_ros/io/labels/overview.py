"""What a data set holds, to be looked at before training: counts, problems and a picture."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from landprior_ros.errors import Problems
from landprior_ros.files import staged
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import warps
from landprior_ros.perception.drawing import annotated
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.names import canonical
from landprior_ros.perception.viewpoint import view_of
from landprior_ros.progress import progress
from landprior_ros.samples import Keypoints, Labels, Sample

TILE = (480, 320)
COLUMNS = 4
TILES = 16


def check_images(samples: Sequence[Sample]) -> None:
    with Problems() as problems:
        for sample in progress(samples, "checking"):
            with problems.noted():
                sample.image()


def counts(samples: Sequence[Sample]) -> str:
    labels = Labels.concatenate([sample.labels for sample in samples])
    points = Keypoints.concatenate([sample.keypoints for sample in samples])
    lines = [f"{len(samples)} images in {len({sample.scene for sample in samples})} scenes"]
    for name, count in Counter(map(canonical, labels.category)).most_common():
        alpha = labels.alpha[labels.named(name)]
        views = np.bincount(view_of(alpha[np.isfinite(alpha)]), minlength=len(VIEWS))
        seen = ", ".join(f"{view} {n}" for view, n in zip(VIEWS, views, strict=True))
        lines.append(f"  {name}: {count} boxes" + (f"; {seen}" if views.any() else ""))
    lines += [
        f"  {n}: {c} points" for n, c in Counter(map(canonical, points.category)).most_common()
    ]
    return "\n".join(lines)


def write_sheet(samples: Sequence[Sample], path: Path) -> None:
    """Labels drawn on images from all through the data set."""
    labelled = [s for s in samples if len(s.labels) or len(s.keypoints)] or samples
    picks = np.unique(np.linspace(0, len(labelled) - 1, TILES).astype(int))
    sheet = np.zeros((-(-len(picks) // COLUMNS) * TILE[1], COLUMNS * TILE[0], 3), np.uint8)
    for place, index in enumerate(picks):
        sample = labelled[index]
        row, column = divmod(place, COLUMNS)
        image = sample.image()
        scale = np.repeat(np.divide(TILE, image.shape[1::-1]).min(), 2)
        affine = warps.scaling(scale, (0, 0))
        size = np.maximum(scale * image.shape[1::-1], 1).astype(int)
        tile = warps.warped(image, affine, (size[0], size[1]))
        tile = annotated(tile, moved(sample.labels, tuple(scale)), sample.keypoints.mapped(affine))
        sheet[row * TILE[1] :, column * TILE[0] :][: size[1], : size[0]] = tile
    with staged(path) as draft:
        draft.write_bytes(cv2.imencode(".jpg", sheet)[1].tobytes())

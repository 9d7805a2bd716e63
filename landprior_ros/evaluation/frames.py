"""Pairing a data set's labels with a model's detections or with another detector's files."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.evaluation.kitti import Frames
from landprior_ros.files import files_in
from landprior_ros.io.labels.kitti_labels import read_labels
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.progress import progress
from landprior_ros.samples import Sample

log = logging.getLogger(__name__)


def with_detections(
    samples: Sequence[Sample], detect: Callable[[Image, Camera | None], Detections]
) -> Frames:
    return [
        (sample.labels, detect(sample.image(), sample.camera))
        for sample in progress(samples, "detecting")
    ]


def with_results(samples: Sequence[Sample], folder: Path) -> Frames:
    """KITTI result files, in `folder` or in its `data` folder as the devkit wants them."""
    folder = folder / "data" if (folder / "data").is_dir() else folder
    files = {path.stem: path for path in files_in(folder, [".txt"])}
    missing = [sample.name for sample in samples if sample.name not in files]
    if len(missing) == len(samples):
        raise InputError(f"{folder}: no result file for any frame, such as {missing[0]}.txt")
    if missing:
        log.warning(
            "%s: %d frames have no file, so nothing counts as found in them", folder, len(missing)
        )
    return [
        (
            s.labels,
            read_labels(files[s.name], s.camera, scored=True)
            if s.name in files
            else Detections.empty(),
        )
        for s in samples
    ]

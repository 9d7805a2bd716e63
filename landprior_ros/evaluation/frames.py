"""Pairing a data set's labels with a model's detections or with another detector's files."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from landprior_ros.errors import InputError
from landprior_ros.evaluation.kitti import Frames
from landprior_ros.files import files_in
from landprior_ros.io.labels.kitti_labels import read_labels
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.frame import Frame
from landprior_ros.perception.names import canonical
from landprior_ros.perception.pipeline import Pipeline
from landprior_ros.progress import progress
from landprior_ros.samples import Sample

log = logging.getLogger(__name__)


def with_detections(samples: Sequence[Sample], detector: Detector) -> Frames:
    pipeline = Pipeline(detector, track=False)
    return [
        (sample.labels, pipeline.process(Frame(sample.image(), camera=sample.camera)).detections)
        for sample in progress(samples, "detecting")
    ]


def at_thresholds(frames: Frames, thresholds: Mapping[str, float]) -> Frames:
    """What is left, at these thresholds, of what was found at lower ones."""
    by_name = {canonical(name): value for name, value in thresholds.items()}
    return [
        (labels, found[found.score >= [by_name[canonical(name)] for name in found.category]])
        for labels, found in frames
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

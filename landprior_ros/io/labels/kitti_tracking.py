"""KITTI's tracking sequences as labelled frames."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from landprior_ros.errors import Problems
from landprior_ros.files import files_in, read_lines
from landprior_ros.io.labels.folders import first_few
from landprior_ros.io.labels.kitti_calibration import read_camera
from landprior_ros.io.labels.kitti_labels import labels_from
from landprior_ros.io.labels.parsing import parse_numbers, split_fields
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.samples import Sample

log = logging.getLogger(__name__)

TRUNCATION_STEP = 0.3  # its levels 0, 1 and 2, as shares


def sequence_files(path: Path) -> list[Path]:
    """The label files of a tracking set, or the one that `path` is."""
    if path.parent.name == "label_02":
        return [path]
    folders = [f for f in (path / "training/label_02", path / "label_02") if f.is_dir()]
    return files_in(folders[0], [".txt"]) if folders else []


def read_sequence(path: Path) -> list[Sample]:
    calibration = path.parents[1] / "calib" / f"{path.stem}.txt"
    camera = read_camera(calibration) if calibration.exists() else None
    samples = []
    lines = defaultdict(list)
    tracks = defaultdict(list)
    with Problems() as problems:
        for place, line in read_lines(path):
            with problems.noted():
                fields = split_fields(line)
                frame, track = parse_numbers(place, ("frame", "track"), [*fields, ""])
                lines[frame].append((place, fields[2:]))
                tracks[frame].append(track)
        for image in files_in(path.parents[1] / "image_02" / path.stem, IMAGE_SUFFIXES):
            with problems.noted():
                frame = parse_numbers(str(image), ["its name"], [image.stem])[0]
                labels = labels_from(lines.pop(frame, []), camera)
                truncation = TRUNCATION_STEP * np.maximum(labels.truncation, 0)
                labels = replace(labels, track=tracks[frame], truncation=truncation)
                samples.append(
                    Sample(f"{path.stem}_{image.stem}", image, labels, path.stem, camera)
                )
    name_frames_without_image(path, lines)
    return samples


def name_frames_without_image(path: Path, frames: Iterable[float]) -> None:
    if numbers := first_few(int(frame) for frame in frames):
        log.warning("%s: these frames have no image, so they are left out: %s", path, numbers)

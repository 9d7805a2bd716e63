"""CUB-200-2011: birds with their boxes and parts."""

from collections import defaultdict
from itertools import repeat
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.files import read_lines
from landprior_ros.io.labels.parsing import parse_numbers
from landprior_ros.samples import Keypoints, Labels, Sample


def read_cub(root: Path, split: str) -> list[Sample]:
    """Where `part_click_locs.txt` is there, each part carries the deviation that PCP needs."""
    names = _names(root / "images.txt")
    parts = _names(root / "parts/parts.txt")
    training = _table(root / "train_test_split.txt", 1)
    rectangles = _table(root / "bounding_boxes.txt", 4)
    places = _table(root / "parts/part_locs.txt", 4)
    clicks = root / "parts/part_click_locs.txt"
    if unknown := [
        n for i, n in names.items() if not (i in training and i in rectangles and i in places)
    ]:
        raise InputError(f"{root}: {unknown[0]} lacks its split, its box or its parts")
    deviations = _deviations(_table(clicks, 4), rectangles) if clicks.exists() else {}
    samples = []
    for image, name in names.items():
        if bool(training[image][0, 0]) == (split == "train"):
            shown = places[image][places[image][:, 3] > 0]
            x, y, width, height = rectangles[image][0]
            points = Keypoints(
                [parts.get(part, f"{part:g}") for part in shown[:, 0]],
                shown[:, 1:3],
                box_index=np.zeros(len(shown)),
                deviation=[
                    deviations.get(part, np.nan) * max(width, height) for part in shown[:, 0]
                ],
            )
            bird = Labels(["bird"], [x, y, x + width, y + height])
            path = root / "images" / name
            samples.append(Sample(path.stem, path, bird, name, keypoints=points, split=split))
    return samples


def _deviations(clicks: dict[float, Array], rectangles: dict[float, Array]) -> dict[float, float]:
    """For each part, the annotators' standard deviation, in shares of a box's longer side."""
    spreads = defaultdict(list)
    for image in clicks.keys() & rectangles.keys():
        seen = clicks[image][clicks[image][:, 3] > 0]
        for part in np.unique(seen[:, 0]):
            if len(xy := seen[seen[:, 0] == part, 1:3]) > 1:
                spreads[part].append(
                    np.sqrt(xy.var(axis=0, ddof=1).sum()) / rectangles[image][0, 2:].max()
                )
    return {part: float(np.mean(values)) for part, values in spreads.items()}


def _names(path: Path) -> dict[float, str]:
    rows = [(place, *line.split(maxsplit=1)) for place, line in read_lines(path)]
    return {parse_numbers(row[0], ["the id"], row[1:])[0]: row[-1] for row in rows}


def _table(path: Path, columns: int) -> dict[float, Array]:
    """The rows of each image, without its id."""
    rows = defaultdict(list)
    for place, line in read_lines(path):
        image, *values = parse_numbers(place, repeat("a value"), line.split())
        if len(values) < columns:
            raise InputError(f"{place}: expected an image's id and {columns} numbers")
        rows[image].append(values[:columns])
    return {image: np.array(own) for image, own in rows.items()}

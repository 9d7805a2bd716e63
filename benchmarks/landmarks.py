"""The figures of the whole-image locators that `landprior eval` does not print.

Usage: landmarks.py [SWITCHES.onnx]. LANDPRIOR_DATA holds light_switches/.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import landprior_ros
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.perception import warps
from landprior_ros.perception.locator import Locator
from landprior_ros.samples import Sample

HEIGHTS = (12, 25, 60, 130, 260)  # pixels
VIEW = (640, 480)


def zoomed(samples: Sequence[Sample], locator: Locator) -> None:
    """Each labelled plate, somewhere in a view in which it has that height."""
    card = locator.card
    for height in HEIGHTS:
        rng = np.random.default_rng(0)
        found = []
        for sample in samples:
            points = sample.landmarks(card.names, card.unit)
            for xy, unit in zip(points.xy, points.unit, strict=True):
                place = rng.uniform(0.35, 0.65, 2) * VIEW
                scale = height / unit
                view = warps.warped(
                    sample.image(), warps.scaling((scale, scale), place - scale * xy), VIEW
                )
                errors = np.linalg.norm(locator(view).xy - place, axis=1) / height
                found.append((errors <= card.tolerance).any())
        print(f"{height} pixels: {100 * np.mean(found):.1f}% of {len(found)} found")


if __name__ == "__main__":
    rooms = read_dataset(Path(os.environ["LANDPRIOR_DATA"], "light_switches"), "val")
    zoomed(rooms, landprior_ros.load(sys.argv[1] if sys.argv[1:] else "light_switches"))

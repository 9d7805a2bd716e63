"""What the benchmarks share. Figures are ratios of medians from one interleaved run."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.io.recordings.inputs import open_input

PEERS = Path(__file__).parents[1] / ".venv/peers"


def source() -> Path:
    """The KITTI drive under LANDPRIOR_DATA, or else the rendered street."""
    data = os.environ.get("LANDPRIOR_DATA")
    return Path(data, "kitti/raw") if data else Path("rendered")


def frames(every: int = 5) -> list[Image]:
    return [frame.read()[0] for frame in list(open_input(source()).frames)[::every]]


def milliseconds(
    contenders: Mapping[str, Callable[[int], object]], rounds: int
) -> dict[str, float]:
    """Each contender is called with the round's number; the first round only warms up."""
    times = np.zeros((rounds + 1, len(contenders)))
    for index in range(rounds + 1):
        for column, call in enumerate(contenders.values()):
            started = time.perf_counter()
            call(index)
            times[index, column] = 1e3 * (time.perf_counter() - started)
    return dict(zip(contenders, np.median(times[1:], axis=0), strict=True))

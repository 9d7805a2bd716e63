"""Choosing frames to label: far apart in what they show, and sharp."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.files import staged_files
from landprior_ros.io.recordings.stream import Reading, Stream
from landprior_ros.perception.images import shrunk

THUMBNAIL = 24, 16
PREVIEW_PIXELS = 320 * 240
STILL = 1.0  # grey levels of change that are only noise
QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 95]


def write_frames(open_stream: Callable[[], Stream], count: int, folder: Path) -> int:
    """The input is read twice, so that its frames need not be kept. Returns how many there are."""
    chosen = _choose(open_stream(), count)
    stream = open_stream()
    with staged_files(folder, sign=False) as drafts:  # they are to be labelled, and so kept
        for frame in stream.frames:
            if frame.name in chosen:
                name = stream.file_name(frame)
                if (folder / name).exists():
                    raise InputError(f"{folder / name}: already exists; choose another folder")
                (drafts / name).write_bytes(
                    cv2.imencode(".jpg", frame.read()[0], QUALITY)[1].tobytes()
                )
                if len(chosen := chosen - {frame.name}) == 0:
                    break
        return len(list(drafts.iterdir()))


def _choose(stream: Stream, count: int) -> set[str]:
    """Cut the input into stretches of equal change, so that standing still fills none."""
    names = []
    changes = []
    sharpness = []
    before = None
    for frame, image, _ in Reading(stream):
        grey = cv2.cvtColor(shrunk(image, PREVIEW_PIXELS), cv2.COLOR_BGR2GRAY)
        thumbnail = cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(float)
        change = np.inf if before is None else np.abs(thumbnail - before).mean()
        before = thumbnail if change > STILL else before  # so that slow motion adds up
        names.append(frame.name)
        changes.append(change if STILL < change < np.inf else 0)
        sharpness.append(cv2.Laplacian(grey, cv2.CV_32F).var())

    if len(names) <= count:
        return set(names)
    travelled = np.cumsum(np.sqrt(changes) + 1e-3)
    starts = np.searchsorted(travelled, np.arange(count) / count * travelled[-1])
    starts = np.minimum(
        np.maximum.accumulate(starts - np.arange(count)), len(names) - count
    ) + np.arange(count)
    stretches = np.split(np.arange(len(names)), starts[1:])
    middles = [rows[len(rows) // 4 : len(rows) - len(rows) // 4] for rows in stretches]
    return {names[max(rows, key=sharpness.__getitem__)] for rows in middles}

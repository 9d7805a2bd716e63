"""Writing MP4 video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.files import staged


@contextmanager
def new_video(path: Path, rate: float) -> Iterator[Callable[[Image], None]]:
    """The first image sets the size. Later ones are fitted into it without distortion."""
    writer, size = cv2.VideoWriter(), np.zeros(2, int)

    def add(image: Image) -> None:
        own = np.array(image.shape[1::-1])
        if not writer.isOpened():
            size[:] = own + own % 2  # the codec drops an odd row or column
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            if not writer.open(str(draft), codec, round(max(rate, 1), 2), size.tolist()):
                raise InputError(f"{path}: cannot write a video of {own[0]}×{own[1]} there")
        if (own > size).any():
            image = cv2.resize(image, np.maximum(own * (size / own).min(), 1).astype(int).tolist())
        right, bottom = size - image.shape[1::-1]
        writer.write(cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_CONSTANT))

    with staged(path) as draft:
        try:
            yield add
            if not writer.isOpened():
                raise InputError(f"{path}: there was no frame to write")
        finally:
            writer.release()

"""Depth that users give beside their images, as 16-bit PNG files of millimetres."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.files import files_in
from landprior_ros.io.recordings.stream import Stream
from landprior_ros.perception.images import decode_depth, from_millimetres, read_image


def with_depth(stream: Stream, path: Path) -> Stream:
    """`path` is one image's file, or a folder of files that are named as the frames are."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file() and stream.count != 1:
        raise InputError(f"{path}: one depth file serves one image; give a folder of them")
    files = {file.stem: file for file in files_in(path, [".png"])} if path.is_dir() else {}

    def read(name: str) -> Array:
        if path.is_dir() and name not in files:
            raise InputError(f"{path} has no depth file for some frames")
        return from_millimetres(read_image(files.get(name, path), decode_depth))

    return replace(stream, frames=(replace(f, depth=partial(read, f.name)) for f in stream.frames))

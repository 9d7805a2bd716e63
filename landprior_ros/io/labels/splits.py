"""What parts of a data set are called."""

import re
from collections.abc import Sequence
from pathlib import Path

from landprior_ros.errors import InputError

SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
SPLITS = ("train", "val", "test")


def split_name(word: str) -> str:
    return SPELLINGS.get(word.strip().casefold(), word.strip().casefold())


def split_of(path: Path, root: Path) -> str:
    """The part that a file's name or folder below `root` says that it is; empty if none."""
    words = re.findall("[a-z]+", path.relative_to(root).with_suffix("").as_posix().casefold())
    return next((split_name(word) for word in words if split_name(word) in SPLITS), "")


def of_split(files: Sequence[Path], root: Path, split: str) -> list[tuple[Path, str]]:
    """The files of one part, each with its part's name; all of them if none names a part."""
    named = [(file, split_of(file, root)) for file in files]
    wanted = [(f, split) for f, own in named if own == split or f.stem.casefold() == split]
    if parts := sorted({own for _, own in named} - {""}):
        if not wanted:
            raise InputError(f"{root}: no split called {split!r}; it has {', '.join(parts)}")
        return wanted
    return wanted or named

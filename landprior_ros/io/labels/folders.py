"""What a data set's folders hold, and what their names say."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from landprior_ros.errors import InputError
from landprior_ros.files import natural_order

MAX_FILES = 2_000_000  # under a data set's folder
# Words that say what kind of file a folder holds, and not which photos those are of.
IMAGE_WORDS = frozenset(
    ("image", "images", "img", "imgs", "jpegimages", "photos", "pictures", "frames")
)
LABEL_WORDS = frozenset(
    ("label", "labels", "ann", "anns", "annotation", "annotations", "txt", "xml", "xmls", "json")
) | {"jsons", "csv", "yolo", "voc", "labelme"}


def walk(folder: Path) -> list[Path]:
    """The visible files at any depth, a folder's before its subfolders'. `2` sorts before `10`."""
    files: list[Path] = []
    pending = [(folder, frozenset[str]())]
    for parent, above in pending:
        real = os.path.realpath(parent)
        if real in above:  # a link back up
            continue
        try:
            with os.scandir(parent) as entries:
                visible = [entry for entry in entries if not entry.name.startswith(".")]
            for entry in sorted(visible, key=lambda entry: natural_order(entry.name)):
                if entry.is_file() or (entry.is_symlink() and not entry.is_dir()):
                    files.append(parent / entry.name)
                elif entry.is_dir() and entry.name not in ("__MACOSX", "lost+found"):
                    pending.append((parent / entry.name, above | {real}))
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
        if len(files) + len(pending) > MAX_FILES:
            raise InputError(f"{folder}: holds more than the limit of {MAX_FILES:,} files")
    return files


def parent_of(folder: Path) -> Path:
    """Also of `.` and `..`."""
    return Path(os.path.normpath(folder / ".."))


def folders_between(root: Path, folder: Path) -> tuple[str, ...]:
    return Path(os.path.relpath(folder, root)).parts


def folder_key(names: Iterable[str]) -> tuple[str, ...]:
    """The same for `labels/hall` and `images/hall`, or `train_labels` and `train_images`."""
    return tuple(key for name in names if (key := _particular(name)))


def words_of(name: str) -> Iterator[str]:
    return (word[0] for word in re.finditer(r"[^\W_]+", folded(name)))


def folded(name: str) -> str:
    """Letter case and the encoding of accents differ between computers."""
    return unicodedata.normalize("NFC", name).casefold()


def first_few(things: Iterable[object], most: int = 5) -> str:
    """For messages."""
    names = list(dict.fromkeys(map(str, things)))
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


@lru_cache(4096)
def _particular(name: str) -> str:
    return " ".join(w for w in words_of(name) if w not in IMAGE_WORDS and w not in LABEL_WORDS)

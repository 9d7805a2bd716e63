"""Finding the image that a label is of, and never a same-named one in another folder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from landprior_ros.errors import InputError
from landprior_ros.io.labels.folders import (
    IMAGE_WORDS,
    first_few,
    folded,
    folder_key,
    folders_between,
    parent_of,
    walk,
    words_of,
)
from landprior_ros.io.labels.splits import split_of_folder
from landprior_ros.perception.images import IMAGE_SUFFIXES

ABSOLUTE = re.compile(r"[/~]|[a-z][a-z0-9]*:/", re.IGNORECASE)  # on any computer, or a URL
# Label Studio keeps uploads in a folder of its own, and puts a hash before their names.
UPLOAD_FOLDER = re.compile(r".*\b(upload/\d+/|images/\d+/(?=\d*[a-f][0-9a-f]*-)|local-files/\?d=)")
UPLOAD_HASH = re.compile(r"[0-9a-f]{8}((-[0-9a-f]{4}){3}-[0-9a-f]{12})?(-|__)")
# Folders for label files, and for images, beside those that `folder_key` knows.
LABEL_FOLDERS = ("tables", "meta", "metadata", "splits", "lists", "coco", "cvat", "export")
IMAGE_FOLDERS = {*IMAGE_WORDS, "data", "raw", "rgb"}

Folders = tuple[str, ...]


class ImageIndex:
    """Images by their names and their folders below `root`. A look-up takes constant time."""

    def __init__(self, root: Path, images: Sequence[Path]) -> None:
        self.root = root
        self.images = images
        self._in: dict[tuple[Folders, str], list[Path]] = defaultdict(list)
        self._below: dict[tuple[Folders, str], list[Path]] = defaultdict(list)  # by every tail
        self._folders = {folder: self.key_of(folder) for folder in {p.parent for p in images}}
        self._keys = set(self._folders.values())
        self._tails = {tail for key in self._keys for tail in _tails(key)}
        self._of_split: dict[str, ImageIndex] = {}
        for image in images:
            key = self._folders[image.parent]
            for name in _aliases(image):
                self._in[key, name].append(image)
                for tail in _tails(key):
                    self._below[tail, name].append(image)

    def key_of(self, folder: Path) -> Folders:
        return folder_key(folders_between(self.root, folder))

    def holds(self, stem: str) -> bool:
        return any(((), name) in self._below for name in _spellings(stem))

    def named(self, place: str, written: str, beside: Path, split: str = "") -> Path:
        """The image that a label file in the folder `beside` calls `written`."""
        path = UPLOAD_FOLDER.sub("", written.strip().replace("\\", "/"), count=1)
        for base in (beside, self.root, self.root / "images"):
            if is_file(base / path):
                return base / path
        *folders, name = re.sub("^[a-zA-Z]:", "", path).split("/")
        if folders and is_file(parent_of(beside) / path):
            return parent_of(beside) / path
        matches = self._without_other_splits(split)._search(path, folders, name)
        if folders and os.path.isdir(own := beside / os.path.dirname(path)):  # noqa: PTH112, PTH120
            matches = [image for image in matches if image.parent.samefile(own)]
        return self._only(place, written, name, matches)

    def mirroring(self, label_file: Path, name: str = "") -> Path:
        """The image beside a label file of its own, or in a folder that mirrors that file's."""
        name = name or label_file.stem
        key = self.key_of(label_file.parent)
        matches = _lookup(self._in if key in self._keys else self._below, key, name)
        beside = [image for image in matches[:10] if image.parent == label_file.parent]
        return self._only(str(label_file), name, name, beside or matches)

    def _search(self, path: str, folders: list[str], name: str) -> list[Path]:
        key = folder_key(folders)
        if key in self._tails:  # the path may lack the first folders
            if exact := _lookup(self._in, key, name):
                return exact
            return [] if key and key in self._keys else _lookup(self._below, key, name)
        # Or it starts with folders that are not here, as on the computer that it was written on.
        tail = next((tail for tail in _tails(key) if tail in self._tails), ())
        ends_here = folder_key(folders[-1:]) in ((), folder_key([self.root.resolve().name]))
        return _lookup(self._in, tail, name) if tail or ends_here or ABSOLUTE.match(path) else []

    def _without_other_splits(self, split: str) -> "ImageIndex":
        """`train/001.png` and `val/001.png` are told apart by the split of their labels."""
        if split not in self._of_split:
            splits = {folder: split_of_folder(key) for folder, key in self._folders.items()}
            self._of_split[split] = self
            if split and split in splits.values():
                own = [image for image in self.images if splits[image.parent] in (split, "")]
                self._of_split[split] = ImageIndex(self.root, own)
        return self._of_split[split]

    def _only(self, place: str, written: str, name: str, matches: list[Path]) -> Path:
        if 1 < len(matches) <= 10:  # `A.png` is not `a.png` where both are there
            matches = [image for image in matches if name in (image.name, image.stem)] or matches
        if len(matches) == 1:
            return matches[0]
        start = f"{place}: image {written[:200]!r}"
        if matches:
            raise InputError(f"{start} could be any of {first_few(matches[:3])}")
        elsewhere = _lookup(self._below, (), name)
        hint = f"; {elsewhere[0]} is in another folder" if elsewhere else ""
        raise InputError(f"{start} is missing under {self.root}{hint}")


class ImageIndexes:
    """For each folder of label files, the images that it can mean. Each folder is listed once."""

    def __init__(self) -> None:
        self._made: dict[Path, ImageIndex] = {}

    def around(self, folder: Path) -> ImageIndex:
        """Those under it. If there are none, those of the data set that it is a part of."""
        if folder not in self._made:
            self._made[folder] = self._make(folder)
        return self._made[folder]

    def _make(self, folder: Path) -> ImageIndex:
        if images := images_among(walk(folder)):
            return ImageIndex(folder, images)
        name = folder.resolve().name
        parent = parent_of(folder)
        if name and (not folder_key([name]) or split_of_folder([name]) or name in LABEL_FOLDERS):
            return self.around(parent)
        # Any other may stand for a place, like `hall`, and `kitchen` beside it is not searched.
        siblings = [p for p in sorted(parent.glob("*")) if {*words_of(p.name)} <= IMAGE_FOLDERS]
        images = [image for p in siblings if p.is_dir() for image in images_among(walk(p))]
        return ImageIndex(parent if images else folder, images)


def images_among(files: Iterable[Path]) -> list[Path]:
    """Without the sheet that `train` draws beside its model."""
    return [
        path
        for path in files
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.endswith(".labels.jpg")
    ]


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113, as Path's own raises for a name that is too long


def _tails(key: Folders) -> Iterator[Folders]:
    """The longest first."""
    return (key[start:] for start in range(len(key) + 1))


def _lookup(table: dict[tuple[Folders, str], list[Path]], key: Folders, name: str) -> list[Path]:
    return next((table[key, own] for own in _spellings(name) if (key, own) in table), [])


def _aliases(image: Path) -> set[str]:
    """What labels may call an image."""
    names = {folded(image.name), folded(image.stem)}
    hashed = (name for name in names if not name[:8].isdigit())  # digits may be a date
    downloaded = {UPLOAD_HASH.sub("", name, count=1) for name in hashed if UPLOAD_HASH.match(name)}
    return names | downloaded | {_uploaded(name) for name in names}


def _spellings(name: str) -> Iterator[str]:
    """The aliases that a written name may stand for, the closest first."""
    yield folded(name)
    name = folded(unquote(name))
    yield name
    while prefix := UPLOAD_HASH.match(name):
        name = name[prefix.end() :]
        yield name
        yield _uploaded(name)


def _uploaded(name: str) -> str:
    """As Label Studio stores a name, after a slash that sets it apart from real names."""
    return "/" + re.sub(r"[^-\w.]", "", name.replace(" ", "_"))

"""The splits of a data set: which labels belong to which."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from landprior_ros.errors import InputError, Problems
from landprior_ros.io.labels.folders import first_few, folded, folder_key, folders_between
from landprior_ros.samples import Sample

log = logging.getLogger(__name__)

SPLITS = ("train", "val", "test")
SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
FILLERS = {"obj", "data", "dataset", "set", "split"}  # as in `obj_train_data`


class LabelSource(NamedTuple):
    """A file or an entry of one, which is read only if its split is asked for."""

    place: str  # for messages
    split: str  # empty if it names none
    read: Callable[[], Sequence[Sample]]
    background: bool = False  # an image with no label file, unless another source has one


def split_name(word: str) -> str:
    return SPELLINGS.get(folded(word.strip()), folded(word.strip()))


def split_of_folder(names: Iterable[str]) -> str:
    """`train2017` and `val_images` are splits; `train_station` is not."""
    for name in folder_key(names):
        words = [word for word in re.findall(r"[^\W\d]+", name) if word not in FILLERS]
        if len(words) == 1 and split_name(words[0]) in SPLITS:
            return split_name(words[0])
    return ""


def split_of_file(path: Path, root: Path) -> str:
    """Of a file that labels many images, such as `instances_val2017.json`."""
    words = map(split_name, re.findall("[a-z]+", folded(path.stem)))
    named = next((word for word in words if word in SPLITS), "")
    return split_of_folder(folders_between(root, path.parent)) or named


def read_split(sources: Sequence[LabelSource], split: str, origin: Path) -> list[Sample]:
    """A data set with no splits, or with only `train`, is read whole and counts as unsplit."""
    named = {source.split for source in sources} & ({*SPLITS, split} - {""})
    if not named:
        return _read(sources, "")
    if "train" not in named and (rest := [source for source in sources if not source.split]):
        log.warning("in no split, so taken for train: %s", _places(rest))
        sources = [source._replace(split=source.split or "train") for source in sources]
        named.add("train")
    if others := [source for source in sources if source.split not in named]:
        log.warning("not in train, val or test, so left out: %s", _places(others))
    if named == {"train"}:
        if split != "train":
            log.info("%s has only a train split, so it counts as unsplit", origin)
        return _read([source for source in sources if source.split == "train"], "")
    if split not in named:
        raise InputError(f"{origin}: no split called {split!r}; it has {', '.join(sorted(named))}")
    return _read([source for source in sources if source.split == split], split)


def _read(sources: Sequence[LabelSource], split: str) -> list[Sample]:
    samples: dict[str, Sample] = {}
    places: dict[str, str] = {}
    with Problems() as problems:
        for source in sources:
            with problems.noted():
                for sample in source.read():
                    if source.background:
                        samples.setdefault(sample.origin, replace(sample, split=split))
                        continue
                    if sample.origin in places:
                        problems.add(
                            f"{sample.origin}: is labelled twice, by {places[sample.origin]} "
                            f"and {source.place}; of several label files, keep or give one"
                        )
                    places[sample.origin] = source.place
                    samples[sample.origin] = replace(sample, split=split)
    return list(samples.values())


def _places(sources: Sequence[LabelSource]) -> str:
    return first_few(s.place + f" (split {s.split!r})" * bool(s.split) for s in sources)

"""When two spellings are one category, and two categories one kind of thing."""

import unicodedata
from functools import lru_cache

VEHICLES = ("car", "van", "truck", "bus")
VEHICLE = VEHICLES[0]  # their kind
OPPOSITES = {"left": "right", "right": "left"}


@lru_cache(4096)
def canonical(name: str) -> str:
    """Letter case, the encoding of accents, and spaces against underscores make no difference."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def kind_of(name: str) -> str:
    """Names of one kind may be given to one object in turn."""
    return VEHICLE if canonical(name) in VEHICLES else canonical(name)


def opposite(name: str) -> str:
    """What a mirror makes of a name: a left wrist is then a right one."""
    return " ".join(OPPOSITES.get(word, word) for word in canonical(name).split())


def category_for(label: str) -> str:
    """The category that finds what a data set calls `label`: KITTI's pedestrian is a person."""
    name = canonical(label)
    return "person" if name == "pedestrian" else name

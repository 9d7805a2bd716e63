"""Progress bars for the steps of long work."""

import multiprocessing
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], title: str, total: int | None = None) -> Iterable[Item]:
    """Shown on a terminal, and never by a worker process."""
    hidden = True if multiprocessing.parent_process() else None
    return tqdm(items, title, total, leave=False, disable=hidden)

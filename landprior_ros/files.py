"""Reading and writing users' files: errors name the file, and a failed write loses nothing."""

import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from landprior_ros.errors import InputError

MAX_TEXT_BYTES = 1 << 30
MAX_DEPTH = 3  # of folders in a data set


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: larger than the limit of {limit >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that holds something, after its place (`file:number`) for messages."""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if line.strip(" \t,;") and not line.lstrip().startswith("#"):
            yield f"{path}:{number}", line.strip()


def files_in(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """The visible files with one of `suffixes`, in any letter case; `2` sorts before `10`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    wanted = set(suffixes)
    found = [p for p in folder.iterdir() if p.suffix.lower() in wanted and p.name[0] != "."]
    return sorted(found, key=lambda path: natural_order(path.name))


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch path to write a file or folder to. It becomes `path` only if the block succeeds."""
    with _scratch_in(path.parent, _draft_prefix(path)) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def staged_files(folder: Path) -> Iterator[Path]:
    """A scratch folder whose contents move into `folder` only if the block succeeds."""
    with _scratch_in(folder, _draft_prefix(folder)) as scratch:
        yield scratch
        for draft in list(scratch.iterdir()):
            draft.replace(folder / draft.name)


def remove_drafts(path: Path) -> None:
    """What killed writers of `path` left behind."""
    for draft in path.parent.glob(f"{_draft_prefix(path)}*"):
        shutil.rmtree(draft, ignore_errors=True)


def _draft_prefix(path: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(path.name)):08x}-"


@contextmanager
def _scratch_in(folder: Path, prefix: str) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as scratch:
            yield Path(scratch)
    except OSError as error:
        place = error.filename2 or folder
        raise InputError(f"{place}: cannot write there: {error.strerror or error}") from error


def check_output(out: Path, *inputs: Path) -> None:
    """Refuse, before any work, an output that would overwrite an input or a part of a bag."""
    for given in inputs:
        in_bag = (given / "metadata.yaml").exists() and out.resolve().parent == given.resolve()
        if out.is_file() and (in_bag or (given.exists() and out.samefile(given))):
            raise InputError(f"{out}: this is an input; choose another output")


def check_suffix(out: Path, *suffixes: str) -> None:
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise InputError(f"{out}: the output is a file whose name ends in {' or '.join(suffixes)}")


def natural_order(name: str) -> str:
    """A sort key under which `2` comes before `10`."""
    return re.sub(r"\d+", lambda run: run[0].zfill(24), name)


def files_under(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """As `files_in`, and in the visible folders down to MAX_DEPTH."""
    found, level = [], [folder]
    for _ in range(MAX_DEPTH + 1):
        found += [path for parent in level for path in files_in(parent, suffixes) if path.is_file()]
        level = sorted(p for parent in level for p in parent.glob("[!._]*/") if p.is_dir())
    return found

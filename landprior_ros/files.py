"""Reading and writing users' files: errors name the file, and no write loses anything.

An output is written as a draft and moved into place when it is whole. It may replace only a file
that landprior itself wrote, which is told by the file's content.
"""

import os
import re
import shutil
import struct
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from landprior_ros.errors import InputError

MAX_TEXT_BYTES = 1 << 30

MARK = b"written by landprior"
_PNG_TEXT = b"tEXtLandprior\0" + MARK
_JPEG = 2, b"\xff\xfe" + struct.pack(">H", 2 + len(MARK)) + MARK
# For formats whose content would not show who wrote it: a remark that readers skip, and how many
# bytes before the end it goes. A program that edits such a file leaves the remark out, or moves it.
_REMARKS = {
    ".png": (
        12,
        struct.pack(">I", len(_PNG_TEXT) - 4)
        + _PNG_TEXT
        + struct.pack(">I", zlib.crc32(_PNG_TEXT)),
    ),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".mp4": (0, struct.pack(">I", 8 + len(MARK)) + b"free" + MARK),
    ".md": (0, b"\n\n<!-- " + MARK + b" -->\n"),
}
# How the other formats begin, when landprior writes them.
_OPENINGS = {
    ".onnx": rb"\x08.\x12\x09landprior",
    ".npz": rb"PK\x03\x04.{26}format_version\.npy.*category\.npy.*fingerprint\.npy",
    ".checkpoint": rb'.{8}\{"__metadata__":\{[^}]*"fingerprint":',
    ".html": rb"<!doctype html>.*<title>landprior: ",
    ".jsonl": rb'\{"frame": "[^\n]*", "stamp_ns": -?\d+, "height": ',
    ".txt": rb"\S+ -1 -1( -?\d+\.\d{3}){12} \d\.\d{6}\r?\n",
}
_OPENING_BYTES = 4096
_DRAFT = re.compile(r"\.partial-[0-9a-f]{8}-\w{8}")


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


def is_own(path: Path) -> bool:
    """Whether landprior wrote this file."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if suffix in _REMARKS:
            before_end, remark = _REMARKS[suffix]
            file.seek(max(path.stat().st_size - before_end - len(remark), 0))
            return file.read(len(remark)) == remark
        opening = file.read(_OPENING_BYTES)
    return suffix in _OPENINGS and bool(re.match(_OPENINGS[suffix], opening, re.DOTALL))


def check_output(
    out: Path, *inputs: Path, suffixes: Sequence[str] = (), own: Callable[[Path], bool] = is_own
) -> None:
    """Refuse an output that would replace an input, or anything that `own` does not vouch for."""
    out = expanded(out)
    try:
        if suffixes and (out.suffix.lower() not in suffixes or out.is_dir()):
            endings = " or ".join(suffixes)
            raise InputError(f"{out}: the output is a file whose name ends in {endings}")
        if not out.exists():
            return
        if any(given.exists() and out.samefile(given) for given in map(expanded, inputs)):
            raise InputError(f"{out}: this is an input; choose another output")
        if out.is_dir() and not any(out.iterdir()):
            return
        if not out.is_file() or (out.stat().st_size and not own(out)):
            raise InputError(
                f"{out}: already exists and is not an earlier result, so it is not replaced; "
                "move it, or choose another output"
            )
    except OSError as error:
        raise InputError(f"{out}: cannot write there: {error.strerror}") from error


@contextmanager
def staged(path: Path, own: Callable[[Path], bool] = is_own) -> Iterator[Path]:
    """A scratch path to write a file or folder to. It becomes `path` only if the block succeeds."""
    path = expanded(path).absolute()
    check_output(path, own=own)
    with _scratch_in(path.parent, path) as scratch:
        draft = scratch / path.name
        yield draft
        _sign(draft)
        for part in draft.iterdir() if draft.is_dir() else [draft]:
            with part.open("r+b") as file:
                os.fsync(file.fileno())  # some file systems say only now that they are full
        check_output(path, own=own)  # the work may have taken hours
        draft.replace(path)


@contextmanager
def staged_files(folder: Path, sign: bool = True) -> Iterator[Path]:
    """A scratch folder whose contents move into `folder` only if the block succeeds.

    Pictures that are not signed become the user's, and no later output replaces them.
    """
    folder = expanded(folder)
    with _scratch_in(folder, folder) as scratch:
        yield scratch
        drafts = sorted(scratch.iterdir())
        for draft in drafts:
            check_output(folder / draft.name)
            if sign:
                _sign(draft)
        for draft in drafts:
            draft.replace(folder / draft.name)


def remove_drafts(folder: Path) -> None:
    """What killed writers left here. A writer that is alive holds its draft's lock."""
    from filelock import FileLock  # slow to import

    for name in {path.stem for path in folder.glob(".partial-*")}:
        if _DRAFT.fullmatch(name):
            with suppress(OSError), FileLock(folder / f"{name}.lock", timeout=0):
                _remove(folder / name)


def expanded(path: Path) -> Path:
    """With a leading `~` as the shell would have made it."""
    return Path(os.path.expanduser(path))  # noqa: PTH111, as Path's own raises for an unknown user


@contextmanager
def _scratch_in(folder: Path, output: Path) -> Iterator[Path]:
    from filelock import FileLock

    unique = uuid.uuid4().hex
    scratch = folder / f".partial-{unique[:8]}-{unique[-8:]}"
    made = []
    try:
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        remove_drafts(folder)
        with FileLock(f"{scratch}.lock"):
            try:
                scratch.mkdir()
                yield scratch
            finally:
                _remove(scratch)
    except OSError as error:
        raise InputError(f"{output}: cannot write there: {error.strerror or error}") from error
    finally:
        with suppress(OSError):  # only those that nothing was put into
            for path in made:
                path.rmdir()


def _remove(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    Path(f"{scratch}.lock").unlink(missing_ok=True)


def _sign(draft: Path) -> None:
    if draft.suffix.lower() in _REMARKS and draft.is_file():
        before_end, remark = _REMARKS[draft.suffix.lower()]
        with draft.open("r+b") as file:
            place = file.seek(-before_end, os.SEEK_END)
            end = file.read()
            file.seek(place)
            file.write(remark + end)


def natural_order(name: str) -> str:
    """A sort key under which `2` comes before `10`."""
    return re.sub(r"\d+", lambda run: run[0].zfill(24), name)

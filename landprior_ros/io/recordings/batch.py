"""`landprior run` into a folder: each input gets its own output, and a rerun does what is due."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_text, remove_drafts, staged
from landprior_ros.io.recordings.bag_files import storage_files
from landprior_ros.io.recordings.inputs import inputs_in, is_recording
from landprior_ros.io.recordings.outputs import FRAME_SUFFIXES
from landprior_ros.io.recordings.run import Run
from landprior_ros.model.session import find_model, wants_gpu
from landprior_ros.parallel import outcomes
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.progress import progress

log = logging.getLogger(__name__)

LEDGER = ".landprior.json"


@dataclass
class Ledger:
    """What an output folder holds."""

    settings: str  # a digest of the models and options
    names: dict[str, str] = field(default_factory=dict)  # of each input's output
    done: dict[str, str] = field(default_factory=dict)  # for each output, a digest of its files

    @classmethod
    def read(cls, folder: Path, settings: str) -> "Ledger":
        path = folder / LEDGER
        try:
            ledger = cls(**json.loads(read_text(path))) if path.exists() else cls(settings)
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: damaged; choose another folder") from error
        if ledger.settings != settings:
            raise InputError(
                f"{folder}: holds results of other models or options; choose another folder"
            )
        return ledger

    def write(self, folder: Path) -> None:
        with staged(folder / LEDGER, own=Path.is_file) as draft:
            draft.write_text(json.dumps(asdict(self)), encoding="utf-8")

    def name(self, sources: Iterable[Path], folder: Path) -> None:
        """After the input, and apart from each other and from what else is in the folder."""
        taken = {name.casefold() for name in self.names.values()}
        taken |= {file.stem.casefold() for file in folder.glob("*")}
        for source in sources:
            if str(source) not in self.names:
                names = (f"{source.stem}-{n}" if n > 1 else source.stem for n in count(1))
                self.names[str(source)] = name = next(n for n in names if n.casefold() not in taken)
                taken.add(name.casefold())


def run_all(
    run: Run, given: Sequence[Path], folder: Path, suffix: str | None, ray: str | None
) -> None:
    """A bad input is reported at the end, and stops nothing.

    Without a `suffix`, images and KITTI's drives give KITTI result files, and the rest JSON lines.
    """
    has_landmarks = bool(run.pipeline().locators)  # a bad model fails here, once
    run = _with_absolute_paths(run)
    folder = folder.resolve()
    found = [own.resolve() if own.exists() else own for path in given for own in inputs_in(path)]
    suffixes = {
        source: suffix or (".jsonl" if has_landmarks or is_recording(source) else ".txt")
        for source in found
    }
    # If only one input has a file for each frame, those go into the folder itself, at every run.
    by_frame = [source for source, own in suffixes.items() if own in FRAME_SUFFIXES]
    jobs = [(source, folder, suffixes.pop(source)) for source in by_frame if len(by_frame) == 1]

    digests = {}
    if suffixes:
        ledger = Ledger.read(folder, _settings(run))
        sources = [own for own in suffixes if own.parent != folder or own.name not in ledger.done]
        ledger.name(sources, folder)
        ledger.write(folder)
        for source in sources:
            name = ledger.names[str(source)]
            key = name + suffixes[source]
            is_folder = source in by_frame and source.suffix.lower() not in IMAGE_SUFFIXES
            out = folder / (name if is_folder else key)
            digest = _digest(run, source)
            if not out.exists() or ledger.done.get(key) != digest:
                jobs.append((source, out, suffixes[source]))
                digests[out] = key, digest
        if len(digests) < len(sources):
            log.info("%d of %d inputs are already done", len(sources) - len(digests), len(sources))

    with Problems() as problems:
        results = outcomes(run, jobs, ray, threads=run.threads or 1, gpu=wants_gpu(run.device))
        for (source, out, _), outcome in progress(results, "inputs", len(jobs)):
            remove_drafts(out if out.is_dir() else folder)  # of a worker that was killed
            if isinstance(outcome, Exception):
                problems.add(f"{source}: {outcome}".replace(f"{source}: {source}", str(source)))
            elif outcome[1]:
                problems.add(f"{source}: not all of it could be read; {out} has the rest")
            elif out in digests:
                ledger.done.update([digests[out]])
                ledger.write(folder)


def _with_absolute_paths(run: Run) -> Run:
    """Ray's workers have another working directory."""

    def absolute(name: str) -> str:
        return str(Path(name).absolute()) if Path(name).exists() else name

    return replace(
        run,
        models=list(map(absolute, run.models)),
        calib=run.calib and run.calib.absolute(),
        depth=run.depth and absolute(run.depth),
    )


def _settings(run: Run) -> str:
    digest = hashlib.sha256(repr(replace(run, models=(), threads=None, device="")).encode())
    for name in run.models:
        digest.update(find_model(name).read_bytes())
    return digest.hexdigest()


def _digest(run: Run, source: Path) -> str:
    """Of the sizes and times of all files that an input's results come from."""
    files = storage_files(source) or [source]
    if not is_recording(source):
        with suppress(InputError):  # its job will say why
            files = list(run.open(source).files)
    for path in (Path(own) for own in (run.calib, run.depth) if own):
        files += sorted(path.iterdir()) if path.is_dir() else [path]
    digest = hashlib.sha256()
    for path in files:
        with suppress(OSError):
            status = path.stat()
            digest.update(os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns}\n"))
    return digest.hexdigest()

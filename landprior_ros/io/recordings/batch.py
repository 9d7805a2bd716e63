"""One run over many inputs: each gets its own output, and a rerun does only what is missing."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_text, remove_drafts, staged
from landprior_ros.io.recordings.run import Run
from landprior_ros.model.session import find_model
from landprior_ros.parallel import outcomes
from landprior_ros.progress import progress
from landprior_ros.schema import parse_json

log = logging.getLogger(__name__)

LEDGER = ".landprior.json"


class Ledger(BaseModel):
    """What an output folder was made with, and which name each input has in it."""

    settings: str
    names: dict[str, str] = {}


def run_all(run: Run, sources: Sequence[Path], folder: Path, suffix: str, ray: str | None) -> None:
    """A bad input is reported at the end, and stops nothing."""
    run.load()  # a bad model fails here, once
    models = [
        str(find_model(name).absolute()) if Path(name).exists() else name for name in run.models
    ]
    run = replace(run, models=models, calib=run.calib and run.calib.absolute())
    outputs = _outputs(run, [source.resolve() for source in sources], folder.absolute(), suffix)
    jobs = [(source, out) for source, out in outputs.items() if not out.exists()]
    log.info("%d inputs, of which %d are already done", len(outputs), len(outputs) - len(jobs))
    with Problems() as problems:
        for (source, out), outcome in progress(
            outcomes(run, jobs, ray, threads=run.threads or 1), "inputs", len(jobs)
        ):
            remove_drafts(out)  # of a worker that was killed
            if isinstance(outcome, Exception):
                problems.add(f"{source}: {outcome}".replace(f"{source}: {source}", str(source)))
            elif outcome[1]:
                problems.add(f"{source}: {outcome[1]} frames could not be read; {out} has the rest")


def _outputs(run: Run, sources: Sequence[Path], folder: Path, suffix: str) -> dict[Path, Path]:
    digest = hashlib.sha256(repr(replace(run, models=(), threads=None, device="")).encode())
    for name in run.models:
        digest.update(find_model(name).read_bytes())
    path, ledger = folder / LEDGER, Ledger(settings=digest.hexdigest())
    if path.exists():
        ledger = parse_json(Ledger, read_text(path), str(path))
    if ledger.settings != digest.hexdigest():
        raise InputError(
            f"{folder}: holds results of other models or options; choose another folder"
        )

    taken = {name.casefold() for name in ledger.names.values()}
    taken |= {
        file.stem.casefold() for file in folder.glob("*")
    }  # these are not ours to skip or replace
    for source in sources:
        if str(source) not in ledger.names:
            names = (f"{source.stem}-{n}" if n > 1 else source.stem for n in count(1))
            ledger.names[str(source)] = name = next(n for n in names if n.casefold() not in taken)
            taken.add(name.casefold())
    with staged(path) as draft:
        draft.write_text(ledger.model_dump_json(), encoding="utf-8")
    return {source: folder / f"{ledger.names[str(source)]}{suffix}" for source in sources}

"""Running an experiment's jobs side by side, keeping the finished ones."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from landprior_ros.experiments.report import TableCell, plot, tables
from landprior_ros.fewshot.model import read_model
from landprior_ros.files import staged
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.parallel import outcomes
from landprior_ros.progress import progress
from landprior_ros.samples import Sample


@dataclass(frozen=True)
class Setup:
    data: Path
    model: str
    draws: int
    out: Path

    def split(self, name: str) -> list[Sample]:
        return read_dataset(self.data, name)

    def kept(self, name: str, make: Callable[[], bytes]) -> bytes:
        """What `make` returns, from an earlier run if that had this data, model and draws."""
        path = self.out / ".cache" / self._key / name
        if not path.exists():
            with staged(path, own=Path.is_file) as draft:  # another worker may make it too
                draft.write_bytes(make())
        return path.read_bytes()

    @cached_property
    def _key(self) -> str:
        model = read_model(self.model)
        what = f"{self.data.resolve()} {self.draws} {model.fingerprint}".encode()
        sources = [w.templates.tobytes() for prior in model.priors for w in prior.sources]
        return hashlib.sha256(b"".join([what, *sources])).hexdigest()[:12]


@dataclass(frozen=True)
class Experiment:
    caption: str
    job: Callable[..., Iterable[TableCell]]  # takes the setup, then one of `arguments`
    arguments: Sequence[tuple[str, ...]]  # the longest first
    plotted: str  # the measure


def run(
    name: str, experiment: Experiment, setup: Setup, workers: int, ray: str | None = None
) -> str:
    """Write the experiment's tables and its plot, and return the tables."""
    setup.split("val")  # fail here, once, and not in every worker
    work = partial(_run_job, name, experiment, setup)
    done = {}
    jobs = outcomes(work, experiment.arguments, ray, workers)
    for arguments, outcome in progress(jobs, name, len(experiment.arguments)):
        if isinstance(outcome, Exception):
            raise outcome
        done[arguments] = json.loads(outcome)
    results = [TableCell(*row) for arguments in experiment.arguments for row in done[arguments]]
    caption = f"{experiment.caption} Mean ± standard deviation over {setup.draws} draws."
    text = "\n\n".join([f"# {name}", caption, f"![]({name}.png)", tables(results)])
    with staged(setup.out / f"{name}.md") as draft:
        draft.write_text(text, encoding="utf-8")
    with staged(setup.out / f"{name}.png") as draft:
        plot(results, experiment.plotted).savefig(draft, dpi=80)
    return text


def _run_job(name: str, experiment: Experiment, setup: Setup, *arguments: str) -> bytes:
    cv2.setNumThreads(0)
    with threadpool_limits(1):
        return setup.kept(
            f"{name} {' '.join(arguments)}.json",
            lambda: json.dumps(list(experiment.job(setup, *arguments))).encode(),
        )

"""The paper's tables: its methods trained at one budget, on each of its four data sets."""

import hashlib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from landprior_ros.arrays import Array
from landprior_ros.evaluation.assessment import Curve
from landprior_ros.evaluation.landmarks import share, trials
from landprior_ros.evaluation.report import curves
from landprior_ros.files import staged
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.model.session import open_model
from landprior_ros.parallel import outcomes
from landprior_ros.perception.locator import Locator
from landprior_ros.progress import progress
from landprior_ros.training.recipe import read_recipe
from landprior_ros.training.train import train

# Each is a shipped recipe, and changes to it.
METHODS = {
    "Img Reg": ["img_reg"],
    "Det": ["det"],
    "Pred": ["pred"],
    "Pred 2": ["pred_2"],
    "Pred 3": ["pred_3"],
    "Det, with the chain as a hint": ["det", "chain=3", "carry=true"],
    "Det, with a second look": ["det", "second_look=24"],
}


class Benchmark(NamedTuple):
    folder: str
    tolerance: float
    changes: list[str]
    paper: dict[str, float | None]  # the methods that are run, and the paper's figure for each


TASKS = {
    "Car door handles, by the car's height": Benchmark(
        "car_handles",
        0.02,
        [],
        dict(zip(METHODS, [6.1, 19.2, 54.3, 63.3, 74.4, None, None], strict=True)),
    ),
    "Light switches, by the plate's height": Benchmark(
        "light_switches",
        0.5,
        [
            "categories=light_switch",
            "within=[]",
            "max_pixels=76800",
            "canvas=[224,160]",
            "batch=8",
            "steps=350",
        ],
        {"Det": 41.0, "Pred 3": 51.0},
    ),
    "LSP wrists, by the torso": Benchmark(
        "lsp",
        0.2,
        [
            "categories=left_wrist,right_wrist",
            "within=person",
            "canvas=[96,128]",
            "reach=100",
            "steps=350",
        ],
        {"Det": None, "Pred 3": None},
    ),
    "CUB beaks, by the bird's longer side": Benchmark(
        "cub",
        0.05,
        ["categories=beak", "within=bird", "unit=longer_side", "canvas=[128,128]", "steps=300"],
        {"Det": None, "Pred 3": None},
    ),
}


def compare(data: Path, out: Path, workers: int, ray: str | None) -> str:
    """Write the tables and the curves, and return the tables."""
    jobs = [(title, method) for title, task in TASKS.items() for method in task.paper]
    errors = {}
    for job, outcome in progress(
        outcomes(partial(_errors, data, out), jobs, ray, workers, gpu=torch.cuda.is_available()),
        "methods",
        len(jobs),
    ):
        if isinstance(outcome, Exception):
            raise outcome
        errors[job] = outcome

    lines = [
        "# landmarks",
        "",
        "Detection rates of the best guess on val, with 95% intervals.",
        "",
        "![](landmarks.png)",
    ]
    plots: dict[str, dict[str, Curve]] = {}
    for title, task in TASKS.items():
        near = task.tolerance
        far = 2.5 * task.tolerance
        lines += [
            "",
            f"## {title}",
            "",
            f"| Method | within {near:g} | within {far:g} | The paper, within {near:g} |",
        ]
        lines.append("| --- | --- | --- | --- |")
        for method, theirs in task.paper.items():
            rates = (share(errors[title, method] <= limit) for limit in (near, far))
            cells = ["{} ({} to {})".format(rate["percent"], *rate["interval"]) for rate in rates]
            lines.append(f"| {' | '.join([method, *cells, str(theirs or '')])} |")
            plots.setdefault(title, {})[method] = Curve.of_errors(errors[title, method], near)
    with staged(out / "landmarks.md") as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
    with staged(out / "landmarks.png") as draft:
        curves(plots).savefig(draft, dpi=70)
    return "\n".join(lines)


def _errors(data: Path, out: Path, title: str, method: str) -> Array:
    """A finished run is kept, and an unfinished one resumed."""
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    task = TASKS[title]
    name, *changes = METHODS[method]
    recipe = read_recipe(Path(name), [*changes, *task.changes, f"tolerance={task.tolerance}"])
    key = hashlib.sha256(f"{data} {recipe}".encode()).hexdigest()[:12]
    model = out / ".cache" / f"{task.folder} {method} {key}.onnx"
    if not (kept := model.with_suffix(".npy")).exists():
        train(recipe, [data / task.folder], model)
        results = trials(read_dataset(data / task.folder, "val"), Locator(open_model(model, 1), 0))
        with staged(kept, own=Path.is_file) as draft:
            np.save(draft, [t.best_error for own in results.values() for t in own if len(t.truth)])
    return np.load(kept)

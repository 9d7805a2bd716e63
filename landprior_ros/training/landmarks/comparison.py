"""The paper's tables: its methods trained at one budget, on each of its four data sets."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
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
from landprior_ros.samples import Sample
from landprior_ros.training.landmarks.context import from_afar, latent_sheet, painted_out
from landprior_ros.training.recipe import read_recipe
from landprior_ros.training.train import train

# Each is a shipped recipe, and changes to it.
METHODS = {
    "Img Reg": ["img_reg"],
    "Det": ["det"],
    "Pred": ["pred"],
    "Pred 2": ["pred_2"],
    "Pred 3": ["pred_3"],
    "Pred 3, at stride 16": ["pred_3", "chain_stride=16", "reach=50"],
    "Pred 3, on 192×96": ["pred_3", "canvas=[192,96]"],
    "Pred 3, with AdamW": ["pred_3", "optimiser=adamw"],
    "Det, with the chain as a hint": ["det", "chain=3", "chain_stride=8", "reach=25", "carry=true"],
    "Det, with a refinement head": ["det", "second_look=24"],
}
LONG = {"Det": 19.2, "Pred": 54.3, "Pred 2": 63.3, "Pred 3": 74.4}
SHORT = dict.fromkeys(name for name in METHODS if name not in ("Pred", "Pred 2"))
HANDLES = "Car door handles, by the car's height"
AS_IT_IS = ""


class Benchmark(NamedTuple):
    folder: str
    tolerance: float
    changes: list[str]
    paper: Mapping[str, float | None]  # the methods that are run, and the paper's figure for each
    probes: Mapping[str, Callable[[Sample], Sample]] = {}  # further tests, on changed samples


TASKS = {
    HANDLES: Benchmark(
        "car_handles",
        0.02,
        ["rendered_share=0.025", "rendered_streets=60"],  # for the picture of latent landmarks
        LONG,
        {"Painted out": painted_out, "Car of 40 pixels": partial(from_afar, height=40)},
    ),
    "Car door handles, after 400 steps": Benchmark(
        "car_handles", 0.02, ["steps=400"], SHORT | {"Img Reg": 6.1}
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
            "reach=50",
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
    """Write the tables, the curves and the picture of latent landmarks, and return the tables."""
    jobs = [(title, method) for title, task in TASKS.items() for method in task.paper]
    done = outcomes(partial(_errors, data, out), jobs, ray, workers, gpu=torch.cuda.is_available())
    errors = {}
    for job, outcome in progress(done, "methods", len(jobs)):
        if isinstance(outcome, Exception):
            raise outcome
        errors[job] = outcome

    lines = ["# landmarks", "", "Detection rates of the best guess on val, with 95% intervals."]
    lines += ["", "![](landmarks.png)"]
    plots = {}
    for title, task in TASKS.items():
        own = {method: errors[title, method] for method in task.paper}
        lines += ["", f"## {title}", "", *_table(task, own)]
        plots[title] = {m: Curve.of_errors(own[m][AS_IT_IS], task.tolerance) for m in own}
    with staged(out / "landmarks.md") as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
    with staged(out / "landmarks.png") as draft:
        curves(plots).savefig(draft, dpi=70)
    with staged(out / "latent-landmarks.jpg") as draft:
        cv2.imwrite(str(draft), latent_sheet(_trained(data, out, HANDLES, "Pred 3")))
    return "\n".join(lines)


def _table(task: Benchmark, errors: dict[str, dict[str, Array]]) -> list[str]:
    near = task.tolerance
    limits = (near, 2.5 * near)
    columns = [(probe, limit) for probe in (AS_IT_IS, *task.probes) for limit in limits]
    heads = [f"{probe}, within {limit:g}".removeprefix(", ") for probe, limit in columns]
    rows = [["Method", *heads, f"The paper, within {near:g}"], ["---"] * (len(heads) + 2)]
    for method, theirs in task.paper.items():
        rates = (share(errors[method][probe] <= limit) for probe, limit in columns)
        cells = ["{} ({} to {})".format(rate["percent"], *rate["interval"]) for rate in rates]
        rows.append([method, *cells, str(theirs or "")])
    return [f"| {' | '.join(row)} |" for row in rows]


def _errors(data: Path, out: Path, title: str, method: str) -> dict[str, Array]:
    """Of the best guesses on val, as it is and through each probe."""
    task = TASKS[title]
    locator = _trained(data, out, title, method)
    samples = read_dataset(data / task.folder, "val")
    errors = {}
    for name, probe in {AS_IT_IS: replace, **task.probes}.items():
        kinds = (own for sample in samples for own in trials([probe(sample)], locator).values())
        errors[name] = np.array([t.best_error for own in kinds for t in own if len(t.truth)])
    return errors


def _trained(data: Path, out: Path, title: str, method: str) -> Locator:
    """A finished run is kept, and an unfinished one resumed."""
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    task = TASKS[title]
    name, *changes = METHODS[method]
    recipe = read_recipe(Path(name), [*changes, *task.changes, f"tolerance={task.tolerance}"])
    settings = recipe.model_dump_json(exclude_defaults=True)
    key = hashlib.sha256(f"{data} {settings}".encode()).hexdigest()[:12]
    model = out / ".cache" / f"{task.folder} {method} {key}.onnx"
    if not model.exists():
        train(recipe, [data / task.folder], model)
    return Locator(open_model(model, 1), 0)

"""Our solver against the paper's route: a dense Cholesky factor of K, then liblinear."""

import resource
import sys
import time

import numpy as np
from scipy import linalg, sparse
from timing import PEERS, frames

from landprior_ros.arrays import Array
from landprior_ros.fewshot.model import read_model
from landprior_ros.fewshot.priors.dense import dense_sigma
from landprior_ros.fewshot.regulariser import PAPER_STRENGTH, Regulariser
from landprior_ros.fewshot.svm import Problem, solve

sys.path.append(str(PEERS / "python"))
from sklearn.svm import LinearSVC

VIEWS = 8
WINDOWS = 3000
COST = 2e-3


def problem_of(windows: Array, sign: Array, view: Array) -> Problem:
    rows = np.arange(len(sign))
    mask = np.ones((VIEWS, windows.shape[1]), bool)
    margins = sparse.csr_matrix((sign, (rows, VIEWS * rows + view)), (len(rows), VIEWS * len(rows)))
    return Problem(windows, margins, np.ones(len(rows)), np.full(len(rows), COST), mask)


def ours(problem: Problem, sources: Array) -> Array:
    regulariser = Regulariser.from_sigma(
        dense_sigma(sources, np.ones((VIEWS, VIEWS))), problem.mask
    )
    return solve(problem, regulariser, np.zeros(problem.mask.shape))


def the_papers(windows: Array, sign: Array, view: Array, sources: Array) -> Array:
    w = sources.reshape(len(sources), -1).astype(float)
    k = w.T @ w * (-PAPER_STRENGTH / np.linalg.eigvalsh(w @ w.T)[-1])
    k[np.diag_indices_from(k)] += 1
    u = linalg.cholesky(k, overwrite_a=True, check_finite=False)
    x = np.zeros((len(sign), VIEWS, windows.shape[1]))
    x[np.arange(len(sign)), view] = windows
    transformed = linalg.solve_triangular(
        u, x.reshape(len(sign), -1).T, trans="T", check_finite=False
    )
    svm = LinearSVC(C=COST, fit_intercept=False).fit(transformed.T, sign)
    return linalg.solve_triangular(u, svm.coef_[0], check_finite=False).reshape(VIEWS, -1)


def large() -> None:
    rng = np.random.default_rng(0)
    length = 25_000
    sign = rng.choice([-1.0, 1.0], WINDOWS)
    view = rng.integers(VIEWS, size=WINDOWS)
    problem = problem_of(rng.standard_normal((WINDOWS, length), np.float32), sign, view)
    started = time.perf_counter()
    ours(problem, rng.standard_normal((5, VIEWS, length), np.float32))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"P = {VIEWS * length:,}: {time.perf_counter() - started:.1f} s, peak {peak:.2f} GB")


def against_cholesky() -> None:
    """On the CNN's windows and the shipped prior; the best scoring windows are positives."""
    model = read_model("cars")
    rng = np.random.default_rng(0)
    images = frames()
    features = model.features
    each = WINDOWS // len(images)
    windows = np.concatenate(
        [features.patches(features.extract(i), rng.permutation(7000)[:each]) for i in images]
    )
    scores = windows @ model.bank[0].templates.T
    sign = np.where(scores.max(axis=1) > np.quantile(scores.max(axis=1), 0.96), 1.0, -1.0)
    view = np.where(sign > 0, scores.argmax(axis=1), rng.integers(VIEWS, size=len(sign)))
    sources = np.stack([source.templates for source in model.prior.sources])

    started = time.perf_counter()
    w = ours(problem_of(windows, sign, view), sources)
    between = time.perf_counter()
    reference = the_papers(windows, sign, view, sources)
    fast = between - started
    slow = time.perf_counter() - between
    apart = np.linalg.norm(w - reference) / np.linalg.norm(reference)
    print(
        f"P = {w.size:,}: ours {fast:.2f} s, Cholesky and liblinear {slow:.1f} s: "
        f"{slow / fast:.0f}×; {apart:.1%} apart"
    )


if __name__ == "__main__":
    large()  # first, as the peak of memory only ever rises
    against_cholesky()

import tracemalloc

import numpy as np
import pytest
from scipy import linalg, optimize, sparse

from landprior_ros.fewshot.latent_svm import LatentSvm
from landprior_ros.fewshot.priors.catalogue import PRIORS, regularisers
from landprior_ros.fewshot.priors.dense import dense_sigma
from landprior_ros.fewshot.regulariser import Regulariser
from landprior_ros.fewshot.svm import Problem, solve
from tests.fewshot.conftest import as_matrix, random_prior, small_features


def random_problem(mask, count, rng, dtype=float):
    """Each window is a positive or a negative of one view."""
    sign = rng.choice([-1.0, 1.0], count)
    view = rng.integers(0, 8, count)
    windows = rng.standard_normal((count, mask.shape[1]), dtype) + (0.2 * sign[:, None]).astype(
        dtype
    )
    margins = sparse.csr_matrix(
        (sign, (range(count), 8 * np.arange(count) + view)), (count, 8 * count)
    )
    return Problem(windows, margins, np.ones(count), rng.uniform(0.05, 0.2, count), mask)


def by_cholesky(problem, regulariser):
    """Section 3.3: K = UᵀU, a standard SVM on U⁻ᵀx, and back by U⁻¹."""
    mask = problem.mask
    x = as_rows(problem)[:, mask.ravel()]
    u = linalg.cholesky(as_matrix(regulariser.k, mask))
    mean = (regulariser.mean * mask)[mask]
    transformed = linalg.solve_triangular(u, x.T, trans="T").T
    wanted = problem.wanted - x @ mean

    def objective(w):
        slack = np.maximum(wanted - transformed @ w, 0)
        return w @ w / 2 + problem.costs @ slack**2, w - 2 * (problem.costs * slack) @ transformed

    options = {"ftol": 1e-15, "gtol": 1e-10}
    w = optimize.minimize(
        objective, np.zeros(len(u)), jac=True, method="L-BFGS-B", options=options
    ).x
    return mean + linalg.solve_triangular(u, w)


def as_rows(problem):
    """Each margin as one vector over all views' weights."""
    per_view = problem.margins.toarray().reshape(-1, len(problem.windows), 8)
    return np.einsum("mnv,nf->mvf", per_view, problem.windows).reshape(len(per_view), -1)


@pytest.mark.parametrize("name", PRIORS)
def test_the_solution_is_that_of_the_papers_dense_route(name):
    features = small_features()
    rng = np.random.default_rng(1)
    svm = LatentSvm(features, np.array([6, 4, 2, 4, 6, 4, 2, 4]))
    problem = random_problem(features.mask(svm.widths), 120, rng)
    for regulariser in regularisers(name, random_prior(features, rng), svm, np.arange(8) < 3):
        ours = solve(problem, regulariser, svm.blank(), tolerance=1e-12)
        np.testing.assert_allclose(ours[problem.mask], by_cholesky(problem, regulariser), atol=1e-5)
        assert not ours[~problem.mask].any()


def test_two_hundred_thousand_weights_need_no_matrix():
    rng = np.random.default_rng(0)
    mask = np.ones((8, 25_000), bool)
    problem = random_problem(mask, 300, rng, np.float32)
    sigma = dense_sigma(rng.standard_normal((5, *mask.shape), np.float32), np.ones((8, 8)))
    tracemalloc.start()
    w = solve(problem, Regulariser.from_sigma(sigma, mask), np.zeros(mask.shape))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem.margins_at(w).min() > 0.9
    assert peak < 200e6

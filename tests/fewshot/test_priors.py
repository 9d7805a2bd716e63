"""Each prior against its definition in the paper, written out with dense matrices."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from landprior_ros import InputError
from landprior_ros.fewshot.latent_svm import LatentSvm
from landprior_ros.fewshot.priors import shape
from landprior_ros.fewshot.priors.catalogue import PAPERS, PRIORS, regularisers, sigma_of
from landprior_ros.model.card import VIEWS
from tests.fewshot.conftest import as_matrix, random_prior, small_features

HAS_DATA = np.array([1, 0, 1, 1, 0, 0, 0, 1], bool)
LINKED = {
    "dense": lambda to, source: True,
    "td2nd": lambda to, source: HAS_DATA[source] and not HAS_DATA[to],
    "td2all": lambda to, source: HAS_DATA[source],
    "nb2all": lambda to, source: (to - source) % 8 in (0, 1, 7),
}


@pytest.fixture(scope="module")
def setting():
    features = small_features()
    prior = random_prior(features, np.random.default_rng(0))
    return prior, LatentSvm(features, prior.mean.widths), features.mask(prior.mean.widths)


@pytest.mark.parametrize("name", LINKED)
def test_dense_priors_are_equation_3_under_their_mask(setting, name):
    prior, svm, mask = setting
    w = np.array([source.templates[mask] for source in prior.sources])
    view = np.nonzero(mask)[0]
    masked = w.T @ w / len(w) * np.array([[LINKED[name](a, b) for b in view] for a in view])
    ours = as_matrix(sigma_of(name, prior, svm, HAS_DATA), mask)
    np.testing.assert_allclose(ours, (masked + masked.T) / 2, atol=1e-7)


@pytest.mark.parametrize("name", ["sv", "mv"])
def test_sparse_priors_are_equation_2_at_each_related_pair(setting, name):
    prior, svm, mask = setting
    used = svm.features.roots(mask)[..., 0]
    cells = list(map(tuple, np.argwhere(used)))
    steps = [(0, 0, 0), (0, 0, 1), (0, 1, 0), (0, 1, 1), (0, 1, -1)]
    relations = [
        [(j, k) for j in cells if (k := tuple(np.add(j, step))) in cells] for step in steps
    ]
    if name == "mv":
        pairs = shape.cell_correspondences(used, prior.shape)
        relations.append([[np.unravel_index(cell, used.shape) for cell in pair] for pair in pairs])

    index = svm.features.roots((np.cumsum(mask) - 1).reshape(mask.shape))
    roots = np.array([svm.features.roots(source.templates) for source in prior.sources])
    expected = np.zeros((mask.sum(), mask.sum()))
    for pairs in relations:
        mean = np.mean([w[cell] for w in roots for pair in pairs for cell in pair], axis=0)
        block = sum(np.outer(w[j] - mean, w[k] - mean) for w in roots for j, k in pairs)
        for j, k in pairs:
            expected[np.ix_(index[j], index[k])] += block
            expected[np.ix_(index[k], index[j])] += block.T * (j != k)
    np.testing.assert_allclose(
        as_matrix(sigma_of(name, prior, svm, HAS_DATA), mask), expected, atol=1e-5
    )


@pytest.mark.parametrize("name", PRIORS)
@settings(max_examples=12)
@given(seed=st.integers(0, 1000), has_data=st.lists(st.booleans(), min_size=8, max_size=8))
def test_k_is_positive_definite(name, seed, has_data):
    features = small_features(channels=2)
    rng = np.random.default_rng(seed)
    prior = random_prior(features, rng)
    svm = LatentSvm(features, 2 * rng.integers(1, 4, 8))
    for regulariser in regularisers(name, prior, svm, np.array(has_data)):
        k = as_matrix(regulariser.k, features.mask(svm.widths))
        smallest = np.linalg.eigvalsh(k)[0]
        np.testing.assert_allclose(k, k.T, atol=1e-5)
        assert smallest > 1e-3
        if name in PAPERS and not np.array_equal(k, np.eye(len(k))):
            assert smallest == pytest.approx(1 - 0.9, abs=1e-3)


def test_the_nose_of_a_car_is_the_same_patch_from_the_side_and_from_the_front():
    box = trimesh.creation.box((4, 1.7, 1.5)).triangles
    right, front, rear = (
        shape.Viewer(box, VIEWS.index(name)) for name in ("right", "front", "rear")
    )
    nose = front.back_project(np.array([0.5, 0.6]))
    assert nose[:2] == pytest.approx([2, 0])
    assert right.project(nose)[0] > 0.9
    assert front.sees(nose)
    assert not rear.sees(nose)


def test_corresponding_cells_lie_in_neighbouring_views_and_drift_with_the_turn():
    used = np.ones((8, 4, 8), bool)
    pairs = shape.cell_correspondences(used, shape.ellipsoid(np.ones(3)))
    (view, row, column), (next_view, next_row, next_column) = (
        np.unravel_index(s, used.shape) for s in pairs.T
    )
    assert len(pairs) > used.size / 2
    assert (next_view == (view + 1) % 8).all()
    assert (np.abs(next_row - row) <= 1).all()
    assert (next_column <= column).all()  # what faced right comes to face the camera


@pytest.mark.parametrize("name", ["car.obj", "car.STL", "car.ply"])
def test_a_mesh_is_read_whatever_its_format(tmp_path, name):
    trimesh.creation.box((4, 2, 1)).export(tmp_path / name)
    assert np.ptp(shape.read_mesh(tmp_path / name), axis=(0, 1)).tolist() == [4, 2, 1]
    (tmp_path / name).write_text("nothing of the kind")
    with pytest.raises(InputError, match=name):
        shape.read_mesh(tmp_path / name)

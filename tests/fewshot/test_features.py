from itertools import product

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from landprior_ros.fewshot.bank_graph import Scorer
from landprior_ros.fewshot.features import hog_parts
from landprior_ros.fewshot.model import read_model
from tests.fewshot.conftest import random_weights


@pytest.mark.parametrize("name", ["cars", "hog", "hog_parts"])
@pytest.mark.parametrize("size", [(1, 1), (131, 257)])
def test_the_graph_scores_the_windows_that_learning_sees(street, name, size):
    features = read_model(name).features
    rng = np.random.default_rng(0)
    bank = [random_weights(features, rng) for _ in range(2)]
    maps = features.extract(street[0].image()[150:, 300:][: size[0], : size[1]])
    found = Scorer(features, bank, most=60)(maps)
    for index, weights in enumerate(bank):
        patches = features.patches(maps, found.position[index])
        views = zip(weights.templates, weights.widths, strict=True)
        scores = np.array([features.windows(patches, w, width) @ w for w, width in views])
        heads = (
            features.head_inputs(patches) @ weights.heads + weights.head_biases[found.view[index]]
        )
        np.testing.assert_allclose(found.score[index], expit(logsumexp(scores, axis=0)), atol=1e-5)
        np.testing.assert_allclose(found.heads[index], heads, atol=1e-4)


def plain_hog(image, cell):
    """Felzenszwalb et al. (2010), section 6, a pixel and a cell at a time."""
    framed = np.pad(image.astype(float), [(1, 1), (1, 1), (0, 0)], mode="edge")
    histograms = np.zeros((image.shape[0] // cell + 2, image.shape[1] // cell + 2, 18))
    for y, x in np.ndindex(image.shape[:2]):
        dx = framed[y + 1, x + 2] - framed[y + 1, x]
        dy = framed[y + 2, x + 1] - framed[y, x + 1]
        colour = np.argmax(dx**2 + dy**2)
        angle = np.arctan2(dy[colour], dx[colour])
        row = (y + 0.5) / cell + 0.5
        column = (x + 0.5) / cell + 0.5
        for r, c in product((int(row), int(row) + 1), (int(column), int(column) + 1)):
            vote = np.hypot(dx[colour], dy[colour]) * (1 - abs(row - r)) * (1 - abs(column - c))
            histograms[r, c, round(angle / np.radians(20)) % 18] += vote
    unsigned = histograms[..., :9] + histograms[..., 9:]
    energy = (unsigned**2).sum(axis=2)
    cells = np.zeros((*histograms.shape[:2], 32))
    for r, c, (block, (up, left)) in product(
        range(2, 5), range(2, 5), enumerate(product((1, 0), (1, 0)))
    ):
        norm = np.sqrt(energy[r - up : r - up + 2, c - left : c - left + 2].sum())
        clipped = np.minimum(np.r_[histograms[r, c], unsigned[r, c]] / norm, 0.2)
        cells[r, c, :27] += clipped / 2
        cells[r, c, 27 + block] = 0.2357 * clipped[:18].sum()
    return cells[2:5, 2:5]


def test_the_pyramid_is_the_hog_of_the_deformable_part_model():
    image = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    top, left, *_ = hog_parts.PART_MARGINS
    ours = np.moveaxis(read_model("hog_parts").features.extract(image)["part1"][0], 0, -1)
    # A gradient exactly between two orientations may go to either.
    assert np.abs(ours[top + 1 : top + 4, left + 1 : left + 4] - plain_hog(image, 5)).mean() < 1e-3
    assert ours[0, 0].tolist() == [0] * 31 + [1]


def test_a_part_moves_to_its_pattern_unless_it_is_too_stiff():
    features = read_model("hog_parts").features
    region = np.zeros((*hog_parts.REGION, 32), np.float32)
    region[3 + 2, 3 + 1, 5] = 1  # the upper left part's first cell, 2 down and 1 right of its rest
    patch = np.r_[np.zeros(hog_parts.ROOT_END + 1), region.ravel()][None]
    for stiffness, score in ((0.1, 1 - 0.1 * 0.3 * (4 + 1)), (1.0, 0)):
        template = np.zeros(features.length)
        template[hog_parts.FILTERS.start + 5] = 1
        template[hog_parts.STIFFNESS] = stiffness
        assert features.windows(patch, template, 12) @ template == pytest.approx([score])

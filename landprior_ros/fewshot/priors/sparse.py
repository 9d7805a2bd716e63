"""Section 3.1: SVM-SV and SVM-MV, whose Σ has one block for each related pair of cells."""

import numpy as np
from scipy import sparse

from landprior_ros.arrays import Array
from landprior_ros.fewshot.priors.shape import cell_correspondences
from landprior_ros.fewshot.regulariser import Operator

# Rows down and columns right: the cell itself, horizontal, vertical and the two diagonals.
SINGLE_VIEW = ((0, 0), (0, 1), (1, 0), (1, 1), (1, -1))

Relation = Array  # pair × 2, of indices into cells flattened over view, row and column


def single_view_relations(used: Array) -> list[Relation]:
    """`used` says which cells exist: view × row × column."""
    index = np.where(used, np.arange(used.size).reshape(used.shape), -1)
    framed = np.pad(index, [(0, 0), (1, 1), (1, 1)], constant_values=-1)
    _, rows, columns = used.shape
    relations = []
    for down, right in SINGLE_VIEW:
        other = framed[:, 1 + down : 1 + down + rows, 1 + right : 1 + right + columns]
        pairs = np.c_[index.ravel(), other.ravel()]
        relations.append(pairs[(pairs >= 0).all(axis=1)])
    return relations


def multi_view_relations(used: Array, shape: Array) -> list[Relation]:
    """Those of one view, and cells of neighbouring views that show the same patch of `shape`."""
    return [*single_view_relations(used), cell_correspondences(used, shape)]


def sparse_sigma(source_cells: Array, relations: list[Relation]) -> Operator:
    """From the sources' root cells: model × view × row × column × channel."""
    models, views, *_, channels = source_cells.shape
    cells = source_cells.reshape(models, -1, channels)
    count = cells.shape[1]
    blocks = []
    adjacencies = []
    for j, k in (relation.T for relation in relations if len(relation)):
        mean = cells[:, np.r_[j, k]].mean(axis=(0, 1))
        left, right = ((cells[:, side] - mean).reshape(-1, channels) for side in (j, k))
        block = left.T @ right / (2 if (j == k).all() else 1)  # equation 2; a self-pair counts once
        adjacency = sparse.csr_matrix((np.ones(len(j), cells.dtype), (j, k)), (count, count))
        blocks += [block.T, block]
        adjacencies += [adjacency, adjacency.T]
    all_blocks = np.hstack(blocks)
    # Columns are reordered to match: each cell's product with each block, cell by cell.
    order = np.arange(len(blocks) * count).reshape(-1, count).T.ravel()
    gather = sparse.hstack(adjacencies).tocsr()[:, order]
    length = count // views * channels

    def sigma(w: Array) -> Array:
        products = (w[:, :length].reshape(count, channels) @ all_blocks).reshape(-1, channels)
        result = np.zeros_like(w)
        result[:, :length] = (gather @ products).reshape(views, length)
        return result

    return sigma

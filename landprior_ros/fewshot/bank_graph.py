"""A bank of categories as an ONNX graph: from feature maps to each category's best candidates."""

from collections.abc import Sequence

import numpy as np
import onnx

from landprior_ros.fewshot.features.interface import ANCHORS, Features, Maps
from landprior_ros.fewshot.weights import Weights
from landprior_ros.model.builder import FLOAT, INT64, Builder, Signature, as_model
from landprior_ros.model.card import VIEWS
from landprior_ros.model.session import open_session
from landprior_ros.perception.heads import Candidates

SCOPE = "bank"
MAX_CANDIDATES = 500  # of each category
OUTPUTS: Signature = dict(
    zip(
        Candidates._fields,
        [(FLOAT, 2), (INT64, 2), (INT64, 2), (FLOAT, 3), (FLOAT, 3), (FLOAT, 3)],
        strict=True,
    )
)


def bank_graph(
    features: Features, bank: Sequence[Weights], most: int = MAX_CANDIDATES
) -> onnx.GraphProto:
    g = Builder(SCOPE)
    templates = np.concatenate([w.templates for w in bank])
    widths = np.concatenate([w.widths for w in bank])
    logits = g.Reshape(features.score(g, templates, widths), [len(bank), len(VIEWS), -1])

    # An object is there if it is there in any view, so the views' odds add up.
    odds = g.ReduceSum(g.Exp(logits), [1], keepdims=0)
    best_odds, best = g.TopK(odds, g.Min(g.side(odds, 1), [most]), results=2)
    slope, shift = np.array([w.calibration for w in bank]).T[..., None]
    g.Sigmoid(g.Add(g.Mul(g.Log(best_odds), slope), shift), name="score")
    g.Identity(best, name="position")
    g.Gather(ANCHORS, best, name="anchor")
    at_best = g.GatherElements(logits, g.Expand(g.Unsqueeze(best, [1]), [1, len(VIEWS), 1]), axis=2)
    g.Transpose(at_best, perm=[0, 2, 1], name="view_logits")
    view = g.ArgMax(at_best, axis=1, keepdims=0, name="view")

    # The heads are evaluated only at the candidates.
    first_view = len(VIEWS) * np.arange(len(bank))[:, None]
    heads = g.Gather(np.concatenate([w.head_biases for w in bank]), g.Add(view, first_view))
    if slopes := features.apply_heads(g, best, np.stack([w.heads for w in bank])):
        heads = g.Add(heads, slopes)
    g.Identity(heads, name="heads")
    return g.graph(features.signature, OUTPUTS)


class Scorer:
    """Runs a bank on maps that are already extracted, with the graph that the model file gets."""

    def __init__(
        self, features: Features, bank: Sequence[Weights], most: int = MAX_CANDIDATES
    ) -> None:
        model = as_model(bank_graph(features, bank, most))
        self._session = open_session(model, "the templates", features.threads)

    def __call__(self, maps: Maps) -> Candidates:
        return Candidates(*self._session.run(None, maps))

"""What training needs to know about a locator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.files import staged
from landprior_ros.model.builder import FLOAT, UINT8, Builder, as_model, chain
from landprior_ros.model.card import METADATA_KEY, LandmarkCard, LandmarkCategory
from landprior_ros.model.session import open_bytes
from landprior_ros.perception import warps
from landprior_ros.perception.locator import Guesses
from landprior_ros.samples import Keypoints, Labels, Sample
from landprior_ros.training.backbone import COARSEST_STRIDE
from landprior_ros.training.landmarks.batches import Batch, Examples
from landprior_ros.training.landmarks.calibration import calibrated_card
from landprior_ros.training.landmarks.losses import losses
from landprior_ros.training.landmarks.network import Network
from landprior_ros.training.onnx_export import assert_same, exported
from landprior_ros.training.recipe import LandmarkRecipe

SMALLEST_SIDE = 64  # the graph pads images to this


class LandmarkJob:
    def __init__(
        self, recipe: LandmarkRecipe, main: Sequence[Sample], extra: Sequence[Sample]
    ) -> None:
        self.recipe = recipe
        self.samples = [*main, *extra]
        labels = Labels.concatenate([sample.labels for sample in self.samples])
        keypoints = Keypoints.concatenate([sample.keypoints for sample in self.samples])
        missing = [
            n for n in recipe.categories if not (labels.named(n).any() or keypoints.named(n).any())
        ]
        missing += recipe.within[:1] * (not labels.named(*recipe.within).any())
        if missing:
            present = ", ".join(sorted({*labels.category, *keypoints.category})) or "none"
            raise InputError(f"no labels of {missing[0]!r} to train on; there are: {present}")
        self.examples = Examples(self.samples, recipe)
        if recipe.within and not self.examples.views.objects:
            raise InputError(f"every {recipe.within[0]} is below min_height {recipe.min_height:g}")

    def network(self) -> Network:
        return Network(self.recipe)

    def batch(self, step: int, generators: Sequence[np.random.Generator]) -> Sequence[Array]:
        return self.examples(generators)

    def losses(self, network: Network, columns: Sequence[Tensor]) -> dict[str, Tensor]:
        return losses(network, Batch(*columns))

    def finish(
        self, network: Network, unseen: Sequence[Sample], facts: dict[str, Any], out: Path
    ) -> LandmarkCard:
        recipe = self.recipe
        graph = self._graph(network)
        card = LandmarkCard(
            categories=tuple(LandmarkCategory(name=name) for name in recipe.categories),
            crop=recipe.view,
            steps=recipe.chain,
            **facts,
            **recipe.model_dump(
                include=set(LandmarkCard.model_fields) - {"categories", "steps", *facts}
            ),
        )
        model = open_bytes(
            as_model(graph, {METADATA_KEY: card.model_dump_json()}), "the new model", device="cpu"
        )
        image = self.samples[0].image()
        view = warps.warped(
            image, warps.filling(np.r_[0, 0, image.shape[1::-1]], recipe.view), recipe.view
        )[None]
        with torch.no_grad():
            theirs = network(torch.from_numpy(view).permute(0, 3, 1, 2).float())
        _check_against_torch(model.run(["logit", "xy"], images=view), theirs)

        card = calibrated_card(model, unseen, recipe.false_alarm_cost)
        with staged(out) as draft:
            draft.write_bytes(as_model(graph, {METADATA_KEY: card.model_dump_json()}))
        return card

    def _graph(self, network: Network) -> onnx.GraphProto:
        g = Builder("input")
        width, height = self.recipe.view
        shape = g.Shape("images")
        whole = g.Add(shape, g.Mod(g.Neg(shape), [1, COARSEST_STRIDE, COARSEST_STRIDE, 1]))
        extra = g.Sub(g.Max(whole, [0, SMALLEST_SIDE, SMALLEST_SIDE, 0]), shape)
        padded = g.Pad("images", g.Concat([0] * 4, extra, axis=0), mode="edge")
        g.Cast(g.Transpose(padded, perm=[0, 3, 1, 2]), to=FLOAT, name="pixels")
        example = torch.zeros(2, 3, height, width)
        free = (0,) if self.recipe.within else (0, 2, 3)
        # Batch normalisation stays unfolded, so that the file can be trained further.
        body = exported(network, example, Guesses._fields, free, fold=False)
        return chain(g.graph({"images": (UINT8, 4)}, {}), body)


def _check_against_torch(ours: Sequence[Array], torchs: Sequence[Tensor]) -> None:
    """Each kind's best candidate against torch's nearest: those that tie come in either order."""
    logits, xy = (output[0] for output in ours)
    for kind, best in enumerate(logits.argmax(axis=1)):
        nearest = (torchs[1][0, kind] - torch.from_numpy(xy[kind, best])).norm(dim=1).argmin()
        assert_same(xy[kind, best], torchs[1][0, kind, nearest])
        assert_same(logits[kind, best], torchs[0][0, kind].amax())

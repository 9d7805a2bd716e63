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
from landprior_ros.model.card import METADATA_KEY, Card, LandmarkCard, LandmarkCategory, Recheck
from landprior_ros.model.session import find_model, open_bytes
from landprior_ros.perception import warps
from landprior_ros.perception.locator import Guesses
from landprior_ros.perception.table import NONE
from landprior_ros.samples import Keypoints, Labels, Sample
from landprior_ros.training.backbone import COARSEST_STRIDE
from landprior_ros.training.landmarks.batches import Batch, Examples
from landprior_ros.training.landmarks.calibration import calibrated_card
from landprior_ros.training.landmarks.losses import losses
from landprior_ros.training.landmarks.network import Network
from landprior_ros.training.landmarks.pyramid import PyramidNetwork
from landprior_ros.training.landmarks.views import Shares
from landprior_ros.training.onnx_export import assert_same, exported
from landprior_ros.training.recipe import LandmarkRecipe
from landprior_ros.training.stages import some_pixels
from landprior_ros.training.warm_start import inherit, read_weights

SMALLEST_SIDE = 64  # the graph pads images to this
PYRAMID_TOLERANCE = {False: 0.02, True: 0.45}  # pixels and logits, in float and in INT8
NO_PYRAMID = "pyramid=False, quantise=False, other_canvases=[] and neck_channels=48"

AnyNetwork = Network | PyramidNetwork


class LandmarkJob:
    def __init__(
        self, recipe: LandmarkRecipe, samples: Sequence[Sample], shares: Shares = ()
    ) -> None:
        self.recipe = recipe
        self.samples = samples
        labels = Labels.concatenate([sample.labels for sample in self.samples])
        keypoints = Keypoints.concatenate([sample.keypoints for sample in self.samples])
        missing = [
            n for n in recipe.categories if not (labels.named(n).any() or keypoints.named(n).any())
        ]
        missing += recipe.within[:1] * (not labels.named(*recipe.within).any())
        if missing:
            present = ", ".join(sorted({*labels.category, *keypoints.category})) or "none"
            raise InputError(f"no labels of {missing[0]!r} to train on; there are: {present}")
        self.examples = Examples(samples, recipe, shares)
        if recipe.within and all(row == NONE for _, row in self.examples.views.objects):
            raise InputError(f"every {recipe.within[0]} is below min_height {recipe.min_height:g}")

    def network(self, start: str | None = None, parent: Card | None = None) -> AnyNetwork:
        """With the weights of `start`: a checkpoint, or the model whose card is `parent`."""
        recipe = self.recipe
        has_pyramid = getattr(parent, "pyramid", False) or getattr(parent, "crops", None)
        if parent and bool(has_pyramid) != recipe.pyramid:
            cure = "pyramid=True and neck_channels=64" if has_pyramid else NO_PYRAMID
            raise InputError(f"to start from {start}, the recipe needs {cure}")
        network = PyramidNetwork(recipe, bool(parent)) if recipe.pyramid else Network(recipe)
        if not start:
            return network
        if parent and isinstance(network, PyramidNetwork):
            try:
                network.read(onnx.load(find_model(start), load_external_data=False).graph)
            except KeyError as error:
                raise InputError(f"{start} has another backbone or neck than the recipe") from error
            network.layers.renormalise(some_pixels(self))
        else:
            inherit(network, read_weights(start))
        return network

    def batch(self, step: int, generators: Sequence[np.random.Generator]) -> Sequence[Array]:
        return self.examples(step, generators)

    def losses(self, network: AnyNetwork, columns: Sequence[Tensor]) -> dict[str, Tensor]:
        batch = Batch(*columns)
        return losses(network, batch) if isinstance(network, Network) else network.losses(batch)

    def finish(
        self,
        network: AnyNetwork,
        unseen: Sequence[Sample],
        facts: dict[str, Any],
        out: Path,
        kept: LandmarkCard | None = None,
    ) -> LandmarkCard:
        recipe = self.recipe
        graph = self._graph(network)
        card = LandmarkCard(
            categories=tuple(LandmarkCategory(name=name) for name in recipe.categories),
            crop=recipe.view,
            steps=recipe.chain,
            rechecks=Recheck() if recipe.recheck else None,
            close_views=recipe.close_share > 0,
            has_size=recipe.pyramid
            and all(np.isfinite(p.size_xy).all() for p in self.examples.views.points),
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
        logits, xy = (output[0] for output in model.run(["logit", "xy"], images=view))
        if isinstance(network, PyramidNetwork):
            _check_pyramid(logits, xy, network, view)
        else:
            _check_network(logits, xy, network, view)

        card = calibrated_card(model, unseen, recipe, kept)
        with staged(out) as draft:
            draft.write_bytes(as_model(graph, {METADATA_KEY: card.model_dump_json()}))
        return card

    def _graph(self, network: AnyNetwork) -> onnx.GraphProto:
        g = Builder("input")
        width, height = self.recipe.view
        shape = g.Shape("images")
        whole = g.Add(shape, g.Mod(g.Neg(shape), [1, COARSEST_STRIDE, COARSEST_STRIDE, 1]))
        side = network.min_side if isinstance(network, PyramidNetwork) else SMALLEST_SIDE
        extra = g.Sub(g.Max(whole, [0, side, side, 0]), shape)
        padded = g.Pad("images", g.Concat([0] * 4, extra, axis=0), mode="edge")
        inputs = {"images": (UINT8, 4)}
        if isinstance(network, PyramidNetwork):
            return chain(g.graph(inputs, {}), network.graph(padded))
        g.Cast(g.Transpose(padded, perm=[0, 3, 1, 2]), to=FLOAT, name="pixels")
        example = torch.zeros(2, 3, height, width)
        free = (0,) if self.recipe.within else (0, 2, 3)
        # Batch normalisation stays unfolded, so that the file can be trained further.
        body = exported(network, example, Guesses._fields[:-1], free, fold=False)
        return chain(g.graph(inputs, {}), body)


@torch.no_grad()
def _check_network(logits: Array, xy: Array, network: Network, view: Array) -> None:
    """Each kind's best candidate against torch's nearest: those that tie come in either order."""
    torchs = network(torch.from_numpy(view).permute(0, 3, 1, 2).float())
    for kind, best in enumerate(logits.argmax(axis=1)):
        nearest = (torchs[1][0, kind] - torch.from_numpy(xy[kind, best])).norm(dim=1).argmin()
        assert_same(xy[kind, best], torchs[1][0, kind, nearest])
        assert_same(logits[kind, best], torchs[0][0, kind].amax())


@torch.no_grad()
def _check_pyramid(logits: Array, xy: Array, network: PyramidNetwork, view: Array) -> None:
    """Most candidates are among torch's. Not all: the last ones tie, and INT8 rounds otherwise."""
    sides = np.maximum(view.shape[1:3], network.min_side)
    padding = [(0, 0), *((0, extra) for extra in sides - view.shape[1:3]), (0, 0)]
    their_logits, their_xy = network.guesses(torch.from_numpy(np.pad(view, padding, "edge")))
    apart = np.abs(xy[:, :, None] - their_xy[0, :, None].numpy()).max(axis=-1)
    apart = np.maximum(apart, np.abs(logits[:, :, None] - their_logits[0, :, None].numpy()))
    off = np.median(apart.min(axis=2), axis=1).max()
    assert off < PYRAMID_TOLERANCE[network.layers.int8], f"ONNX is not torch: {off:.3g} off"

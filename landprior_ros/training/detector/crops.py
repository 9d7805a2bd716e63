"""Training the per-object stage: on jittered labels, and on the dense stage's false alarms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.arrays import Array
from landprior_ros.model.card import VIEWS, CropStage
from landprior_ros.perception import boxes, crop_stage, heads
from landprior_ros.perception.image_plane import moved
from landprior_ros.samples import DONT_CARE
from landprior_ros.training import distributed
from landprior_ros.training.detector.losses import box_loss, pose_losses
from landprior_ros.training.detector.mix import BACKGROUND, Targets
from landprior_ros.training.detector.mosaic import Augmenter
from landprior_ros.training.detector.occluders import pasted
from landprior_ros.training.detector.trunk import trunk
from landprior_ros.training.detector.windows import Source, Window, cut, draw, truncated
from landprior_ros.training.photometric import log_uniform
from landprior_ros.training.recipe import DetectorRecipe

FEATURES = 192
HEIGHTS = (18, 120)  # pixels, of an object before it is cropped
CONTEXT = 1.9  # a window's size, in its object's
JITTER = (0.025, 0.07, 0.25)  # deviations of a box's sides, in box sizes: close, fair and poor
JITTER_SHARES = (0.45, 0.45, 0.1)
PART_SHARE = 0.04
ANYWHERE_SHARE = 0.04
OCCLUDED_SHARE = 0.3
TRUNCATED_SHARE = 0.15
MATCHING = 0.45  # IoU
MAX_CENTRE_OFFSET = 3.0  # box sizes
WEIGHTS = {"score": 1.0, "name": 0.6, "box": 4.0, "view": 1.0, "turn": 0.7, "metres": 2.0}


class CropNetwork(nn.Module):
    """A category's templates and heads are its bank's plus its own, so rare ones borrow."""

    bank: Tensor

    def __init__(
        self, recipe: DetectorRecipe, settings: CropStage, inherited: bool = False
    ) -> None:
        super().__init__()
        n, (_, middle, coarse) = trunk(recipe, inherited=inherited)
        fine = n.conv(n.conv(middle, 16), FEATURES, settings.side // 16, pad=False)
        n.outputs = [fine, n.conv(coarse, FEATURES, settings.side // 32, pad=False)]
        self.layers = n
        self.hidden = nn.Linear(2 * FEATURES + 1, FEATURES)
        banks = list(dict.fromkeys(settings.banks))
        self.register_buffer("bank", torch.tensor([banks.index(name) for name in settings.banks]))
        # Of each bank: the views, the score and the heads. Of each category: its name and heads.
        self.shared = nn.Parameter(
            torch.zeros(len(banks), len(VIEWS) + 1 + heads.OUTPUTS, FEATURES + 1)
        )
        self.names = nn.Parameter(torch.zeros(len(self.bank), 1, FEATURES + 1))
        self.head_biases = nn.Parameter(torch.zeros(len(self.bank), heads.OUTPUTS))

    def forward(self, crops: Tensor, aspect: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Crop × category: logits of the name, of the views and of the score, and the heads."""
        maps = [own.flatten(1).float() for own in self.layers(crops)]
        features = self.hidden(torch.cat([*maps, aspect], dim=1)).relu()
        features = functional.pad(features, (0, 1), value=1)
        shared = torch.einsum("nf,kof->nko", features, self.shared)[:, self.bank]
        views, score, outputs = shared.split([len(VIEWS), 1, heads.OUTPUTS], dim=-1)
        return features @ self.names[:, 0].T, views, score[..., 0], outputs + self.head_biases


class CropBatch(NamedTuple):
    crops: Tensor
    aspect: Tensor
    possible: Tensor  # crop × category: what its object may be; none for background
    counted: Tensor  # crop × category: false where a score is neither right nor wrong
    targets: Tensor  # crop × head output, NaN where unknown
    heading_error: Tensor
    exact: Tensor  # false where the label's box is itself a model's


class CropJob:
    def __init__(self, recipe: DetectorRecipe, augmenter: Augmenter, settings: CropStage) -> None:
        self.recipe = recipe
        self._augmenter = augmenter
        self._settings = settings
        self._vocabulary = augmenter.vocabulary
        self._groups = np.array([self._vocabulary.groups.index(bank) for bank in settings.banks])
        specs = [source.spec for source in augmenter.sources]
        shares = [spec.share if spec.crop_share is None else spec.crop_share for spec in specs]
        self._shares = np.cumsum(
            np.multiply(shares, [len(s.objects) > 0 for s in augmenter.sources])
        )

    def batch(self, step: int, generators: Sequence[np.random.Generator]) -> tuple[Array, ...]:
        return tuple(map(np.concatenate, zip(*map(self._example, generators), strict=True)))

    def losses(self, network: CropNetwork, columns: Sequence[Tensor]) -> dict[str, Tensor]:
        batch = CropBatch(*columns)
        names, views, scores, outputs = network(batch.crops, batch.aspect)
        rows = batch.possible.any(dim=1)
        possible = batch.possible[rows]
        first = possible.int().argmax(dim=1)  # where a label leaves a choice
        own = torch.arange(len(first)), first
        iou, box = box_loss(outputs[rows][own], batch.targets[rows])
        wanted = torch.zeros_like(scores)
        wanted[rows] = iou[:, None] * (network.bank == network.bank[first, None])
        per_bank = 1 / torch.bincount(network.bank)[network.bank]

        each = pose_losses(
            views[rows][own], outputs[rows][own], batch.targets[rows], batch.heading_error[rows]
        )
        each["box"] = box * batch.exact[rows]
        each["name"] = -names[rows].log_softmax(1).masked_fill(~possible, -torch.inf).logsumexp(1)
        entropy = functional.binary_cross_entropy_with_logits(scores, wanted, reduction="none")
        each["score"] = entropy * batch.counted * per_bank
        count = distributed.mean(rows.sum().float()).clamp_min(1 / distributed.size())
        return {name: weight * each[name].sum() / count for name, weight in WEIGHTS.items()}

    def _example(self, rng: np.random.Generator) -> tuple[Array, ...]:
        source = self._augmenter.sources[draw(self._shares, rng)]
        window = self._window(source, rng)
        size = np.array(window.image.shape[1::-1])
        box = window.labels.xyxy[0] if len(window.labels) else np.r_[0, 0, size]
        box = boxes.clipped(_proposal(box, rng), *size)
        inputs = crop_stage.inputs_for(self._augmenter.relit(window, rng), box, self._settings)

        labels = window.labels
        group = self._vocabulary.group_indices(labels)
        overlap = boxes.iou(box, labels.xyxy)[0]
        anchor = crop_stage.anchors_of(box)
        fit = (
            overlap * np.isin(group, self._groups) * boxes.contain(labels.xyxy, anchor[:, :2])[:, 0]
        )
        counted = source.labelled[self._groups] | np.isin(self._groups, group[overlap > 0.1])
        ignored = boxes.coverage(box, labels.xyxy[labels.named(DONT_CARE)]).max(initial=0) > 0.5
        if fit.max(initial=0) < MATCHING:
            possible = np.zeros((1, len(counted)), bool)
            targets = np.full((1, heads.OUTPUTS), np.nan)
            counted &= not ignored
            error = np.zeros(1)
        else:
            label = labels[fit.argmax()]
            possible = self._vocabulary.possible(label)
            targets = heads.encode(label, anchor)
            if np.abs(targets[:, heads.CENTRE]).max() > MAX_CENTRE_OFFSET:
                targets[:, heads.CENTRE] = targets[:, heads.SPAN] = np.nan
            counted[:] = True
            error = label.heading_error
        exact = np.array([source.spec.boxes != "detected"])
        floats = (targets.astype(np.float32), error.astype(np.float32))
        return *inputs.values(), possible, counted[None], *floats, exact

    def _window(self, source: Source, rng: np.random.Generator) -> Window:
        """Around one object, or one false alarm, which is the first of its labels."""
        if source.spec.boxes == "cut_out":
            window = self._with_cut_out(source, rng)
        else:
            whole, row = source.any_object(rng)
            labels = whole.labels[np.r_[row, np.delete(np.arange(len(whole.labels)), row)]]
            if rng.random() < ANYWHERE_SHARE:
                labels = Targets.concatenate([_anywhere(whole, rng), labels])
            extent = np.maximum(boxes.sizes(labels.xyxy[0]), 2)
            height = np.clip(extent[1], *HEIGHTS)
            height = height if rng.random() < 0.6 else log_uniform(HEIGHTS[0], height, rng)
            zoom = min(height / extent[1], 3 * HEIGHTS[1] / extent[0])
            size = CONTEXT * zoom * extent + 8
            window = cut(
                Window(whole.image, labels), boxes.centres(labels.xyxy[0]), zoom, size, rng
            )

        first = window.labels[:1]
        if not (len(first) and self._vocabulary.group_indices(first)[0] == 0):
            return window
        if first.occlusion[0] == 0 and rng.random() < OCCLUDED_SHARE:
            window = self._augmenter.occluded(window, 0, source, rng)
        return _cut_off(window, rng) if rng.random() < TRUNCATED_SHARE else window

    def _with_cut_out(self, source: Source, rng: np.random.Generator) -> Window:
        thing, opacity = source.cut_out(log_uniform(*HEIGHTS, rng), None, rng)
        extent = np.array(thing.image.shape[1::-1])
        backdrop = self._augmenter.backdrop(CONTEXT * extent + 8, rng)
        corner = (backdrop.image.shape[1::-1] - extent) // 2
        return pasted(Window(backdrop.image, backdrop.labels[:0]), thing, opacity, corner, rng)


def _anywhere(window: Window, rng: np.random.Generator) -> Targets:
    limit = np.array(window.image.shape[1::-1])
    size = np.minimum(log_uniform(24, 400, rng) * rng.uniform(0.6, 1.6, 2), limit)
    corner = rng.uniform(0, limit - size)
    return Targets(np.array([BACKGROUND]), np.r_[corner, corner + size])


def _proposal(box: Array, rng: np.random.Generator) -> Array:
    """1×4: the box as a detector might give it, or a part of it, which is no object."""
    sizes = boxes.sizes(box)
    if rng.random() < PART_SHARE:
        part = sizes * rng.uniform(0.25, 0.65, 2)
        corner = box[:2] + rng.uniform(0, sizes - part)
        return np.r_[corner, corner + part][None]
    return boxes.jittered(box[None], rng.choice(JITTER, p=JITTER_SHARES), rng)


def _cut_off(window: Window, rng: np.random.Generator) -> Window:
    """With the image's edge through its first object: from a side, and maybe from below."""
    box = window.labels.xyxy[0]
    left = 0
    right = window.image.shape[1]
    bottom = window.image.shape[0]
    lost = rng.uniform((0.1, -0.3), (0.7, 0.3)) * boxes.sizes(box)
    if rng.random() < 0.5:
        left = int(box[0] + lost[0])
    else:
        right = int(box[2] - lost[0]) + 1
    bottom = int(box[3] - lost[1]) + 1 if lost[1] > 0 else bottom
    image = np.ascontiguousarray(window.image[:bottom, left:right])
    labels = moved(window.labels, (1, 1), (-left, 0))
    return Window(image, truncated(labels, np.array(image.shape[1::-1])))

"""Training the dense stage: templates and heads on a feature pyramid."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.pyramid import CELLS_ACROSS, STRIDES, octaves_from
from landprior_ros.model.card import ANY_OBJECT, VIEWS
from landprior_ros.perception import boxes, heads
from landprior_ros.training import distributed
from landprior_ros.training.detector.layers import Layers
from landprior_ros.training.detector.losses import box_loss, pose_losses
from landprior_ros.training.detector.mosaic import Augmenter, Mosaic
from landprior_ros.training.detector.trunk import trunk
from landprior_ros.training.recipe import DetectorRecipe, Recipe

LEVEL_REACH = 0.85  # octaves from the size that suits it, within which a level may answer
CANDIDATES = 24  # cells that may answer for one object
REACH = 0.35  # how far from a box's middle they lie, in box sizes
SPREAD = 0.2  # the standard deviation of their prior weight, likewise
MIN_SIDE = 12  # pixels; smaller objects are neither asked for nor background
MAX_CENTRE_OFFSET = 1.5  # box sizes; farther out, too little of an object shows to place it
BACKGROUND_LOGIT = -7.0  # per view, so that an untrained network sees almost nothing
ANY_OBJECT_WEIGHT = 0.4
WEIGHTS = {"score": 1.0, "box": 2.5, "view": 0.6, "turn": 0.7, "metres": 1.0}


class DenseNetwork(nn.Module):
    """Its layers' outputs are the pyramid's levels, and then the trunk's map at stride 16."""

    def __init__(self, recipe: DetectorRecipe, groups: int, inherited: bool = False) -> None:
        super().__init__()
        width = recipe.neck_channels
        self.layers = feature_pyramid(recipe, inherited)
        self.templates = nn.Parameter(1e-2 * torch.randn(groups, len(VIEWS), width))
        self.biases = nn.Parameter(torch.full((groups, len(VIEWS)), BACKGROUND_LOGIT))
        self.heads = nn.Parameter(2e-3 * torch.randn(groups, width, heads.OUTPUTS))
        self.head_biases = nn.Parameter(torch.zeros(groups, heads.OUTPUTS))
        with torch.no_grad():
            self.head_biases[:, heads.SIDES] = np.log(CELLS_ACROSS / 2)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Image × position × channel features, and image × group × view × position logits."""
        levels = self.layers(pixels)[: len(STRIDES)]
        cells = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], 1).float()
        logits = self.templates.flatten(0, 1) @ cells.mT
        return cells, logits.unflatten(1, self.biases.shape) + self.biases[..., None]


def feature_pyramid(recipe: Recipe, inherited: bool) -> Layers:
    n, (c3, c4, c5) = trunk(recipe, inherited=inherited)
    width = recipe.neck_channels
    m5 = n.conv(c5, width)
    m4 = n.conv(n.add(n.conv(c4, width), n.upsample(m5)), width, 3)
    m3 = n.conv(n.add(n.conv(c3, width), n.upsample(m4)), width, 3)
    p3 = n.conv(n.conv(m3, width, 3, depthwise=True), width)
    p4 = n.conv(m4, width, 3)
    m5 = n.conv(n.add(m5, n.conv(m4, width, 3, stride=2)), width, 3)
    p5 = n.conv(m5, width, 3)
    p6 = n.conv(n.conv(n.conv(m5, width, 3, stride=2), width, 3), width, 3)
    n.outputs = [p3, p4, p5, p6, c4]
    return n


class DenseBatch(NamedTuple):
    pixels: Tensor  # image × height × width × 3, uint8
    counted: Tensor  # image × group × position: false where a detection is neither right nor wrong
    owners: Tensor  # object × (image, group)
    cells: Tensor  # object × candidate: positions
    closeness: Tensor  # object × candidate: 1 at the best placed cell, 0 for padding
    targets: Tensor  # object × candidate × head output, NaN where unknown
    heading_error: Tensor  # object


class DenseJob:
    def __init__(self, recipe: DetectorRecipe, augmenter: Augmenter) -> None:
        self.recipe = recipe
        self._augmenter = augmenter
        self._vocabulary = augmenter.vocabulary

    def batch(self, step: int, generators: Sequence[np.random.Generator]) -> tuple[Array, ...]:
        sizes = [self.recipe.canvas, *self.recipe.other_canvases]
        mosaics = [self._augmenter.mosaic(sizes[step % len(sizes)], rng) for rng in generators]
        parts = [self._targets(index, mosaic) for index, mosaic in enumerate(mosaics)]
        return np.stack([m.image for m in mosaics]), *map(np.concatenate, zip(*parts, strict=True))

    def losses(self, network: DenseNetwork, columns: Sequence[Tensor]) -> dict[str, Tensor]:
        batch = DenseBatch(*columns)
        cells, view_logits = network(batch.pixels)
        logits = view_logits.logsumexp(dim=2)  # an object is there if it is there in any view
        image, group = batch.owners[:, None].unbind(-1)
        own = cells[image, batch.cells]
        outputs = own @ network.heads[group[:, 0]] + network.head_biases[group]
        views = own @ network.templates[group[:, 0]].mT + network.biases[group]

        groups = self._vocabulary.groups
        weight = logits.new_tensor([ANY_OBJECT_WEIGHT if g == ANY_OBJECT else 1 for g in groups])
        objects = distributed.mean(weight[group].sum()).clamp_min(1 / distributed.size())
        iou, box = box_loss(outputs, batch.targets)
        with torch.no_grad():
            # The cells that already do best are asked to answer, with their overlap as their score.
            merit = batch.closeness * iou**4 * logits[image, group, batch.cells].sigmoid().sqrt()
            best_iou = (iou * (batch.closeness > 0)).amax(1, keepdim=True)
            quality = merit / merit.amax(1, keepdim=True).clamp_min(1e-20) * best_iou
            wanted = torch.zeros_like(logits).index_put((image, group, batch.cells), quality, True)
            share = quality + 0.3 * batch.closeness
            share = share / share.sum(1, keepdim=True) * weight[group] / objects

        score = _quality_focal(logits, wanted) * batch.counted * weight[:, None]
        each = pose_losses(views, outputs, batch.targets, batch.heading_error[:, None])
        terms = {name: (share * loss).sum() for name, loss in {"box": box, **each}.items()}
        terms["score"] = score.sum() / objects / 2
        decay = self.recipe.template_decay * network.templates.square().sum()
        return {name: WEIGHTS[name] * terms[name] for name in WEIGHTS} | {"decay": decay}

    def _targets(self, index: int, mosaic: Mosaic) -> tuple[Array, ...]:
        anchors = _anchors(*mosaic.image.shape[:2])
        labels = mosaic.labels
        group = self._vocabulary.group_indices(labels)
        inside = boxes.contain(labels.xyxy, anchors[:, :2])
        wanted = (group >= 0) & (boxes.sizes(labels.xyxy).max(axis=1) >= MIN_SIDE)
        in_tile = boxes.contain(mosaic.tiles, anchors[:, :2])
        counted = ~((~mosaic.labelled.T) @ in_tile)

        # A row for each object in its own group, and another as "any object" where that counts.
        rows = np.flatnonzero(wanted)
        owner = group[rows]
        if self.recipe.any_object:
            last = len(counted) - 1
            general = mosaic.tiles[mosaic.labelled[:, last]]
            again = boxes.contain(general, boxes.centres(labels.xyxy[rows])).any(axis=0)
            again &= owner != last
            rows = np.r_[rows, rows[again]]
            owner = np.r_[owner, np.full(again.sum(), last)]
        closeness = _closeness(labels.xyxy[rows], anchors, inside[rows])
        for own in range(len(counted)):
            members = closeness[owner == own]
            members *= members == members.max(axis=0, initial=0)  # a cell has one object
            closeness[owner == own] = members
            asked = rows[owner == own][members.any(axis=1)]
            unsure = (group < 0) | (group == own)
            unsure[asked] = False
            counted[own] |= inside[asked].any(axis=0)
            counted[own] &= ~inside[unsure].any(axis=0) | members.any(axis=0)

        asked = closeness.any(axis=1)
        closeness = closeness[asked]
        cells = np.argpartition(-closeness, CANDIDATES, axis=1)[:, :CANDIDATES]
        best = closeness.argmax(axis=1)[:, None]
        closeness = np.take_along_axis(closeness, cells, axis=1)
        cells = np.where(closeness > 0, cells, best)
        objects = labels[rows[asked]]
        targets = heads.encode(labels[np.repeat(rows[asked], CANDIDATES)], anchors[cells.ravel()])
        far_out = np.abs(targets[:, heads.CENTRE]).max(axis=1) > MAX_CENTRE_OFFSET
        targets[far_out, heads.CENTRE] = targets[far_out, heads.SPAN] = np.nan
        return (
            counted[None],
            np.c_[np.full(len(objects), index), owner[asked]],
            cells,
            closeness / closeness.max(axis=1, keepdims=True),
            targets.reshape(-1, CANDIDATES, heads.OUTPUTS).astype(np.float32),
            objects.heading_error.astype(np.float32),
        )


def _quality_focal(logits: Tensor, wanted: Tensor) -> Tensor:
    """Scores estimate a box's overlap, so they neither saturate nor tie (Li et al. 2020)."""
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return entropy * (logits.sigmoid() - wanted).square()


@cache
def _anchors(height: int, width: int) -> Array:
    """Position × (x, y, stride), level by level."""
    levels = []
    for stride in STRIDES:
        x, y = np.meshgrid(np.arange(0, width, stride), np.arange(0, height, stride))
        levels.append(np.c_[x.ravel(), y.ravel(), np.full(x.size, stride / 2)] + stride / 2)
    return np.concatenate(levels)


def _closeness(xyxy: Array, anchors: Array, inside: Array) -> Array:
    """Object × position: how near its middle a cell is, and how well its level suits it."""
    row, position = np.nonzero(inside)
    sizes = boxes.sizes(xyxy)
    stride = anchors[position, 2]
    octaves = octaves_from(xyxy[row], stride)
    offsets = anchors[position, :2] - boxes.centres(xyxy)[row]
    squared = np.square(offsets / np.maximum(sizes[row], 2.2 * stride[:, None])).sum(axis=1)
    usable = (squared < REACH**2) & (np.abs(octaves) < LEVEL_REACH)
    closeness = np.zeros(inside.shape, np.float32)
    closeness[row, position] = np.exp(-squared / (2 * SPREAD**2) - 1.5 * octaves**2) * usable
    return closeness

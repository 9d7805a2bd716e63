"""The objective: equation 1's regulariser plus a loss for each thing that is predicted."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from landprior_ros.fewshot.regulariser import Regulariser
from landprior_ros.perception import heads
from landprior_ros.perception.viewpoint import VIEW_WIDTH
from landprior_ros.training import distributed
from landprior_ros.training.detector.batches import Batch
from landprior_ros.training.detector.network import Network

WEIGHTS = {"score": 1.0, "box": 2.5, "view": 0.5, "turn": 0.7, "metres": 1.0}


def losses(network: Network, batch: Batch) -> dict[str, Tensor]:
    maps = network.extractor(batch.pixels.permute(0, 3, 1, 2).float())
    view_logits = network.view_logits(*maps)
    logits = view_logits.logsumexp(dim=2)  # an object is there if it is there in any view
    outputs = network.head_outputs(maps, batch.owners, batch.cells)
    image, category, row, column = *batch.owners[:, None].unbind(-1), *batch.cells.unbind(-1)

    iou, generalised_iou = _overlaps(outputs[..., heads.SIDES], batch.targets[..., heads.SIDES])
    objects = distributed.mean(logits.new_tensor(len(batch.owners))).clamp_min(
        1 / distributed.size()
    )
    with torch.no_grad():
        # The cells that already do best are asked to answer, with their overlap as their score.
        merit = batch.closeness * iou**4 * logits[image, category, row, column].sigmoid().sqrt()
        best_iou = (iou * (batch.closeness > 0)).amax(1, keepdim=True)
        quality = merit / merit.amax(1, keepdim=True).clamp_min(1e-20) * best_iou
        wanted = torch.zeros_like(logits).index_put((image, category, row, column), quality, True)
        share = quality + 0.3 * batch.closeness
        share = (share / share.sum(1, keepdim=True) / objects)[..., None]

    # Quality focal loss: scores estimate overlap, so they neither saturate nor tie.
    focal = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    focal = focal * (logits.sigmoid() - wanted).square() * batch.counted[:, None]
    errors = (outputs - batch.targets.nan_to_num()).abs() * batch.targets.isfinite()
    # An angle belongs to the two views around it. With no label, the view stays latent.
    membership = (1 - batch.targets[..., heads.TURNS].abs() / VIEW_WIDTH).clamp_min(0).nan_to_num()
    view_surprise = -view_logits[image, category, :, row, column].log_softmax(-1)
    terms = {
        "score": focal.sum() / objects / 3,
        "box": (
            share[..., 0] * (1 - generalised_iou + 0.1 * errors[..., heads.SIDES].mean(-1))
        ).sum(),
        "view": (share * membership * view_surprise).sum(),
        "turn": (share * membership.sqrt() * errors[..., heads.TURNS]).sum(),
        "metres": torch.stack([(share * errors[..., p]).mean(-1) for p in heads.METRIC]).sum(),
    }
    return {name: WEIGHTS[name] * term for name, term in terms.items()}


def template_penalty(templates: Tensor, regulariser: Regulariser) -> Tensor:
    """wᵀKw summed over categories, with its gradient 2Kw."""
    w = templates.flatten(2)
    kw = torch.from_numpy(np.stack([regulariser.k(own) for own in w.detach().cpu().numpy()])).to(w)
    return ((2 * w - w.detach()) * kw).sum()


def _overlaps(log_sides: Tensor, log_true_sides: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes given as distances from a shared point."""

    def area(sides: Tensor) -> Tensor:
        return (sides[..., :2] + sides[..., 2:]).prod(-1)

    found, true = log_sides.clamp_max(heads.MAX_LOG).exp(), log_true_sides.exp()
    shared, hull = area(torch.minimum(found, true)), area(torch.maximum(found, true))
    union = area(found) + area(true) - shared
    return shared / union, shared / union - 1 + union / hull

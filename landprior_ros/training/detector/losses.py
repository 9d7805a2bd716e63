"""The losses that both stages share: for a box, a heading and metres."""

import torch
from torch import Tensor

from landprior_ros.perception import heads
from landprior_ros.perception.viewpoint import VIEW_WIDTH


def box_loss(outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each box's IoU with its target, and its loss: generalised IoU, and a little L1."""

    def area(sides: Tensor) -> Tensor:
        return (sides[..., :2] + sides[..., 2:]).prod(-1)

    found = outputs[..., heads.SIDES].clamp_max(heads.MAX_LOG).exp()
    true = targets[..., heads.SIDES].exp()
    shared = area(torch.minimum(found, true))
    union = area(found) + area(true) - shared
    generalised = shared / union - 1 + union / area(torch.maximum(found, true))
    distance = (outputs - targets.nan_to_num())[..., heads.SIDES].abs().mean(-1)
    return (shared / union).detach(), 1 - generalised + 0.1 * distance


def pose_losses(
    view_logits: Tensor, outputs: Tensor, targets: Tensor, heading_error: Tensor
) -> dict[str, Tensor]:
    """For each object. Where its label is silent the loss is 0, and its view stays latent."""
    errors = (outputs - targets.nan_to_num()).abs() * targets.isfinite()
    # An angle belongs to the two views around it, and a rough one to more.
    reach = VIEW_WIDTH + heading_error[..., None]
    membership = (1 - targets[..., heads.TURNS].abs() / reach).clamp_min(0).nan_to_num()
    membership = membership / membership.sum(-1, keepdim=True).clamp_min(1e-6)
    trust = torch.where(heading_error > 0, 0.2, 1)
    return {
        "view": -(membership * view_logits.log_softmax(-1)).sum(-1),
        "turn": trust * (membership.sqrt() * errors[..., heads.TURNS]).sum(-1),
        "metres": sum(errors[..., part].mean(-1) for part in heads.METRIC)
        + errors[..., heads.SPAN].mean(-1),
    }

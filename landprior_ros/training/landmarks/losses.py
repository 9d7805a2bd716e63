"""The objective: the paper's loss for the chain, and direct supervision for the rest."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from landprior_ros.perception.table import NONE
from landprior_ros.training.landmarks.batches import Batch
from landprior_ros.training.landmarks.chain import chain_loss, locations
from landprior_ros.training.landmarks.heat_map import Estimates
from landprior_ros.training.landmarks.network import FirstStage, Network

NEAR = 1.2  # strides: a cell or a candidate within this of a landmark, or its slack, is right
FAR = 1.6  # and one beyond this many times as far is wrong
HINT_WEIGHT = 0.02  # of the chain's loss, in pixels, where a heat map answers
LOOKED_AT = 2  # of each image's own proposals, which are its hardest negatives
TAILS = 4.0  # the degrees of freedom of the errors' Student's t
NOTHING = -1e4


def losses(network: Network, batch: Batch) -> dict[str, Tensor]:
    """Each is a sum over images, divided by their number."""
    pixels = batch.pixels.permute(0, 3, 1, 2).float()
    first_stage = network.first_stage(pixels)
    terms = {}
    if network.chain:
        target, present = _nearest(first_stage.steps[-1].prediction, batch)
        weight = HINT_WEIGHT if network.heat_map else 1
        terms["chain"] = weight * (chain_loss(first_stage.steps, target) * present).sum()
    if network.regression:
        target, present = _nearest(first_stage.estimates.xy[:, :, 0], batch)
        terms["point"] = (
            (first_stage.estimates.xy[:, :, 0] - target).abs().sum(-1) * present
        ).sum()
    if network.heat_map:
        terms |= _heat_map(network, first_stage, batch)
    if network.second_look:
        terms |= _second_look(network, pixels, first_stage, batch)
    return {name: term / len(pixels) for name, term in terms.items()}


def _heat_map(network: Network, first_stage: FirstStage, batch: Batch) -> dict[str, Tensor]:
    """The odds of all the cells near a landmark add up, and so do those of all the wrong ones."""
    cells = first_stage.estimates
    places = locations(first_stage.features, network.stride)
    distance, wrong = _judged(places.expand_as(cells.xy), batch, network.stride)
    against = cells.logit.masked_fill(~wrong, NOTHING).logsumexp(-1)

    image, point = torch.nonzero(batch.kinds != NONE, as_tuple=True)
    kind = batch.kinds[image, point]
    own = distance[image, kind, :, point]
    right = (own <= 1) & (own == distance[image, kind].amin(-1)) | (own == own.amin(-1, True))
    logit, xy, spread = (part[image, kind] for part in cells)
    logit = logit.masked_fill(~right, NOTHING)
    in_favour = logit.logsumexp(-1)
    share = (logit.detach().softmax(-1) + right / right.sum(-1, keepdim=True)) / 2
    own_cells = Estimates(logit, xy, spread)
    missed = misses(own_cells, batch, (image, point), network.stride, network.point_weight)
    return {
        "score": softplus(against).sum()
        + (softplus(-in_favour) + softplus(against[image, kind] - in_favour)).sum(),
        "point": (share * missed).sum() / 2,
    }


def _second_look(
    network: Network, pixels: Tensor, first_stage: FirstStage, batch: Batch
) -> dict[str, Tensor]:
    """It looks at the first look's proposals, and beside every landmark."""
    assert network.second_look
    with torch.no_grad():
        proposed = network.proposals(first_stage, min(LOOKED_AT, network.candidates)).xy
        kinds = torch.arange(network.kinds, device=pixels.device)[:, None].expand(
            proposed.shape[:3]
        )
        xy = torch.cat([proposed.flatten(1, 2), batch.points + batch.jitter], dim=1)
        kind = torch.cat([kinds.flatten(1), batch.kinds], dim=1)
        used = (kind != NONE).any(0)
        xy = xy[:, used]
        kind = kind[:, used]
        image, look = torch.nonzero(kind != NONE, as_tuple=True)
        everywhere = xy[:, None].expand(-1, network.kinds, -1, -1)
        distance, wrong = (
            part[image, kind[image, look], look]
            for part in _judged(everywhere, batch, network.stride)
        )
        nearest, point = distance.min(-1)

    rows = image * xy.shape[1] + look
    patches, context = (
        part[rows] for part in network.second_look.cut(pixels, first_stage.features, xy)
    )
    context = context * batch.with_context[image, None, None, None]
    again = network.second_look(patches, context, xy[image, look], kind[image, look])
    right = nearest <= 1
    score = binary_cross_entropy_with_logits(again.logit, right.float(), reduction="none")
    each = Estimates(*(part[:, None] for part in again))
    missed = misses(each, batch, (image, point), network.stride, network.point_weight)
    return {
        "second score": (score * (right | wrong)).sum() / 2,
        "second point": (missed[:, 0] * right).sum(),
    }


def _judged(xy: Tensor, batch: Batch, stride: int) -> tuple[Tensor, Tensor]:
    """For image × kind × place: its distance to each landmark, 1 being near; and if it is wrong."""
    kinds = torch.arange(xy.shape[1], device=xy.device)[:, None, None]
    near = batch.slack.clamp_min(NEAR * stride)[:, None, None]
    distance = (xy[..., None, :] - batch.points[:, None, None]).norm(dim=-1) / near
    distance = distance.masked_fill(batch.kinds[:, None, None] != kinds, torch.inf)
    return distance, (distance.amin(-1) > FAR) & ~in_unsure(xy, batch, stride)


def in_unsure(xy: Tensor, batch: Batch, margin: float) -> Tensor:
    """Which of image × kind × place lie where nothing counts."""
    regions = batch.unsure[:, None, None]
    xy = xy[..., None, :]
    return ((xy > regions[..., :2] - margin) & (xy < regions[..., 2:] + margin)).all(-1).any(-1)


def misses(
    estimates: Estimates, batch: Batch, rows: tuple[Tensor, Tensor], stride: int, weight: float
) -> Tensor:
    """Landmark × estimate: how far off it is, and how badly its covariance explains that."""
    error = estimates.xy - batch.points[rows][:, None]
    scale = batch.slack[rows].clamp_min(stride)[:, None]
    # The logarithm keeps a wrong label from outweighing many right ones.
    distance = torch.log1p(2 * (error.square().sum(-1) + 0.01).sqrt() / scale) / 2
    x, y = error.detach().unbind(-1)
    log_x, log_y, slope = estimates.spread.unbind(-1)
    neg_log_likelihood = (x / log_x.exp()).square() + ((y - slope * x) / log_y.exp()).square()
    likelihood = (TAILS / 2 + 1) * torch.log1p(neg_log_likelihood / TAILS) + log_x + log_y
    return weight * distance + 0.1 * likelihood


def _nearest(xy: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """For one point of each image and kind: the landmark nearest to it, and if there is any."""
    distance, point = _judged(xy.detach()[:, :, None], batch, 1)[0][:, :, 0].min(-1)
    return batch.points.gather(1, point[..., None].expand(-1, -1, 2)), distance.isfinite()

"""Judging each candidate again, mirrored and a little larger, with the same network.

A model that was trained on few landmarks has false alarms that seldom survive this.
"""

import torch
from torch import Tensor

from landprior_ros.training.landmarks.chain import locations
from landprior_ros.training.landmarks.heat_map import Estimates
from landprior_ros.training.landmarks.second_look import patches_around, size_of

# Of a window, in its own pixels.
SIDE = 128
ZOOM = 1.2
NEAR = 14.0  # pixels of the window: the cells that speak for its middle
FAR_AWAY = 1e4
TINY = 1e-30


def windows_on(pixels: Tensor, xy: Tensor) -> Tensor:
    return patches_around(pixels, xy, size_of(pixels), xy.new_tensor([-SIDE, SIDE]) / ZOOM, SIDE)


def merged(first: Estimates, cells: Estimates, features: Tensor, stride: int) -> Estimates:
    """`cells` are those of each candidate's window, in order."""
    images, kinds, count = first.logit.shape
    own = torch.eye(kinds, device=features.device).repeat_interleave(count, 0).repeat(images, 1)
    far = (locations(features, stride) - SIDE / 2).square().sum(-1) > NEAR**2
    logit = (cells.logit * own[..., None]).sum(1) - FAR_AWAY * far
    xy = (cells.xy * own[..., None, None]).sum(1)
    offset = (logit.softmax(-1)[..., None] * xy).sum(1) - SIDE / 2
    again = (logit.exp().sum(-1) + TINY).log().reshape(first.logit.shape)
    moved = first.xy + (offset * offset.new_tensor([-1, 1]) / ZOOM / 2).reshape(first.xy.shape)
    return Estimates((first.logit + again) / 2, moved, first.spread)

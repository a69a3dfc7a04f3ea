"""The losses of C2F-TCN and MS-TCN, on log-probabilities and padded labels (videos, frames)."""

import torch
from torch import Tensor
from torch.nn import functional

PADDING = -100
SMOOTHING = 0.15


def cross_entropy(log_probs: Tensor, labels: Tensor) -> Tensor:
    """C2F-TCN Eq. 6."""
    return functional.nll_loss(log_probs, labels, ignore_index=PADDING)


def transition(log_probs: Tensor, labels: Tensor) -> Tensor:
    """C2F-TCN Eq. 7."""
    real = labels != PADDING
    change = (log_probs[..., 1:] - log_probs[..., :-1]).abs().clamp(max=4)
    return (change.square().sum(dim=1) * real[:, 1:]).sum() / real.sum()


def tmse(log_probs: Tensor, labels: Tensor) -> Tensor:
    """MS-TCN's truncated mean squared error."""
    pairs = labels[:, 1:] != PADDING
    change = (log_probs[..., 1:] - log_probs[..., :-1].detach()).square().clamp(max=16)
    return (change.mean(dim=1) * pairs).sum() / pairs.sum()


def action(log_probs: Tensor, labels: Tensor) -> Tensor:
    """C2F-TCN Eq. 8, averaged over the videos that have a frame."""
    real = labels != PADDING
    classes = torch.arange(log_probs.shape[1], device=labels.device)
    present = (labels[:, None] == classes[:, None]).any(dim=2)
    peak = (log_probs.exp() * real[:, None]).amax(dim=2).clamp(1e-6, 1 - 1e-6)
    return -(torch.where(present, peak, 1 - peak).log() * real[:, :1]).sum() / real[:, 0].sum()


def c2f_tcn_loss(stages: Tensor, labels: Tensor) -> Tensor:
    """C2F-TCN Eq. 9."""
    log_probs = stages[0]
    frame_losses = cross_entropy(log_probs, labels) + SMOOTHING * transition(log_probs, labels)
    return frame_losses + action(log_probs, labels)


def ms_tcn_loss(stages: Tensor, labels: Tensor) -> Tensor:
    losses = [cross_entropy(stage, labels) + SMOOTHING * tmse(stage, labels) for stage in stages]
    return torch.stack(losses).sum()

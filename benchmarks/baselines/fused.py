"""The plain networks' training losses, rewritten for a GPU's sake on the same parameters.

Tensors are (videos, frames, channels) here, the layout of cuDNN's fastest convolutions. What lies
between convolutions goes through `torch.compile`, one repeated block at a time and for any
length: compiling the whole network for each length would take many minutes.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines import c2f_tcn, device, losses


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles on a GPU, with each argument's second axis as the only one that may vary."""
    if not device.ON_GPU:
        return function
    fast = torch.compile(function, dynamic=False)

    def call(*arguments: Any) -> Any:
        for x in arguments:
            if isinstance(x, Tensor) and not isinstance(x, nn.Parameter) and x.ndim > 1:
                torch._dynamo.maybe_mark_dynamic(x, 1)
        return fast(*arguments)

    return call


def c2f_tcn_loss(network: Any, x: Tensor, labels: Tensor) -> Tensor:
    """The length must be a multiple of 64. As in the plain model, padding counts as frames."""
    skips = [_double_conv(network.encoder[0], x)]
    for block in network.encoder[1:]:
        skips.append(_double_conv(block, _shrink(skips[-1], 2)))

    # The bottleneck is a few frames long, so products with constant matrices take fewest kernels.
    x = skips.pop()
    to_levels, to_double = _interpolations(x.shape[1], x.device, x.dtype)
    pooled = torch.cat([_shrink(x, window) for window in c2f_tcn.PYRAMID_WINDOWS], dim=1)
    levels = (_pointwise(network.collapse, pooled).flatten(1) @ to_levels).view(*x.shape[:2], -1)
    x = torch.cat([to_double @ torch.cat([x, levels], dim=2), skips.pop()], dim=2)

    scores = []
    for block, head in zip(network.decoder, network.heads, strict=True):
        x = _double_conv(block, x)
        if len(skips) < c2f_tcn.ENSEMBLED:
            scores.append(_pointwise(head, x))
        if skips:
            x = _join(x, skips.pop())
    return _ensemble_loss(labels, *reversed(scores))


def ms_tcn_loss(network: Any, x: Tensor, labels: Tensor) -> Tensor:
    mask = (labels != losses.PADDING)[..., None].to(x.dtype)
    stages = [*network.first, *network.later]
    layers = [layer for stage in stages for layer in stage.layers]
    # One kernel draws the dropout of every layer.
    shape, kept = (len(layers), *labels.shape, layers[0].mix.out_channels), 1 - layers[0].dropout.p
    keeps = iter(torch.empty(shape, dtype=torch.bool, device=x.device).bernoulli_(kept))
    scores: list[Tensor] = []
    for stage in stages:
        x = _pointwise(stage.input, scores[-1].softmax(dim=2) if scores else x) * mask
        for layer in stage.layers:
            weights = layer.dilated.bias, layer.mix.weight, layer.mix.bias
            x = _residual(x, _convolve(layer.dilated, x), *weights, next(keeps), kept, mask)
        scores.append(_pointwise(stage.output, x))
    return _stages_loss(labels, *scores)


def _as_image(x: Tensor) -> Tensor:
    """A channels-last view, one pixel high. The 1-d operators would copy to channels-first."""
    return x[:, None].permute(0, 3, 1, 2)


def _from_image(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).squeeze(1).contiguous()


def _convolve(conv: Any, x: Tensor) -> Tensor:
    """Without the bias, which the next kernel adds or batch normalisation cancels."""
    weight, padding, dilation = _as_image(conv.weight.mT), (0, *conv.padding), (1, *conv.dilation)
    return _from_image(functional.conv2d(_as_image(x), weight, None, 1, padding, dilation))


def _pointwise(conv: Any, x: Tensor) -> Tensor:
    return functional.linear(x, conv.weight.squeeze(2), conv.bias)


def _shrink(x: Tensor, factor: int) -> Tensor:
    return _from_image(functional.max_pool2d(_as_image(x), (1, factor), ceil_mode=True))


def _double_conv(block: nn.Sequential, x: Tensor) -> Tensor:
    for conv, norm in (block[0], block[1]), (block[3], block[4]):
        y = _convolve(conv, x)
        values = norm.running_mean, norm.running_var, norm.weight, norm.bias
        x = _norm_relu(y.view(1, -1, y.shape[2]), *values).view(y.shape)
    return x


@functools.cache
def _interpolations(frames: int, where: torch.device, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """From the pyramid's windows to (frames, levels), and from frames to twice as many."""
    windows = c2f_tcn.PYRAMID_WINDOWS
    levels = [c2f_tcn.stretch(torch.eye(-(-frames // w))[None], w, frames)[0] for w in windows]
    to_levels = torch.block_diag(*levels).unflatten(1, (len(windows), frames)).mT.flatten(1)
    to_double = c2f_tcn.stretch(torch.eye(frames)[None], 2, 2 * frames)[0].T
    return to_levels.to(where, dtype), to_double.contiguous().to(where, dtype)


def _stretch(x: Tensor, factor: int) -> Tensor:
    if factor == 1:
        return x
    frame = torch.arange(x.shape[1], device=x.device)[:, None]
    before = torch.where(frame == 0, x, x.roll(1, dims=1))[:, :, None]
    after = torch.where(frame == x.shape[1] - 1, x, x.roll(-1, dims=1))[:, :, None]
    offset = (torch.arange(factor, device=x.device)[:, None] + 0.5) / factor - 0.5
    blend = (1 - offset.abs()) * x[:, :, None] + offset.abs() * torch.where(
        offset < 0, before, after
    )
    return blend.flatten(1, 2).to(x.dtype)


@compiled
def _norm_relu(x: Tensor, mean: Tensor, variance: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    y = functional.batch_norm(
        x.squeeze(0).float(), mean, variance, scale.float(), bias.float(), True
    )
    return y.to(x.dtype).relu()


@compiled
def _join(x: Tensor, skip: Tensor) -> Tensor:
    return torch.cat([_stretch(x, 2), skip], dim=2)


@compiled
def _ensemble_loss(labels: Tensor, *finest_first: Tensor) -> Tensor:
    first, *rest = (_stretch(s.float().softmax(dim=2), 2**i) for i, s in enumerate(finest_first))
    log_probs = (sum(rest, first) / len(finest_first)).clamp(min=1e-18).log()
    return losses.c2f_tcn_loss(log_probs.mT[None], labels)


@compiled
def _residual(
    x: Tensor,
    dilated: Tensor,
    dilated_bias: Tensor,
    mix: Tensor,
    mix_bias: Tensor,
    keep: Tensor,
    kept: float,
    mask: Tensor,
) -> Tensor:
    y = functional.linear((dilated + dilated_bias).relu(), mix.squeeze(2), mix_bias)
    return (x + y * keep / kept) * mask


@compiled
def _stages_loss(labels: Tensor, *scores: Tensor) -> Tensor:
    """All stages at once, as if they were more videos."""
    log_probs = torch.cat(scores).float().log_softmax(dim=2)
    return len(scores) * losses.ms_tcn_loss(log_probs.mT[None], labels.repeat(len(scores), 1))

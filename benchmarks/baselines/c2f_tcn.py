"""C2F-TCN as in the paper's table 6 and Eq. 1."""

from torch import Tensor, cat, nn, stack
from torch.nn import functional

PYRAMID_WINDOWS = (2, 3, 5, 6)
ENSEMBLED = 4
"""How many of the decoder's last layers the ensemble averages."""


def double_conv(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, kernel, padding=kernel // 2),
        nn.BatchNorm1d(outputs),
        nn.ReLU(inplace=True),
        nn.Conv1d(outputs, outputs, kernel, padding=kernel // 2),
        nn.BatchNorm1d(outputs),
        nn.ReLU(inplace=True),
    )


def shrink(x: Tensor, factor: int) -> Tensor:
    """Max-pools, rounding the length up."""
    return functional.max_pool1d(x, factor, ceil_mode=True)


def stretch(x: Tensor, factor: int, frames: int) -> Tensor:
    """Interpolates by the whole factor, then crops."""
    if factor == 1:
        return x
    return functional.interpolate(x, scale_factor=factor, mode="linear")[..., :frames]


class C2FTCN(nn.Module):
    def __init__(self, width: int, classes: int, channels: int = 128, kernel: int = 3) -> None:
        super().__init__()
        encoded = [2 * channels] * 3 + [channels] * 4
        self.encoder = nn.ModuleList(
            double_conv(inputs, outputs, kernel)
            for inputs, outputs in zip([width, *encoded[:-1]], encoded, strict=True)
        )
        self.collapse = nn.Conv1d(channels, 1, 1)
        from_below = [channels + len(PYRAMID_WINDOWS)] + [channels] * 5
        self.decoder = nn.ModuleList(
            double_conv(below + skipped, channels, kernel)
            for below, skipped in zip(from_below, reversed(encoded[:-1]), strict=True)
        )
        self.heads = nn.ModuleList(nn.Conv1d(channels, classes, 1) for _ in self.decoder)

    def forward(self, x: Tensor) -> Tensor:
        """The ensemble's log-probabilities, as one stage: (1, videos, classes, frames)."""
        frames = x.shape[-1]
        skips = [self.encoder[0](x)]
        for block in self.encoder[1:]:
            skips.append(block(shrink(skips[-1], 2)))

        x = skips.pop()
        levels = [stretch(self.collapse(shrink(x, w)), w, x.shape[-1]) for w in PYRAMID_WINDOWS]
        x = cat([x, *levels], dim=1)

        members = []
        for block, head in zip(self.decoder, self.heads, strict=True):
            skip = skips.pop()
            x = block(cat([stretch(x, 2, skip.shape[-1]), skip], dim=1))
            if len(skips) < ENSEMBLED:
                members.append(stretch(head(x).softmax(dim=1), 2 ** len(skips), frames))
        return stack(members).mean(dim=0).clamp(min=1e-18).log()[None]

"""MS-TCN, its variant with two parallel first stages, and MS-TCN++."""

from collections.abc import Iterable

from torch import Tensor, cat, nn, stack


def dilated(channels: int, kernel: int, dilation: int) -> nn.Conv1d:
    return nn.Conv1d(channels, channels, kernel, dilation=dilation, padding=kernel // 2 * dilation)


class Residual(nn.Module):
    def __init__(self, channels: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.dilated = dilated(channels, kernel, dilation)
        self.mix = nn.Conv1d(channels, channels, 1)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.dropout(self.mix(self.dilated(x).relu()))


class Dual(nn.Module):
    def __init__(self, channels: int, falling: int, rising: int) -> None:
        super().__init__()
        self.falling = dilated(channels, 3, falling)
        self.rising = dilated(channels, 3, rising)
        self.fuse = nn.Conv1d(2 * channels, channels, 1)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.dropout(self.fuse(cat([self.falling(x), self.rising(x)], dim=1)).relu())


class Stage(nn.Module):
    def __init__(
        self, inputs: int, channels: int, classes: int, layers: Iterable[nn.Module]
    ) -> None:
        super().__init__()
        self.input = nn.Conv1d(inputs, channels, 1)
        self.layers = nn.ModuleList(layers)
        self.output = nn.Conv1d(channels, classes, 1)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        x = self.input(x)
        for layer in self.layers:
            x = layer(x if mask is None else x * mask)
        return self.output(x)


class MSTCN(nn.Module):
    """The first stage is the sum of one plain stage for each of `kernels`, or one dual stage."""

    def __init__(
        self,
        width: int,
        classes: int,
        channels: int = 64,
        stages: int = 4,
        layers: int = 10,
        first_layers: int = 10,
        kernels: tuple[int, ...] = (3,),
        dual: bool = False,
    ) -> None:
        super().__init__()

        def plain(inputs: int, depth: int, kernel: int) -> Stage:
            residuals = (Residual(channels, kernel, 2**i) for i in range(depth))
            return Stage(inputs, channels, classes, residuals)

        if dual:
            duals = (Dual(channels, 2 ** (first_layers - 1 - i), 2**i) for i in range(first_layers))
            self.first = nn.ModuleList([Stage(width, channels, classes, duals)])
        else:
            self.first = nn.ModuleList(plain(width, first_layers, kernel) for kernel in kernels)
        self.later = nn.ModuleList(plain(classes, layers, 3) for _ in range(stages - 1))

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Log-probabilities, (stages, videos, classes, frames). `mask` is 0 on padding."""
        first, *parallel = (stage(x, mask) for stage in self.first)
        scores = [sum(parallel, first)]
        for stage in self.later:
            scores.append(stage(scores[-1].softmax(dim=1), mask))
        return stack(scores).log_softmax(dim=2)


def parallel_ms_tcn(width: int, classes: int, first_layers: int = 12, **sizes: int) -> MSTCN:
    return MSTCN(width, classes, first_layers=first_layers, kernels=(3, 5), dual=False, **sizes)


def ms_tcn2(width: int, classes: int, first_layers: int = 11, **sizes: int) -> MSTCN:
    return MSTCN(width, classes, first_layers=first_layers, kernels=(3,), dual=True, **sizes)

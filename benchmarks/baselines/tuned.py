"""The tuned baseline: bfloat16, features and pooling on the device, compiled blocks, fused Adam.

Batches are grouped by pooled length and padded to the next of four sizes per doubling. The whole
step is captured as one CUDA graph for each size, so the host sends only the choice of videos.
On a CPU the same code runs in float32, neither compiled nor captured.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.baselines import device, fused, losses
from benchmarks.baselines.c2f_tcn import C2FTCN, ENSEMBLED
from benchmarks.baselines.eager import draw_windows
from benchmarks.baselines.ms_tcn import MSTCN
from benchmarks.runner import Job
from benchmarks.workloads import Workload

DTYPE = torch.bfloat16 if device.ON_GPU else torch.float32
MOST_STORED_VALUES = 2**29
"""Videos beyond this reuse the stored frames of others. It is still twenty times a GPU's cache."""


class Store:
    """The training frames, end to end on the device."""

    def __init__(self, workload: Workload, widest: int, pooled: int) -> None:
        """A window spans at most `widest` frames, and its first `pooled` give the features."""
        self.widest, self.pooled, self.classes = widest, pooled, workload.settings.classes
        self.lengths = np.array([len(recording) for recording in workload.train])
        size = min(self.lengths.sum(), MOST_STORED_VALUES // workload.settings.width)
        self.offsets = (np.cumsum(self.lengths) - self.lengths) % (size - self.lengths + 1)

        def upload(arrays: list[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.concatenate(arrays)[:size]).to(device.DEVICE)

        self.labels = upload([recording.labels.astype(np.int32) for recording in workload.train])
        if workload.train[0].features is None:
            palette = torch.from_numpy(workload.palette()).to(device.DEVICE, DTYPE)
            self.features = palette[upload([workload.palette_rows(r) for r in workload.train])]
        else:
            self.features = upload([workload.features(r) for r in workload.train]).to(DTYPE)

    @fused.compiled
    def batch(
        self, position: Tensor, offsets: Tensor, frames: Tensor, windows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Eq. 3 and 4, at the pooled positions (1, length) of each video."""
        first = position * windows[:, None]
        last = torch.minimum(first + windows[:, None], frames[:, None]) - 1
        real = first <= last
        frame = first[..., None] + torch.arange(self.widest, device=first.device)
        stored = offsets[:, None, None] + torch.minimum(frame, last[..., None]).clamp(min=0)
        x = self.features[stored[..., 0]]
        for i in range(1, self.pooled):
            x = torch.maximum(x, self.features[stored[..., i]])
        labels = self.labels[stored[..., 0]].long()
        if self.pooled > 1:
            votes = torch.where(frame <= last[..., None], self.labels[stored], -1)[..., None]
            labels = (votes == torch.arange(self.classes, device=x.device)).sum(dim=2).argmax(dim=2)
        return x * real[..., None], torch.where(real, labels, losses.PADDING)


class FlatAdam:
    """Fused Adam on one float32 vector. The parameters become views of its rounded copy."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        # Odd sizes go last, so that the others stay aligned for the tensor cores.
        trained = (parameter for parameter in network.parameters() if parameter.requires_grad)
        self.parameters = sorted(trained, key=lambda parameter: parameter.numel() % 16 != 0)
        self.master = self._flatten(self.parameters).detach()
        self.master.grad = self.gradient = torch.zeros_like(self.master)
        self.rounded = self.master.to(DTYPE, copy=True)
        views = self.rounded.split([parameter.numel() for parameter in self.parameters])
        for parameter, view in zip(self.parameters, views, strict=True):
            parameter.data = _channels_last(view.view(_channels_last(parameter).shape))
        self.adam = torch.optim.Adam(
            [self.master], 5e-4, weight_decay=weight_decay, fused=True, capturable=device.ON_GPU
        )

    def step(self, loss: Tensor) -> None:
        self.gradient.copy_(self._flatten(list(torch.autograd.grad(loss, self.parameters))))
        self.adam.step()
        self.rounded.copy_(self.master)

    @staticmethod
    def _flatten(tensors: list) -> Tensor:
        return torch.cat([_channels_last(tensor).reshape(-1) for tensor in tensors])


def _channels_last(weight: Tensor) -> Tensor:
    return weight.mT if weight.ndim == 3 else weight


@dataclass(frozen=True)
class Step:
    length: int
    picks: Tensor
    """Rows of offsets, frames and windows. A place with no video has no frames."""


def plan_epoch(store: Store, windows: np.ndarray, steps: int) -> list[Step]:
    pooled = -(-store.lengths // windows)
    groups = np.array_split(np.argsort(-pooled), steps)
    plan = []
    for group in groups:
        picks = np.stack([store.offsets[group], store.lengths[group], windows[group]])
        picks = np.pad(picks, [(0, 0), (0, len(groups[0]) - len(group))])
        longest = int(pooled[group].max())
        grain = max(2 ** int(math.log2(longest)) // 4, 64)
        length = -(-longest // grain) * grain
        plan.append(Step(length, torch.tensor(picks, dtype=torch.int32, device=device.DEVICE)))
    return plan


def capture(step: Callable[[int], None], lengths: list[int]) -> dict[int, Callable[[], None]]:
    """A CUDA graph of `step` for each length, all in one pool of memory. A CPU just calls it."""
    if not device.ON_GPU:
        return {length: functools.partial(step, length) for length in lengths}
    stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        # Nothing may compile or tune during a capture. Inductor tunes for the first length it sees.
        for length in lengths[:1] + lengths:
            step(length)
    graphs = {length: torch.cuda.CUDAGraph() for length in lengths}
    for length, graph in graphs.items():
        with torch.cuda.graph(graph, pool=pool, stream=stream):
            step(length)
    return {length: graph.replay for length, graph in graphs.items()}


def steps(workload: Workload, model: str) -> list[Job]:
    """Replays the steps of some epochs, pooling included."""
    settings, random, videos = workload.settings, np.random.default_rng(0), len(workload.train)
    network: nn.Module
    if model == "c2f_tcn":
        network, loss_of = C2FTCN(settings.width, settings.classes), fused.c2f_tcn_loss
        for block in [*network.encoder, *network.decoder]:
            for conv in list(block.children())[::3]:
                conv.bias.requires_grad_(False)
        network.heads[:-ENSEMBLED].requires_grad_(False)
        store = Store(workload, 2 * settings.window, 2 * settings.window)
        per_epoch = workload.steps(settings.batch_size)
        draws = [draw_windows(settings.window, videos, random) for _ in range(-(-15 // per_epoch))]
    else:
        network, loss_of = MSTCN(settings.width, settings.classes), fused.ms_tcn_loss
        store = Store(workload, settings.sample_rate, 1)
        per_epoch, draws = videos, [np.full(videos, settings.sample_rate)]
    plan = [step for windows in draws for step in plan_epoch(store, windows, per_epoch)]
    adam = FlatAdam(network.to(device.DEVICE), weight_decay=1e-3 * (model == "c2f_tcn"))
    picks, loss = plan[0].picks.clone(), torch.zeros((), device=device.DEVICE)

    def take_step(length: int) -> None:
        position = torch.arange(length, dtype=torch.int32, device=device.DEVICE)[None]
        value = loss_of(network, *store.batch(position, *picks))
        adam.step(value)
        loss.copy_(value.detach())

    replays = capture(take_step, sorted({step.length for step in plan}, reverse=True))
    if device.ON_GPU:
        plan *= -(-64 // len(plan))

    def run() -> int:
        for step in plan:
            picks.copy_(step.picks)
            replays[step.length]()
        if not math.isfinite(loss.item()):
            raise FloatingPointError("The tuned baseline's loss is not finite.")
        return len(plan)

    run()
    slots = np.mean([step.length * step.picks.shape[1] for step in plan])
    note = f"{videos} videos; {slots:,.0f} slots a step; {len(replays)} sizes"
    return [Job(run, "step", lambda: device.facts(note, store.features.nbytes))]

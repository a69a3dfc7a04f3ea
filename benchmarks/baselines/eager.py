"""The eager baseline: float32 and padded batches, handled as in the released code.

C2F-TCN: the host pools each video one window at a time, and pads it with zeros to 600, 960 or
1,200 pooled frames (GTEA, 50Salads, Breakfast). The padding runs through the network and enters
the batch statistics. MS-TCN: one unpadded video a step, with its mask of ones, and the loss is
read back after every step. Features start in memory, so no file is read.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from benchmarks.baselines import device, losses
from benchmarks.baselines.c2f_tcn import C2FTCN
from benchmarks.baselines.ms_tcn import MSTCN
from benchmarks.runner import Job
from benchmarks.workloads import Recording, Settings, Workload

Batch = tuple[Tensor, Tensor]
Loaded = tuple[np.ndarray, np.ndarray]
"""A video's (width, frames) features, as the files hold them, and its labels."""


def draw_windows(base: int, count: int, random: np.random.Generator) -> np.ndarray:
    """Section 3.3: the base window half the time, else any other from half to twice it."""
    others = [window for window in range(max(base // 2, 1), 2 * base + 1) if window != base]
    return np.where(random.random(count) < 0.5, base, random.choice(others, count))


def pool_and_pad(video: Loaded, window: int, padded: int) -> Batch:
    features, labels = video
    window = max(window, -(-len(labels) // padded))
    pooled, majority = torch.zeros(padded, len(features)), torch.full((padded,), losses.PADDING)
    for i, start in enumerate(range(0, len(labels), window)):
        classes, votes = np.unique(labels[start : start + window], return_counts=True)
        majority[i] = int(classes[votes.argmax()])
        pooled[i] = torch.from_numpy(features[:, start : start + window].max(axis=1))
    return pooled, majority


class Eager:
    def __init__(self, model: str, settings: Settings) -> None:
        self.pools, self.settings = model == "c2f_tcn", settings
        self.batch_size = settings.batch_size if self.pools else 1
        network = (C2FTCN if self.pools else MSTCN)(settings.width, settings.classes)
        self.network = network.to(device.DEVICE)
        self.adam = torch.optim.Adam(network.parameters(), 5e-4, weight_decay=1e-3 * self.pools)
        self.random = np.random.default_rng(0)

    def batches(self, videos: Sequence[Loaded], train: bool) -> Iterator[Batch]:
        settings, order = self.settings, self.random.permutation(len(videos))
        windows = draw_windows(settings.window, len(videos), self.random)
        if not train:
            windows[:] = settings.window
        for chosen in np.array_split(order, -(-len(videos) // self.batch_size)):
            if self.pools:
                pairs = [pool_and_pad(videos[i], windows[i], settings.padded) for i in chosen]
                x, y = (torch.stack(column) for column in zip(*pairs, strict=True))
                x = x.mT
            else:
                x, y = (
                    torch.tensor(a[None, ..., :: settings.sample_rate]) for a in videos[chosen[0]]
                )
            yield x.to(device.DEVICE), y.to(device.DEVICE)

    def train(self, batches: Iterable[Batch]) -> None:
        self.network.train()
        for x, y in batches:
            self.adam.zero_grad()
            if self.pools:
                loss = losses.c2f_tcn_loss(self.network(x), y)
            else:
                loss = losses.ms_tcn_loss(self.network(x, torch.ones_like(x[:, :1])), y)
                loss.item()
            loss.backward()
            self.adam.step()
        device.wait()

    @torch.no_grad()
    def predict(self, batches: Iterable[Batch]) -> None:
        self.network.eval()
        window = self.settings.window if self.pools else self.settings.sample_rate
        for x, _ in batches:
            self.network(x)[-1].argmax(dim=1).repeat_interleave(window, dim=1).cpu()


def steps(workload: Workload, model: str) -> list[Job]:
    """The network's step alone: its batches are pooled, padded and on the device beforehand."""
    eager = Eager(model, workload.settings)
    # Every batch of C2F-TCN is padded to the same shape, so one stands for them all.
    per_step = round(len(workload.train) / workload.steps(eager.batch_size))
    videos = workload.sample(per_step if eager.pools else 8).train
    batches = list(eager.batches(_load(workload, videos), train=True)) * (3 if eager.pools else 1)

    def run() -> int:
        eager.train(batches)
        return len(batches)

    run()
    if device.ON_GPU:
        torch.cuda.empty_cache()
    note = f"{len(videos)} videos; pooling and upload not timed"
    return [Job(run, "step", lambda: device.facts(note))]


def epoch_and_prediction(workload: Workload, model: str) -> list[Job]:
    """Each of the two from ready batches, then with the making of its batches."""
    eager = Eager(model, workload.settings)

    def jobs(work: Callable[[Iterable[Batch]], None], train: bool, unit: str) -> list[Job]:
        videos = _load(workload, workload.train if train else workload.test)
        ready = list(eager.batches(videos, train))

        def job(batches: Callable[[], Iterable[Batch]], note: str) -> Job:
            def run() -> int:
                work(batches())
                return 1

            return Job(run, unit, lambda: device.facts(note))

        return [
            job(lambda: ready, "pooling and padding not timed"),
            job(lambda: eager.batches(videos, train), ""),
        ]

    return jobs(eager.train, True, "epoch") + jobs(eager.predict, False, "test set")


def _load(workload: Workload, recordings: Sequence[Recording]) -> list[Loaded]:
    return [(workload.features(r).T.copy(), r.labels.astype(np.int64)) for r in recordings]

"""One fold's training, laid out: its clips, plan, buckets and feed, as a series of dispatches."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jax
import numpy as np

from c2f_jax import hardware
from c2f_jax.data.records import Video
from c2f_jax.data.scaling import Scaler
from c2f_jax.prefetch import THREADS, prefetch
from c2f_jax.training import devices
from c2f_jax.training.clips import clip_lengths, cut_clips
from c2f_jax.training.feed import Feed, Rows
from c2f_jax.training.plan import Planner, choose_buckets
from c2f_jax.training.program import Program, Shared, StepLosses
from c2f_jax.training.schedule import Schedule
from c2f_jax.training.step import Learner, TrainState
from c2f_jax.windows import Windows

STEPS_PER_DISPATCH = 32
# What compiling one more bucket costs, in slots trained: 15 s at 60 us or 50 ns a slot.
CPU_COMPILE_SLOTS, ACCELERATOR_COMPILE_SLOTS = 2.5e5, 3e8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Regime:
    """How a fold is trained."""

    learner: Learner
    windows: Windows
    schedule: Schedule
    batch_size: int
    seed: int
    stream: bool | None = None
    """Whether to stream features; None does so only if they do not fit on the device."""


class Trainer:
    def __init__(
        self,
        regime: Regime,
        videos: Sequence[Video],
        scaler: Scaler,
        other_folds: Sequence[Sequence[int]] = (),
    ) -> None:
        """`other_folds` has their videos' lengths, so that all folds can share one program."""
        self.regime = regime
        network, windows = regime.learner.network, regime.windows
        stride, epochs = network.model.stride, regime.schedule.epochs
        planner = Planner(
            windows, regime.batch_size, stride, epochs, regime.seed, jax.device_count()
        )
        clips = cut_clips(videos, network.task, windows.sizes[0])
        lengths = [[len(clip.frames) for clip in clips]]
        lengths += [clip_lengths(fold, windows.sizes[0]) for fold in other_folds]
        plans = [planner.plan(fold) for fold in lengths]

        self.plan = plans[0]
        self.steps = len(self.plan.clips)
        self.dials = regime.schedule.dials(self.plan.steps_per_epoch)
        self._places = max(plan.clips.shape[1] for plan in plans)
        self._capacity = max(map(sum, lengths))
        compile_cost = CPU_COMPILE_SLOTS if hardware.on_cpu() else ACCELERATOR_COMPILE_SLOTS
        needs = np.concatenate([plan.slots for plan in plans])
        self.buckets = choose_buckets(needs, stride, compile_cost * len(plans))
        self._bucket_of_step = np.searchsorted(self.buckets, self.plan.slots)

        size = self._capacity * network.width * network.dtype.itemsize
        too_large = size > hardware.room_for_features()
        streamed = devices.anyone(too_large) if regime.stream is None else regime.stream
        if streamed:
            log.info("Streaming %.1f GiB of features from their files.", size / 2**30)
        self.feed = Feed(clips, network, scaler, windows.subsample, streamed)
        # One step a dispatch already keeps a CPU busy, and a streamed step's rows are large.
        self._most_steps = 1 if streamed or hardware.on_cpu() else STEPS_PER_DISPATCH

    def run(
        self, state: TrainState, start: int, pause_every: int = 0
    ) -> Iterator[tuple[range, TrainState, StepLosses]]:
        """Trains from step `start`, yielding after each dispatch without waiting for it.

        `state` is on the host. A yielded state is on the devices, and is valid until the next one.
        A dispatch ends at every multiple of `pause_every` steps.
        """
        stored = self.feed.store(self._capacity)
        state = devices.replicate(state)

        def prepare(steps: range) -> tuple[range, Program, Shared, Rows]:
            slots = self.buckets[self._bucket_of_step[steps.start]]
            padded = np.minimum(steps.start + np.arange(self._most_steps), steps.stop - 1)
            dials = jax.tree.map(lambda x: x[padded], self.dials)
            shared = Shared(stored, *devices.replicate((dials, np.array(len(steps), np.int32))))
            rows = self.feed.rows(self.plan, steps, (self._most_steps, self._places), slots)
            return steps, Program(self.regime.learner, self.regime.windows, slots), shared, rows

        ahead = THREADS if self.feed.streamed else 1
        for steps, program, shared, rows in prefetch(
            prepare, self._split(start, pause_every), ahead
        ):
            state, losses = program(state, shared, rows)
            yield steps, state, losses

    def _split(self, start: int, pause_every: int) -> Iterator[range]:
        """Runs of steps that share a bucket and fit one dispatch."""
        bucket = self._bucket_of_step
        for stop in range(start + 1, self.steps + 1):
            full = stop - start == self._most_steps or stop == self.steps
            if full or bucket[stop] != bucket[start] or (pause_every and stop % pause_every == 0):
                yield range(start, stop)
                start = stop

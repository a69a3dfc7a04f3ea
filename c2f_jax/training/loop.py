"""The training loop: dispatch steps, watch the losses, save, and stop when told to."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import jax
import numpy as np

from c2f_jax.errors import C2FError, Interrupted
from c2f_jax.network import Weights
from c2f_jax.training import devices
from c2f_jax.training.checkpoints import Checkpoints
from c2f_jax.training.progress import Progress
from c2f_jax.training.step import TrainState
from c2f_jax.training.trainer import Trainer


@dataclass(frozen=True)
class Outlets:
    """Where a run's results go. Only the writing host has any."""

    progress: Progress
    checkpoints: Checkpoints
    checkpoint_seconds: float
    score: Callable[[Weights], Mapping[str, float]]


def fit(
    trainer: Trainer, state: TrainState, start: int, outlets: Outlets | None, watch_every: int = 0
) -> Weights:
    """Trains from step `start` to the end, scoring after every `watch_every` epochs, if any."""
    network = trainer.regime.learner.network
    watch_steps = watch_every * trainer.plan.steps_per_epoch
    unread: list[tuple[range, jax.Array]] = []
    last_save = time.monotonic()

    def read_losses(scores: Mapping[str, float]) -> None:
        steps, on_device = unread.pop(0)
        losses = devices.to_host(on_device)[: len(steps)]
        if not (finite := np.isfinite(losses).all(axis=1)).all():
            raise _diverged(steps[finite.argmin()] + 1)
        if outlets:
            outlets.progress.add(steps, losses, scores)

    with _signals_noted() as (start_noting, signals), contextlib.ExitStack() as cleanup:
        if outlets:
            cleanup.callback(outlets.checkpoints.wait)
        for steps, on_devices, losses in trainer.run(state, start, watch_steps):
            if steps.start == start:
                start_noting()
                last_save = time.monotonic()
            # Reading one dispatch behind keeps the devices busy meanwhile.
            if unread:
                read_losses({})
            unread.append((steps, losses))

            stopping = devices.anyone(bool(signals))
            ending = stopping or steps.stop == trainer.steps
            watching = bool(watch_steps) and steps.stop % watch_steps == 0
            waited = time.monotonic() - last_save
            saving = ending or (outlets is not None and waited > outlets.checkpoint_seconds)
            if saving or watching:
                state = devices.to_host(on_devices)
                weights = network.unflatten(state.final)
                read_losses(outlets.score(weights) if outlets and watching else {})
                if not all(np.isfinite(x).all() for x in jax.tree.leaves(state)):
                    raise _diverged(steps.stop)
                if outlets and saving:
                    outlets.checkpoints.save(steps.stop, weights, state)
                    last_save = time.monotonic()
            if stopping:
                message = f"Saved step {steps.stop} of {trainer.steps}. The same command resumes."
                raise Interrupted(message, signals[0] if signals else signal.SIGTERM)
    return network.unflatten(state.final)


def _diverged(step: int) -> C2FError:
    return C2FError(
        f"Training diverged at step {step}: the loss or the weights are NaN or infinite. Nothing "
        "was saved from then on. In a new workdir, lower --config.optimizer.learning_rate, or set "
        "--config.data.standardize=True if the features are large."
    )


@contextlib.contextmanager
def _signals_noted() -> Iterator[tuple[Callable[[], None], list[int]]]:
    """Once started, notes Ctrl-C and SIGTERM in a list, so that the loop can save first.

    It starts only when there is something to save. A second Ctrl-C stops at once.
    """
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with contextlib.ExitStack() as restore:

        def start() -> None:
            if threading.current_thread() is threading.main_thread():
                for number in signal.SIGINT, signal.SIGTERM:
                    before = signal.signal(number, note)
                    restore.callback(signal.signal, number, before or signal.SIG_DFL)

        yield start, received

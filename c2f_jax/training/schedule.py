"""The numbers that change from step to step.

They reach the step as data, so one compiled program serves every fold and length of run.
"""

from dataclasses import dataclass

import numpy as np
from flax import struct
from jaxtyping import ArrayLike

LEARNING_RATE_SHAPES = ("constant", "step", "cosine")


@struct.dataclass
class Dials:
    """One step's settings, or with a leading axis those of many."""

    learning_rate: ArrayLike
    warmed_up: ArrayLike
    teacher_decay: ArrayLike
    consistency: ArrayLike


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    shape: str = "constant"
    step_epochs: int = 40
    """With the shape `step`, the rate falls tenfold after every so many epochs."""
    warmup: float = 0.0
    """The share of the epochs before pseudo labels and the teacher start."""
    teacher_decay: float = 0.0
    consistency: float = 0.0

    def dials(self, steps_per_epoch: int) -> Dials:
        steps = self.epochs * steps_per_epoch
        step = np.arange(steps)
        factor = {
            "constant": np.ones(steps),
            "step": 0.1 ** (step // steps_per_epoch // self.step_epochs),
            "cosine": (1 + np.cos(np.pi * step / steps)) / 2,
        }[self.shape]
        warmup_steps = round(self.warmup * self.epochs) * steps_per_epoch
        taught = (step - warmup_steps).clip(0)
        return Dials(
            learning_rate=np.float32(self.learning_rate * factor),
            warmed_up=step >= warmup_steps,
            # Eq. 4, with i = taught + 1. A decay of 0 makes the teacher a copy until it starts.
            teacher_decay=np.float32(np.minimum(1 - 1 / (taught + 1), self.teacher_decay)),
            consistency=np.float32(self.consistency * taught / max(steps - warmup_steps - 1, 1)),
        )

"""Whether confidence matches accuracy: sections 3.6 and 4.5 of the C2F-TCN paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from c2f_jax.errors import InputError
from c2f_jax.metrics.results import FINAL, VideoResult, labelled_frames

BINS = 15


@dataclass(frozen=True)
class Calibration:
    """Frames grouped by confidence into equal bins (n/N, (n+1)/N]. Empty bins are left out."""

    frames: Int[np.ndarray, " bins"]
    confidence: Float[np.ndarray, " bins"]
    """The mean confidence in each bin, from 0 to 1."""
    accuracy: Float[np.ndarray, " bins"]

    @classmethod
    def of(
        cls,
        confidence: Float[np.ndarray, " frames"],
        correct: Bool[np.ndarray, " frames"],
        bins: int = BINS,
    ) -> Self:
        """Bins frames, given each one's confidence and whether its label was right."""
        index = np.clip(np.ceil(confidence * bins).astype(np.intp) - 1, 0, bins - 1)
        frames = np.bincount(index)
        used = frames > 0
        return cls(
            frames[used],
            confidence=np.bincount(index, confidence)[used] / frames[used],
            accuracy=np.bincount(index, correct)[used] / frames[used],
        )

    @property
    def gap(self) -> Float[np.ndarray, " bins"]:
        """Accuracy minus confidence: below zero, the model is over-confident."""
        return self.accuracy - self.confidence

    @property
    def error(self) -> float:
        """The expected calibration error, in percent: the mean size of the gap over frames."""
        return 100 * float(np.average(np.abs(self.gap), weights=self.frames))


def calibration(videos: Sequence[VideoResult], view: str = FINAL, bins: int = BINS) -> Calibration:
    """The calibration of one view, over the labelled frames of all the videos."""
    truth, predicted = labelled_frames(videos, view)
    return Calibration.of(_present(predicted.confidence, view), predicted.labels == truth, bins)


def wrong_entropy(videos: Sequence[VideoResult], view: str = FINAL) -> Float[np.ndarray, " wrong"]:
    """The entropy, in nats, of each labelled frame that the view gets wrong."""
    truth, predicted = labelled_frames(videos, view)
    return _present(predicted.entropy, view)[predicted.labels != truth]


def _present(values: np.ndarray | None, view: str) -> np.ndarray:
    if values is None:
        raise InputError(f"Calibration needs probabilities, and the {view} has only labels.")
    return values

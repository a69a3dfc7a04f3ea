"""What the readers hand to training, and what prediction hands to the writers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float, Int

Supervision = Literal["frames", "timestamps", "activities"]


@dataclass(frozen=True)
class DataOptions:
    """How to read a data folder: the `data.*` keys of a config."""

    features: str = "features"
    """The folder of features under the data folder; `{split}` stands for the fold."""
    annotations: str = ""
    """The file or folder of labels under the data folder; found by its name when empty."""
    fps: float = 0.0
    """Feature frames a second, for features that do not record it."""
    fill_nan: bool = False
    """Whether to interpolate NaN features over time instead of refusing them."""
    background: str = "background"
    """The class that Edit and F1 leave out."""
    gaps: str = "background"
    """What frames between annotated segments are: `background` or `unlabelled`."""
    subject: str = ""
    tier: str = ""
    behaviours: tuple[str, ...] = ()
    folds: int = 5
    """How many folds to derive when the folder has no splits."""
    validation: str = ""
    """A bundle of videos to score during training."""
    draw_timestamps: int = -1
    """A seed with which to draw one timestamp per segment from frame labels; off if negative."""


@dataclass(frozen=True)
class Extractor:
    """How features were made from video, so that new videos get the same."""

    backbone: str
    fps: float


@dataclass(frozen=True)
class Features:
    """One recording's features, read on demand so that no file stays open."""

    frames: int
    width: int
    read: Callable[[int, int], Float[np.ndarray, "frames width"]]
    """Gives the frames from `start` to `stop - 1` as C-ordered float32. Safe across threads."""
    fps: float | None = None
    extractor: Extractor | None = None
    checksum: int = 0
    """Of all the values, once they have been checked."""


@dataclass(frozen=True)
class Video:
    """A recording and whatever is known of it. Classes are indices into `Dataset.classes`."""

    name: str
    features: Features
    labels: Int[np.ndarray, " frames"] | None = None
    timestamps: Int[np.ndarray, "timestamps 2"] | None = None
    """Rows of (frame, class), sorted by frame, no frame twice."""
    activity: int | None = None


@dataclass(frozen=True)
class Fold:
    """One division of the videos. `name` is `1`, `2`, ..., a named split, or `all`."""

    name: str
    train: tuple[Video, ...]
    test: tuple[Video, ...] = ()
    validation: tuple[Video, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """Checked videos, ready to train on."""

    classes: tuple[str, ...]
    """The actions, or the activities when those are the supervision."""
    folds: tuple[Fold, ...]
    """The folds that were asked for."""
    training_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The training videos of every numbered fold, asked for or not, so that all share buckets."""


@dataclass(frozen=True)
class Prediction:
    """A recording's predicted actions. Recognition gives one row, for the whole video."""

    classes: tuple[str, ...]
    probabilities: Float[np.ndarray, "frames classes"]
    labels: Int[np.ndarray, " frames"]
    fps: float | None = None

    @property
    def names(self) -> list[str]:
        """The class name of each frame."""
        return [self.classes[label] for label in self.labels]

    @property
    def confidence(self) -> Float[np.ndarray, " frames"]:
        """The probability of each frame's label."""
        return self.probabilities[np.arange(len(self.labels)), self.labels]

"""A small synthetic data set with the structure of a real task, for the demo and for tests.

Each video makes one drink in ordered steps. Two things defeat a classifier of single frames:
noise that lasts several frames, and steps that look the same and differ only in when they come.
"""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

CLASSES = ("background", "take", "grind", "steep", "pour", "stir", "rinse", "serve")
ACTIVITIES = {
    "coffee": ("take", "grind", "pour", "stir", "serve"),
    "tea": ("take", "pour", "steep", "serve", "rinse"),
    "iced tea": ("take", "steep", "stir", "pour", "serve", "rinse"),
}
LOOKS_LIKE = {"serve": "take"}

_NOISE = 0.55  # Per channel, where classes lie about 1.4 apart.
_NOISE_FRAMES = 5
_PAUSE_CHANCE = 0.2


def write_synthetic(
    root: str | Path,
    *,
    seed: int = 0,
    videos: int = 40,
    frames: tuple[int, int] = (200, 700),
    width: int = 16,
    folds: int = 4,
) -> None:
    """Writes a data folder that suits every kind of supervision.

    Each video's length is drawn from `frames`, both ends included, and `folds` is cut to the
    number of videos.
    """
    root = Path(root)
    for folder in ("features", "groundTruth", "splits"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    looks = rng.normal(size=(len(CLASSES), width))
    looks /= np.linalg.norm(looks, axis=1, keepdims=True)
    looks = looks[[CLASSES.index(LOOKS_LIKE.get(name, name)) for name in CLASSES]]

    names = [f"video_{index:02d}" for index in range(videos)]
    activities = [list(ACTIVITIES)[index % len(ACTIVITIES)] for index in range(videos)]
    timestamps = []
    for name, activity in zip(names, activities, strict=True):
        length = int(rng.integers(*frames, endpoint=True))
        steps, edges = _perform(ACTIVITIES[activity], length, rng)
        labels = np.repeat(steps, np.diff(edges))
        features = looks[labels] + _NOISE * _lasting_noise(length, width, rng)
        np.save(root / "features" / f"{name}.npy", np.ascontiguousarray(features.T, np.float32))
        _write_lines(root / "groundTruth" / f"{name}.txt", (CLASSES[label] for label in labels))
        stamped = rng.integers(edges[:-1], edges[1:])
        timestamps += [(name, frame, CLASSES[labels[frame]]) for frame in stamped]

    _write_lines(root / "mapping.txt", (f"{index} {name}" for index, name in enumerate(CLASSES)))
    _write_table(root / "timestamps.csv", [("video", "frame", "label"), *timestamps])
    _write_table(
        root / "activities.csv", [("video", "activity"), *zip(names, activities, strict=True)]
    )
    for fold, test in enumerate(np.array_split(names, min(folds, videos)), 1):
        for side, members in ("train", np.setdiff1d(names, test)), ("test", test):
            bundle = root / "splits" / f"{side}.split{fold}.bundle"
            _write_lines(bundle, (f"{name}.txt" for name in members))


def _perform(
    recipe: tuple[str, ...], frames: int, rng: np.random.Generator
) -> tuple[Int[np.ndarray, " segments"], Int[np.ndarray, " segments+1"]]:
    """The class of each segment, and the frames at which segments meet."""
    steps = ["background", recipe[0]]
    for step in recipe[1:]:
        steps += ["background", step] if rng.random() < _PAUSE_CHANCE else [step]
    labels = np.array([CLASSES.index(step) for step in [*steps, "background"]])[:frames]
    durations = rng.uniform(0.5, 1.5, len(labels)) * np.where(labels == 0, 0.5, 1)
    lengths = 1 + rng.multinomial(frames - len(labels), durations / durations.sum())
    return labels, np.concatenate([[0], np.cumsum(lengths)])


def _lasting_noise(
    frames: int, width: int, rng: np.random.Generator
) -> Float[np.ndarray, "frames width"]:
    """Noise of variance 1, shared between neighbouring frames."""
    white = rng.normal(size=(frames + _NOISE_FRAMES - 1, width))
    windows = np.lib.stride_tricks.sliding_window_view(white, _NOISE_FRAMES, axis=0)
    return windows.sum(axis=-1) / np.sqrt(_NOISE_FRAMES)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)

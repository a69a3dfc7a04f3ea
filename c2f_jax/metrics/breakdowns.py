"""Where a run goes wrong: by class and by video length, pooled over its folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from c2f_jax.metrics.results import FINAL, FoldResult, VideoResult, labelled_frames
from c2f_jax.metrics.segmental import f1, match_video

PAPER_SECONDS = (60, 150)
PAPER_RANGES = ("up to 1 min", "1 to 2.5 min", "over 2.5 min")


def confusion(folds: Sequence[FoldResult], view: str = FINAL) -> Int[np.ndarray, "true predicted"]:
    """How many frames (in recognition, videos) of each true class got each label."""
    classes = len(folds[0].classes)
    truth, predicted = labelled_frames([video for fold in folds for video in fold.videos], view)
    cells = truth.astype(np.intp) * classes + predicted.labels
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def scores_by_class(folds: Sequence[FoldResult], view: str = FINAL) -> dict[str, dict[str, float]]:
    """Each class's `support`, its `recall` and `precision` over frames, and its `f1@50`.

    A score that would divide by nothing is left out, and so is the F1 of the background.
    """
    classes = folds[0].classes
    counts = confusion(folds, view)
    true, predicted, found = np.zeros((3, len(classes)), int)
    for fold in folds:
        for video in () if fold.per_video else fold.scored:
            matched = match_video(video, view, fold.background)
            np.add.at(true, matched.true, 1)
            np.add.at(predicted, matched.predicted, 1)
            np.add.at(found, matched.true[matched.overlap >= 0.5], 1)

    def scores(label: int) -> dict[str, float]:
        row = {"support": float(counts[label].sum())}
        for key, total in ("recall", row["support"]), ("precision", counts[:, label].sum()):
            if total:
                row[key] = float(100 * counts[label, label] / total)
        if true[label] + predicted[label]:
            row["f1@50"] = float(f1(found[label], true[label], predicted[label]))
        return row

    return {name: scores(label) for label, name in enumerate(classes)}


def accuracy_by_length(
    videos: Sequence[VideoResult], views: Sequence[str] = (FINAL,)
) -> list[dict[str, Any]]:
    """Accuracy on short, medium and long videos, as in table 5 of the C2F-TCN paper."""
    rows = []
    for name, group in _by_length(videos).items():
        accuracy = {view: _accuracy(group, view) for view in views}
        rows.append(
            {"range": name, "videos": len(group), "accuracy": accuracy[FINAL], "views": accuracy}
        )
    return rows


def _accuracy(videos: Sequence[VideoResult], view: str) -> float:
    truth, predicted = labelled_frames(videos, view)
    return 100 * float(np.mean(truth == predicted.labels))


def _by_length(videos: Sequence[VideoResult]) -> dict[str, list[VideoResult]]:
    """The paper's three ranges if the frame rate is known and each has a video; else thirds."""

    def members(groups: np.ndarray, group: int) -> list[VideoResult]:
        return [videos[index] for index in np.flatnonzero(groups == group).tolist()]

    seconds = [video.length / video.fps for video in videos if video.fps]
    groups = np.searchsorted(PAPER_SECONDS, seconds)
    if len(seconds) == len(videos) and len(set(groups)) == len(PAPER_RANGES):
        return {name: members(groups, group) for group, name in enumerate(PAPER_RANGES)}

    frames = np.array([video.length for video in videos])
    groups = np.searchsorted(np.quantile(frames, [1 / 3, 2 / 3]), frames)
    thirds = {}
    for group in np.unique(groups):
        low, high = frames[groups == group].min(), frames[groups == group].max()
        name = f"{low:,} frames" if low == high else f"{low:,} to {high:,} frames"
        thirds[name] = members(groups, group)
    return thirds

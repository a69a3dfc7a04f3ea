"""The field's scores, in percent: of a fold, of a run, and as a table for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from c2f_jax.errors import InputError
from c2f_jax.metrics.breakdowns import accuracy_by_length, confusion
from c2f_jax.metrics.calibration import Calibration
from c2f_jax.metrics.results import FINAL, FoldResult, labelled_frames
from c2f_jax.metrics.segmental import f1, match_video

OVERLAPS = {"f1@10": 0.1, "f1@25": 0.25, "f1@50": 0.5}
TITLES = {
    "f1@10": "F1@10",
    "f1@25": "F1@25",
    "f1@50": "F1@50",
    "edit": "Edit",
    "accuracy": "Accuracy",
    "ece": "ECE",
}
"""Every score's key, and its heading in a table."""


def score_fold(result: FoldResult, view: str = FINAL) -> dict[str, float]:
    """F1, Edit and accuracy as MS-TCN scores them, and ECE where there are probabilities.

    Unlabelled frames are cut out first, and the frames on either side become neighbours.
    Recognition has only accuracy and ECE.
    """
    videos = result.scored
    if not videos:
        raise InputError(f"Fold {result.fold} has no labelled test video, so it has no scores.")
    scores = {}
    if not result.per_video:
        matches = [match_video(video, view, result.background) for video in videos]
        overlap = np.concatenate([matched.overlap for matched in matches])
        claimed = sum(len(matched.predicted) for matched in matches)
        for key, threshold in OVERLAPS.items():
            scores[key] = f1(int((overlap >= threshold).sum()), len(overlap), claimed)
        scores["edit"] = sum(matched.edit for matched in matches) / len(matches)
    truth, predicted = labelled_frames(videos, view)
    correct = predicted.labels == truth
    scores["accuracy"] = 100 * float(correct.mean())
    if predicted.confidence is not None:
        scores["ece"] = Calibration.of(predicted.confidence, correct).error
    return scores


def summarise(results: Sequence[FoldResult]) -> dict[str, Any]:
    """The object in `scores.json`: the means over folds, then their parts.

    Folds without a labelled test video are left out; if all are, there is only an empty `folds`.
    """
    folds = [result for result in results if result.scored]
    if not folds:
        return {"folds": {}}
    shared = [view for view in folds[0].views if all(view in fold.views for fold in folds)]
    by_view = {view: [score_fold(fold, view) for fold in folds] for view in shared}
    summary: dict[str, Any] = {
        **_over_folds(np.mean, by_view[FINAL]),
        "spread": _over_folds(np.std, by_view[FINAL]),
        "folds": {fold.fold: scores for fold, scores in zip(folds, by_view[FINAL], strict=True)},
        "views": {view: _over_folds(np.mean, scores) for view, scores in by_view.items()},
        "lengths": accuracy_by_length([video for fold in folds for video in fold.scored], shared),
    }
    if folds[0].per_video:
        summary |= {"classes": list(folds[0].classes), "confusion": confusion(folds).tolist()}
    return summary


def format_scores(summary: Mapping[str, Any]) -> str:
    """A summary as aligned plain text: each fold, the mean and spread, any confusion matrix."""
    if not summary["folds"]:
        return "No labelled test videos, so no scores."
    keys = [key for key in TITLES if key in summary]
    named = list(summary["folds"].items())
    if len(named) > 1:
        named += [("mean", summary), ("spread", summary["spread"])]
    rows = [[name, *(f"{scores[key]:.1f}" for key in keys)] for name, scores in named]
    text = _table([["Fold", *(TITLES[key] for key in keys)], *rows])
    if "confusion" in summary:
        numbers = [str(number + 1) for number in range(len(summary["classes"]))]
        rows = [
            [f"{number:>{len(numbers[-1])}} {name}", *(str(count or ".") for count in counts)]
            for number, name, counts in zip(
                numbers, summary["classes"], summary["confusion"], strict=True
            )
        ]
        text += "\n\n" + _table([["True \\ predicted", *numbers], *rows])
    return text


def _over_folds(statistic: Any, folds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    keys = [key for key in TITLES if all(key in scores for scores in folds)]
    return {key: float(statistic([scores[key] for scores in folds])) for key in keys}


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Aligns the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )

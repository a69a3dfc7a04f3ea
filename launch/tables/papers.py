"""The papers' experiments as data: what to train, and which row of which table each run fills.

Published scores are on I3D features, in the order F1@10, F1@25, F1@50, Edit, accuracy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from c2f_jax.metrics.results import FINAL

Scores = tuple[float, ...]


@dataclass(frozen=True)
class Run:
    recipe: str
    settings: Mapping[str, object] = field(default_factory=dict)
    linear: str = ""
    """With `mean` or `max`, a linear classifier on features pooled so replaces the network."""


@dataclass(frozen=True)
class Row:
    title: str
    run: str | None
    """None for a method that is only quoted."""
    published: Mapping[str, Scores] = field(default_factory=dict)
    view: str = FINAL


@dataclass(frozen=True)
class Table:
    title: str
    rows: tuple[Row, ...]
    columns: Literal["segmentation", "calibration", "folds", "lengths"] = "segmentation"
    breakfast_only: bool = False
    """Whether the paper has it for Breakfast alone, whose numbers then stand beside any data's."""
    note: str = ""


def ensemble(layers: int) -> dict[str, object]:
    """An ensemble of the finest so many of the six decoder layers."""
    return {"model.ensemble": (0,) * (6 - layers) + (1,) * layers}


NO_AUGMENTATION = {"augment.train": False, "augment.test": False}
NO_ACTION_LOSS = {"loss.action": 0}
WATCHED = {"watch.test": True, "watch.every": 1}

# In the order in which they start: the most important first.
RUNS = {
    "c2f_tcn": Run("c2f_tcn"),
    "teacher": Run("teacher", WATCHED),
    "ms_tcn": Run("ms_tcn"),
    "recognition": Run("recognition"),
    "linear_mean": Run("recognition", linear="mean"),
    "linear_max": Run("recognition", linear="max"),
    "no_teacher": Run("teacher", WATCHED | {"teacher.enabled": False}),
    "ms_tcn2": Run("ms_tcn2"),
    "base": Run("c2f_tcn", ensemble(1) | NO_AUGMENTATION | NO_ACTION_LOSS),
    "ensemble": Run("c2f_tcn", NO_AUGMENTATION | NO_ACTION_LOSS),
    "augmented": Run("c2f_tcn", NO_ACTION_LOSS),
    "no_pyramid": Run("c2f_tcn", {"model.pyramid": False}),
    "no_smoothing": Run("teacher", {"loss.segmental": 0}),
    "tmse": Run("teacher", {"loss.segmental": 0, "loss.tmse": 0.15}),
    "recognition_base": Run("recognition", ensemble(1) | NO_AUGMENTATION),
    "recognition_ensemble": Run("recognition", NO_AUGMENTATION),
    **{f"layers_{layers}": Run("c2f_tcn", ensemble(layers)) for layers in (1, 6, 2, 3, 5)},
}

BASE_WINDOW = "ensemble"
"""The view that every C2F-TCN run stores of its prediction without test-time augmentation."""


def on_all(*, gtea: Scores, salads: Scores, breakfast: Scores) -> dict[str, Scores]:
    return {"gtea": gtea, "50salads": salads, "breakfast": breakfast}


def on_breakfast(*scores: float) -> dict[str, Scores]:
    return {"breakfast": scores}


BASE = on_all(
    gtea=(87.1, 82.6, 69.3, 81.4, 77.3),
    salads=(67.5, 64.3, 53.9, 59.1, 77.5),
    breakfast=(56.6, 52.5, 43.4, 57.4, 65.8),
)
ENSEMBLE = on_all(
    gtea=(88.1, 86.8, 73.7, 84.1, 78.5),
    salads=(72.3, 68.8, 57.8, 66.6, 78.4),
    breakfast=(64.5, 60.4, 49.1, 63.1, 70.2),
)
AUGMENTED = on_all(
    gtea=(90.1, 87.8, 74.9, 86.7, 79.5),
    salads=(75.8, 73.1, 62.3, 68.8, 79.4),
    breakfast=(69.4, 65.9, 55.1, 66.5, 73.4),
)
ACTION_LOSS = on_all(
    gtea=(90.5, 88.5, 77.1, 87.3, 80.3),
    salads=(76.6, 73.0, 62.5, 69.2, 80.1),
    breakfast=(70.1, 66.6, 56.2, 68.2, 73.5),
)
C2F_TCN = on_all(
    gtea=(90.3, 88.8, 77.7, 86.4, 80.8),
    salads=(84.3, 81.8, 72.6, 76.4, 84.9),
    breakfast=(72.2, 68.7, 57.6, 69.6, 76.0),
)
NO_PYRAMID = on_all(
    gtea=(89.6, 88.3, 77.4, 86.3, 80.4),
    salads=(81.7, 79.9, 71.0, 74.0, 83.9),
    breakfast=(69.9, 66.6, 56.5, 66.9, 75.1),
)
MS_TCN = on_all(
    gtea=(85.8, 83.4, 69.8, 79.0, 76.3),
    salads=(76.3, 74.0, 64.5, 67.9, 80.7),
    breakfast=(52.6, 48.1, 37.9, 61.7, 66.3),
)
MS_TCN2 = on_all(
    gtea=(87.8, 86.2, 74.4, 82.6, 78.9),
    salads=(80.7, 78.5, 70.1, 74.3, 83.7),
    breakfast=(64.1, 58.6, 45.9, 65.6, 67.6),
)
LI = on_all(
    gtea=(78.9, 73.0, 55.4, 72.3, 66.4),
    salads=(73.9, 70.9, 60.1, 66.8, 75.6),
    breakfast=(70.5, 63.6, 47.4, 69.9, 64.1),
)
TEACHER = on_all(
    gtea=(84.3, 81.7, 64.8, 79.8, 74.4),
    salads=(78.5, 75.5, 63.4, 71.8, 77.7),
    breakfast=(73.1, 66.5, 49.4, 72.6, 64.6),
)

TABLES = {
    "1": Table(
        "C2F-TCN table 1: each component",
        (
            Row("Base model", "base", BASE),
            Row("(+) Ensemble", "ensemble", ENSEMBLE),
            Row("(+) Training augmentation", "augmented", AUGMENTED, BASE_WINDOW),
            Row("(+) Action loss", "c2f_tcn", ACTION_LOSS, BASE_WINDOW),
            Row("(+) Test augmentation", "c2f_tcn", C2F_TCN),
            Row("(-) Pyramid pooling", "no_pyramid", NO_PYRAMID),
        ),
    ),
    "2": Table(
        "C2F-TCN table 2: other models",
        (
            Row("MS-TCN", "ms_tcn", MS_TCN),
            Row("MS-TCN++", "ms_tcn2", MS_TCN2),
            Row("C2F-TCN", "c2f_tcn", C2F_TCN),
        ),
    ),
    "3": Table(
        "C2F-TCN table 3: layers in the ensemble",
        (
            Row("Last layer", "layers_1", on_breakfast(65.7, 62.2, 52.7, 65.3, 75.8)),
            Row("Last 2", "layers_2", on_breakfast(67.0, 63.2, 52.9, 65.0, 75.5)),
            Row("Last 3", "layers_3", on_breakfast(67.6, 64.2, 54.6, 66.9, 75.3)),
            Row("Last 4", "c2f_tcn", C2F_TCN),
            Row("Last 5", "layers_5", on_breakfast(71.4, 67.8, 57.1, 68.8, 74.8)),
            Row("All 6", "layers_6", on_breakfast(70.6, 66.5, 55.6, 67.6, 74.4)),
        ),
        breakfast_only=True,
    ),
    "4": Table(
        "C2F-TCN table 4: accuracy of activity recognition",
        (
            Row("Linear, on the mean over time", "linear_mean"),
            Row("Linear, on the maximum over time", "linear_max"),
            Row("Base model", "recognition_base", on_breakfast(88.7)),
            Row("(+) Ensemble", "recognition_ensemble", on_breakfast(90.7)),
            Row("(+) Training augmentation", "recognition", on_breakfast(92.1), BASE_WINDOW),
            Row("(+) Test augmentation", "recognition", on_breakfast(94.9)),
        ),
        columns="folds",
        breakfast_only=True,
    ),
    "5": Table(
        "C2F-TCN table 5: accuracy by video length",
        (
            Row("MS-TCN++", "ms_tcn2", on_breakfast(68.7, 70.5, 70.2)),
            Row("C2F ensemble", "ensemble", on_breakfast(68.9, 69.8, 69.7)),
            Row(
                "(+) Training augmentation",
                "augmented",
                on_breakfast(72.9, 72.9, 72.7),
                BASE_WINDOW,
            ),
            Row("(+) Action loss and test augmentation", "c2f_tcn", on_breakfast(73.0, 73.3, 75.9)),
        ),
        columns="lengths",
        breakfast_only=True,
        note="The published ranges are up to 1 minute, 1 to 2.5 minutes, and longer.",
    ),
    "layers": Table(
        "C2F-TCN figures 2 and 3: each decoder layer, and calibration",
        (
            *(Row(f"Decoder layer {i}", "c2f_tcn", view=f"decoder {i}") for i in (3, 4, 5, 6)),
            Row("Ensemble", "c2f_tcn", ACTION_LOSS, BASE_WINDOW),
            Row("(+) Test augmentation", "c2f_tcn", C2F_TCN),
            Row("MS-TCN++", "ms_tcn2", MS_TCN2),
        ),
        columns="calibration",
        note="ECE is the expected calibration error; lower is better.",
    ),
    "teacher": Table(
        "Turning to a Teacher: main results",
        (Row("Li et al.", None, LI), Row("Teacher", "teacher", TEACHER)),
        note="The teacher's published scores are as a later paper quotes them.",
    ),
    "teacher-ablations": Table(
        "Turning to a Teacher: ablations",
        (
            Row("No teacher", "no_teacher"),
            Row("No smoothing", "no_smoothing"),
            Row("TMSE for smoothing", "tmse"),
            Row("Teacher and segmental smoothing", "teacher", TEACHER),
        ),
        note="TMSE has MS-TCN's weight, 0.15. Curves of test scores pick nothing.",
    ),
}

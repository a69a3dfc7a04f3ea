"""One colour for each class, the same in every picture."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import cycle, islice

import numpy as np
from jaxtyping import Float, UInt8

from c2f_jax.metrics.results import FoldResult

Colours = Mapping[str, str]
"""Class names to colours, as `#rrggbb`."""

BACKGROUND = "#dcdfe3"
BLANK = "#ffffff"
"""Unlabelled frames."""
FIRST = (
    "#3b75c4", "#f28e2b", "#3fa55b", "#d9434e", "#9467cf", "#f2cf3a",
    "#3cc3d4", "#f291c0", "#8c5a3c", "#a5d461", "#1f3f73", "#b02f8a",
)  # fmt: skip


def class_colours(*folds: FoldResult) -> dict[str, str]:
    """A colour for each class name in the folds, which may come from different runs."""
    names = dict.fromkeys(name for fold in folds for name in fold.classes)
    backgrounds = {fold.classes[fold.background] for fold in folds if fold.background is not None}
    return {
        name: BACKGROUND if name in backgrounds else colour
        for name, colour in zip(names, palette(len(names)), strict=True)
    }


@cache
def palette(count: int) -> tuple[str, ...]:
    """Distinct colours: after the first twelve, each is the farthest from all before it."""
    colours = list(FIRST[:count])
    levels = np.linspace(0, 255, 16).astype(np.uint8)
    candidates = np.stack(np.meshgrid(levels, levels, levels), -1).reshape(-1, 3)
    lightness, *hue = _oklab(candidates).T
    chroma = np.hypot(*hue)
    # Neither grey like the background, nor too dark to tell apart, nor neon.
    candidates = candidates[(abs(lightness - 0.64) < 0.28) & (abs(chroma - 0.12) < 0.07)]
    points = _oklab(candidates)
    taken = _oklab(to_rgb([*FIRST, BACKGROUND, BLANK]))
    distance = np.linalg.norm(points[:, None] - taken, axis=-1).min(1)
    while len(colours) < count and distance.any():
        farthest = distance.argmax()
        colours.append("#" + candidates[farthest].tobytes().hex())
        distance = np.minimum(distance, np.linalg.norm(points - points[farthest], axis=-1))
    return tuple(islice(cycle(colours), count))


def label_colours(classes: Sequence[str], colours: Colours) -> list[str]:
    """A table to index with labels. Its last entry serves `UNLABELLED`, which is -1."""
    return [*(colours[name] for name in classes), BLANK]


def to_rgb(colours: Sequence[str]) -> UInt8[np.ndarray, "colours 3"]:
    """Red, green and blue, from 0 to 255."""
    return np.frombuffer(bytes.fromhex("".join(colours).replace("#", "")), np.uint8).reshape(-1, 3)


def _oklab(rgb: UInt8[np.ndarray, "colours 3"]) -> Float[np.ndarray, "colours 3"]:
    """Coordinates in Ottosson's Oklab, where distance is roughly how different colours look."""
    to_cones = np.array([[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]])
    to_lab = np.array([[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]])
    return np.cbrt((rgb / 255) ** 2.2 @ to_cones.T) @ to_lab.T

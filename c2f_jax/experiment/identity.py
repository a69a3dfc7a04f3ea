"""Telling whether a workdir holds this run, so that another is never overwritten or resumed."""

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from c2f_jax.data.problems import some
from c2f_jax.data.records import Fold, Video
from c2f_jax.errors import InputError
from c2f_jax.experiment.config import from_settings, to_settings
from c2f_jax.experiment.workdir import FoldDir, RunRecord, Workdir

Fingerprints = dict[str, list[int]]
"""For each video: its frames, and checksums of its features and of its labels."""

FREE_SETTINGS = {
    "split",
    "epochs",
    "checkpoint_seconds",
    "data.stream",
    "watch.every",
    "watch.test",
}
"""These may differ between the jobs of one run."""

ELSEWHERE = "Choose another --workdir, or delete this one to start over."


def fingerprint(videos: Sequence[Video]) -> Fingerprints:
    def labels(video: Video) -> int:
        known = (video.labels, video.timestamps, video.activity)
        return zlib.crc32(b"|".join(np.int32(x).tobytes() for x in known if x is not None))

    return {v.name: [v.features.frames, v.features.checksum, labels(v)] for v in videos}


def fingerprint_fold(fold: Fold) -> dict[str, Fingerprints]:
    return {side: fingerprint(getattr(fold, side)) for side in ("train", "test", "validation")}


def check_same_run(workdir: Workdir, new: RunRecord) -> None:
    old = workdir.read()
    # Through the defaults, so that a setting added since the run was stored is no difference.
    was, now = (_comparable(to_settings(from_settings(run.settings))) for run in (old, new))
    differences = [
        f"{key} was {was.get(key, 'its default')!r} and is {now.get(key, 'its default')!r}"
        for key in sorted((was.keys() | now.keys()) - FREE_SETTINGS)
        if was.get(key) != now.get(key)
    ]
    if old.classes != new.classes:
        changed = sorted(set(old.classes) ^ set(new.classes))
        differences.append(f"the classes differ in {some(changed) if changed else 'order'}")
    if old.width != new.width:
        differences.append(f"the features were {old.width} wide and are {new.width}")
    if differences:
        raise InputError(f"{workdir.path} holds another run: {'; '.join(differences)}. {ELSEWHERE}")


def check_same_data(
    workdir: Workdir, fold: FoldDir, sides: Mapping[str, Fingerprints], features_by_fold: bool
) -> None:
    """This fold must have had exactly these videos, and the others the same recordings."""
    for other in workdir.folds():
        stored = other.read().videos
        if other.name == fold.name:
            differences = [
                f"its {side} videos differ in {some(changed)}"
                for side, now in sides.items()
                if (changed := _changed(stored[side], now))
            ]
        else:
            kept = 1 if features_by_fold else 2
            was, now = (_recordings(videos, kept) for videos in (stored, sides))
            common = was.keys() & now.keys()
            changed = [name for name in sorted(common or now) if was.get(name) != now[name]]
            differences = [f"its videos differ in {some(changed)}"] * bool(changed)
        if differences:
            found = "; ".join(differences)
            raise InputError(f"{other.path} was trained on other data: {found}. {ELSEWHERE}")


def trained_on(fold: FoldDir, videos: Sequence[Video]) -> list[str]:
    """Those of `videos` that the fold was trained on: the same features, or name and length."""
    trained = fold.read().videos["train"]
    contents = {(frames, checksum) for frames, checksum, _ in trained.values()}
    return [
        name
        for name, (frames, checksum, _) in fingerprint(videos).items()
        if (frames, checksum) in contents or trained.get(name, [0])[0] == frames
    ]


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(settings))


def _changed(was: Fingerprints, now: Fingerprints) -> list[str]:
    changed = [name for name in sorted(was.keys() | now.keys()) if was.get(name) != now.get(name)]
    return changed or ["order"] * (list(was) != list(now))


def _recordings(sides: Mapping[str, Fingerprints], kept: int) -> Fingerprints:
    return {name: marks[:kept] for side in sides.values() for name, marks in side.items()}

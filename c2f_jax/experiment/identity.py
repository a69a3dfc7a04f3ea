"""Telling whether a workdir holds this run, so that another is never overwritten or resumed."""

import contextlib
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from c2f_jax.data.problems import some
from c2f_jax.data.records import Dataset, Fold, Video
from c2f_jax.errors import InputError
from c2f_jax.experiment.config import from_settings, to_settings
from c2f_jax.experiment.workdir import FoldDir, FoldRecord, RunRecord, Workdir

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


def describe_run(config: ConfigDict, dataset: Dataset, data: str | Path | Dataset) -> RunRecord:
    features = [video.features for fold in dataset.folds for video in fold.train]
    rates, extractors = {x.fps for x in features}, {x.extractor for x in features}
    extractor = extractors.pop() if len(extractors) == 1 else None
    return RunRecord(
        settings=to_settings(config),
        classes=list(dataset.classes),
        width=features[0].width,
        data=None if isinstance(data, Dataset) else str(Path(data).resolve()),
        fps=rates.pop() if len(rates) == 1 else None,
        backbone=extractor.backbone if extractor else None,
    )


def fingerprint(videos: Sequence[Video]) -> Fingerprints:
    def labels(video: Video) -> int:
        known = (video.labels, video.timestamps, video.activity)
        return zlib.crc32(b"|".join(np.int32(x).tobytes() for x in known if x is not None))

    return {v.name: [v.features.frames, v.features.checksum, labels(v)] for v in videos}


def fingerprint_fold(fold: Fold) -> dict[str, Fingerprints]:
    return {
        "train": fingerprint(fold.train),
        "test": _held_out(fold.test),
        "validation": _held_out(fold.validation),
    }


@contextlib.contextmanager
def claimed(workdir: Workdir, run: RunRecord, name: str, fold: FoldRecord) -> Iterator[None]:
    """Takes the fold `name` for this job, unless the workdir holds another run.

    A run holds it through a checkpoint or a live job, so a failed first attempt leaves it free.
    """
    folder = workdir.fold(name)
    with contextlib.ExitStack() as claim:
        with workdir.locked():
            taken = [other for other in workdir.folds() if other.holds_work() or other.is_claimed()]
            if taken:
                _check_same_run(workdir, run)
                by_fold = "{split}" in run.settings["data.features"]
                _check_same_data(taken, name, fold.videos, by_fold)
            else:
                _start_afresh(workdir, run)
            claim.enter_context(folder.claim())
            if not folder.holds_work():
                folder.write(fold)
        yield


def trained_on(fold: FoldDir, videos: Sequence[Video]) -> list[str]:
    """Those of `videos` that the fold was trained on: the same features, or name and length.

    A length that training videos share says nothing, since some recordings all have one.
    """
    trained = fold.read().videos["train"]
    contents = {(frames, checksum) for frames, checksum, _ in trained.values()}
    lengths = Counter(frames for frames, _, _ in trained.values())
    return [
        name
        for name, (frames, checksum, _) in fingerprint(videos).items()
        if (frames, checksum) in contents
        or (trained.get(name, [0])[0] == frames and lengths[frames] == 1)
    ]


def own_test_videos(fold: FoldDir, videos: Sequence[Video]) -> tuple[Video, ...]:
    """The fold's labelled test videos, if all of them are among `videos` unchanged."""
    wanted = {name: marks for name, marks in fold.read().videos["test"].items() if marks[2]}
    own = {video.name: video for video in videos if video.name in wanted}
    is_whole = _held_out(list(own.values())) == wanted
    return tuple(own[name] for name in wanted) if is_whole else ()


def _held_out(videos: Sequence[Video]) -> Fingerprints:
    """Without their timestamps, on which no score depends."""
    return fingerprint([replace(video, timestamps=None) for video in videos])


def _start_afresh(workdir: Workdir, run: RunRecord) -> None:
    if workdir.record_path.exists():
        workdir.read()  # A newer format may keep its work where this one does not look.
    elif theirs := [n for n in ("scores.json", "report.html") if (workdir.path / n).exists()]:
        raise InputError(f"{workdir.path} holds {theirs[0]} from elsewhere. {ELSEWHERE}")
    for failed in workdir.folds():
        failed.history.unlink(missing_ok=True)
    workdir.write(run)


def _check_same_run(workdir: Workdir, new: RunRecord) -> None:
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
    if old.own_code != new.own_code:
        differences.append("the code of your own model, task or loss (or Python) has changed")
    if differences:
        raise InputError(f"{workdir.path} holds another run: {'; '.join(differences)}. {ELSEWHERE}")


def _check_same_data(
    taken: Sequence[FoldDir], fold: str, sides: Mapping[str, Fingerprints], features_by_fold: bool
) -> None:
    """This fold must have had exactly these videos, and the others the same recordings."""
    for other in taken:
        stored = other.read().videos
        if other.name == fold:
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


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(settings))


def _changed(was: Fingerprints, now: Fingerprints) -> list[str]:
    changed = [name for name in sorted(was.keys() | now.keys()) if was.get(name) != now.get(name)]
    return changed or ["order"] * (list(was) != list(now))


def _recordings(sides: Mapping[str, Fingerprints], kept: int) -> Fingerprints:
    return {name: marks[:kept] for side in sides.values() for name, marks in side.items()}

"""Scoring a run's checkpoints on test videos."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from c2f_jax import hardware
from c2f_jax.data.classes import find_background
from c2f_jax.data.folder import read_dataset
from c2f_jax.data.problems import some
from c2f_jax.data.records import Dataset, Video
from c2f_jax.errors import InputError
from c2f_jax.experiment import identity
from c2f_jax.experiment.config import data_options
from c2f_jax.experiment.run import Run, load
from c2f_jax.experiment.workdir import FoldDir, Workdir, replacing
from c2f_jax.inference import Predictor
from c2f_jax.metrics.results import FINAL, FoldResult, VideoResult, View, save_results
from c2f_jax.metrics.scores import summarise
from c2f_jax.segments import UNLABELLED


def evaluate(
    workdir: str | Path, data: str | Path | Dataset | None = None, fold: int | str | None = None
) -> dict[str, Any]:
    """Restores each fold's checkpoint and scores it on its test videos in `data`.

    Without `data`, merges the results that the folds stored when they finished. A run that has
    none is scored on the folder that it was trained on.
    """
    folder = Workdir(workdir)
    record = folder.read()
    if data is None and (stored := folder.scores(fold))["folds"]:
        return stored
    if (data := data or record.data) is None:
        raise InputError(f"{folder.path} has no scored test videos. Give data to evaluate it on.")
    run = load(workdir, fold)
    with hardware.memory_errors_explained():
        return summarise([_evaluate_fold(run, folder.fold(name), data) for name in run.folds])


def predict_fold(
    predictor: Predictor,
    fold: str,
    videos: Sequence[Video],
    classes: tuple[str, ...],
    background: str,
    layers: bool,
) -> FoldResult:
    """Predicts those of `videos` that have a truth to be scored against."""
    task = predictor.network.task
    known = [(video, truth) for video in videos if (truth := task.truth(video)) is not None]
    answers = predictor.run([video.features for video, _ in known], layers)
    results = []
    for (video, truth), answer in zip(known, answers, strict=True):
        views = {FINAL: answer.probabilities, **answer.layers}
        stamps = None if video.timestamps is None else video.timestamps[:, 0]
        results.append(
            VideoResult(
                video.name,
                truth,
                {name: View.of(probabilities) for name, probabilities in views.items()},
                stamps,
                video.features.frames,
                video.features.fps,
            )
        )
    background_class = find_background(classes, background)
    return FoldResult(fold, classes, background_class, tuple(results), task.per_video)


def _evaluate_fold(run: Run, folder: FoldDir, data: str | Path | Dataset) -> FoldResult:
    predictor, record = run.folds[folder.name], folder.read()
    if isinstance(data, Dataset):
        classes, videos = data.classes, data.folds[0].test or data.folds[0].train
    else:
        supervision, options = predictor.network.task.supervision, data_options(run.config)
        dataset = read_dataset(data, folder.name, supervision, options)
        classes, videos = dataset.classes, dataset.folds[0].test
    if leaked := identity.trained_on(folder, videos):
        raise InputError(f"{folder.path} was trained on {some(leaked)}. Score it on other videos.")
    if (width := videos[0].features.width) != run.record.width:
        raise InputError(f"The features are {width} wide, and the run's are {run.record.width}.")
    is_own = identity.fingerprint(videos) == record.videos["test"]
    videos = [_in_classes(video, classes, run.classes) for video in videos]
    background = run.config.data.background
    result = predict_fold(predictor, folder.name, videos, run.classes, background, layers=True)
    if is_own and folder.is_finished() and not folder.has_results():
        with replacing(folder.results) as path:
            save_results(path, result)
    return result


def _in_classes(video: Video, theirs: Sequence[str], ours: Sequence[str]) -> Video:
    """Renumbers a video's labels from its own data set's classes to the run's."""
    numbers = np.array([ours.index(c) if c in ours else len(ours) for c in theirs] + [UNLABELLED])

    def renumbered(labels: Any) -> Any:
        if (
            labels is not None
            and (unknown := np.extract(numbers[labels] == len(ours), labels)).size
        ):
            name = theirs[unknown[0]]
            raise InputError(f"{video.name} is labelled {name!r}, a class that the run lacks.")
        return None if labels is None else numbers[labels]

    return dataclasses.replace(
        video, labels=renumbered(video.labels), activity=renumbered(video.activity)
    )
